package eval

import (
	"bytes"
	"errors"
	"math"
	"slices"

	"github.com/sftpipe/sftpipe/internal/xpath"
)

// One evaluation may visit xpath.MaxSteps nodes, and visitsPerNode more for each node of the tree. Reading bytesPerVisit
// bytes of a value counts as a visit.
const (
	visitsPerNode = 50
	bytesPerVisit = 16
)

var (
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
	constants    map[*xpath.Expr]*constant // nil on a branch, which changes
	stepCache    map[stepKey][]Node        // nil on a branch too
	cachedNodes  int                       // the size of stepCache, in nodes
	testing      int                       // how many predicates are being evaluated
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

// context is the context node of an expression, with its position and size.
type context struct {
	node           Node
	position, size int
}

func (t *Tree) begin() {
	t.stack = t.stack[:0]
	t.text = t.text[:0]
	t.err = nil
	t.work = 0
	t.budget = xpath.MaxSteps + visitsPerNode*int64(len(t.entries))
}

// Select returns the nodes that e selects from the root, in document order.
func (t *Tree) Select(e *xpath.Expr) ([]Node, error) {
	t.begin()
	t.nodes(e, context{0, 1, 1}, false)
	nodes := t.stack
	t.stack = nil
	return nodes, t.err
}

// Holds reports whether p holds for n at a position. p must not ask for the number of nodes.
func (t *Tree) Holds(p *xpath.Predicate, n Node, position int) (bool, error) {
	t.begin()
	ok := t.holds(p.Expr, context{node: n, position: position})
	return ok, t.err
}

// Value returns the string-value of n. It is valid until the tree is next used.
func (t *Tree) Value(n Node) ([]byte, error) {
	t.begin()
	value := t.value(n)
	return value, t.err
}

// constant returns the value of an OpConstant, or nil where values are not kept.
func (t *Tree) constant(e *xpath.Expr, f context) *constant {
	c := t.constants[e]
	if c != nil || t.constants == nil {
		return c
	}
	c = &constant{}
	switch arg := e.Args[0]; arg.Type {
	case xpath.NodeSet:
		from := t.nodes(arg, f, false)
		c.nodes = slices.Clone(t.stack[from:])
		t.stack = t.stack[:from]
	case xpath.Boolean:
		c.boolean = t.boolean(arg, f)
	case xpath.Number:
		c.number = t.number(arg, f)
	case xpath.String:
		c.text = bytes.Clone(t.string(arg, f))
	}
	t.constants[e] = c
	return c
}

func (t *Tree) boolean(e *xpath.Expr, f context) bool {
	mark := len(t.text)
	var b bool
	switch {
	case e.Type == xpath.NodeSet:
		from := t.nodes(e, f, true)
		b = len(t.stack) > from
		t.stack = t.stack[:from]
	case e.Type == xpath.Number:
		n := t.number(e, f)
		b = n != 0 && !math.IsNaN(n)
	case e.Type == xpath.String:
		b = len(t.string(e, f)) > 0
	case e.Op == xpath.OpOr:
		b = t.boolean(e.Args[0], f) || t.boolean(e.Args[1], f)
	case e.Op == xpath.OpAnd:
		b = t.boolean(e.Args[0], f) && t.boolean(e.Args[1], f)
	case e.Op == xpath.OpCall:
		b = t.booleanCall(e, f)
	case e.Op == xpath.OpConstant:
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

func (t *Tree) number(e *xpath.Expr, f context) float64 {
	mark := len(t.text)
	var n float64
	switch {
	case e.Op == xpath.OpNumber:
		return e.Number
	case e.Type == xpath.Boolean:
		n = bit(t.boolean(e, f))
	case e.Type != xpath.Number:
		n = xpath.ToNumber(t.string(e, f))
	case e.Op == xpath.OpCall:
		n = t.numberCall(e, f)
	case e.Op == xpath.OpNeg:
		n = -t.number(e.Args[0], f)
	case e.Op == xpath.OpConstant:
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

func arithmetic(op xpath.Op, a, b float64) float64 {
	switch op {
	case xpath.OpAdd:
		return a + b
	case xpath.OpSub:
		return a - b
	case xpath.OpMul:
		return a * b
	case xpath.OpDiv:
		return a / b
	}
	return math.Mod(a, b)
}

var trueText, falseText = []byte("true"), []byte("false")

// string returns the value of e as a string, which the caller must not change.
func (t *Tree) string(e *xpath.Expr, f context) []byte {
	switch {
	case e.Op == xpath.OpLiteral:
		return e.Text
	case e.Type == xpath.NodeSet:
		if n, ok := t.first(e, f); ok {
			return t.value(n)
		}
		return nil
	case e.Type == xpath.Boolean:
		if t.boolean(e, f) {
			return trueText
		}
		return falseText
	case e.Type == xpath.Number:
		n, from := t.number(e, f), len(t.text)
		t.text = appendNumber(t.text, n)
		return t.text[from:]
	case e.Op == xpath.OpConstant:
		if c := t.constant(e, f); c != nil {
			return c.text
		}
		return t.string(e.Args[0], f)
	}
	return t.stringCall(e, f)
}

// first returns the first node of e.
func (t *Tree) first(e *xpath.Expr, f context) (n Node, ok bool) {
	from := t.nodes(e, f, e.Op == xpath.OpConstant && t.constants != nil) // a kept set is in order, so the node that proves existence is its first
	ok = len(t.stack) > from
	if ok {
		n = t.stack[from]
	}
	t.stack = t.stack[:from]
	return n, ok
}
