package expr

import (
	"cmp"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// comparison is one "left OP right" of a predicate.
type comparison struct {
	left, right Template
	op          string
	negated     bool
	quoted      bool // right was in quotes, so '007' does not equal 7
	pattern     *regexp.Regexp
}

// mistake says why a comparison with a fixed value could never mean what its author wanted.
func (c *comparison) mistake() string {
	if c.right.kinds != 0 {
		return ""
	}
	switch c.op {
	case "range":
		low, high, ok := c.bounds(c.right.text)
		if !ok || low.compare(high) > 0 {
			return "a range is two numbers, the lower first, as in '1..100'"
		}
	case "==", "<", "<=", ">", ">=":
		_, ok := c.number(c.right.text)
		if !ok && c.left.isNumber() {
			return c.left.text + " is a plain number, and can only be compared with one"
		}
	}
	return ""
}

func (t Template) isNumber() bool {
	return len(t.parts) == 1 && (t.parts[0].field == fileSize || t.parts[0].field == fileModified)
}

func (c *comparison) holds(env *Env) bool {
	return c.test(c.left.Render(env), c.right.Render(env)) != c.negated
}

func (c *comparison) test(left, right string) bool {
	switch c.op {
	case "==":
		if left == right || c.quoted {
			return left == right
		}
		order, ok := c.order(left, right)
		return ok && order == 0
	case "=~":
		return strings.EqualFold(left, right)
	case "<":
		order, ok := c.order(left, right)
		return ok && order < 0
	case "<=":
		order, ok := c.order(left, right)
		return ok && order <= 0
	case ">":
		order, ok := c.order(left, right)
		return ok && order > 0
	case ">=":
		order, ok := c.order(left, right)
		return ok && order >= 0
	case "contains":
		return strings.Contains(left, right)
	case "startsWith":
		return strings.HasPrefix(left, right)
	case "endsWith":
		return strings.HasSuffix(left, right)
	case "regex":
		return c.pattern.MatchString(left)
	case "in":
		for item := range strings.SplitSeq(right, ",") {
			if strings.TrimSpace(item) == left {
				return true
			}
		}
		return false
	}
	low, high, isRange := c.bounds(right)
	n, isNumber := c.number(left)
	return isRange && isNumber && low.compare(n) <= 0 && n.compare(high) <= 0
}

// order compares two numbers by value, and anything else as text. An event's value has no order if it is missing, or
// if it is text and the other side is a number.
func (c *comparison) order(left, right string) (order int, ok bool) {
	x, leftIsNumber := c.number(left)
	y, rightIsNumber := c.number(right)
	switch {
	case leftIsNumber && rightIsNumber:
		return x.compare(y), true
	case c.left.Uses(Payload) && (left == "" || rightIsNumber && !c.quoted):
		return 0, false
	}
	return strings.Compare(left, right), true
}

// number is a decimal number with the float that is nearest to it.
type number struct {
	text    string
	nearest float64
}

// number reads a decimal. Only an event's value may have an exponent: a file may well be called "inf" or "1e5".
func (c *comparison) number(text string) (number, bool) {
	allowed := "-.0123456789"
	if c.left.Uses(Payload) {
		allowed = "-.0123456789eE+"
	}
	if text == "" || strings.Trim(text, allowed) != "" {
		return number{}, false
	}
	nearest, err := strconv.ParseFloat(text, 64)
	return number{text: text, nearest: nearest}, err == nil
}

// compare is exact. The floats settle all but numbers that differ past their fifteenth digit.
func (n number) compare(other number) int {
	if n.nearest != other.nearest || n.text == other.text {
		return cmp.Compare(n.nearest, other.nearest)
	}
	x, xOK := new(big.Rat).SetString(n.text)
	y, yOK := new(big.Rat).SetString(other.text)
	if !xOK || !yOK {
		return 0
	}
	return x.Cmp(y)
}

func (c *comparison) bounds(text string) (low, high number, ok bool) {
	first, last, _ := strings.Cut(text, "..")
	low, lowOK := c.number(strings.TrimSpace(first))
	high, highOK := c.number(strings.TrimSpace(last))
	return low, high, lowOK && highOK
}
