package edi

import "bytes"

// role is what a character means in an interchange.
type role uint8

const (
	ordinary role = iota
	element
	component
	repetition
	release
	terminator
	lineEnd // only wraps the text
	// multibyte marks the first byte of a delimiter that has several. Other characters begin with that byte too.
	multibyte
	needsEscaping // in JSON
)

// delimiters holds the character of each role, or "" where an interchange has none.
// A terminator of "\n" stands for any line end.
type delimiters [terminator + 1]string

// areUsable reports whether the delimiters can be told from each other and from a segment's tag.
func (d delimiters) areUsable() bool {
	seen := map[string]bool{}
	for _, character := range d {
		if character == "" {
			continue
		}
		if seen[character] || isAlphanumeric(character[0]) || character == " " {
			return false
		}
		seen[character] = true
	}
	return true
}

// syntax gives the role of each character of an interchange.
type syntax struct {
	delimiters delimiters
	roles      [256]role
	// These mark the bytes that matter in the search for the end of a segment, and of an element.
	segmentStops, elementStops [256]bool
}

func newSyntax(d delimiters) *syntax {
	s := &syntax{delimiters: d}
	for b := range byte(' ') {
		s.roles[b] = needsEscaping
	}
	s.roles['"'] = needsEscaping
	s.roles['\\'] = needsEscaping
	for r, character := range d {
		switch {
		case len(character) == 1:
			s.roles[character[0]] = role(r)
		case len(character) > 1:
			s.roles[character[0]] = multibyte
		}
	}
	s.roles['\r'] = lineEnd
	s.roles['\n'] = lineEnd
	for b, r := range s.roles {
		s.segmentStops[b] = r >= release && r <= multibyte
		s.elementStops[b] = s.segmentStops[b] || r == element
	}
	return s
}

// endsAtLineEnds reports whether line ends are the segment terminator.
func (s *syntax) endsAtLineEnds() bool { return s.delimiters[terminator] == "\n" }

// roleOf returns the role and the size of the delimiter with which text begins. Anything else has a size of 1.
func (s *syntax) roleOf(text []byte) (role, int) {
	if r := s.roles[text[0]]; r != multibyte {
		return r, 1
	}
	return s.multibyteRole(text)
}

func (s *syntax) multibyteRole(text []byte) (role, int) {
	for r, character := range s.delimiters {
		if character != "" && hasPrefix(text, character) {
			return role(r), len(character)
		}
	}
	return ordinary, 1
}

// appendValue appends one component of an element of a segment. The tag is element 0, and components count from 0.
func (s *syntax) appendValue(dst, segment []byte, elementIndex, componentIndex int) []byte {
	start := len(dst)
	elements, components := 0, 0
	for i := 0; i < len(segment) && elements <= elementIndex; i++ {
		r, size := s.roleOf(segment[i:])
		switch {
		case r == element:
			elements++
			components = 0
			i += size - 1
			continue
		case r == component:
			components++
			i += size - 1
			continue
		case r == release && i+size < len(segment):
			i += size
		}
		if elements == elementIndex && components == componentIndex {
			dst = append(dst, segment[i])
		}
	}
	return append(dst[:start], bytes.Trim(dst[start:], " ")...)
}

// tagOf returns a segment's tag, or nil if it does not begin with one.
func (s *syntax) tagOf(segment []byte) []byte {
	n := 0
	for n < len(segment) && isAlphanumeric(segment[n]) {
		n++
	}
	if n < 2 || n > 3 {
		return nil
	}
	if n < len(segment) {
		if r, _ := s.roleOf(segment[n:]); r != element && r != component {
			return nil
		}
	}
	return segment[:n]
}

func isAlphanumeric(b byte) bool {
	return b >= 'A' && b <= 'Z' || b >= '0' && b <= '9' || b >= 'a' && b <= 'z'
}

func isLineEnd(b byte) bool { return b == '\n' || b == '\r' }

// isPadding is true of what may stand between segments: line ends, indents, the filling of a block, and DOS's end mark.
func isPadding(b byte) bool { return b == ' ' || isLineEnd(b) || b == '\t' || b == 0 || b == 0x1a }
