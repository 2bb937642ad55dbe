package xpath

import (
	"bytes"
	"math"
)

// mirror is the operator that gives the same result with its operands swapped.
var mirror = [...]Op{opEq: opEq, opNe: opNe, opLt: opGt, opLe: opGe, opGt: opLt, opGe: opLe}

func compareNumbers(op Op, a, b float64) bool {
	switch op {
	case opEq:
		return a == b
	case opNe:
		return a != b
	case opLt:
		return a < b
	case opLe:
		return a <= b
	case opGt:
		return a > b
	}
	return a >= b
}

// compare follows section 3.4 of XPath 1.0.
func (t *Tree) compare(op Op, a, b *Expr, f focus) bool {
	if b.Type == NodeSet && (a.Type != NodeSet || a.Op == opOnce) {
		op, a, b = mirror[op], b, a
	}
	equality := op == opEq || op == opNe
	switch {
	case a.Type == NodeSet && b.Type == Boolean, equality && (a.Type == Boolean || b.Type == Boolean):
		return compareNumbers(op, bit(t.boolean(a, f)), bit(t.boolean(b, f)))
	case a.Type != NodeSet && equality && a.Type == String && b.Type == String:
		return bytes.Equal(t.string(a, f), t.string(b, f)) == (op == opEq)
	case a.Type != NodeSet:
		return compareNumbers(op, t.number(a, f), t.number(b, f))
	case b.Type == NodeSet && equality:
		return t.compareSets(op, a, b, f)
	case b.Type == String && equality:
		want := t.string(b, f)
		return t.anyValue(a, f, func(v []byte) bool { return bytes.Equal(v, want) == (op == opEq) })
	}
	var bound float64
	if b.Type == NodeSet {
		bound = t.extreme(b, f, op == opLt || op == opLe)
	} else {
		bound = t.number(b, f)
	}
	return t.anyValue(a, f, func(v []byte) bool { return compareNumbers(op, toNumber(v), bound) })
}

// anyValue reports whether the value of some node of e passes the test.
func (t *Tree) anyValue(e *Expr, f focus, test func([]byte) bool) bool {
	from := t.nodes(e, f, false)
	found := t.anyOnStack(from, len(t.stack), test)
	t.stack = t.stack[:from]
	return found
}

func (t *Tree) anyOnStack(from, to int, test func([]byte) bool) bool {
	mark := len(t.text)
	for i := from; i < to; i++ {
		if t.work++; t.work > t.budget {
			t.err = ErrTooSlow
			break
		}
		found := test(t.value(t.stack[i]))
		if t.text = t.text[:mark]; found {
			return true
		}
	}
	return false
}

// extreme returns the largest or smallest number in a set, which alone decides whether any is above or below another.
func (t *Tree) extreme(e *Expr, f focus, largest bool) float64 {
	best := math.NaN()
	t.anyValue(e, f, func(v []byte) bool {
		if n := toNumber(v); math.IsNaN(best) || largest && n > best || !largest && n < best {
			best = n
		}
		return false
	})
	return best
}

func (t *Tree) compareSets(op Op, a, b *Expr, f focus) bool {
	if op == opEq && b.Op == opOnce && t.once != nil {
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
		return t.anyOnStack(from, to, func(w []byte) bool { return bytes.Equal(v, w) == (op == opEq) })
	})
	t.stack = t.stack[:from]
	return found
}
