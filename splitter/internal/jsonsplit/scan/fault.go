package scan

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// Unexpected fails because the next byte is not what was wanted, or is missing. It always returns false.
func (s *Scanner) Unexpected(wanted string) bool {
	if !s.ensure(1) {
		return s.stopped()
	}
	if s.runeSize() == 0 {
		return false
	}
	r, _ := utf8.DecodeRune(s.buf[s.pos:])
	return s.fail(fmt.Sprintf("invalid JSON: found %q, expected %s%s", r, wanted, hint(s.buf[s.pos], wanted)))
}

// hint names the likely cause of an unexpected byte.
func hint(c byte, wanted string) string {
	wantsValue := wanted == "a value"
	switch {
	case c == '/' || c == '#':
		return "; JSON has no comments"
	case c == '`':
		return "; the file may have been copied with a Markdown code fence"
	case c == '\'':
		return "; JSON has only double quotes"
	case wantsValue && (c == 'N' || c == 'I'):
		return "; JSON has no NaN, None or Infinity"
	case wantsValue && c == ']', c == '}' && strings.HasPrefix(wanted, "a name"):
		return "; JSON allows no comma after the last item"
	}
	return charsetHint(c)
}

func charsetHint(c byte) string {
	if c == 0 {
		return "; if the file is UTF-16, set charset to UTF-16LE or UTF-16BE"
	}
	return ""
}

func (s *Scanner) stopped() bool {
	s.Err = s.stop
	if s.stop == io.EOF {
		s.Err = &record.Fault{Line: s.line, Reason: "the file ends in the middle of a JSON value; it may be cut off", CutOff: true}
	}
	return false
}

func (s *Scanner) fail(reason string) bool {
	s.Err = &record.Fault{Line: s.line, Reason: reason}
	return false
}
