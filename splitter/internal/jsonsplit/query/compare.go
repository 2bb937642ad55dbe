package query

import (
	"bytes"
	"cmp"
)

func (e *Evaluator) equal(a, b []byte) bool {
	switch {
	case bytes.Equal(a, b):
		return true
	case isArray(a) && isArray(b):
		x, y := childrenOf(a), childrenOf(b)
		for e.next(&x) {
			if !e.next(&y) || !e.equal(x.value, y.value) {
				return false
			}
		}
		return !e.next(&y)
	case isObject(a) && isObject(b):
		x, y := e.members(a), e.members(b)
		for name, value := range x {
			if !e.equal(value, y[name]) {
				return false
			}
		}
		return len(x) == len(y)
	}
	order, ordered := e.order(a, b)
	return ordered && order == 0
}

func (e *Evaluator) members(object []byte) map[string][]byte {
	m := map[string][]byte{}
	for c := childrenOf(object); e.next(&c); {
		m[string(AppendString(nil, c.name))] = c.value
	}
	return m
}

// order compares two numbers or two strings. Nothing else has an order.
func (e *Evaluator) order(a, b []byte) (order int, ordered bool) {
	switch {
	case isNumber(a) && isNumber(b):
		e.spend(len(a) + len(b))
		return compareNumbers(a, b), true
	case isString(a) && isString(b):
		e.spend(len(a) + len(b))
		mark := len(e.scratch)
		order = bytes.Compare(e.characters(a), e.characters(b))
		e.scratch = e.scratch[:mark]
		return order, true
	}
	return 0, false
}

// decimal is sign × 0.digits × 10^exponent. The digits begin with no zero, and may have a point among them.
type decimal struct {
	sign     int
	digits   []byte
	exponent int64
}

func parseDecimal(text []byte) decimal {
	d := decimal{sign: 1}
	if text[0] == '-' {
		d.sign = -1
		text = text[1:]
	}
	end, point := 0, -1
	for ; end < len(text) && text[end]|0x20 != 'e'; end++ {
		if text[end] == '.' {
			point = end
		}
	}
	if point < 0 {
		point = end
	}
	first := 0
	for first < end && (text[first] == '0' || text[first] == '.') {
		first++
	}
	if first == end {
		return decimal{}
	}
	for _, c := range text[end:] {
		if isDigit(c) {
			d.exponent = min(d.exponent*10+int64(c-'0'), 1<<58)
		}
	}
	if end < len(text) && text[end+1] == '-' {
		d.exponent = -d.exponent
	}
	if first > point {
		point++
	}
	d.digits = text[first:end]
	d.exponent += int64(point - first)
	return d
}

func (d *decimal) nextDigit() byte {
	for len(d.digits) > 0 {
		c := d.digits[0]
		d.digits = d.digits[1:]
		if c != '.' {
			return c
		}
	}
	return '0'
}

// compareNumbers is exact, since a float64 cannot tell two long account numbers apart.
func compareNumbers(a, b []byte) int {
	x, y := parseDecimal(a), parseDecimal(b)
	if x.sign != y.sign {
		return cmp.Compare(x.sign, y.sign)
	}
	order := cmp.Compare(x.exponent, y.exponent)
	for order == 0 && len(x.digits)+len(y.digits) > 0 {
		order = cmp.Compare(x.nextDigit(), y.nextDigit())
	}
	return order * x.sign
}
