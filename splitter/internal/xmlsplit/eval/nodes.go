package eval

import (
	"math"
	"slices"

	"github.com/sftpipe/sftpipe/internal/xpath"
)

const all = math.MaxInt

// nodes pushes the nodes of e in document order, and returns where on the stack they begin. The caller pops them.
// With existence set, the caller only asks whether there are any.
func (t *Tree) nodes(e *xpath.Expr, f context, existence bool) int {
	from := len(t.stack)
	switch e.Op {
	case xpath.OpConstant:
		if c := t.constant(e, f); c == nil {
			t.nodes(e.Args[0], f, existence)
		} else if existence {
			t.stack = append(t.stack, c.nodes[:min(1, len(c.nodes))]...)
		} else {
			t.work += int64(len(c.nodes))
			t.stack = append(t.stack, c.nodes...)
		}
	case xpath.Union:
		t.nodes(e.Args[0], f, existence)
		t.nodes(e.Args[1], f, existence)
		t.order(from)
	case xpath.Filter:
		t.nodes(e.Args[0], f, false)
		t.filter(from, e.Predicates)
	case xpath.OpCall:
		t.id(e.Args[0], f)
	default:
		t.path(e, f, existence)
	}
	return from
}

func (t *Tree) id(arg *xpath.Expr, f context) {
	from := len(t.stack)
	if arg.Type == xpath.NodeSet {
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

func (t *Tree) path(e *xpath.Expr, f context, existence bool) {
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
		if s.IsDeep() && i+1 < len(e.Steps) && e.Steps[i+1].Axis == xpath.Child && !e.Steps[i+1].Positional() {
			i++ // one walk does for "//name", with no list of all nodes between
			s = &e.Steps[i]
			axis = xpath.Descendant
		}
		t.step(from, axis, s, existence && i == len(e.Steps)-1)
	}
}

// step replaces the nodes on the stack from an index on by those to which s leads from them.
func (t *Tree) step(from int, axis xpath.Axis, s *xpath.Step, existence bool) {
	free := 0
	for free < len(s.Predicates) && !s.Predicates[free].Positional {
		free++
	}
	counted, wanted := s.Predicates[free:], all
	if len(counted) == 0 && existence {
		wanted = 1
	} else if len(counted) > 0 && counted[0].Op == xpath.OpNumber && counted[0].Number < math.MaxInt32 {
		wanted = int(counted[0].Number)
	}
	end := len(t.stack)
	sortAt := end + 2*len(t.entries)
	var last Node
	for i := from; i < end && t.err == nil; i++ {
		n := t.stack[i]
		if len(counted) == 0 && end-from > 1 && t.covered(axis, n, last, i == from, t.stack[i+1:end]) {
			continue
		}
		last = n
		start := len(t.stack)
		key := stepKey{s, n, wanted}
		if !t.loadCached(key, axis) {
			work := t.work
			t.along(axis, n, &walk{test: &s.Test, predicates: s.Predicates[:free], left: wanted})
			t.filter(start, counted)
			t.storeCached(key, axis, start, t.work-work)
		}
		if axis >= xpath.Parent {
			slices.Reverse(t.stack[start:])
		}
		if len(t.stack) > sortAt { // repeats must not pile up
			t.order(end)
			sortAt = 2 * len(t.stack)
		}
	}
	if end-from > 1 {
		t.order(end)
	}
	t.stack = append(t.stack[:from], t.stack[end:]...)
}

// stepKey is a step taken from one node.
type stepKey struct {
	step   *xpath.Step
	from   Node
	wanted int
}

// minCachedWork is the work from which the result of a step is cached. Every record may take the same step,
// as in //order[../header/currency = 'EUR'], and that would take quadratic time.
const minCachedWork = 256

// loadCached pushes the nodes of a step that has been taken before.
func (t *Tree) loadCached(key stepKey, axis xpath.Axis) bool {
	if i := key.from.index(); len(t.stepCache) == 0 || axis > xpath.DescendantOrSelf || t.after(i)-i < minCachedWork {
		return false
	}
	nodes, ok := t.stepCache[key]
	t.stack = append(t.stack, nodes...)
	t.work += int64(len(nodes)) / bytesPerVisit
	return ok
}

// storeCached remembers the nodes of a costly step, which lie on the stack from an index on, in space no larger than the tree.
func (t *Tree) storeCached(key stepKey, axis xpath.Axis, from int, work int64) {
	const overhead = 16 // of a map entry, in nodes
	size := len(t.stack) - from + overhead
	if t.stepCache != nil && t.testing > 0 && axis <= xpath.DescendantOrSelf && work >= minCachedWork && t.cachedNodes+size <= len(t.entries) {
		t.stepCache[key] = slices.Clone(t.stack[from:])
		t.cachedNodes += size
	}
}

// covered reports whether all that lies on the axis of n also lies on that of the last node walked from, or of the next.
func (t *Tree) covered(axis xpath.Axis, n, last Node, first bool, later []Node) bool {
	isChild := func(n Node) bool { return n != 0 && t.Kind(n) < xpath.AttributeNode }
	switch axis {
	case xpath.Descendant, xpath.DescendantOrSelf:
		return !first && isChild(n) && t.Kind(last) <= xpath.ElementNode && n.index() < t.after(last.index())
	case xpath.FollowingSibling:
		return !first && isChild(last) && t.parent(n) == t.parent(last)
	case xpath.Following:
		return !first && n.index() >= t.after(last.index())
	case xpath.PrecedingSibling:
		return len(later) > 0 && n != 0 && isChild(later[0]) && t.parent(n) == t.parent(later[0])
	case xpath.Preceding:
		return len(later) > 0
	}
	return false
}

// filter keeps those nodes on the stack from an index on for which the predicates hold.
func (t *Tree) filter(from int, predicates []xpath.Predicate) {
	for p := range predicates {
		size, kept := len(t.stack)-from, from
		for i := 0; i < size && t.err == nil; i++ {
			if n := t.stack[from+i]; t.holds(predicates[p].Expr, context{n, i + 1, size}) {
				t.stack[kept] = n
				kept++
			}
		}
		t.stack = t.stack[:kept]
	}
}

// holds evaluates a predicate.
func (t *Tree) holds(e *xpath.Expr, f context) (ok bool) {
	t.testing++
	if e.Type == xpath.Number {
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
