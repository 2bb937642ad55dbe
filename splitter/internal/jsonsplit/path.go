// Package jsonsplit turns a sequence of JSON values into the records that a JSONPath selects.
//
// A path is followed while the input streams past. From the first segment that needs to look back, such as [-1], the value
// reached so far is held and the rest is evaluated in memory. Either way records come in the order of RFC 9535, with members
// in document order: one that is found before its turn waits in a queue, and if that order cannot be kept within the limits,
// the file fails. Records are never reordered to fit.
package jsonsplit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sftpipe/sftpipe/splitter/internal/jsonsplit/query"
)

// Path is a compiled JSONPath with its context paths. It is safe for concurrent use.
type Path struct {
	// first is nil for $.
	first   *step
	context []contextPath
	// unscopedContext is set by WithUnscopedContext.
	unscopedContext bool
	// recordMember is the member of a top-level value that holds its records, if the path names one.
	recordMember *string
	// held are the segments that are evaluated in memory, and advice says how to do without them.
	held   []query.Segment
	advice string
	// spread says that a selected array stands for its elements.
	spread bool
	// longestName is the length in bytes of the longest name that a step looks for.
	longestName int
}

type contextPath struct {
	text  string
	first *step
}

// step is a segment as the walker follows it. After the last comes nil, which takes the value reached.
type step struct {
	query.Segment
	kind stepKind
	next *step
}

type stepKind uint8

const (
	// stepSelect applies the segment's selectors.
	stepSelect stepKind = iota
	// stepSpread takes an array's elements, and any other value itself.
	stepSpread
	// stepHold keeps the value for the segments that are evaluated in memory.
	stepHold
)

// Compile prepares a path, of which "" means $. The context paths must be streamable.
func Compile(path string, context []string) (*Path, error) {
	if path == "" {
		path = "$"
	}
	q, err := query.Parse(path)
	if err != nil {
		return nil, err
	}
	p := &Path{}
	if len(context) > 0 {
		p.recordMember = firstMember(q.Segments)
	}
	if p.recordMember != nil {
		p.longestName = len(*p.recordMember)
	}
	p.plan(q, streamable(q.Segments))
	for _, text := range context {
		c, err := query.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("context path %w", err)
		}
		if streamable(c.Segments) < len(c.Segments) {
			return nil, fmt.Errorf("context path %q cannot be streamed: %s", text, advise(c.Segments))
		}
		p.context = append(p.context, contextPath{text, p.link(c.Segments, nil)})
	}
	return p, nil
}

// plan streams the first n segments and leaves the others to be evaluated in memory.
func (p *Path) plan(q *query.Query, n int) {
	p.spread = len(q.Segments) > 0 && q.Singular()
	var last *step
	if n < len(q.Segments) {
		p.held = q.Segments[n:]
		p.advice = advise(q.Segments)
		last = &step{kind: stepHold}
	} else if p.spread {
		last = &step{kind: stepSpread, Segment: query.Segment{Selectors: []query.Selector{{Kind: query.Wildcard}}}}
	}
	p.first = p.link(q.Segments[:n], last)
}

func (p *Path) link(segments []query.Segment, next *step) *step {
	for _, segment := range slices.Backward(segments) {
		next = &step{Segment: segment, kind: stepSelect, next: next}
		for _, s := range segment.Selectors {
			p.longestName = max(p.longestName, len(s.Name))
			if s.Kind == query.Test {
				for _, field := range s.Filter.Fields {
					p.longestName = max(p.longestName, len(field.Name))
				}
			}
		}
	}
	return next
}

// streamable counts the leading segments that can be streamed.
func streamable(segments []query.Segment) int {
	if query.Rooted(segments) {
		return 0
	}
	for i := range segments {
		if obstacle(segments[i:]) != "" {
			return i
		}
	}
	return len(segments)
}

// obstacle says why the first of the segments cannot be streamed, or nothing if it can.
func obstacle(segments []query.Segment) string {
	segment := segments[0]
	for _, s := range segment.Selectors {
		switch {
		case s.Kind == query.Test && s.Filter.Rooted:
			return "refers to $ (a literal in its place streams)"
		case s.Start < 0 || s.End < 0 || s.Step < 0:
			return "counts from the end"
		case len(segment.Selectors) > 1 && (s.Kind == query.Wildcard || s.Kind == query.Test):
			return "goes over the same values more than once (one filter with || streams)"
		case segment.Descendant && s.Kind == query.Wildcard && len(segments) == 1:
			return "takes every value, level by level"
		}
	}
	return ""
}

// advise names what keeps a path from being streamed, and suggests one that can be.
func advise(segments []query.Segment) string {
	var reasons []string
	suggestion := "$"
	for i, segment := range segments {
		if reason := obstacle(segments[i:]); reason != "" {
			reasons = append(reasons, fmt.Sprintf("%q %s", segment.Text, reason))
			suggestion += "[*]"
		} else {
			suggestion += segment.Text
		}
	}
	return fmt.Sprintf("%s; a path such as %q streams", strings.Join(reasons, ", and "), suggestion)
}
