package scan

import (
	"encoding/binary"
	"fmt"
	"io"
	"math/bits"
	"strings"
	"unicode/utf8"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// CtrlZ is what DOS and mainframe transfers put at the end of a file.
const CtrlZ = 0x1a

// Value consumes one value that lies inside depth arrays and objects.
func (s *Scanner) Value(depth int) bool {
	switch c := s.Peek(); c {
	case '"':
		return s.text()
	case '{', '[':
		if !s.Enter(depth) {
			return false
		}
		for first := true; ; first = false {
			more, ok := s.More(c, first)
			if !more {
				return ok
			}
			if c == '{' && (!s.Name() || !s.Colon()) || !s.Value(depth+1) {
				return false
			}
		}
	case 't':
		return s.word("true") && s.boundary(depth)
	case 'f':
		return s.word("false") && s.boundary(depth)
	case 'n':
		return s.word("null") && s.boundary(depth)
	case '-', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9':
		return s.number() && s.boundary(depth)
	}
	return s.Unexpected("a value")
}

// Enter consumes the bracket that Peek has shown.
func (s *Scanner) Enter(depth int) bool {
	s.pos++
	return depth < record.MaxDepth || s.tooDeep()
}

func (s *Scanner) tooDeep() bool {
	return s.fail(fmt.Sprintf("the JSON nests more than %d deep", record.MaxDepth))
}

// More reports whether another child follows in what began with opener. It consumes the comma or the closing bracket.
func (s *Scanner) More(opener byte, first bool) (more, ok bool) {
	closer := opener + 2 // true of both kinds in ASCII
	switch c := s.Peek(); {
	case c == closer:
		s.pos++
		return false, true
	case first:
		return true, true
	case c == ',':
		s.pos++
		return true, true
	}
	return false, s.Unexpected("a comma or " + string(rune(closer)))
}

// Name consumes a member's name.
func (s *Scanner) Name() bool {
	if s.Peek() != '"' {
		return s.Unexpected("a name in double quotes")
	}
	return s.text()
}

// PlainName consumes a name that is ASCII, has no escapes and lies in the buffer, as most do. Otherwise it leaves the name to
// Name and sets no error. The name is valid until s reads again.
func (s *Scanner) PlainName() (name []byte, ok bool) {
	if s.Peek() != '"' {
		return nil, false
	}
	end := plainEnd(s.buf, s.pos+1)
	if end == len(s.buf) || s.buf[end] != '"' {
		return nil, false
	}
	name = s.buf[s.pos+1 : end]
	s.pos = end + 1
	return name, true
}

// Colon consumes the colon after a name.
func (s *Scanner) Colon() bool {
	if s.Peek() != ':' {
		return s.Unexpected("a colon")
	}
	s.pos++
	return true
}

// plainEnd finds the next quote, backslash, control character or byte beyond ASCII, eight bytes at a time.
func plainEnd(buf []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(buf); i += 8 {
		w := binary.LittleEndian.Uint64(buf[i:])
		// A borrow can flag a byte wrongly only above one that is flagged rightly.
		if found := (w | (w - ones*' ') | ((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones)) & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(buf) && buf[i] >= ' ' && buf[i] < utf8.RuneSelf && buf[i] != '"' && buf[i] != '\\' {
		i++
	}
	return i
}

func (s *Scanner) text() bool {
	s.pos++
	for {
		s.pos = plainEnd(s.buf, s.pos)
		if s.pos == len(s.buf) {
			if !s.fill() {
				return s.stopped()
			}
			continue
		}
		switch c := s.buf[s.pos]; {
		case c == '"':
			s.pos++
			return true
		case c == '\\':
			if !s.escape() {
				return false
			}
		case c < ' ':
			return s.fail(fmt.Sprintf("invalid JSON: a string holds an unescaped %q%s", c, charsetHint(c)))
		default:
			size := s.runeSize()
			if size == 0 {
				return false
			}
			s.pos += size
		}
	}
}

// runeSize measures the next character, or fails with 0.
func (s *Scanner) runeSize() int {
	for !utf8.FullRune(s.buf[s.pos:]) {
		if !s.fill() {
			s.Err = s.stop
			if s.stop == io.EOF {
				s.Err = &record.Fault{Line: s.line, Reason: "the file ends inside a character; it is cut off, or needs the charset option", CutOff: true}
			}
			return 0
		}
	}
	r, size := utf8.DecodeRune(s.buf[s.pos:])
	if r == utf8.RuneError && size == 1 {
		s.fail("bytes that are invalid in the file's charset; set the charset option, for example to windows-1252")
		return 0
	}
	return size
}

func (s *Scanner) escape() bool {
	s.pos++
	if s.accept(`"\/bfnrt`) {
		return true
	}
	if !s.accept("u") {
		return s.Unexpected(`an escape such as \n, \\ or \u00e9`)
	}
	for range 4 {
		if !s.accept("0123456789abcdefABCDEF") {
			return s.Unexpected("a hexadecimal digit")
		}
	}
	return true
}

// current returns the next byte, white space included, or 0 at the end.
func (s *Scanner) current() byte {
	if s.pos < len(s.buf) || s.fill() {
		return s.buf[s.pos]
	}
	return 0
}

func (s *Scanner) accept(set string) bool {
	found := strings.IndexByte(set, s.current()) >= 0
	if found {
		s.pos++
	}
	return found
}

func (s *Scanner) word(word string) bool {
	for i := range len(word) {
		if s.current() != word[i] {
			return s.Unexpected("the rest of " + word)
		}
		s.pos++
	}
	return true
}

func (s *Scanner) number() bool {
	if s.buf[s.pos] == '-' {
		s.pos++
	}
	if s.current() == '0' {
		s.pos++
	} else if !s.digits() {
		return false
	}
	if s.current() == '.' {
		s.pos++
		if !s.digits() {
			return false
		}
	}
	if s.current()|0x20 == 'e' {
		s.pos++
		s.accept("+-")
		return s.digits()
	}
	return true
}

func (s *Scanner) digits() bool {
	if s.current()-'0' > 9 {
		return s.Unexpected("a digit")
	}
	for {
		buf, i := s.buf, s.pos
		for i < len(buf) && buf[i]-'0' <= 9 {
			i++
		}
		s.pos = i
		if i < len(buf) || !s.fill() {
			return true
		}
	}
}

// boundary makes sure that a number or word has ended, so that the first digits of one are never taken for a record.
func (s *Scanner) boundary(depth int) bool {
	switch s.current() {
	case ' ', '\n', '\r', '\t':
		return true
	case ',', '}', ']':
		if depth > 0 {
			return true
		}
	case '{', '[', '"', CtrlZ, 0:
		if depth == 0 && (s.pos < len(s.buf) || s.stop == io.EOF) {
			return true
		}
	}
	return s.Unexpected("the end of the value")
}
