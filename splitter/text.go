package splitter

import (
	"bytes"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

const headSize = 512

// peeked is a stream whose first bytes have been looked at.
type peeked struct {
	r    io.Reader
	head []byte // what is left of them
	err  error  // what came after them
	room [headSize]byte
}

func peek(r io.Reader) *peeked {
	p := &peeked{r: r}
	var n int
	n, p.err = fill(r, p.room[:])
	p.head = p.room[:n]
	return p
}

func (p *peeked) Read(b []byte) (int, error) {
	if len(p.head) > 0 {
		n := copy(b, p.head)
		p.head = p.head[n:]
		return n, nil
	}
	if p.err != nil {
		return 0, p.err
	}
	return p.r.Read(b)
}

// fill is io.ReadFull, except that it returns the reader's own error: io.ErrUnexpectedEOF may be a lost connection.
func fill(r io.Reader, b []byte) (n int, err error) {
	for n < len(b) && err == nil {
		var got int
		got, err = r.Read(b[n:])
		n += got
	}
	return n, err
}

const orBinary = "set fileType to binary to carry it whole"

// knownFormats begin files that people send by mistake, or under a misleading name.
var knownFormats = []struct{ magic, what string }{
	{"\x1f\x8b", "gzip; set compression to gzip, or "},
	{"\x28\xb5\x2f\xfd", "zstd; set compression to zstd, or "},
	{"PK\x03\x04", "a zip archive or an Excel workbook; set compression to zip, have it saved as CSV, or "},
	{"\xd0\xcf\x11\xe0", "an Excel workbook or another Office document; have it saved as CSV, or "},
	{"-----BEGIN PGP ", "PGP; name it .asc and set pgpKeyFile or pgpSignerFile, or "},
	{"%PDF-", "a PDF document; "},
	{"\x89PNG", "an image; "},
	{"\xff\xd8\xff", "an image; "},
}

func refuseKnownFormat(head []byte) *record.Fault {
	for _, f := range knownFormats {
		if bytes.HasPrefix(head, []byte(f.magic)) {
			return &record.Fault{Line: 1, Reason: "the content is not text to split but " + f.what + orBinary}
		}
	}
	return nil
}

// refuseNonText lets a stray NUL pass, and also the control characters with which some formats separate values.
func refuseNonText(head []byte, delimiters string) *record.Fault {
	controls, nul := 0, false
	for _, b := range head {
		if b < ' ' && strings.IndexByte("\t\n\r\f\x1a\x1b", b) < 0 && strings.IndexByte(delimiters, b) < 0 {
			controls++
			nul = nul || b == 0
		}
	}
	// The head may end within a character.
	if controls < 3 || controls <= len(head)/20 || !nul && utf8.Valid(bytes.TrimRightFunc(head, func(r rune) bool { return r == utf8.RuneError })) {
		return nil
	}
	return &record.Fault{Line: 1, Reason: "the content is not text; set charset if it is UTF-16 or EBCDIC, or " + orBinary}
}
