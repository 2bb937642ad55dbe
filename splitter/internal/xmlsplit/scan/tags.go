package scan

import (
	"bytes"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

const (
	maxAttrs = 10_000
	// fewAttrs is how many attributes are checked for repeats pair by pair.
	fewAttrs = 32
)

// fastStartTag reads a plain start tag that lies whole in the window. It leaves all else, faults too, to startTag.
func (s *Scanner) fastStartTag() bool {
	b := s.buf[s.pos:]
	if class[b[1]]&isNameStart == 0 {
		return false
	}
	i := span(b, 2, isName)
	nameEnd := i
	s.Attrs = s.Attrs[:0]
	for i < len(b) && b[i] != '>' && b[i] != '/' {
		a := Attr{Name: span(b, i, isSpace)}
		if a.Name == i || a.Name == len(b) {
			return false
		}
		i = a.Name
		if class[b[i]]&isNameStart == 0 {
			break
		}
		a.NameEnd = span(b, i, isName)
		a.Value = a.NameEnd + len(`="`)
		if a.Value >= len(b) || b[a.NameEnd] != '=' || a.NameEnd-a.Name > maxName || len(s.Attrs) == fewAttrs {
			return false
		}
		for i = a.Value; i < len(b) && class[b[i]]&(stopValue|needsCheck) == 0; {
			i++
		}
		if quote := b[a.Value-1]; i == len(b) || b[i] != quote || quote != '"' && quote != '\'' {
			return false
		}
		a.ValueEnd = i
		s.Attrs = append(s.Attrs, a)
		i++
	}
	empty := i < len(b) && b[i] == '/'
	if empty {
		i++
	}
	if i >= len(b) || b[i] != '>' || nameEnd > maxName || int64(i) >= s.hold {
		return false
	}
	s.pos += i + 1
	s.Tag = b[:i+1]
	s.Name = b[1:nameEnd]
	s.empty = empty
	return s.push()
}

// span returns the first index from i on whose byte is not of the class.
func span(b []byte, i int, is uint8) int {
	for i < len(b) && class[b[i]]&is != 0 {
		i++
	}
	return i
}

// startTag reads any start tag. It builds a copy, since the window may move on before the tag ends.
func (s *Scanner) startTag() bool {
	s.pos++
	name := s.name(`a name after "<" (in text it is written &lt;)`)
	if name == nil {
		return false
	}
	nameEnd := 1 + len(name)
	s.copied = append(append(s.copied[:0], '<'), name...)
	s.Attrs = s.Attrs[:0]
	for {
		spaced := s.copySpace()
		switch {
		case s.skip(">"):
			s.copied = append(s.copied, '>')
		case s.skip("/>"):
			s.copied = append(s.copied, "/>"...)
			s.empty = true
		case !spaced:
			return s.unexpected(`white space, ">" or "/>"`)
		case s.attribute():
			continue
		default:
			return false
		}
		s.Tag = s.copied
		s.Name = s.copied[1:nameEnd]
		return s.push()
	}
}

func (s *Scanner) copySpace() bool {
	s.startCopy(max(int(s.hold), len(s.copied)+1))
	spaced := s.space()
	s.endCopy()
	return spaced
}

func (s *Scanner) attribute() bool {
	if len(s.Attrs) == maxAttrs {
		return s.fail("an element has more attributes than the limit of %d", maxAttrs)
	}
	name := s.name(`an attribute, ">" or "/>"`)
	if name == nil {
		return false
	}
	a := Attr{Name: len(s.copied), NameEnd: len(s.copied) + len(name)}
	s.copied = append(s.copied, name...)
	s.copySpace()
	if !s.skip("=") {
		return s.unexpected(`"=" after the name of an attribute`)
	}
	s.copied = append(s.copied, '=')
	s.copySpace()
	if !s.at(`"`) && !s.at("'") {
		return s.unexpected("a value in quotes")
	}
	quote := s.buf[s.pos]
	s.pos++
	s.copied = append(s.copied, quote)
	a.Value = len(s.copied)
	s.startCopy(max(int(s.hold), a.Value+HeadSize))
	for c := s.chars(stopValue); c != quote; c = s.chars(stopValue) {
		switch c {
		case 0:
			return false
		case '<':
			return s.fail(`"<" in the value of an attribute: write it as &lt;, or close the quotes before it`)
		case '&':
			if !s.reference() {
				return false
			}
		default:
			s.pos++
		}
	}
	if !s.endCopy() {
		s.copied = s.copied[:a.Value+HeadSize]
		a.Cut = true
	}
	a.ValueEnd = len(s.copied)
	s.pos++
	s.copied = append(s.copied, quote)
	s.Attrs = append(s.Attrs, a)
	return true
}

// push opens the element whose start tag has been read.
func (s *Scanner) push() bool {
	if len(s.Attrs) > 1 {
		if name := s.repeated(); name != nil {
			s.empty = false
			return s.fail("the attribute %q is given twice", name)
		}
	}
	if len(s.open) == record.MaxDepth {
		s.empty = false
		return s.fail("elements nest deeper than the limit of %d", record.MaxDepth)
	}
	s.Kind = StartTag
	s.open = append(s.open, len(s.names))
	s.names = append(s.names, s.Name...)
	return true
}

func (s *Scanner) repeated() []byte {
	if len(s.Attrs) <= fewAttrs {
		for i, a := range s.Attrs {
			for _, b := range s.Attrs[:i] {
				if name := s.Tag[a.Name:a.NameEnd]; bytes.Equal(name, s.Tag[b.Name:b.NameEnd]) {
					return name
				}
			}
		}
		return nil
	}
	seen := make(map[string]bool, len(s.Attrs))
	for _, a := range s.Attrs {
		name := s.Tag[a.Name:a.NameEnd]
		if seen[string(name)] {
			return name
		}
		seen[string(name)] = true
	}
	return nil
}

func (s *Scanner) top() []byte { return s.names[s.open[len(s.open)-1]:] }

func (s *Scanner) pop() {
	last := len(s.open) - 1
	s.names = s.names[:s.open[last]]
	s.open = s.open[:last]
}

func (s *Scanner) fastEndTag() bool {
	name, b := s.top(), s.buf[s.pos+len("</"):]
	if len(b) <= len(name) || b[len(name)] != '>' || !bytes.Equal(b[:len(name)], name) {
		return false
	}
	s.pos += len(name) + len("</>")
	s.Kind = EndTag
	s.pop()
	return true
}

func (s *Scanner) endTag() bool {
	s.pos += len("</")
	name := s.name(`a name after "</"`)
	if name == nil {
		return false
	}
	if !bytes.Equal(name, s.top()) {
		if s.pos < len(s.buf) && class[s.buf[s.pos]]&needsCheck != 0 {
			return s.unexpected(`">"`)
		}
		return s.fail("the element %q is closed by an end tag for %q", s.top(), name)
	}
	s.space()
	if !s.skip(">") {
		return s.unexpected(`">"`)
	}
	s.Kind = EndTag
	s.pop()
	return true
}
