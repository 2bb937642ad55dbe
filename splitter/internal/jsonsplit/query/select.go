package query

import (
	"bytes"
	"regexp"
	"slices"
)

// Evaluator runs paths and filters. Its zero value is ready, and it serves one goroutine.
type Evaluator struct {
	root []byte
	// fromRoot remembers the queries that begin with $, which would else read the document again for every value tested.
	fromRoot map[*expr]nodes
	// patterns remembers the last pattern that each match or search took from the document.
	patterns map[*expr]compiled
	// scratch is a stack of unescaped strings and counts.
	scratch []byte
	// steps is what is left of the limit.
	steps int64
}

type compiled struct {
	source  string
	pattern *regexp.Regexp
}

// Select yields what the segments select from root, in the order of RFC 9535, until yield returns false.
// Each value is a slice of root that keeps root's capacity, so cap(root)-cap(value) is its offset.
func (e *Evaluator) Select(segments []Segment, root []byte, yield func(value []byte) bool) {
	e.root = root
	e.allowSteps(root)
	e.walk(segments, root, yield)
	e.root = nil
	clear(e.fromRoot)
}

func (e *Evaluator) walk(segments []Segment, v []byte, yield func([]byte) bool) bool {
	if e.Exhausted() {
		return false
	}
	if len(segments) == 0 {
		return yield(v)
	}
	for i := range segments[0].Selectors {
		if !e.pick(&segments[0].Selectors[i], segments[1:], v, yield) {
			return false
		}
	}
	if segments[0].Descendant {
		for c := childrenOf(v); e.next(&c); {
			if !e.walk(segments, c.value, yield) {
				return false
			}
		}
	}
	return true
}

func (e *Evaluator) pick(s *Selector, rest []Segment, v []byte, yield func([]byte) bool) bool {
	switch {
	case s.Kind == Name && !isObject(v):
		return true
	case s.Kind == Index:
		child := e.element(v, s.Start)
		return child == nil || e.walk(rest, child, yield)
	case s.Kind == Slice:
		return !isArray(v) || s.Step == 0 || e.slice(s, rest, v, yield)
	}
	for c := childrenOf(v); e.next(&c); {
		picked := s.Kind == Wildcard || s.Kind == Name && e.named(c.name, s.Name) || s.Kind == Test && e.holds(s.Filter, c.value)
		if picked && !e.walk(rest, c.value, yield) {
			return false
		}
	}
	return true
}

func (e *Evaluator) slice(s *Selector, rest []Segment, array []byte, yield func([]byte) bool) bool {
	start, end := s.Start, s.End
	if start < 0 || end < 0 || s.Step < 0 {
		n := int64(e.countChildren(array))
		if start < 0 {
			start += n
		}
		if end < 0 {
			end += n
		}
		if s.Step < 0 {
			return e.backwards(min(start, n-1), max(end, -1), -s.Step, rest, array, yield)
		}
		start = max(start, 0)
	}
	c := childrenOf(array)
	for i := int64(0); i < end && e.next(&c); i++ {
		if i >= start && (i-start)%s.Step == 0 && !e.walk(rest, c.value, yield) {
			return false
		}
	}
	return true
}

func (e *Evaluator) backwards(start, end, step int64, rest []Segment, array []byte, yield func([]byte) bool) bool {
	offsets := make([]int, 0, max(start-end, 0)/step+1)
	c := childrenOf(array)
	for i := int64(0); i <= start && e.next(&c); i++ {
		if i > end && (start-i)%step == 0 {
			offsets = append(offsets, cap(array)-cap(c.value))
		}
	}
	for _, at := range slices.Backward(offsets) {
		if !e.walk(rest, array[at:valueEnd(array[:len(array)-1], at)], yield) {
			return false
		}
	}
	return true
}

func (e *Evaluator) element(v []byte, index int64) []byte {
	if !isArray(v) {
		return nil
	}
	if index < 0 {
		index += int64(e.countChildren(v))
	}
	for c := childrenOf(v); index >= 0 && e.next(&c); index-- {
		if index == 0 {
			return c.value
		}
	}
	return nil
}

func (e *Evaluator) member(v []byte, name string) []byte {
	var last []byte
	for c := childrenOf(v); c.object && e.next(&c); {
		if e.named(c.name, name) {
			last = c.value
		}
	}
	return last
}

func (e *Evaluator) named(quoted []byte, name string) bool {
	mark := len(e.scratch)
	same := string(e.characters(quoted)) == name
	e.scratch = e.scratch[:mark]
	return same
}

// characters returns the content of a string, which may lie on the scratch stack.
func (e *Evaluator) characters(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	mark := len(e.scratch)
	e.scratch = AppendString(e.scratch, quoted)
	return e.scratch[mark:]
}
