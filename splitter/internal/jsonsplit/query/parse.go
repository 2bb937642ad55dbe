package query

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// maxInteger is the largest index that RFC 9535 allows.
const maxInteger = 1<<53 - 1

// parser keeps its first error and then stands at the end of the text, where every loop stops.
type parser struct {
	text  string
	pos   int
	depth int
	err   error
}

// Parse reads a path. Its error says at which character the path goes wrong.
func Parse(text string) (*Query, error) {
	if !utf8.ValidString(text) {
		return nil, fmt.Errorf("%q is not UTF-8", text)
	}
	p := &parser{text: text}
	if !p.take("$") {
		p.fail("a path begins with $, as in $.orders[*]")
	}
	segments := p.segments()
	if p.pos < len(text) {
		p.fail("expected . or [ or the end of the path; a name with spaces or punctuation is written ['like-this']")
	}
	if p.err != nil {
		return nil, p.err
	}
	return &Query{segments}, nil
}

func (p *parser) fail(reason string) { p.failAt(p.pos, reason) }

func (p *parser) failAt(pos int, reason string) {
	if p.err == nil {
		place := "at its end"
		if pos < len(p.text) {
			place = fmt.Sprintf("at character %d (%.12q)", utf8.RuneCountInString(p.text[:pos])+1, p.text[pos:])
		}
		p.err = fmt.Errorf("%q %s: %s", p.text, place, reason)
	}
	p.pos = len(p.text)
}

func (p *parser) peek() byte {
	if p.pos < len(p.text) {
		return p.text[p.pos]
	}
	return 0
}

func (p *parser) take(token string) bool {
	found := strings.HasPrefix(p.text[p.pos:], token)
	if found {
		p.pos += len(token)
	}
	return found
}

func (p *parser) span(belongs func(byte) bool) string {
	from := p.pos
	for p.pos < len(p.text) && belongs(p.text[p.pos]) {
		p.pos++
	}
	return p.text[from:p.pos]
}

// takeSpaced takes a token and the white space around it.
func (p *parser) takeSpaced(token string) bool {
	p.span(isSpace)
	found := p.take(token)
	p.span(isSpace)
	return found
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }
func isDigit(c byte) bool { return '0' <= c && c <= '9' }
func isName(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c >= utf8.RuneSelf || isDigit(c)
}

func (p *parser) segments() []Segment {
	var segments []Segment
	for {
		from := p.pos
		p.span(isSpace)
		s := Segment{Descendant: p.take("..")}
		switch {
		case p.take("["):
			s.Selectors = p.bracketed()
		case s.Descendant || p.take("."):
			s.Selectors = []Selector{p.shorthand()}
		default:
			p.pos = from
			return segments
		}
		s.Text = p.text[from:p.pos]
		segments = append(segments, s)
	}
}

func (p *parser) shorthand() Selector {
	switch c := p.peek(); {
	case p.take("*"):
		return Selector{Kind: Wildcard}
	case c == '[':
		p.fail("no dot goes before [")
	case !isName(c) || isDigit(c):
		p.fail("expected a name or *; an index is written [0], and any other name ['like this']")
	}
	return Selector{Kind: Name, Name: p.span(isName)}
}

func (p *parser) bracketed() []Selector {
	p.span(isSpace)
	selectors := []Selector{p.selector()}
	for p.takeSpaced(",") {
		selectors = append(selectors, p.selector())
	}
	if !p.take("]") {
		p.fail("expected , or ]")
	}
	return selectors
}

func (p *parser) selector() Selector {
	switch c := p.peek(); {
	case c == '\'' || c == '"':
		return Selector{Kind: Name, Name: p.quoted()}
	case p.take("*"):
		return Selector{Kind: Wildcard}
	case p.take("?"):
		condition := p.or()
		if p.err != nil {
			return Selector{}
		}
		return Selector{Kind: Test, Filter: newFilter(condition)}
	case c == ':' || c == '-' || isDigit(c):
		return p.indexOrSlice()
	}
	p.fail("expected a quoted name, an index, a slice, * or a ?filter")
	return Selector{}
}

func (p *parser) indexOrSlice() Selector {
	start, hasStart := p.integer()
	if !p.takeSpaced(":") {
		return Selector{Kind: Index, Start: start}
	}
	end, hasEnd := p.integer()
	s := Selector{Kind: Slice, End: math.MaxInt64, Step: 1}
	if p.takeSpaced(":") {
		if step, ok := p.integer(); ok {
			s.Step = step
		}
	}
	if s.Step < 0 {
		s.Start = math.MaxInt64
		s.End = math.MinInt64
	}
	if hasStart {
		s.Start = start
	}
	if hasEnd {
		s.End = end
	}
	return s
}

func (p *parser) integer() (n int64, found bool) {
	from := p.pos
	p.take("-")
	p.span(isDigit)
	text := p.text[from:p.pos]
	if text == "" {
		return 0, false
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || strconv.FormatInt(n, 10) != text || n > maxInteger || n < -maxInteger {
		p.failAt(from, "expected a whole number below 2^53, without leading zeros")
	}
	return n, true
}

func (p *parser) quoted() string {
	from, mark := p.pos, p.peek()
	p.pos++
	var s []byte
	for p.pos < len(p.text) {
		c := p.peek()
		p.pos++
		switch {
		case c == mark:
			return string(s)
		case c == '\\':
			s = utf8.AppendRune(s, p.escape(mark))
		case c < ' ':
			p.failAt(p.pos-1, "a control character must be escaped")
		default:
			s = append(s, c)
		}
	}
	p.failAt(from, "the quote is never closed")
	return ""
}

func (p *parser) escape(mark byte) rune {
	from := p.pos - 1
	if i := strings.IndexByte(`bfnrt/\`+string(mark), p.peek()); i >= 0 {
		p.pos++
		return rune(("\b\f\n\r\t/\\" + string(mark))[i])
	}
	r, ok := p.codeUnit("u")
	if ok && utf16.IsSurrogate(r) {
		low, _ := p.codeUnit(`\u`)
		r = utf16.DecodeRune(r, low)
		ok = r != utf8.RuneError
	}
	if !ok {
		p.failAt(from, `invalid escape; a backslash is written \\`)
	}
	return r
}

func (p *parser) codeUnit(prefix string) (rune, bool) {
	if !p.take(prefix) || p.pos+4 > len(p.text) {
		return 0, false
	}
	p.pos += 4
	n, err := strconv.ParseUint(p.text[p.pos-4:p.pos], 16, 16)
	return rune(n), err == nil
}
