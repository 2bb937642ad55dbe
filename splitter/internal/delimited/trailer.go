package delimited

import (
	"bytes"
	"fmt"
	"io"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

const maxTrailer = 256 << 10

// trailerCutter drops a stream's last lines before they are parsed, since a trailer need not keep the table's rules.
type trailerCutter struct {
	r      io.Reader
	lines  int
	end    string
	held   bytes.Buffer
	size   int64
	closed bool
}

func (t *trailerCutter) Read(p []byte) (int, error) {
	for !t.closed && t.held.Len() <= maxTrailer {
		n, err := t.r.Read(p)
		t.held.Write(p[:n])
		t.size += int64(n)
		if err == io.EOF {
			err = t.cut()
		}
		if err != nil {
			return 0, err
		}
	}
	if !t.closed {
		p = p[:min(len(p), t.held.Len()-maxTrailer)]
	}
	return t.held.Read(p)
}

func (t *trailerCutter) cut() error {
	t.closed = true
	before := max(t.held.Len()-maxTrailer, 0)
	text := t.held.Bytes()[before:]
	for left := t.lines; left > 0 && len(text) > 0; {
		line := text[t.lastLine(text):]
		text = text[:len(text)-len(line)]
		// What an editor or a spreadsheet leaves after the last line is not one that the user counted.
		if left < t.lines || len(bytes.Trim(bytes.TrimSuffix(line, []byte(t.end)), " \t\r\n\x1a,;|")) > 0 {
			left--
		}
	}
	if len(text) == 0 && t.size > maxTrailer {
		return &record.Fault{Reason: fmt.Sprintf("the lines of skipTrailingLines are larger than the limit of %d KiB", maxTrailer>>10)}
	}
	t.held.Truncate(before + len(text))
	return nil
}

// lastLine is where the last line of text begins. That line may lack its end.
func (t *trailerCutter) lastLine(text []byte) int {
	if t.end == "" {
		text = bytes.TrimSuffix(bytes.TrimSuffix(text, []byte("\n")), []byte("\r"))
		return bytes.LastIndexAny(text, "\r\n") + 1
	}
	i := bytes.LastIndex(bytes.TrimSuffix(text, []byte(t.end)), []byte(t.end))
	if i < 0 {
		return 0
	}
	return i + len(t.end)
}
