package delimited

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

const maxTrailer = 256 << 10

// trailerCutter drops a stream's last lines before they are parsed, since a trailer need not keep the table's rules.
type trailerCutter struct {
	r       io.Reader
	count   int
	end     string
	held    bytes.Buffer
	size    int64
	closed  bool
	dropped [][]byte // the lines that were not blank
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
	starts := t.lineStarts(text)
	if before == 0 && len(starts) == 1 && !bytes.Contains(text, []byte(t.end)) && spansLines(text) {
		return &record.Fault{Line: 1, Reason: undelimited}
	}
	left := t.count
	for i := len(starts) - 1; left > 0 && i >= 0; i-- {
		line := bytes.TrimRight(bytes.TrimSuffix(text[starts[i]:], []byte(t.end)), "\r\n\x1a\x00")
		text = text[:starts[i]]
		isBlank := len(bytes.Trim(line, " \t\r\n,;|")) == 0
		if !isBlank {
			t.dropped = append(t.dropped, bytes.Clone(line))
		}
		// What an editor or a spreadsheet leaves after the last line is not one that the user counted.
		if left < t.count || !isBlank {
			left--
		}
	}
	slices.Reverse(t.dropped)
	if len(text) == 0 && t.size > maxTrailer {
		return &record.Fault{Reason: fmt.Sprintf("the lines of skipTrailingLines are larger than the limit of %d KiB", maxTrailer>>10)}
	}
	t.held.Truncate(before + len(text))
	return nil
}

// lineStarts searches forwards, as the scanner does: backwards, an end such as ~~ would be found elsewhere in ~~~.
func (t *trailerCutter) lineStarts(text []byte) (starts []int) {
	for at := 0; at < len(text); {
		starts = append(starts, at)
		i, size := bytes.Index(text[at:], []byte(t.end)), len(t.end)
		if t.end == "" {
			i, size = bytes.IndexAny(text[at:], "\r\n"), 1
			if i >= 0 && bytes.HasPrefix(text[at+i:], []byte("\r\n")) {
				size = 2
			}
		}
		if i < 0 {
			break
		}
		at += i + size
	}
	return starts
}
