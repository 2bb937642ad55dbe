package query

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
)

// maxNesting bounds the recursion of the parser and of the evaluator.
const maxNesting = 100

func apply(o op, args ...*expr) *expr { return &expr{op: o, args: args} }

func (p *parser) descend() {
	p.depth++
	if p.depth > maxNesting {
		p.fail(fmt.Sprintf("the filter nests more than %d deep", maxNesting))
	}
}

func (p *parser) or() *expr {
	p.descend()
	defer func() { p.depth-- }()
	return p.chain(opOr, "||", func() *expr { return p.chain(opAnd, "&&", p.basic) })
}

func (p *parser) chain(o op, token string, term func() *expr) *expr {
	terms := []*expr{term()}
	for p.takeSpaced(token) {
		terms = append(terms, term())
	}
	if len(terms) == 1 {
		return terms[0]
	}
	return apply(o, terms...)
}

func (p *parser) basic() *expr {
	negated := p.takeSpaced("!")
	from := p.pos
	var e *expr
	if p.take("(") {
		e = p.or()
		if !p.take(")") {
			p.fail("expected )")
		}
	} else {
		e = p.operand()
		if comparison := p.comparison(e, from); comparison != nil {
			if negated {
				p.failAt(from, "a comparison after ! needs parentheses")
			}
			return comparison
		}
		if e.op != opQuery && e.op != opMatch && e.op != opSearch {
			p.failAt(from, "this value must be compared with something")
		}
	}
	if negated {
		return apply(opNot, e)
	}
	return e
}

// comparison reads an operator and its right side, or returns nil if no operator follows.
func (p *parser) comparison(left *expr, from int) *expr {
	var e *expr
	switch {
	case p.takeSpaced("=="):
		e = apply(opEqual, left, p.value())
	case p.takeSpaced("!="):
		e = apply(opNot, apply(opEqual, left, p.value()))
	case p.takeSpaced("<="):
		e = apply(opLessOrEqual, left, p.value())
	case p.takeSpaced(">="):
		e = apply(opLessOrEqual, p.value(), left)
	case p.takeSpaced("<"):
		e = apply(opLess, left, p.value())
	case p.takeSpaced(">"):
		e = apply(opLess, p.value(), left)
	case p.takeSpaced("=~"):
		e = &expr{op: opLike, args: []*expr{left}, pattern: p.slashed()}
	case p.takeWord("in"):
		e = apply(opIn, left, p.list())
	case p.takeWord("nin"):
		e = apply(opNot, apply(opIn, left, p.list()))
	case p.peek() == '=':
		p.fail("equality is written ==")
		return nil
	default:
		return nil
	}
	p.requireValue(left, from)
	return e
}

func (p *parser) takeWord(word string) bool {
	from := p.pos
	if strings.EqualFold(p.span(isName), word) {
		p.span(isSpace)
		return true
	}
	p.pos = from
	return false
}

func (p *parser) value() *expr {
	from := p.pos
	e := p.operand()
	p.requireValue(e, from)
	return e
}

func (p *parser) requireValue(e *expr, from int) {
	switch {
	case e.op == opQuery && !e.singular:
		p.failAt(from, "one value is needed here, so the path may have only names and indexes")
	case e.op == opMatch || e.op == opSearch:
		p.failAt(from, "match and search are conditions, not values")
	}
}

func (p *parser) operand() *expr {
	from := p.pos
	switch c := p.peek(); {
	case c == '@' || c == '$':
		p.pos++
		segments := p.segments()
		return &expr{op: opQuery, segments: segments, rooted: c == '$', singular: singular(segments)}
	case c == '\'' || c == '"':
		return &expr{text: quote(p.quoted())}
	case c == '-' || isDigit(c):
		number := []byte(p.span(func(c byte) bool { return isDigit(c) || strings.IndexByte("+-.eE", c) >= 0 }))
		if json.Valid(number) {
			return &expr{text: number}
		}
		p.failAt(from, "invalid number")
	default:
		word := p.span(isName)
		if word == "true" || word == "false" || word == "null" {
			return &expr{text: []byte(word)}
		}
		if p.take("(") {
			return p.call(word, from)
		}
		p.failAt(from, "expected @, $, a quoted string, a number, true, false, null or a function")
	}
	return &expr{text: []byte("null")}
}

