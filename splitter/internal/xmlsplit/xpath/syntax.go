// Package xpath parses XPath 1.0 and evaluates it on a compact tree over a document's own bytes.
//
// It departs from the recommendation in how names match: one without a prefix matches in any namespace, and a prefix
// that the caller did not bind means what the document makes it mean at the node tested. There are no variables, so
// every type is known once an expression is parsed, and evaluation cannot meet a wrong one. An Expr never changes after
// Parse and may be shared; a Tree may not.
package xpath

// Type is the type of an expression's value.
type Type uint8

// The four types of XPath 1.0.
const (
	NodeSet Type = iota
	Boolean
	Number
	String
)

func (t Type) String() string {
	return [...]string{"a node-set", "a boolean", "a number", "a string"}[t]
}

// Op is what an expression does.
type Op uint8

// The operations that give node-sets are exported, for those who take paths apart.
const (
	// Path takes Steps from Args[0] if there is one, else from the root if Absolute, else from the context node.
	Path Op = iota
	// Filter applies Predicates to Args[0].
	Filter
	// Union joins its two Args.
	Union
	opLiteral
	opNumber
	opCall
	opOnce // Args[0] does not depend on the context, so its value is kept
	opOr
	opAnd
	opEq
	opNe
	opLt
	opLe
	opGt
	opGe
	opAdd
	opSub
	opMul
	opDiv
	opMod
	opNeg
)

// Expr is a parsed expression.
type Expr struct {
	Op         Op
	Type       Type
	Args       []*Expr
	Absolute   bool
	Steps      []Step
	Predicates []Predicate

	fn     function
	text   []byte
	number float64
}

// Predicate is an expression in square brackets.
type Predicate struct {
	*Expr
	// Source is the predicate as it was written, brackets included.
	Source string
	// Positional marks one that depends on the position of a node, or on the number of nodes.
	Positional bool
}

// Step is one step of a path.
type Step struct {
	Axis       Axis
	Test       Test
	Predicates []Predicate
}

// Axis is the direction of a step.
type Axis uint8

// The thirteen axes. Those from Parent on run backwards.
const (
	Child Axis = iota
	Descendant
	DescendantOrSelf
	Self
	Attribute
	Namespace
	FollowingSibling
	Following
	Parent
	Ancestor
	AncestorOrSelf
	PrecedingSibling
	Preceding
)

var axes = map[string]Axis{
	"child": Child, "descendant": Descendant, "descendant-or-self": DescendantOrSelf, "self": Self, "attribute": Attribute,
	"namespace": Namespace, "following-sibling": FollowingSibling, "following": Following, "parent": Parent,
	"ancestor": Ancestor, "ancestor-or-self": AncestorOrSelf, "preceding-sibling": PrecedingSibling, "preceding": Preceding,
}

// Kind is the kind of a node.
type Kind uint8

// The kinds of node. AnyNode is only for tests.
const (
	AnyNode Kind = iota
	RootNode
	ElementNode
	TextNode
	CommentNode
	InstructionNode
	AttributeNode
	NamespaceNode // in a Tree's list, the attribute that declares it
)

var nodeTypes = map[string]Kind{"node": AnyNode, "text": TextNode, "comment": CommentNode, "processing-instruction": InstructionNode}

// Test chooses among the nodes on an axis.
type Test struct {
	Kind Kind
	// Local is the local name, or the target of an instruction. Empty, it allows any.
	Local string
	// Prefix is as written. Where it is empty, any namespace will do.
	Prefix string

	uri   string
	bound bool
}

// AsPredicate returns the predicate that holds for the nodes from which the step selects something.
func (s Step) AsPredicate() Predicate { return Predicate{Expr: &Expr{Op: Path, Steps: []Step{s}}} }

// Conditions returns the parts of p that are joined by "and", none of which counts nodes. p must not be Positional.
func (p Predicate) Conditions() []Predicate {
	if p.Op != opAnd {
		if p.Type == Number { // alone in brackets, it would be a position
			p.Expr = &Expr{Op: opCall, Type: Boolean, fn: fnBoolean, Args: []*Expr{p.Expr}}
		}
		return []Predicate{p}
	}
	left, right := Predicate{Expr: p.Args[0], Source: p.Source}, Predicate{Expr: p.Args[1], Source: p.Source}
	return append(left.Conditions(), right.Conditions()...)
}

// Positional reports whether a predicate of the step counts nodes.
func (s Step) Positional() bool {
	for _, p := range s.Predicates {
		if p.Positional {
			return true
		}
	}
	return false
}

// IsDeep reports whether the step is the one for which "//" stands.
func (s Step) IsDeep() bool {
	return s.Axis == DescendantOrSelf && s.Test.Kind == AnyNode && len(s.Predicates) == 0
}

// calls reports whether e calls fn in its own context, which is not that of its predicates.
func (e *Expr) calls(fn function) bool {
	for _, arg := range e.Args {
		if arg.calls(fn) {
			return true
		}
	}
	return e.Op == opCall && e.fn == fn
}

// constant reports whether e has the same value in every context.
func (e *Expr) constant() bool {
	switch {
	case e.Op == Path && len(e.Args) == 0:
		return e.Absolute
	case e.Op == opCall && (e.fn == fnLast || e.fn == fnPosition || e.fn == fnLang):
		return false
	}
	for _, arg := range e.Args {
		if !arg.constant() {
			return false
		}
	}
	return true
}

// hoist marks the largest parts of a predicate that need evaluating only once. Without it, comparing each record with
// something at the top of the document would take quadratic time.
func hoist(e *Expr) *Expr {
	if e.Op == opLiteral || e.Op == opNumber {
		return e
	}
	if e.constant() {
		return &Expr{Op: opOnce, Type: e.Type, Args: []*Expr{e}}
	}
	for i, arg := range e.Args {
		e.Args[i] = hoist(arg)
	}
	return e
}
