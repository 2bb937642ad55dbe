package scan

import (
	"bytes"
	"unicode/utf8"

	"github.com/sftpipe/sftpipe/internal/xmlname"
)

// What a byte may be, and which runs of characters it stops.
const (
	isSpace = 1 << iota
	isNameStart
	isName
	stopText // also stops CDATA
	stopValue
	stopComment
	stopInstruction
	needsCheck // a control character, or part of one that is not ASCII
)

var class = func() (t [256]uint8) {
	for c := range t {
		switch {
		case c == ' ' || c == '\t' || c == '\n' || c == '\r':
			t[c] = isSpace
		case c < ' ' || c >= utf8.RuneSelf:
			t[c] = needsCheck
		case c == '_' || c == ':' || c|0x20 >= 'a' && c|0x20 <= 'z':
			t[c] = isNameStart | isName
		case c == '-' || c == '.' || c >= '0' && c <= '9':
			t[c] = isName
		}
	}
	for stop, chars := range map[uint8]string{stopText: "<&]", stopValue: `<&"'`, stopComment: "-", stopInstruction: "?"} {
		for _, c := range chars {
			t[c] |= stop
		}
	}
	return t
}()

// IsSpace reports whether c is white space.
func IsSpace(c byte) bool { return class[c]&isSpace != 0 }

func isChar(r rune) bool {
	return r >= ' ' && r <= 0xD7FF || r == '\t' || r == '\n' || r == '\r' || r >= 0xE000 && r <= 0xFFFD || r >= 0x10000 && r <= utf8.MaxRune
}

// SplitName returns the prefix, if any, and the local part of a name.
func SplitName(name []byte) (prefix, local []byte) {
	i := bytes.LastIndexByte(name, ':')
	return name[:max(i, 0)], name[i+1:]
}

// HasLocal reports whether the local part of name is local.
func HasLocal(name []byte, local string) bool {
	i := len(name) - len(local)
	return (i == 0 || i > 0 && name[i-1] == ':') && string(name[i:]) == local
}

// Declares returns the prefix that an attribute of this name binds, which is empty for the default namespace.
func Declares(name []byte) (prefix []byte, ok bool) {
	const n = len("xmlns")
	if len(name) < n || string(name[:n]) != "xmlns" || len(name) > n && name[n] != ':' {
		return nil, false
	}
	return name[min(n+1, len(name)):], true
}

// chars skips valid characters up to a byte of the class stop, which it returns. It returns 0 once it has failed.
func (s *Scanner) chars(stop uint8) byte {
	for {
		b, i := s.buf, s.pos
		for i < len(b) && class[b[i]]&(stop|needsCheck) == 0 {
			i++
		}
		s.pos = i
		if i < len(b) && class[b[i]]&stop != 0 {
			return b[i]
		}
		r, size := s.peekRune()
		switch {
		case size == 0:
			return 0
		case !isChar(r):
			s.fail("the character %U is not allowed in XML; if the file is text, check the charset option", r)
			return 0
		case size > 1:
			s.pos += size
		}
	}
}

// until skips characters and then end, whose first byte is of the class stop.
func (s *Scanner) until(end string, stop uint8) bool {
	for s.chars(stop) != 0 {
		if s.skip(end) {
			return true
		}
		s.pos++
	}
	return false
}

// space skips white space, and reports whether there was any.
func (s *Scanner) space() bool {
	from := s.Offset()
	for c := s.peek(); c >= 0 && class[c]&isSpace != 0; c = s.peek() {
		s.pos++
	}
	return s.Offset() > from
}

// maxName is the length of the longest name, in bytes.
const maxName = 1000

// name skips a name and returns it, valid until the window moves. It returns nil once it has failed.
func (s *Scanner) name(want string) []byte {
	n := 0
	for ; n <= maxName; n++ {
		if !s.need(n + 1) {
			s.failAtEnd()
			return nil
		}
		if c := s.buf[s.pos+n]; c < utf8.RuneSelf && class[c]&isName == 0 {
			break
		}
	}
	if n > maxName {
		s.fail("a name is longer than the limit of %d bytes", maxName)
		return nil
	}
	b, i := s.buf[s.pos:s.pos+n], 0
	for i < n {
		r, size := utf8.DecodeRune(b[i:])
		if r == utf8.RuneError && size == 1 || !xmlname.IsChar(r) || i == 0 && !xmlname.IsStart(r) {
			break
		}
		i += size
	}
	if i == 0 {
		s.unexpected(want)
		return nil
	}
	s.pos += i
	return b[:i]
}
