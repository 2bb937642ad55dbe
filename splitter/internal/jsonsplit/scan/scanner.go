// Package scan checks JSON as it passes through a small buffer, and records the text of chosen values.
//
// No token has to fit in the buffer, so a string or number of any length is skipped in flat memory. What a Scanner
// accepts, records and reports never depends on where reads end. A method that returns false has set Err.
package scan

import (
	"bytes"
	"errors"
	"io"
)

const (
	bufferSize = 64 << 10
	// maxKept is the largest buffer that is kept for the next input.
	maxKept = 256 << 10
	// maxEmptyReads is how often a source may return neither bytes nor an error.
	maxEmptyReads = 100
)

var errOverLimit = errors.New("a value is larger than the limit of its recording")

// Scanner reads JSON from a source or from memory.
type Scanner struct {
	// Err is a *record.Fault, or the source's error.
	Err error
	// OneLine makes a line feed a token that no value accepts, in place of white space.
	OneLine bool
	// Compact records values without the white space between their tokens, and Raw as they are.
	// Reading stops with an error soon after Raw is over its limit.
	Compact, Raw Recorder

	source io.Reader
	// stop is why the source gives no more.
	stop error
	buf  []byte
	pos  int
	// base is the offset of buf in the input.
	base int64
	line int64
}

// Reset makes s read from source. With nil, it only releases the last source and large buffers.
func (s *Scanner) Reset(source io.Reader) {
	buf := s.buf[:0]
	if cap(buf) < bufferSize || cap(buf) > maxKept {
		buf = make([]byte, 0, bufferSize)
	}
	s.start(source, buf, nil)
}

// Load makes s read text, which it does not copy. A Scanner serves either Load or Reset, not both.
func (s *Scanner) Load(text []byte) { s.start(nil, text, io.EOF) }

func (s *Scanner) start(source io.Reader, buf []byte, stop error) {
	s.source = source
	s.stop = stop
	s.buf = buf
	s.pos = 0
	s.base = 0
	s.line = 1
	s.OneLine = false
	s.Recover()
}

// Recover forgets the error and all open recordings, so that reading can continue.
func (s *Scanner) Recover() {
	s.Err = nil
	s.Compact.reset(s)
	s.Raw.reset(s)
}

// Line is the line of the next byte, from 1.
func (s *Scanner) Line() int64 { return s.line }

// Offset is the number of bytes consumed.
func (s *Scanner) Offset() int64 { return s.base + int64(s.pos) }

// Ended returns nil while a byte is left, and then io.EOF or the source's error.
func (s *Scanner) Ended() error {
	if s.ensure(1) {
		return nil
	}
	return s.stop
}

// Peek skips white space and returns the next byte, or 0 at the end.
func (s *Scanner) Peek() byte {
	if s.pos < len(s.buf) && s.buf[s.pos] > ' ' {
		return s.buf[s.pos]
	}
	return s.space()
}

func (s *Scanner) space() byte {
	for s.ensure(1) {
		s.Compact.flush()
		buf, i := s.buf, s.pos
		for ; i < len(buf); i++ {
			if c := buf[i]; c == '\n' && !s.OneLine {
				s.line++
			} else if c != ' ' && c != '\t' && c != '\r' {
				break
			}
		}
		s.pos = i
		s.Compact.mark = i
		if i < len(buf) {
			return buf[i]
		}
	}
	return 0
}

// Discard consumes n bytes that Peek or Ahead has shown, none of them a line feed.
func (s *Scanner) Discard(n int) { s.pos += n }

// DiscardLine consumes the rest of the line, and reports whether a line feed ended it.
func (s *Scanner) DiscardLine() bool {
	for s.ensure(1) {
		if i := bytes.IndexByte(s.buf[s.pos:], '\n'); i >= 0 {
			s.pos += i + 1
			s.line++
			return true
		}
		s.pos = len(s.buf)
	}
	return false
}

// Ahead returns the next n bytes without consuming them. They are valid until s reads again. If the input stops first,
// it returns fewer, with io.EOF or the source's error.
func (s *Scanner) Ahead(n int) ([]byte, error) {
	if !s.ensure(n) {
		return s.buf[s.pos:], s.stop
	}
	return s.buf[s.pos : s.pos+n], nil
}

// AheadLine is like Ahead, but stops after a line feed.
func (s *Scanner) AheadLine(n int) ([]byte, error) {
	for searched := 0; ; {
		text := s.buf[s.pos:min(s.pos+n, len(s.buf))]
		if i := bytes.IndexByte(text[searched:], '\n'); i >= 0 {
			return text[:searched+i+1], nil
		}
		searched = len(text)
		if searched == n {
			return text, nil
		}
		if !s.fill() {
			return s.buf[s.pos:], s.stop
		}
	}
}

func (s *Scanner) ensure(n int) bool {
	for len(s.buf)-s.pos < n {
		if !s.fill() {
			return false
		}
	}
	return true
}

// fill reads at least one more byte. It may move the bytes not yet consumed.
func (s *Scanner) fill() bool {
	if s.stop != nil {
		return false
	}
	if cap(s.buf)-len(s.buf) < bufferSize/4 {
		s.makeRoom()
	}
	if s.Raw.lost > 0 {
		s.stop = errOverLimit
		return false
	}
	for range maxEmptyReads {
		n, err := s.source.Read(s.buf[len(s.buf):cap(s.buf)])
		s.buf = s.buf[:len(s.buf)+n]
		s.stop = err
		if n > 0 || err != nil {
			return n > 0
		}
	}
	s.stop = io.ErrNoProgress
	return false
}

func (s *Scanner) makeRoom() {
	s.Compact.flush()
	s.Raw.flush()
	rest, room := s.buf[s.pos:], s.buf[:0]
	if len(rest) > cap(room)/2 {
		room = make([]byte, 0, 2*cap(room))
	}
	room = append(room, rest...)
	s.buf = room
	s.base = s.Offset()
	s.pos = 0
	s.Compact.mark = 0
	s.Raw.mark = 0
}
