package eval

import (
	"bytes"
	"math"

	"github.com/sftpipe/sftpipe/internal/xpath"
)

// mirror is the operator that gives the same result with its operands swapped.
var mirror = [...]xpath.Op{xpath.OpEq: xpath.OpEq, xpath.OpNe: xpath.OpNe, xpath.OpLt: xpath.OpGt, xpath.OpLe: xpath.OpGe, xpath.OpGt: xpath.OpLt, xpath.OpGe: xpath.OpLe}

func compareNumbers(op xpath.Op, a, b float64) bool {
	switch op {
	case xpath.OpEq:
		return a == b
	case xpath.OpNe:
		return a != b
	case xpath.OpLt:
		return a < b
	case xpath.OpLe:
		return a <= b
	case xpath.OpGt:
		return a > b
	}
	return a >= b
}

// compare follows section 3.4 of XPath 1.0.
func (t *Tree) compare(op xpath.Op, a, b *xpath.Expr, f context) bool {
	if b.Type == xpath.NodeSet && (a.Type != xpath.NodeSet || a.Op == xpath.OpConstant) {
		op = mirror[op]
		a, b = b, a
	}
	equality := op == xpath.OpEq || op == xpath.OpNe
	switch {
	case a.Type == xpath.NodeSet && b.Type == xpath.Boolean, equality && (a.Type == xpath.Boolean || b.Type == xpath.Boolean):
		return compareNumbers(op, bit(t.boolean(a, f)), bit(t.boolean(b, f)))
	case a.Type != xpath.NodeSet && equality && a.Type == xpath.String && b.Type == xpath.String:
		return bytes.Equal(t.string(a, f), t.string(b, f)) == (op == xpath.OpEq)
	case a.Type != xpath.NodeSet:
		return compareNumbers(op, t.number(a, f), t.number(b, f))
	case b.Type == xpath.NodeSet && equality:
		return t.compareSets(op, a, b, f)
	case b.Type == xpath.String && equality:
		want := t.string(b, f)
		return t.anyValue(a, f, func(v []byte) bool { return bytes.Equal(v, want) == (op == xpath.OpEq) })
	}
	var bound float64
	if b.Type == xpath.NodeSet {
		bound = t.extreme(b, f, op == xpath.OpLt || op == xpath.OpLe)
	} else {
		bound = t.number(b, f)
	}
	return t.anyValue(a, f, func(v []byte) bool { return compareNumbers(op, xpath.ToNumber(v), bound) })
}

// anyValue reports whether the value of some node of e passes the test.
func (t *Tree) anyValue(e *xpath.Expr, f context, test func([]byte) bool) bool {
	from := t.nodes(e, f, false)
	found := t.anyOnStack(from, len(t.stack), test)
	t.stack = t.stack[:from]
	return found
}

func (t *Tree) anyOnStack(from, to int, test func([]byte) bool) bool {
	mark := len(t.text)
	for i := from; i < to; i++ {
		t.work++
		if t.work > t.budget {
			t.err = xpath.ErrStepLimit
			break
		}
		found := test(t.value(t.stack[i]))
		t.text = t.text[:mark]
		if found {
			return true
		}
	}
	return false
}

// extreme returns the largest or smallest number in a set, which alone decides whether any is above or below another.
func (t *Tree) extreme(e *xpath.Expr, f context, largest bool) float64 {
	best := math.NaN()
	t.anyValue(e, f, func(v []byte) bool {
		if n := xpath.ToNumber(v); math.IsNaN(best) || largest && n > best || !largest && n < best {
			best = n
		}
		return false
	})
	return best
}

func (t *Tree) compareSets(op xpath.Op, a, b *xpath.Expr, f context) bool {
	if op == xpath.OpEq && b.Op == xpath.OpConstant && t.constants != nil {
		c := t.constant(b, f)
		if c.values == nil {
			c.values = map[string]bool{}
			t.anyValue(b, f, func(v []byte) bool {
				c.values[string(v)] = true
				return false
			})
		}
		return t.anyValue(a, f, func(v []byte) bool { return c.values[string(v)] })
	}
	from := t.nodes(b, f, false)
	to := len(t.stack)
	found := t.anyValue(a, f, func(v []byte) bool {
		return t.anyOnStack(from, to, func(w []byte) bool { return bytes.Equal(v, w) == (op == xpath.OpEq) })
	})
	t.stack = t.stack[:from]
	return found
}
