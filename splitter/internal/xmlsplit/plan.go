package xmlsplit

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sftpipe/sftpipe/splitter/internal/xmlsplit/xpath"
)

const (
	noContext = -1
	// maxSteps is the number of bits in the set of a route's steps.
	maxSteps  = 64
	maxRoutes = 1000
)

// route is one way down the document to the nodes of a path. A union has several.
type route struct {
	steps   []step
	deep    uint64 // the steps that go on applying below the children
	context int    // which context path it serves, or noContext for records
}

// step goes from a node to its children or attributes or, if deep, also to those of all its descendants.
type step struct {
	test   xpath.Test
	attr   bool
	deep   bool
	checks []check
	early  int // how many checks can be made at an element's start tag
}

// check is a predicate of a step.
type check struct {
	xpath.Predicate
	overall bool // it counts over the document, not among siblings
	counter int
}

// plan returns the routes that select what e does, or why there are none.
func plan(e *xpath.Expr) ([]*route, error) {
	ways, err := flatten(e)
	if err != nil {
		return nil, err
	}
	routes := make([]*route, len(ways))
	for i, steps := range ways {
		if len(steps) == 0 { // the root stands for the document element
			steps = []step{{test: xpath.Test{Kind: xpath.ElementNode}}}
		}
		r := &route{steps: slices.Clone(steps)}
		for j := range r.steps {
			if err := r.steps[j].schedule(j == len(steps)-1); err != nil {
				return nil, err
			}
			if r.steps[j].deep {
				r.deep |= 1 << j
			}
		}
		routes[i] = r
	}
	return routes, nil
}

// schedule decides which checks wait for the end of the element.
func (s *step) schedule(last bool) error {
	s.checks = tagsFirst(s.checks, s.test)
	for i, c := range s.checks {
		switch reach := c.Reach(s.test); {
		case reach == xpath.Document:
			return fmt.Errorf("%s looks beyond the record and the attributes of its ancestors", c.describe())
		case reach == xpath.Tags && i == s.early:
			s.early++
		case !last:
			return fmt.Errorf("%s tests the content of an ancestor of the record", c.describe())
		case c.overall: // nested elements end in another order than they begin
			return fmt.Errorf("%s counts over the whole document", c.describe())
		}
	}
	return nil
}

// tagsFirst moves the conditions that a start tag settles ahead of the others, though never past a check that counts.
// So //*[qty > 0 and name() = 'order'] need not hold every element.
func tagsFirst(checks []check, test xpath.Test) []check {
	var sorted, later []check
	for _, c := range checks {
		if c.Positional {
			sorted, later = append(append(sorted, later...), c), nil
			continue
		}
		for _, p := range c.Conditions() {
			if p.Reach(test) == xpath.Tags {
				sorted = append(sorted, check{Predicate: p})
			} else {
				later = append(later, check{Predicate: p})
			}
		}
	}
	return append(sorted, later...)
}

func (c check) describe() string {
	if c.Source == "" {
		return "a step on the self axis"
	}
	return c.Source
}

var errTooLong = errors.New("it has too many steps")

// flatten returns the lists of steps whose union is e.
func flatten(e *xpath.Expr) (ways [][]step, err error) {
	if e.Op != xpath.Path && e.Op != xpath.Filter && e.Op != xpath.Union {
		return nil, errors.New("id() looks at the whole document")
	}
	if len(e.Args) == 0 {
		ways = [][]step{nil}
	}
	for _, arg := range e.Args {
		more, err := flatten(arg)
		if err != nil {
			return nil, err
		}
		ways = append(ways, more...)
	}
	for _, p := range e.Predicates {
		for i, way := range ways {
			if len(way) == 0 || p.Positional && len(ways) > 1 {
				return nil, fmt.Errorf("%s applies to the whole document", p.Source)
			}
			ways[i] = narrow(way, check{Predicate: p, overall: p.Positional})
		}
	}
	for i := 0; i < len(e.Steps); i++ {
		deep := e.Steps[i].IsDeep() && i+1 < len(e.Steps) && (e.Steps[i+1].Axis == xpath.Child || e.Steps[i+1].Axis == xpath.Attribute)
		if deep {
			i++
		}
		var longer [][]step
		for _, way := range ways {
			more, err := extend(way, e.Steps[i], deep)
			if err != nil {
				return nil, err
			}
			longer = append(longer, more...)
		}
		if ways = longer; len(ways) > maxRoutes {
			return nil, errTooLong
		}
	}
	return ways, nil
}

// extend returns the ways that result from taking s after way.
func extend(way []step, s xpath.Step, deep bool) (ways [][]step, err error) {
	switch s.Axis {
	case xpath.Child, xpath.Attribute, xpath.Descendant, xpath.Self, xpath.DescendantOrSelf:
	default:
		return nil, errors.New("it does not only go down the document")
	}
	deepAxis := s.Axis == xpath.Descendant || s.Axis == xpath.DescendantOrSelf
	overall := deepAxis && s.Positional()
	if overall && (len(way) > 0 || s.Axis == xpath.DescendantOrSelf) {
		return nil, errors.New("it counts descendants")
	}
	if s.Axis == xpath.Self || s.Axis == xpath.DescendantOrSelf {
		self := xpath.Step{Axis: xpath.Self, Test: s.Test, Predicates: s.Predicates}
		switch {
		case s.Test.Kind == xpath.AnyNode && len(s.Predicates) == 0:
			ways = append(ways, way)
		case len(way) > 0:
			ways = append(ways, narrow(way, check{Predicate: self.AsPredicate()}))
		case s.Test.Kind == xpath.AnyNode:
			return nil, errors.New("it tests the whole document")
		}
	}
	if s.Axis == xpath.Self || len(way) > 0 && way[len(way)-1].attr { // nothing lies below an attribute
		return ways, nil
	}
	if len(way) == maxSteps {
		return nil, errTooLong
	}
	next := step{test: s.Test, attr: s.Axis == xpath.Attribute, deep: deep || deepAxis}
	for _, p := range s.Predicates {
		next.checks = append(next.checks, check{Predicate: p, overall: overall && p.Positional})
	}
	return append(ways, append(slices.Clip(way), next)), nil
}

// narrow returns way with one more check on its last step.
func narrow(way []step, c check) []step {
	way = slices.Clone(way)
	last := &way[len(way)-1]
	last.checks = append(slices.Clip(last.checks), c)
	return way
}
