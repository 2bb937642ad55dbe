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

// The operations. The first three give node-sets.
const (
	// Path takes Steps from Args[0] if there is one, else from the root if Absolute, else from the context node.
	Path Op = iota
	// Filter applies Predicates to Args[0].
	Filter
	// Union joins its two Args.
	Union
	OpLiteral
	OpNumber
	OpCall
	OpConstant // Args[0] does not depend on the context, so its value is kept
	OpOr
	OpAnd
	OpEq
	OpNe
	OpLt
	OpLe
	OpGt
	OpGe
	OpAdd
	OpSub
	OpMul
	OpDiv
	OpMod
	OpNeg
)

// Expr is a parsed expression.
type Expr struct {
	Op         Op
	Type       Type
	Args       []*Expr
	Absolute   bool
	Steps      []Step
	Predicates []Predicate

	Func   Function // of OpCall
	Text   []byte   // of OpLiteral
	Number float64  // of OpNumber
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

	// Bound tells that the caller bound Prefix to URI. Otherwise Prefix means what the document declares.
	Bound bool
	URI   string
}

// AsPredicate returns the predicate that holds for the nodes from which the step selects something.
func (s Step) AsPredicate() Predicate { return Predicate{Expr: &Expr{Op: Path, Steps: []Step{s}}} }

// Conditions returns the parts of p that are joined by "and", none of which counts nodes. p must not be Positional.
func (p Predicate) Conditions() []Predicate {
	if p.Op != OpAnd {
		if p.Type == Number { // alone in brackets, it would be a position
			p.Expr = &Expr{Op: OpCall, Type: Boolean, Func: FnBoolean, Args: []*Expr{p.Expr}}
		}
		return []Predicate{p}
	}
	left := Predicate{Expr: p.Args[0], Source: p.Source}
	right := Predicate{Expr: p.Args[1], Source: p.Source}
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
func (e *Expr) calls(fn Function) bool {
	for _, arg := range e.Args {
		if arg.calls(fn) {
			return true
		}
	}
	return e.Op == OpCall && e.Func == fn
}

// constant reports whether e has the same value in every context.
func (e *Expr) constant() bool {
	switch {
	case e.Op == Path && len(e.Args) == 0:
		return e.Absolute
	case e.Op == OpCall && (e.Func == FnLast || e.Func == FnPosition || e.Func == FnLang):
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
	if e.Op == OpLiteral || e.Op == OpNumber {
		return e
	}
	if e.constant() {
		return &Expr{Op: OpConstant, Type: e.Type, Args: []*Expr{e}}
	}
	for i, arg := range e.Args {
		e.Args[i] = hoist(arg)
	}
	return e
}
