// Package scan cuts an XML document into tokens and checks that it is well-formed.
//
// It sees the document as UTF-8 with its internal entities expanded, and all offsets count those bytes. A token of any
// length skips through a window whose size depends only on what the caller holds. Tokens and faults never depend on
// where reads end. Nothing outside the document is ever read.
package scan

import (
	"io"
	"math"
)

// Kind is the kind of a token.
type Kind uint8

// The kinds of token. An empty-element tag is a StartTag and an EndTag. Text is a whole run of characters, references
// and CDATA sections, and never has an empty value.
const (
	StartTag Kind = iota + 1
	EndTag
	Text
	Comment
	Instruction
)

// HeadSize is how much is kept of the beginning of something too long to hold.
const HeadSize = 1024

// Attr locates an attribute within its Tag.
type Attr struct {
	Name, NameEnd, Value, ValueEnd int
	// Cut marks a value too long to hold, of which Tag has only the beginning.
	Cut bool
}

// Token is a piece of a document. Its slices are valid until the next token is read.
type Token struct {
	Kind Kind
	// Start and End are its offsets in the document.
	Start, End int64
	// Name is the name of a start tag or the target of an instruction.
	Name []byte
	// Tag is a start tag as written, unless it is too long to hold: then it lacks some white space and the rest of Cut values.
	Tag   []byte
	Attrs []Attr
}

// Scanner reads the tokens of one document.
type Scanner struct {
	Token
	// Leaves asks for text, comments and instructions. Without it they are only checked.
	Leaves bool
	// Keep is told the offset reached before the window moves, and returns the first offset that must stay in it.
	// An error from it ends the reading.
	Keep func(reached int64) (int64, error)
	// IDs holds the attributes that the DOCTYPE declares as IDs, each as "element attribute".
	IDs map[string]bool

	window
	err           error
	option        string // the charset to assume
	encoding      string // the charset in use, and why, for messages
	encodingKnown bool
	decoded       bool // the input passes through a decoder
	begun         bool // something other than white space has been seen
	rooted        bool // the document element has begun
	sawDoctype    bool // a DOCTYPE has been seen
	empty         bool // the last start tag also ended its element
	names         []byte
	open          []int // where the name of each open element begins in names
	entities      map[string]*entity
	declared      int // bytes held for the DOCTYPE
}

// Open starts on the raw bytes of r, assuming charsetName where the document names no encoding. A token of up to hold
// bytes is kept whole, and so may be as many bytes before the offset reached.
func (s *Scanner) Open(r io.Reader, charsetName string, hold int64) {
	s.reset(hold)
	if s.own == nil {
		s.own = make([]byte, windowSize)
	}
	s.src = r
	s.buf = s.own[:0]
	s.option = charsetName
}

// OpenBytes starts on a document, or one element, that a Scanner has passed before.
func (s *Scanner) OpenBytes(doc []byte, hold int64) {
	s.reset(hold)
	s.buf = doc
	s.srcErr = io.EOF
	s.encodingKnown = true
	s.decoded = true
}

// Release drops all that refers to the document, and keeps small buffers for the next.
func (s *Scanner) Release() {
	if cap(s.copied) > windowSize || cap(s.names) > windowSize {
		s.copied = nil
		s.names = nil
	}
	s.reset(0)
}

func (s *Scanner) reset(hold int64) {
	own := s.own
	copied := s.copied
	attrs := s.Attrs
	names := s.names
	open := s.open
	*s = Scanner{}
	s.own = own
	s.copied = copied[:0]
	s.Attrs = attrs[:0]
	s.names = names[:0]
	s.open = open[:0]
	s.hold = min(hold, math.MaxInt32)
	s.line = 1
}

// Rooted reports whether the document element has begun.
func (s *Scanner) Rooted() bool { return s.rooted }

// Next reads a token. It returns io.EOF after a whole document or a blank file, a *record.Fault for anything that is
// not well-formed, and read errors as they came.
func (s *Scanner) Next() error {
	if s.empty {
		s.empty = false
		s.Kind = EndTag
		s.pop()
		return nil
	}
	for s.err == nil {
		s.Start = s.Offset()
		var ok bool
		switch b, i := s.buf, s.pos; {
		case len(s.open) == 0:
			ok = s.outside()
		case i+1 >= len(b):
			ok = s.content()
		case b[i] != '<':
			ok = s.fastText() || s.text()
		case b[i+1] == '/':
			ok = s.fastEndTag() || s.endTag()
		default:
			ok = s.fastStartTag() || s.content()
		}
		if ok && s.err == nil && (s.Kind <= EndTag || s.Leaves) {
			s.End = s.Offset()
			return nil
		}
	}
	return s.err
}

// content reads whatever comes next within an element. Like all that read a token, it reports whether there is one.
func (s *Scanner) content() bool {
	switch {
	case !s.at("<"), s.at("<![CDATA["):
		return s.text()
	case s.at("</"):
		return s.endTag()
	case s.at("<!--"):
		return s.comment()
	case s.at("<?"):
		return s.instruction()
	}
	return s.startTag()
}

// outside reads what comes before or after the document element.
func (s *Scanner) outside() bool {
	if !s.encodingKnown {
		s.detectEncoding()
		return false
	}
	s.space()
	s.Start = s.Offset()
	c := s.peek()
	if c < 0 || c == ctrlZ || s.rooted && s.padding(c) {
		return s.finish()
	}
	first := !s.begun
	s.begun = true
	switch {
	case c != '<' && s.rooted:
		return s.unexpected("nothing after the end of the document element")
	case c != '<':
		return s.unexpected(`"<": this is not XML, or not in the expected charset (see the fileType and charset options)`)
	case first && s.at("<?xml") && s.need(6) && class[s.buf[s.pos+5]]&isSpace != 0:
		s.until("?>", stopInstruction)
		return false
	case s.at("<?"):
		return s.instruction()
	case s.at("<!--"):
		return s.comment()
	case s.at("</"):
		return s.fail("an end tag closes no element")
	case s.rooted:
		return s.fail("more follows the end of the document element; an XML file has only one")
	case !s.sawDoctype && s.skip("<!DOCTYPE"):
		s.doctype()
		return false
	}
	s.rooted = true
	return s.startTag()
}

const ctrlZ = 0x1a

// padding reports whether the next byte, c, may trail a document: the end-of-file mark of DOS, the filling of a
// fixed-size block, or a single such byte that was added to a file in UTF-16.
func (s *Scanner) padding(c int) bool {
	return c == ctrlZ || c == 0 || class[c]&isSpace != 0 || c == partialChar && s.endsInPartialChar(1)
}

// finish skips what trails the document.
func (s *Scanner) finish() bool {
	for c := s.peek(); c >= 0; c = s.peek() {
		if !s.padding(c) {
			return s.unexpected("nothing after the end-of-file mark")
		}
		s.pos++
	}
	if s.srcErr != io.EOF || s.begun && !s.rooted {
		return s.failAtEnd()
	}
	s.err = io.EOF
	return false
}
