package xpath

// Reach is how much of a document a predicate looks at.
type Reach uint8

// The reaches, each of which includes those before it.
const (
	// Tags is the names and attributes of the node and its ancestors, and the node's position.
	Tags Reach = iota
	// Content is also all that lies within the node.
	Content
	// Document is anything else.
	Document
)

// region is where the nodes of a set may lie, seen from the node that is tested.
type region uint8

const (
	atAttribute region = iota // on attributes or namespaces of the node or its ancestors
	below                     // strictly within the node
	atNode                    // the node itself, or either of the above
	atRoot
	above // anywhere from the root down to the node, or within it
)

// Reach returns how much the predicate needs to test a node that passes test.
func (p Predicate) Reach(test Test) Reach {
	if p.calls(FnLast) {
		return Document
	}
	r := reacher{inElement: test.Kind == ElementNode || test.Kind == AttributeNode || test.Kind == TextNode}
	if test.Kind == AttributeNode {
		r.visit(p.Expr, atAttribute)
	} else {
		r.visit(p.Expr, atNode)
	}
	return r.reach
}

type reacher struct {
	reach     Reach
	inElement bool // the document element is the node or one of its ancestors
}

func (r *reacher) need(reach Reach) { r.reach = max(r.reach, reach) }

// visit notes what e needs, and returns where its nodes lie if it has any.
func (r *reacher) visit(e *Expr, from region) region {
	switch e.Op {
	case OpConstant:
		return r.visit(e.Args[0], from)
	case Union:
		a := r.visit(e.Args[0], from)
		b := r.visit(e.Args[1], from)
		if a != b && max(a, b) >= atRoot {
			return above
		}
		if a != b {
			return atNode
		}
		return a
	case Filter:
		from = r.visit(e.Args[0], from)
		for _, p := range e.Predicates {
			r.visit(p.Expr, from)
		}
		return from
	case Path:
		if len(e.Args) > 0 {
			from = r.visit(e.Args[0], from)
		} else if e.Absolute {
			from = atRoot
		}
		for _, s := range e.Steps {
			from = r.step(s, from)
			for _, p := range s.Predicates {
				r.visit(p.Expr, from)
			}
		}
		return from
	}
	if e.Op == OpCall && e.Func == FnID {
		r.need(Document)
	}
	for i, arg := range e.Args {
		at := r.visit(arg, from)
		if arg.Type != NodeSet || at == atAttribute || !e.usesValues(i) {
			continue
		}
		if r.need(Content); at >= atRoot {
			r.need(Document)
		}
	}
	return from
}

// usesValues reports whether e looks at the values of the nodes in its argument i, not only at their names or number.
func (e *Expr) usesValues(i int) bool {
	switch e.Op {
	case OpOr, OpAnd:
		return false
	case OpEq, OpNe, OpLt, OpLe, OpGt, OpGe:
		return e.Args[1-i].Type != Boolean
	case OpCall:
		switch e.Func {
		case FnCount, FnName, FnLocalName, FnNamespaceURI, FnBoolean, FnNot:
			return false
		}
	}
	return true
}

func (r *reacher) step(s Step, from region) region {
	switch s.Axis {
	case Self:
		return from
	case Attribute, Namespace:
		if from == below {
			return below
		}
		return atAttribute
	case Parent, Ancestor, AncestorOrSelf:
		if from == below && s.Axis == Parent {
			return atNode
		}
		return above
	case Child, Descendant, DescendantOrSelf:
		if from == atRoot && s.Axis == Child && s.Test.Kind == ElementNode && r.inElement {
			return above
		}
		if from < atRoot {
			r.need(Content)
			if s.Axis == DescendantOrSelf {
				return from
			}
			return below
		}
	case FollowingSibling, PrecedingSibling:
		if from == below {
			return below
		}
	}
	r.need(Document)
	return above
}