func (p *parser) call(name string, from int) *expr {
	p.descend()
	defer func() { p.depth-- }()
	p.span(isSpace)
	o, known := map[string]op{"length": opLength, "count": opCount, "value": opValue, "match": opMatch, "search": opSearch}[name]
	if !known {
		p.failAt(from, "the functions are length, count, match, search and value")
	}
	e := apply(o)
	if at := p.pos; o == opCount || o == opValue {
		e.args = append(e.args, p.operand())
		if e.args[0].op != opQuery {
			p.failAt(at, name+" takes a path")
		}
	} else {
		e.args = append(e.args, p.value())
	}
	if o == opMatch || o == opSearch {
		if !p.takeSpaced(",") {
			p.fail(name + " takes a value and a pattern")
		}
		e.args = append(e.args, p.value())
		if e.args[1].op == opLiteral && isString(e.args[1].text) {
			e.pattern = compilePattern(string(AppendString(nil, e.args[1].text)), o == opMatch)
		}
	}
	if !p.takeSpaced(")") {
		p.fail("expected ) to close " + name)
	}
	return e
}

// list reads the right side of in and nin: literals in brackets, or a path to an array.
func (p *parser) list() *expr {
	if c := p.peek(); c == '@' || c == '$' {
		return p.value()
	}
	if !p.takeSpaced("[") {
		p.fail("expected a list such as ['a', 'b'], or a path to one")
	}
	text := []byte("[")
	for more := p.peek() != ']'; more; {
		from := p.pos
		item := p.operand()
		if item.op != opLiteral {
			p.failAt(from, "a list holds only strings, numbers, true, false and null")
		}
		text = append(text, item.text...)
		more = p.takeSpaced(",")
		if more {
			text = append(text, ',')
		}
	}
	if !p.take("]") {
		p.fail("expected , or ]")
	}
	return &expr{text: append(text, ']')}
}

// slashed reads Jayway's /pattern/flags, which must match a whole value.
func (p *parser) slashed() *regexp.Regexp {
	from := p.pos
	if !p.take("/") {
		p.fail("expected a pattern such as /abc.*/i")
		return nil
	}
	escaped := false
	source := p.span(func(c byte) bool {
		inside := escaped || c != '/'
		escaped = !escaped && c == '\\'
		return inside
	})
	if !p.take("/") {
		p.failAt(from, "the pattern is never closed")
	}
	at := p.pos
	flags := strings.ReplaceAll(p.span(isName), "u", "") // Java's u folds case beyond ASCII, as Go always does
	if strings.Trim(flags, "ims") != "" {
		p.failAt(at, "the flags are i, m, s and u")
	}
	pattern, err := regexp.Compile(source)
	if err == nil {
		pattern, err = regexp.Compile(`\A(?` + flags + `:` + source + `)\z`)
	}
	if err != nil {
		p.failAt(from, err.Error())
	}
	return pattern
}

// compilePattern translates an I-Regexp (RFC 9485). An invalid one gives nil, and by RFC 9535 matches nothing.
func compilePattern(source string, whole bool) *regexp.Regexp {
	var b strings.Builder
	escaped, inClass := false, false
	for _, r := range source {
		switch {
		case escaped:
		case r == '[' || r == ']':
			inClass = r == '['
		case r == '.' && !inClass:
			b.WriteString(`[^\n\r]`)
			continue
		}
		escaped = !escaped && r == '\\'
		b.WriteRune(r)
	}
	pattern, err := regexp.Compile(b.String())
	if err == nil && whole {
		pattern, _ = regexp.Compile(`\A(?:` + b.String() + `)\z`)
	}
	return pattern
}
