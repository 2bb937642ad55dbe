package xpath

// walk is one pass along an axis.
type walk struct {
	test *Test
	// must holds predicates that need no position, and so are tested on the way.
	must []Predicate
	// left is how many more nodes are wanted.
	left int
}

// visit pushes n if it passes, and reports whether the walk goes on.
func (t *Tree) visit(n Node, w *walk) bool {
	if t.work++; t.work > t.budget {
		t.err = ErrTooSlow
		return false
	}
	if !t.Passes(n, w.test) {
		return true
	}
	for i := range w.must {
		if !t.holds(w.must[i].Expr, focus{node: n}) {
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
func (t *Tree) along(axis Axis, n Node, w *walk) {
	i, kind := n.index(), t.Kind(n)
	isChild := kind != RootNode && kind < AttributeNode
	if (axis == Self || axis == DescendantOrSelf || axis == AncestorOrSelf) && !t.visit(n, w) {
		return
	}
	switch axis {
	case Child:
		if kind <= ElementNode {
			t.siblings(i+1, t.after(i), w)
		}
	case Descendant, DescendantOrSelf:
		if kind <= ElementNode {
			t.stretch(i+1, t.after(i), w)
		}
	case Attribute:
		for a := i + 1; kind == ElementNode && t.isAttr(a, i); a++ {
			if t.entries[a].kind == AttributeNode && !t.visit(nodeAt(a), w) {
				return
			}
		}
	case Namespace:
		if kind == ElementNode && t.namespaces(i, i, w) {
			t.visit(n|xmlDeclaration, w)
		}
	case FollowingSibling:
		if isChild {
			t.siblings(t.after(i), t.after(t.entries[i].parent), w)
		}
	case Following:
		if kind == NamespaceNode {
			t.stretch(i+1, t.size(), w)
		} else {
			t.stretch(t.after(i), t.size(), w)
		}
	case Parent, Ancestor, AncestorOrSelf:
		for n != 0 {
			if n = t.parent(n); !t.visit(n, w) || axis == Parent {
				return
			}
		}
	case PrecedingSibling:
		if isChild {
			t.precedingSiblings(i, w)
		}
	case Preceding:
		for j := i; j > 1; {
			j--
			if t.entries[j].kind < AttributeNode && t.after(j) <= i && !t.visit(nodeAt(j), w) {
				return
			}
		}
	}
}

func (t *Tree) siblings(from, to uint32, w *walk) {
	for i := from; i < to; i = t.after(i) {
		if t.entries[i].kind < AttributeNode && !t.visit(nodeAt(i), w) {
			return
		}
	}
}

func (t *Tree) stretch(from, to uint32, w *walk) {
	for i := from; i < to; i++ {
		if t.entries[i].kind < AttributeNode && !t.visit(nodeAt(i), w) {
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
		if t.entries[i].kind >= AttributeNode || !t.visit(nodeAt(i), w) {
			return
		}
	}
}
