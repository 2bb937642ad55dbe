package xmlsplit

import (
	"bytes"
	"fmt"

	"github.com/sftpipe/sftpipe/splitter/internal/xmlsplit/scan"
)

// The namespace declarations of all open elements are held, so they are bounded in number and in bytes.
const (
	maxDeclarations     = 2000
	maxDeclarationBytes = 1 << 20
)

var errTooManyDeclarations = fmt.Errorf("the namespace declarations in force are past the limit of %d, or of %d bytes", maxDeclarations, maxDeclarationBytes)

// scope holds the namespace declarations of the open elements.
type scope struct {
	declarations []declaration
	text         []byte
	scratch      []byte
}

// declaration locates ` xmlns:p="uri"` in text.
type declaration struct {
	from, nameEnd, to int
	depth             int
	hides             int // the outer declaration of the same prefix, or -1
	hidden            bool
}

func (s *scope) reset() { s.declarations, s.text = s.declarations[:0], s.text[:0] }

// declare adds the declarations in the start tag of an element.
func (s *scope) declare(tag *scan.Token, depth int) error {
	for _, a := range tag.Attrs {
		name := tag.Tag[a.Name:a.NameEnd]
		uri := tag.Tag[a.Value:a.ValueEnd]
		if _, ok := scan.Declares(name); !ok {
			continue
		}
		if a.Cut || len(s.declarations) == maxDeclarations || len(s.text)+len(name)+len(uri) > maxDeclarationBytes {
			return errTooManyDeclarations
		}
		d := declaration{from: len(s.text), nameEnd: len(s.text) + 1 + len(name), depth: depth, hides: -1}
		for i := len(s.declarations) - 1; i >= 0; i-- {
			if outer := &s.declarations[i]; bytes.Equal(s.text[outer.from+1:outer.nameEnd], name) {
				outer.hidden = true
				d.hides = i
				break
			}
		}
		quote := byte('"')
		if bytes.IndexByte(uri, quote) >= 0 {
			quote = '\''
		}
		s.text = append(append(s.text, ' '), name...)
		s.text = append(append(append(s.text, '=', quote), uri...), quote)
		d.to = len(s.text)
		s.declarations = append(s.declarations, d)
	}
	return nil
}

// leave drops the declarations of the element at a depth.
func (s *scope) leave(depth int) {
	for last := len(s.declarations) - 1; last >= 0 && s.declarations[last].depth == depth; last-- {
		d := s.declarations[last]
		if d.hides >= 0 {
			s.declarations[d.hides].hidden = false
		}
		s.declarations = s.declarations[:last]
		s.text = s.text[:d.from]
	}
}

// inherited returns what the innermost element needs in its tag to stand alone, valid until the next call.
func (s *scope) inherited(depth int) []byte {
	s.scratch = s.scratch[:0]
	for _, d := range s.declarations {
		if undeclares := d.to-d.nameEnd == len(`=""`); d.depth < depth && !d.hidden && !undeclares {
			s.scratch = append(s.scratch, s.text[d.from:d.to]...)
		}
	}
	return s.scratch
}
