package eval

import "github.com/sftpipe/sftpipe/internal/xpath"

// walk is one pass along an axis.
type walk struct {
	test *xpath.Test
	// predicates holds those that need no position, and so are tested on the way.
	predicates []xpath.Predicate
	// left is how many more nodes are wanted.
	left int
}

// visit pushes n if it passes, and reports whether the walk continues.
func (t *Tree) visit(n Node, w *walk) bool {
	t.work++
	if t.work > t.budget {
		t.err = xpath.ErrStepLimit
		return false
	}
	if !t.Passes(n, w.test) {
		return true
	}
	for i := range w.predicates {
		if !t.holds(w.predicates[i].Expr, context{node: n}) {
			return true
		}
	}
	t.stack = append(t.stack, n)
	w.left--
	return w.left > 0
}

// parent returns the parent of n, which must not be the root.
func (t *Tree) parent(n Node) Node {
	if n.declaration() != 0 {
		return nodeAt(n.index())
	}
	return nodeAt(t.entries[n.index()].parent)
}

// along pushes the nodes on an axis of n, the nearest first.
func (t *Tree) along(axis xpath.Axis, n Node, w *walk) {
	i, kind := n.index(), t.Kind(n)
	isChild := kind != xpath.RootNode && kind < xpath.AttributeNode
	if (axis == xpath.Self || axis == xpath.DescendantOrSelf || axis == xpath.AncestorOrSelf) && !t.visit(n, w) {
		return
	}
	switch axis {
	case xpath.Child:
		if kind <= xpath.ElementNode {
			t.siblings(i+1, t.after(i), w)
		}
	case xpath.Descendant, xpath.DescendantOrSelf:
		if kind <= xpath.ElementNode {
			t.descendants(i+1, t.after(i), w)
		}
	case xpath.Attribute:
		for a := i + 1; kind == xpath.ElementNode && t.isAttr(a, i); a++ {
			if t.entries[a].kind == xpath.AttributeNode && !t.visit(nodeAt(a), w) {
				return
			}
		}
	case xpath.Namespace:
		if kind == xpath.ElementNode && t.namespaces(i, i, w) {
			t.visit(n|xmlDeclaration, w)
		}
	case xpath.FollowingSibling:
		if isChild {
			t.siblings(t.after(i), t.after(t.entries[i].parent), w)
		}
	case xpath.Following:
		if kind == xpath.NamespaceNode {
			t.descendants(i+1, t.size(), w)
		} else {
			t.descendants(t.after(i), t.size(), w)
		}
	case xpath.Parent, xpath.Ancestor, xpath.AncestorOrSelf:
		for n != 0 {
			n = t.parent(n)
			if !t.visit(n, w) || axis == xpath.Parent {
				return
			}
		}
	case xpath.PrecedingSibling:
		if isChild {
			t.precedingSiblings(i, w)
		}
	case xpath.Preceding:
		for j := i; j > 1; {
			j--
			if t.entries[j].kind < xpath.AttributeNode && t.after(j) <= i && !t.visit(nodeAt(j), w) {
				return
			}
		}
	}
}

func (t *Tree) siblings(from, to uint32, w *walk) {
	for i := from; i < to; i = t.after(i) {
		if t.entries[i].kind < xpath.AttributeNode && !t.visit(nodeAt(i), w) {
			return
		}
	}
}

func (t *Tree) descendants(from, to uint32, w *walk) {
	for i := from; i < to; i++ {
		if t.entries[i].kind < xpath.AttributeNode && !t.visit(nodeAt(i), w) {
			return
		}
	}
}

func (t *Tree) precedingSiblings(i uint32, w *walk) {
	parent := t.entries[i].parent
	for i--; i > parent; i-- {
		for t.entries[i].parent != parent { // from the last thing in a sibling up to that sibling
			i = t.entries[i].parent
		}
		if t.entries[i].kind >= xpath.AttributeNode || !t.visit(nodeAt(i), w) {
			return
		}
	}
}
