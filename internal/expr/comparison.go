package expr

import (
	"cmp"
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

// fault says why a comparison with a fixed value could never mean what its author wanted.
func (c *comparison) fault() string {
	if c.right.kinds != 0 {
		return ""
	}
	switch c.op {
	case "range":
		if low, high, ok := bounds(c.right.text); !ok || low > high {
			return "a range is two numbers, the lower first, as in '1..100'"
		}
	case "==", "<", "<=", ">", ">=":
		if _, ok := number(c.right.text); !ok && c.left.isNumber() {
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
		return left == right || !c.quoted && compare(left, right) == 0
	case "=~":
		return strings.EqualFold(left, right)
	case "<":
		return compare(left, right) < 0
	case "<=":
		return compare(left, right) <= 0
	case ">":
		return compare(left, right) > 0
	case ">=":
		return compare(left, right) >= 0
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
	low, high, isRange := bounds(right)
	n, isNumber := number(left)
	return isRange && isNumber && low <= n && n <= high
}

// compare orders two numbers by value, and anything else as text.
func compare(a, b string) int {
	x, xOK := number(a)
	y, yOK := number(b)
	if !xOK || !yOK {
		return strings.Compare(a, b)
	}
	// A time stamp such as 20260131235959999 has more digits than a float keeps.
	if i, err := strconv.ParseInt(a, 10, 64); err == nil {
		if j, err := strconv.ParseInt(b, 10, 64); err == nil {
			return cmp.Compare(i, j)
		}
	}
	return cmp.Compare(x, y)
}

// number reads plain decimals only: a file may well be called "inf" or "1e5".
func number(s string) (float64, bool) {
	if s == "" || strings.Trim(s, "-.0123456789") != "" {
		return 0, false
	}
	n, err := strconv.ParseFloat(s, 64)
	return n, err == nil
}

func bounds(s string) (low, high float64, ok bool) {
	first, last, _ := strings.Cut(s, "..")
	low, lowOK := number(strings.TrimSpace(first))
	high, highOK := number(strings.TrimSpace(last))
	return low, high, lowOK && highOK
}
