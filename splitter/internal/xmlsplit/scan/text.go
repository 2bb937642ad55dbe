package scan

import (
	"bytes"
	"unicode/utf8"
)

const (
	cdataOpen  = "<![CDATA["
	cdataClose = "]]>"
	// maxCharRef bounds the leading zeros of a character reference.
	maxCharRef = 64
)

// fastText reads plain text whose end lies in the window.
func (s *Scanner) fastText() bool {
	b, i := s.buf, s.pos
	for i < len(b) && class[b[i]]&(stopText|needsCheck) == 0 {
		i++
	}
	if i+1 >= len(b) || b[i] != '<' || b[i+1] == '!' || b[i+1] == partialChar {
		return false
	}
	s.pos = i
	s.Kind = Text
	return true
}

// text reads a run of text. One made of empty CDATA sections alone is no token.
func (s *Scanner) text() bool {
	var markup int64
	for {
		switch s.chars(stopText) {
		case 0:
			return false
		case '&':
			if !s.reference() {
				return false
			}
		case ']':
			if s.at(cdataClose) {
				return s.fail(`"]]>" outside a CDATA section: write it as ]]&gt;`)
			}
			s.pos++
		default:
			if !s.skip(cdataOpen) {
				// Where the markup after it is broken or cut off, more of this text may have been meant to follow.
				if s.at("<!") && !s.at("<!-") || s.at("<\xff") || s.readPastEnd {
					return s.startTag()
				}
				s.Kind = Text
				return s.Offset()-s.Start > markup
			}
			if !s.until(cdataClose, stopText) {
				return false
			}
			markup += int64(len(cdataOpen + cdataClose))
		}
	}
}

func (s *Scanner) comment() bool {
	s.pos += len("<!--")
	if !s.until("--", stopComment) {
		return false
	}
	if !s.skip(">") {
		return s.fail(`"--" inside a comment`)
	}
	s.Kind = Comment
	return true
}

func (s *Scanner) instruction() bool {
	s.pos += len("<?")
	target := s.name(`a name after "<?"`)
	if target == nil {
		return false
	}
	if bytes.EqualFold(target, []byte("xml")) {
		return s.fail(`an XML declaration must begin with "<?xml version" and come first in the file`)
	}
	s.copied = append(s.copied[:0], target...)
	s.Kind = Instruction
	s.Name = s.copied
	if !s.space() && !s.at("?>") {
		return s.unexpected(`white space or "?>"`)
	}
	return s.until("?>", stopInstruction)
}

// reference skips a reference to a character or a predefined entity. Declared entities are expanded before they get here.
func (s *Scanner) reference() bool {
	const hint = `"&" begins no valid reference: write it as &amp;`
	s.pos++
	if s.at("#") {
		n := 1
		for n < maxCharRef && s.need(n+1) && class[s.buf[s.pos+n]]&isName != 0 {
			n++
		}
		if !s.need(n+1) || s.buf[s.pos+n] != ';' {
			return s.fail(hint)
		}
		name := s.buf[s.pos : s.pos+n]
		if _, ok := resolve(name); !ok {
			return s.fail("&%s; is not a character that XML allows", name)
		}
		s.pos += n + 1
		return true
	}
	name := s.name(`a name after "&" (in text it is written &amp;)`)
	if name == nil {
		return false
	}
	if s.buf[s.pos] != ';' { // name has looked at this byte
		return s.fail(hint)
	}
	if _, ok := resolve(name); ok {
		s.pos++
		return true
	}
	if s.entities[string(name)] != nil {
		return s.fail("the entity %q is external, and external entities are never read", name)
	}
	return s.fail("the entity %q is not declared in the document, and external declarations are never read", name)
}

// resolve returns the character that stands between "&" and ";".
func resolve(name []byte) (rune, bool) {
	switch string(name) {
	case "amp":
		return '&', true
	case "lt":
		return '<', true
	case "gt":
		return '>', true
	case "quot":
		return '"', true
	case "apos":
		return '\'', true
	}
	digits, ok := bytes.CutPrefix(name, []byte("#"))
	if !ok {
		return 0, false
	}
	var r, base rune = 0, 10
	digits, ok = bytes.CutPrefix(digits, []byte("x"))
	if ok {
		base = 16
	}
	for _, c := range digits {
		switch {
		case r > utf8.MaxRune:
			return 0, false
		case c >= '0' && c <= '9':
			r = r*base + rune(c-'0')
		case base == 16 && c|0x20 >= 'a' && c|0x20 <= 'f':
			r = r*base + rune(c|0x20-'a') + 10
		default:
			return 0, false
		}
	}
	return r, isChar(r)
}
