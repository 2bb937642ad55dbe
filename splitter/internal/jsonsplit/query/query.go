// Package query parses JSONPath (RFC 9535, with Jayway's =~, in and nin) and evaluates it on JSON text in memory.
//
// A value is a slice of the text, which must be valid JSON: no tree is built and no number is rounded. Members are visited
// in document order. Where a name repeats, a selector yields every such member and a comparison takes the last.
// A parsed Query is never changed, so goroutines may share it.
package query

import (
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// Query is a parsed path.
type Query struct {
	Segments []Segment
}

// Singular reports whether the path is made of names and indexes alone.
func (q *Query) Singular() bool { return singular(q.Segments) }

func singular(segments []Segment) bool {
	return !slices.ContainsFunc(segments, func(s Segment) bool {
		return s.Descendant || len(s.Selectors) > 1 || s.Selectors[0].Kind != Name && s.Selectors[0].Kind != Index
	})
}

// Segment is one step of a path.
type Segment struct {
	Descendant bool
	Selectors  []Selector
	// Text is the segment as it was written.
	Text string
}

// Kind tells selectors apart.
type Kind uint8

// The kinds of selector.
const (
	Name Kind = iota
	Index
	Slice
	Wildcard
	Test
)

// Selector picks children of a value.
type Selector struct {
	Kind Kind
	Name string
	// Start, End and Step bound a slice, with the defaults filled in. An index is in Start.
	Start, End, Step int64
	Filter           *Filter
}

// Filter is the condition of a Test selector, with what it needs to see of the value that it tests.
type Filter struct {
	// Fields are the members that it reads. Unless Whole, an array or object with only these gives the same verdict.
	Fields []Field
	// Whole says that it needs all of an array or object.
	Whole bool
	// Self says that it reads a string, number or literal.
	Self bool
	// Rooted says that it refers to $.
	Rooted bool

	condition *expr
}

// Field is the name of a member.
type Field struct {
	Name   string
	Quoted []byte
}

type op uint8

const (
	opLiteral op = iota
	opQuery
	opLength
	opCount
	opValue
	opMatch
	opSearch
	opLike
	opIn
	opNot
	opAnd
	opOr
	opEqual
	opLess
	opLessOrEqual
)

// expr is a part of a condition.
type expr struct {
	op   op
	args []*expr
	// text is a literal, as JSON.
	text []byte
	// segments, rooted and singular describe a query.
	segments         []Segment
	rooted, singular bool
	// pattern is the regular expression, where it is a valid literal.
	pattern *regexp.Regexp
}

func newFilter(condition *expr) *Filter {
	f := &Filter{condition: condition}
	f.note(condition, false)
	return f
}

// note adds what e reads. With opaque, the content of an array or object makes no difference to whatever uses e.
func (f *Filter) note(e *expr, opaque bool) {
	switch e.op {
	case opQuery:
		f.noteQuery(e, opaque)
		return
	case opEqual, opIn:
		opaque = e.args[1].op == opLiteral || e.op == opEqual && e.args[0].op == opLiteral
	case opLength, opValue:
		opaque = false
	default:
		opaque = true
	}
	for _, arg := range e.args {
		f.note(arg, opaque)
	}
}

func (f *Filter) noteQuery(e *expr, opaque bool) {
	f.Rooted = f.Rooted || e.rooted || Rooted(e.segments)
	switch {
	case e.rooted:
	case len(e.segments) == 0:
		f.Self = true
		f.Whole = f.Whole || !opaque
	default:
		for _, s := range e.segments[0].Selectors {
			if s.Kind != Name || e.segments[0].Descendant {
				f.Whole = true
			} else if !slices.ContainsFunc(f.Fields, func(known Field) bool { return known.Name == s.Name }) {
				f.Fields = append(f.Fields, Field{s.Name, quote(s.Name)})
			}
		}
	}
}

// Rooted reports whether any filter in the segments refers to $.
func Rooted(segments []Segment) bool {
	for _, segment := range segments {
		for _, s := range segment.Selectors {
			if s.Kind == Test && s.Filter.Rooted {
				return true
			}
		}
	}
	return false
}

func quote(s string) []byte {
	text, _ := jsontext.AppendQuote(nil, s) // fails only on invalid UTF-8, which Parse refuses
	return text
}
