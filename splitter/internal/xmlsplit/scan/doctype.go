package scan

import (
	"bufio"
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/sftpipe/sftpipe/internal/xmlname"
)

// maxDeclared bounds what is held of a DOCTYPE, in bytes.
const maxDeclared = 4 << 20

// doctype reads a DOCTYPE for its general entities and ID attributes. Other declarations are skipped, and
// parameter entities are not expanded.
func (s *Scanner) doctype() {
	s.sawDoctype = true
	if _, ok := s.declaration("[>"); !ok {
		return
	}
	if s.skip("[") && !s.subset() {
		return
	}
	if s.space(); !s.skip(">") {
		s.unexpected(`">" at the end of the DOCTYPE`)
		return
	}
	if len(s.entities) > 0 && s.src != nil {
		s.src = &expander{src: bufio.NewReader(s.unread()), entities: s.entities}
	}
}

func (s *Scanner) subset() bool {
	for s.err == nil {
		s.space()
		switch {
		case s.skip("]"):
			return true
		case s.at("<!--"):
			s.comment()
		case s.at("<?"):
			s.instruction()
		case s.skip("%"):
			if s.name("the name of a parameter entity") != nil && !s.skip(";") {
				s.unexpected(`";"`)
			}
		case s.skip("<!"):
			if words, ok := s.declaration(">"); ok {
				s.declare(words)
				s.pos++
			}
		default:
			s.unexpected(`a declaration or "]"`)
		}
	}
	return false
}

// declaration reads words up to one of the bytes in ends. A literal is one word, and keeps its opening quote.
func (s *Scanner) declaration(ends string) (words []string, ok bool) {
	for size := 0; ; {
		s.space()
		c := s.peek()
		if c >= 0 && strings.IndexByte(ends, byte(c)) >= 0 {
			return words, true
		}
		s.copied = s.copied[:0]
		s.startCopy(maxDeclared)
		if c == '"' || c == '\'' {
			s.pos++
			ok = s.until(string(rune(c)), stopValue)
		} else {
			ok = s.word()
		}
		s.endCopy()
		if !ok {
			return nil, false
		}
		size += len(s.copied) + 16
		if size > maxDeclared {
			return nil, s.fail("a declaration in the DOCTYPE is larger than the limit of %d bytes", maxDeclared)
		}
		word := string(s.copied)
		if c == '"' || c == '\'' {
			word = word[:len(word)-1]
		}
		words = append(words, word)
	}
}

// word skips a name, a keyword or one punctuation mark.
func (s *Scanner) word() bool {
	from := s.Offset()
	for {
		r, size := s.peekRune()
		first := s.Offset() == from
		switch {
		case size == 0:
			return false
		case xmlname.IsChar(r) || first && r == '#':
			s.pos += size
		case !first:
			return true
		case strings.ContainsRune("()|,?*+%;", r):
			s.pos++
			return true
		default:
			return s.unexpected("the rest of a declaration")
		}
	}
}

func isLiteral(word string) bool { return word[0] == '"' || word[0] == '\'' }

func (s *Scanner) declare(words []string) {
	if len(words) < 2 {
		s.fail("a declaration in the DOCTYPE is incomplete")
		return
	}
	switch name := words[1]; words[0] {
	case "ENTITY":
		// The first declaration of a name binds, and the predefined entities keep their meaning.
		if _, predefined := resolve([]byte(name)); len(words) < 3 || name == "%" || predefined || s.entities[name] != nil {
			return
		}
		e := &entity{name: name, external: !isLiteral(words[2])}
		if !e.external {
			e.text = replacement([]byte(words[2][1:]))
		}
		if s.entities == nil {
			s.entities = map[string]*entity{}
		}
		s.entities[name] = e
		s.declared += len(name) + len(e.text) + 64
	case "ATTLIST":
		for i := 3; i+1 < len(words); i++ {
			if words[i] == "ID" && (words[i+1] == "#REQUIRED" || words[i+1] == "#IMPLIED") {
				if s.IDs == nil {
					s.IDs = map[string]bool{}
				}
				s.IDs[name+" "+words[i-1]] = true
				s.declared += len(name) + len(words[i-1]) + 64
			}
		}
	case "ELEMENT", "NOTATION":
	default:
		s.fail("%.40q is no declaration of a DOCTYPE", words[0])
	}
	if s.declared > maxDeclared {
		s.fail("the declarations in the DOCTYPE are larger than the limit of %d bytes", maxDeclared)
	}
}

// replacement returns the text of an entity: its character references are resolved at once, all others when it is used.
func replacement(literal []byte) (text []byte) {
	for {
		before, after, found := bytes.Cut(literal, []byte("&#"))
		text = appendLines(text, before)
		if !found {
			return text
		}
		literal = literal[len(before)+1:]
		end := bytes.IndexByte(literal[:min(len(literal), maxCharRef)], ';')
		if r, ok := resolve(literal[:max(end, 0)]); ok {
			text = utf8.AppendRune(text, r)
			literal = literal[end+1:]
		} else {
			text = append(text, "&#"...)
			literal = after
		}
	}
}
