package scan

import (
	"bytes"
	"io"
)

const (
	windowSize = 64 << 10
	// maxIdleReads is how many reads in a row may return nothing.
	maxIdleReads = 100
)

// window is the part of the document that is in memory.
type window struct {
	src         io.Reader
	srcErr      error  // what ends the input once buf is used up
	readPastEnd bool   // a byte past the end of the input was needed
	own         []byte // the first buffer, which outlives the document
	buf         []byte
	base        int64 // the offset of buf[0]
	pos         int
	hold        int64

	line    int64 // the line at the offset counted
	counted int64
	afterCR bool

	head     []byte // the beginning of the current token, once that has left buf
	headLine int64

	copying  bool // bytes that are passed go to copied, up to a length of copyMax
	copied   []byte
	copyFrom int
	copyMax  int
	copyCut  bool
}

// SetWindow makes the window small once the encoding is settled, so that short documents can exercise its moves.
func (s *Scanner) SetWindow(size int) {
	s.detectEncoding()
	s.buf = append(make([]byte, 0, max(size, len(s.buf))), s.buf...)
}

// Offset is how far the document has been read.
func (s *Scanner) Offset() int64 { return s.base + int64(s.pos) }

// Bytes returns a part of the document that is still held. It is valid until the next token is read.
func (s *Scanner) Bytes(from, to int64) []byte { return s.buf[from-s.base : to-s.base] }

// Head returns the beginning of the current token, however long that is.
func (s *Scanner) Head() []byte {
	if s.Start < s.base {
		return s.head
	}
	return s.Bytes(s.Start, min(s.End, s.Start+HeadSize))
}

// Line returns the line on which the current token begins.
func (s *Scanner) Line() int64 {
	if s.Start < s.base {
		return s.headLine
	}
	return s.lineAt(s.Start)
}

// lineAt counts lines up to an offset. Offsets only go forwards, so each byte is counted once.
func (s *Scanner) lineAt(offset int64) int64 {
	if offset > s.counted {
		b := s.Bytes(s.counted, offset)
		s.line += LineEnds(b)
		if s.afterCR && b[0] == '\n' {
			s.line--
		}
		s.counted = offset
		s.afterCR = b[len(b)-1] == '\r'
	}
	return s.line
}

// LineEnds counts each LF, CRLF and CR in b.
func LineEnds(b []byte) int64 {
	n := bytes.Count(b, []byte{'\n'})
	for {
		i := bytes.IndexByte(b, '\r')
		if i < 0 {
			return int64(n)
		}
		b = b[i+1:]
		if len(b) == 0 || b[0] != '\n' {
			n++
		}
	}
}

// need reports whether n more bytes are there. It may move the window.
func (s *Scanner) need(n int) bool {
	ok := s.tryFill(n)
	s.readPastEnd = s.readPastEnd || !ok
	return ok
}

// tryFill is need for bytes that a whole document may lack.
func (s *Scanner) tryFill(n int) bool {
	for len(s.buf)-s.pos < n {
		if !s.fill() {
			return false
		}
	}
	return true
}

func (s *Scanner) fill() bool {
	if s.srcErr == nil && len(s.buf) == cap(s.buf) {
		s.srcErr = s.slide()
	}
	for idle := 0; s.srcErr == nil; idle++ {
		var n int
		n, s.srcErr = s.src.Read(s.buf[len(s.buf):cap(s.buf)])
		if n > 0 {
			s.buf = s.buf[:len(s.buf)+n]
			return true
		}
		if s.srcErr == nil && idle == maxIdleReads {
			s.srcErr = io.ErrNoProgress
		}
	}
	return false
}

// slide makes room by dropping what nobody needs, and by growing where that frees too little.
func (s *Scanner) slide() error {
	keep := s.Offset()
	if s.Keep != nil {
		var err error
		if keep, err = s.Keep(keep); err != nil {
			return err
		}
	}
	if s.Start >= s.base {
		if s.Offset()-s.Start <= max(s.hold, HeadSize) {
			keep = min(keep, s.Start)
		} else {
			s.head = bytes.Clone(s.Bytes(s.Start, s.Start+HeadSize))
			s.headLine = s.lineAt(s.Start)
		}
	}
	s.lineAt(keep)
	s.flush()
	drop := int(keep - s.base)
	rest := s.buf[drop:]
	size := int64(cap(s.buf))
	if int64(len(rest)) > size/2 {
		full := s.hold + s.hold/8 + windowSize
		size *= 2
		if size > max(full/2, windowSize) {
			size = max(full, int64(len(rest))+windowSize)
		}
	}
	if size > int64(cap(s.buf)) {
		s.buf = make([]byte, 0, size)
	}
	s.buf = append(s.buf[:0], rest...)
	s.base = keep
	s.pos -= drop
	s.copyFrom = s.pos
	return nil
}

// peek returns the next byte, or -1 at the end of the input.
func (s *Scanner) peek() int {
	if s.pos < len(s.buf) || s.need(1) {
		return int(s.buf[s.pos])
	}
	return -1
}

// at reports whether text comes next. It looks no further than the first difference, so readPastEnd stays exact.
func (s *Scanner) at(text string) bool {
	for i := range len(text) {
		if s.pos+i >= len(s.buf) && !s.need(i+1) || s.buf[s.pos+i] != text[i] {
			return false
		}
	}
	return true
}

// skip skips text if it comes next.
func (s *Scanner) skip(text string) bool {
	if !s.at(text) {
		return false
	}
	s.pos += len(text)
	return true
}

// startCopy appends what is passed from here on to copied, until that is limit bytes long.
func (s *Scanner) startCopy(limit int) {
	s.copying = true
	s.copyFrom = s.pos
	s.copyMax = limit
	s.copyCut = false
}

// endCopy reports whether all that was passed did fit.
func (s *Scanner) endCopy() bool {
	s.flush()
	s.copying = false
	return !s.copyCut
}

func (s *Scanner) flush() {
	if !s.copying {
		return
	}
	b := s.buf[s.copyFrom:s.pos]
	if room := s.copyMax - len(s.copied); len(b) > room {
		b = b[:room]
		s.copyCut = true
	}
	s.copied = append(s.copied, b...)
	s.copyFrom = s.pos
}
