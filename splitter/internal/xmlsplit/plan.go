package xmlsplit

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sftpipe/sftpipe/internal/xpath"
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
	deep    uint64 // the steps that also apply below the children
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
	documentWide bool // it counts over the document, not among siblings
	counter      int
}

// plan returns the routes that select what e does, or why there are none.
func plan(e *xpath.Expr) ([]*route, error) {
	paths, err := flatten(e)
	if err != nil {
		return nil, err
	}
	routes := make([]*route, len(paths))
	for i, steps := range paths {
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
		case c.documentWide: // nested elements end in another order than they begin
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
			sorted = append(append(sorted, later...), c)
			later = nil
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
func flatten(e *xpath.Expr) (paths [][]step, err error) {
	if e.Op != xpath.Path && e.Op != xpath.Filter && e.Op != xpath.Union {
		return nil, errors.New("id() looks at the whole document")
	}
	if len(e.Args) == 0 {
		paths = [][]step{nil}
	}
	for _, arg := range e.Args {
		more, err := flatten(arg)
		if err != nil {
			return nil, err
		}
		paths = append(paths, more...)
	}
	for _, p := range e.Predicates {
		for i, steps := range paths {
			if len(steps) == 0 || p.Positional && len(paths) > 1 {
				return nil, fmt.Errorf("%s applies to the whole document", p.Source)
			}
			paths[i] = withCheck(steps, check{Predicate: p, documentWide: p.Positional})
		}
	}
	for i := 0; i < len(e.Steps); i++ {
		deep := e.Steps[i].IsDeep() && i+1 < len(e.Steps) && (e.Steps[i+1].Axis == xpath.Child || e.Steps[i+1].Axis == xpath.Attribute)
		if deep {
			i++
		}
		var longer [][]step
		for _, steps := range paths {
			more, err := extend(steps, e.Steps[i], deep)
			if err != nil {
				return nil, err
			}
			longer = append(longer, more...)
		}
		paths = longer
		if len(paths) > maxRoutes {
			return nil, errTooLong
		}
	}
	return paths, nil
}

// extend returns the paths that result from taking s after steps.
func extend(steps []step, s xpath.Step, deep bool) (paths [][]step, err error) {
	switch s.Axis {
	case xpath.Child, xpath.Attribute, xpath.Descendant, xpath.Self, xpath.DescendantOrSelf:
	default:
		return nil, errors.New("it does not only go down the document")
	}
	deepAxis := s.Axis == xpath.Descendant || s.Axis == xpath.DescendantOrSelf
	documentWide := deepAxis && s.Positional()
	if documentWide && (len(steps) > 0 || s.Axis == xpath.DescendantOrSelf) {
		return nil, errors.New("it counts descendants")
	}
	if s.Axis == xpath.Self || s.Axis == xpath.DescendantOrSelf {
		self := xpath.Step{Axis: xpath.Self, Test: s.Test, Predicates: s.Predicates}
		switch {
		case s.Test.Kind == xpath.AnyNode && len(s.Predicates) == 0:
			paths = append(paths, steps)
		case len(steps) > 0:
			paths = append(paths, withCheck(steps, check{Predicate: self.AsPredicate()}))
		case s.Test.Kind == xpath.AnyNode:
			return nil, errors.New("it tests the whole document")
		}
	}
	if s.Axis == xpath.Self || len(steps) > 0 && steps[len(steps)-1].attr { // nothing lies below an attribute
		return paths, nil
	}
	if len(steps) == maxSteps {
		return nil, errTooLong
	}
	next := step{test: s.Test, attr: s.Axis == xpath.Attribute, deep: deep || deepAxis}
	for _, p := range s.Predicates {
		next.checks = append(next.checks, check{Predicate: p, documentWide: documentWide && p.Positional})
	}
	return append(paths, append(slices.Clip(steps), next)), nil
}

// withCheck returns steps with one more check on its last step.
func withCheck(steps []step, c check) []step {
	steps = slices.Clone(steps)
	last := &steps[len(steps)-1]
	last.checks = append(slices.Clip(last.checks), c)
	return steps
}
