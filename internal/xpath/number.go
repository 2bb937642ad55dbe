package xpath

import (
	"bytes"
	"math"
	"strconv"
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
