package xpath

import (
	"math"
	"slices"
)

const all = math.MaxInt

// nodes pushes the nodes of e in document order, and returns where on the stack they begin. The caller pops them.
// With some set, the caller only asks whether there are any.
func (t *Tree) nodes(e *Expr, f focus, some bool) int {
	from := len(t.stack)
	switch e.Op {
	case opOnce:
		if c := t.constant(e, f); c == nil {
			t.nodes(e.Args[0], f, some)
		} else if some {
			t.stack = append(t.stack, c.nodes[:min(1, len(c.nodes))]...)
		} else {
			t.work += int64(len(c.nodes))
			t.stack = append(t.stack, c.nodes...)
		}
	case Union:
		t.nodes(e.Args[0], f, some)
		t.nodes(e.Args[1], f, some)
		t.order(from)
	case Filter:
		t.nodes(e.Args[0], f, false)
		t.filter(from, e.Predicates)
	case opCall:
		t.id(e.Args[0], f)
	default:
		t.path(e, f, some)
	}
	return from
}

func (t *Tree) id(arg *Expr, f focus) {
	from := len(t.stack)
	if arg.Type == NodeSet {
		t.nodes(arg, f, false)
		end := len(t.stack)
		for i := from; i < end; i++ {
			t.pushIDs(t.value(t.stack[i]))
		}
		t.stack = append(t.stack[:from], t.stack[end:]...)
	} else {
		t.pushIDs(t.string(arg, f))
	}
	t.order(from)
}

func (t *Tree) path(e *Expr, f focus, some bool) {
	from := len(t.stack)
	switch {
	case len(e.Args) > 0:
		t.nodes(e.Args[0], f, false)
	case e.Absolute:
		t.stack = append(t.stack, 0)
	default:
		t.stack = append(t.stack, f.node)
	}
	for i := 0; i < len(e.Steps); i++ {
		s := &e.Steps[i]
		axis := s.Axis
		if s.IsDeep() && i+1 < len(e.Steps) && e.Steps[i+1].Axis == Child && !e.Steps[i+1].Positional() {
			i++ // one walk does for "//name", with no list of all nodes between
			s, axis = &e.Steps[i], Descendant
		}
		t.step(from, axis, s, some && i == len(e.Steps)-1)
	}
}

// step replaces the nodes on the stack from an index on by those to which s leads from them.
func (t *Tree) step(from int, axis Axis, s *Step, some bool) {
	free := 0
	for free < len(s.Predicates) && !s.Predicates[free].Positional {
		free++
	}
	counted, wanted := s.Predicates[free:], all
	if len(counted) == 0 && some {
		wanted = 1
	} else if len(counted) > 0 && counted[0].Op == opNumber && counted[0].number < math.MaxInt32 {
		wanted = int(counted[0].number)
	}
	end := len(t.stack)
	tidyAt := end + 2*len(t.entries)
	var last Node
	for i := from; i < end && t.err == nil; i++ {
		n := t.stack[i]
		if len(counted) == 0 && end-from > 1 && t.covered(axis, n, last, i == from, t.stack[i+1:end]) {
			continue
		}
		last = n
		start := len(t.stack)
		trip := trip{s, n, wanted}
		if !t.recall(trip, axis) {
			work := t.work
			t.along(axis, n, &walk{test: &s.Test, must: s.Predicates[:free], left: wanted})
			t.filter(start, counted)
			t.note(trip, axis, start, t.work-work)
		}
		if axis >= Parent {
			slices.Reverse(t.stack[start:])
		}
		if len(t.stack) > tidyAt { // repeats must not pile up
			t.order(end)
			tidyAt = 2 * len(t.stack)
		}
	}
	if end-from > 1 {
		t.order(end)
	}
	t.stack = append(t.stack[:from], t.stack[end:]...)
}

// trip is a step taken from one node.
type trip struct {
	step   *Step
	from   Node
	wanted int
}

// longTrip is the work from which a trip down a document is worth remembering. Every record may make the same one,
// as in //order[../header/currency = 'EUR'], and that would take quadratic time.
const longTrip = 256

// recall pushes the nodes of a trip that has been made before.
func (t *Tree) recall(trip trip, axis Axis) bool {
	if i := trip.from.index(); len(t.trips) == 0 || axis > DescendantOrSelf || t.after(i)-i < longTrip {
		return false
	}
	nodes, ok := t.trips[trip]
	t.stack = append(t.stack, nodes...)
	t.work += int64(len(nodes)) / bytesPerVisit
	return ok
}

// note remembers the nodes of a long trip, which lie on the stack from an index on, in space no larger than the tree.
func (t *Tree) note(trip trip, axis Axis, from int, work int64) {
	const overhead = 16 // of a map entry, in nodes
	size := len(t.stack) - from + overhead
	if t.trips != nil && t.testing > 0 && axis <= DescendantOrSelf && work >= longTrip && t.noted+size <= len(t.entries) {
		t.trips[trip], t.noted = slices.Clone(t.stack[from:]), t.noted+size
	}
}

// covered reports whether all that lies on the axis of n also lies on that of the last node walked from, or of the next.
func (t *Tree) covered(axis Axis, n, last Node, first bool, later []Node) bool {
	isChild := func(n Node) bool { return n != 0 && t.Kind(n) < AttributeNode }
	switch axis {
	case Descendant, DescendantOrSelf:
		return !first && isChild(n) && t.Kind(last) <= ElementNode && n.index() < t.after(last.index())
	case FollowingSibling:
		return !first && isChild(last) && t.parent(n) == t.parent(last)
	case Following:
		return !first && n.index() >= t.after(last.index())
	case PrecedingSibling:
		return len(later) > 0 && n != 0 && isChild(later[0]) && t.parent(n) == t.parent(later[0])
	case Preceding:
		return len(later) > 0
	}
	return false
}

// filter keeps those nodes on the stack from an index on for which the predicates hold.
func (t *Tree) filter(from int, predicates []Predicate) {
	for p := range predicates {
		size, kept := len(t.stack)-from, from
		for i := 0; i < size && t.err == nil; i++ {
			if n := t.stack[from+i]; t.holds(predicates[p].Expr, focus{n, i + 1, size}) {
				t.stack[kept] = n
				kept++
			}
		}
		t.stack = t.stack[:kept]
	}
}

// holds evaluates a predicate.
func (t *Tree) holds(e *Expr, f focus) (ok bool) {
	t.testing++
	if e.Type == Number {
		ok = t.number(e, f) == float64(f.position)
	} else {
		ok = t.boolean(e, f)
	}
	t.testing--
	return ok
}

// order sorts the stack from an index on, and drops repeats.
func (t *Tree) order(from int) {
	nodes := t.stack[from:]
	slices.Sort(nodes)
	t.stack = t.stack[:from+len(slices.Compact(nodes))]
}
