package scan

import (
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// fail ends the reading with a fault at the offset reached, and returns false. Whatever looks wrong only because the
// input ran out is reported as that.
func (s *Scanner) fail(format string, args ...any) bool {
	if s.err != nil {
		return false
	}
	fault := &record.Fault{Line: s.lineAt(s.Offset()), Reason: fmt.Sprintf(format, args...)}
	if s.readPastEnd || s.endsInPartialChar(maxCharRef) {
		return s.failAtEnd()
	}
	s.err = fault
	return false
}

// partialChar is what a decoder makes of the part of a character at the end of its input.
const partialChar = 0xff

// endsInPartialChar reports whether the input ends within n bytes, in the middle of a character that a decoder was reading.
func (s *Scanner) endsInPartialChar(n int) bool {
	if !s.decoded {
		return false
	}
	s.tryFill(n + 1)
	rest := s.buf[s.pos:]
	return len(rest) > 0 && len(rest) <= n && rest[len(rest)-1] == partialChar
}

// failAtEnd fails because the input ran out.
func (s *Scanner) failAtEnd() bool {
	if s.err != nil {
		return false
	}
	line := s.lineAt(s.base + int64(len(s.buf)))
	var refused expansionError
	switch {
	case errors.As(s.srcErr, &refused):
		s.err = &record.Fault{Line: line, Reason: string(refused)}
	case s.srcErr != io.EOF:
		s.err = s.srcErr
	case len(s.open) > 0:
		s.err = &record.Fault{Line: line, CutOff: true, Reason: fmt.Sprintf("the document is cut off: the element %q does not end", s.top())}
	default:
		s.err = &record.Fault{Line: line, CutOff: true, Reason: "the document is cut off"}
	}
	return false
}

// unexpected fails on the next character, saying what should have been there.
func (s *Scanner) unexpected(want string) bool {
	r, size := s.peekRune()
	if size == 0 {
		return false
	}
	return s.fail("found %q, expected %s", r, want)
}

// peekRune returns the next character and its size. It fails, with a size of 0, where there is no valid one.
func (s *Scanner) peekRune() (rune, int) {
	for !utf8.FullRune(s.buf[s.pos:]) {
		if !s.need(len(s.buf) - s.pos + 1) {
			s.failAtEnd()
			return 0, 0
		}
	}
	r, size := utf8.DecodeRune(s.buf[s.pos:])
	if r == utf8.RuneError && size == 1 {
		s.fail("bytes that are not valid %s", s.encoding)
		return 0, 0
	}
	return r, size
}
