// Package fixed puts line ends between the records of a fixed-width file that has none.
//
// Whether a file needs them is decided from a head of fixed size, so the text never depends on where reads end.
package fixed

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"math/bits"
	"slices"
	"unicode/utf8"

	"github.com/sftpipe/sftpipe/internal/charset"
)

const minHeadSize = 64 << 10

// Lines returns UTF-8 text with a line end after every length characters, and true. If the text already has one record
// to a line, it returns it unchanged, and false. end is the line end, or empty for any of LF, CRLF and CR.
func Lines(text io.Reader, length int, end string) (lines io.Reader, added bool, err error) {
	in := bufio.NewReaderSize(text, max(minHeadSize, 2*utf8.UTFMax*length))
	head, err := in.Peek(in.Size())
	if err != nil && err != io.EOF {
		return nil, false, err
	}
	if end != "" && bytes.Contains(head, []byte(end)) || end == "" && !isBlocked(head, length) {
		return in, false, nil
	}
	return &cutter{in: in, length: length, end: cmp.Or(end, "\n")}, true, nil
}

// isBlocked reports whether a file is one line, or has lines that are each a block of several whole records.
func isBlocked(head []byte, length int) bool {
	lines := bytes.FieldsFunc(bytes.TrimRight(head, "\r\n\x1a\x00"), func(r rune) bool { return r == '\r' || r == '\n' })
	for i, line := range lines[:max(len(lines)-1, 0)] {
		size := utf8.RuneCount(line)
		if size%length != 0 || i == 0 && size == length {
			return false
		}
	}
	return true
}

// cutter adds the line ends. One that the text has itself begins a new record too.
type cutter struct {
	in     *bufio.Reader
	length int
	end    string

	count    int // the characters of the current record
	awaiting int // the bytes that its last character may still have
	out      []byte
	unread   []byte // the rest of out
	err      error
}

func (c *cutter) Read(p []byte) (int, error) {
	for len(c.unread) == 0 {
		if c.err != nil {
			return 0, c.err
		}
		c.fill()
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *cutter) fill() {
	const most = 16 << 10
	// A character beyond ASCII slows down only its own piece.
	const pieceSize = 512
	c.out = c.out[:0]
	_, c.err = c.in.Peek(1)
	text, _ := c.in.Peek(min(c.in.Buffered(), most)) // it is in the buffer
	_, _ = c.in.Discard(len(text))                   // text stays valid until the next read
	for piece := range slices.Chunk(text, pieceSize) {
		if charset.IsPrintableASCII(piece) {
			c.cutASCII(piece)
		} else {
			c.cut(piece)
		}
	}
	if c.err == io.EOF && c.count == c.length {
		c.out = append(c.out, c.end...)
	}
	c.unread = c.out
}

// cutASCII appends printable ASCII to out, with its line ends.
func (c *cutter) cutASCII(text []byte) {
	c.awaiting = 0
	for len(text) > 0 {
		if c.count == c.length {
			c.out = append(c.out, c.end...)
			c.count = 0
		}
		size := min(len(text), c.length-c.count)
		c.out = append(c.out, text[:size]...)
		c.count += size
		text = text[size:]
	}
}

// cut appends any text to out, with its line ends. A byte that is not valid UTF-8 counts as one character.
func (c *cutter) cut(text []byte) {
	copied := 0
	for i, b := range text {
		if c.awaiting > 0 && !utf8.RuneStart(b) {
			c.awaiting--
			continue
		}
		c.awaiting = 0
		if b >= 0xc2 && b <= 0xf4 {
			c.awaiting = bits.LeadingZeros8(^b) - 1
		}
		switch {
		case b == '\n' || b == '\r':
			c.count = 0
		case c.count == c.length:
			c.out = append(c.out, text[copied:i]...)
			c.out = append(c.out, c.end...)
			copied = i
			c.count = 1
		default:
			c.count++
		}
	}
	c.out = append(c.out, text[copied:]...)
}
