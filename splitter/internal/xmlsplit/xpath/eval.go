package xpath

import (
	"bytes"
	"errors"
	"math"
	"slices"
)

// One evaluation may visit freeVisits nodes, and visitsPerNode more for each node of the tree. Reading bytesPerVisit
// bytes of a value counts as a visit.
const (
	freeVisits    = 300_000_000
	visitsPerNode = 50
	bytesPerVisit = 16
)

var (
	// ErrTooSlow means that an expression, such as one that compares each node with every other, was given up.
	ErrTooSlow = errors.New("it takes more than the limit of 300 million steps, plus 50 for each node")
	// ErrNotHeld means that an expression needed a value which was too long to hold.
	ErrNotHeld = errors.New("it needs a value that is too large to hold")
)

// evaluation is the scratch space of a Tree. Node-sets and strings live on two stacks, so nothing is allocated once
// those have grown. Whatever gives a number or a boolean leaves both as it found them.
type evaluation struct {
	stack        []Node
	text         []byte
	work, budget int64
	err          error
	once         map[*Expr]*constant // nil on a branch, which changes
	trips        map[trip][]Node     // nil on a branch too
	noted        int                 // the size of trips, in nodes
	testing      int                 // how many predicates are being evaluated
	ids          map[string]Node
}

// constant is the value of an expression that does not depend on the context.
type constant struct {
	nodes   []Node
	values  map[string]bool // of the nodes, once asked for
	text    []byte
	number  float64
	boolean bool
}

// focus is the context of an expression.
type focus struct {
	node           Node
	position, size int
}

func (t *Tree) begin() {
	t.stack, t.text, t.err = t.stack[:0], t.text[:0], nil
	t.work, t.budget = 0, freeVisits+visitsPerNode*int64(len(t.entries))
}

// Select returns the nodes that e selects from the root, in document order.
func (t *Tree) Select(e *Expr) ([]Node, error) {
	t.begin()
	t.nodes(e, focus{0, 1, 1}, false)
	nodes := t.stack
	t.stack = nil
	return nodes, t.err
}

// Holds reports whether p holds for n at a position. p must not ask for the number of nodes.
func (t *Tree) Holds(p *Predicate, n Node, position int) (bool, error) {
	t.begin()
	ok := t.holds(p.Expr, focus{node: n, position: position})
	return ok, t.err
}

// Value returns the string-value of n. It is valid until the tree is next used.
func (t *Tree) Value(n Node) ([]byte, error) {
	t.begin()
	value := t.value(n)
	return value, t.err
}

// constant returns the value of an opOnce, or nil where values are not kept.
func (t *Tree) constant(e *Expr, f focus) *constant {
	c := t.once[e]
	if c != nil || t.once == nil {
		return c
	}
	c = &constant{}
	switch arg := e.Args[0]; arg.Type {
	case NodeSet:
		from := t.nodes(arg, f, false)
		c.nodes, t.stack = slices.Clone(t.stack[from:]), t.stack[:from]
	case Boolean:
		c.boolean = t.boolean(arg, f)
	case Number:
		c.number = t.number(arg, f)
	case String:
		c.text = bytes.Clone(t.string(arg, f))
	}
	t.once[e] = c
	return c
}

func (t *Tree) boolean(e *Expr, f focus) bool {
	mark := len(t.text)
	var b bool
	switch {
	case e.Type == NodeSet:
		from := t.nodes(e, f, true)
		b, t.stack = len(t.stack) > from, t.stack[:from]
	case e.Type == Number:
		n := t.number(e, f)
		b = n != 0 && !math.IsNaN(n)
	case e.Type == String:
		b = len(t.string(e, f)) > 0
	case e.Op == opOr:
		b = t.boolean(e.Args[0], f) || t.boolean(e.Args[1], f)
	case e.Op == opAnd:
		b = t.boolean(e.Args[0], f) && t.boolean(e.Args[1], f)
	case e.Op == opCall:
		b = t.booleanCall(e, f)
	case e.Op == opOnce:
		if c := t.constant(e, f); c != nil {
			b = c.boolean
		} else {
			b = t.boolean(e.Args[0], f)
		}
	default:
		b = t.compare(e.Op, e.Args[0], e.Args[1], f)
	}
	t.text = t.text[:mark]
	return b
}

func (t *Tree) number(e *Expr, f focus) float64 {
	mark := len(t.text)
	var n float64
	switch {
	case e.Op == opNumber:
		return e.number
	case e.Type == Boolean:
		n = bit(t.boolean(e, f))
	case e.Type != Number:
		n = toNumber(t.string(e, f))
	case e.Op == opCall:
		n = t.numberCall(e, f)
	case e.Op == opNeg:
		n = -t.number(e.Args[0], f)
	case e.Op == opOnce:
		if c := t.constant(e, f); c != nil {
			n = c.number
		} else {
			n = t.number(e.Args[0], f)
		}
	default:
		n = arithmetic(e.Op, t.number(e.Args[0], f), t.number(e.Args[1], f))
	}
	t.text = t.text[:mark]
	return n
}

func arithmetic(op Op, a, b float64) float64 {
	switch op {
	case opAdd:
		return a + b
	case opSub:
		return a - b
	case opMul:
		return a * b
	case opDiv:
		return a / b
	}
	return math.Mod(a, b)
}

var trueText, falseText = []byte("true"), []byte("false")

// string returns the value of e as a string, which the caller must not change.
func (t *Tree) string(e *Expr, f focus) []byte {
	switch {
	case e.Op == opLiteral:
		return e.text
	case e.Type == NodeSet:
		if n, ok := t.first(e, f); ok {
			return t.value(n)
		}
		return nil
	case e.Type == Boolean:
		if t.boolean(e, f) {
			return trueText
		}
		return falseText
	case e.Type == Number:
		n, from := t.number(e, f), len(t.text)
		t.text = appendNumber(t.text, n)
		return t.text[from:]
	case e.Op == opOnce:
		if c := t.constant(e, f); c != nil {
			return c.text
		}
		return t.string(e.Args[0], f)
	}
	return t.stringCall(e, f)
}

// first returns the first node of e.
func (t *Tree) first(e *Expr, f focus) (n Node, ok bool) {
	from := t.nodes(e, f, e.Op == opOnce && t.once != nil) // a kept set is in order, so "some" is its first
	if ok = len(t.stack) > from; ok {
		n = t.stack[from]
	}
	t.stack = t.stack[:from]
	return n, ok
}
