package xpath

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"
)

const whiteSpace = " \t\r\n"

// numberLength returns the length of the number with which b begins. XPath 1.0 has no exponents and no plus sign.
func numberLength(b []byte) int {
	digits, points := 0, 0
	for _, c := range b {
		if c >= '0' && c <= '9' {
			digits++
			continue
		}
		if c != '.' || points > 0 {
			break
		}
		points++
	}
	if digits == 0 {
		return 0
	}
	return digits + points
}

// ToNumber converts text as number() does.
func ToNumber(b []byte) float64 {
	b = bytes.Trim(b, whiteSpace)
	digits := bytes.TrimPrefix(b, []byte("-"))
	if len(digits) == 0 || numberLength(digits) != len(digits) {
		return math.NaN()
	}
	n, _ := strconv.ParseFloat(string(b), 64) // out of range, it gives the infinity that is wanted
	return n
}

// exactSum is sum() with decimals. With the engine's floats, 100.10 and -100 give 0.09999999999999432.
func exactSum(nodes []Node) string {
	const longestTerm = 1000
	var sum, term apd.Decimal
	for _, n := range nodes {
		text := strings.Trim(n.Text(), whiteSpace)
		if len(text) > longestTerm || math.IsNaN(ToNumber([]byte(text))) {
			return "NaN"
		}
		if _, _, err := term.SetString(text); err != nil {
			return "NaN"
		}
		if _, err := apd.BaseContext.Add(&sum, &sum, &term); err != nil { // a precision of 0 never rounds
			return "NaN"
		}
	}
	sum.Reduce(&sum)
	return sum.Text('f')
}
