package xpath

import (
	"bytes"
	"math"
	"strconv"

	"github.com/sftpipe/sftpipe/splitter/internal/xmlsplit/scan"
)

func bit(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func isSpaceRune(r rune) bool { return r <= ' ' && scan.IsSpace(byte(r)) }

func trimSpace(b []byte) []byte { return bytes.TrimFunc(b, isSpaceRune) }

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

func toNumber(b []byte) float64 {
	b = trimSpace(b)
	digits := bytes.TrimPrefix(b, []byte("-"))
	if len(digits) == 0 || numberLength(digits) != len(digits) {
		return math.NaN()
	}
	n, _ := strconv.ParseFloat(string(b), 64) // out of range, it gives the infinity that is wanted
	return n
}

func appendNumber(dst []byte, n float64) []byte {
	switch {
	case n == 0:
		return append(dst, '0')
	case math.IsInf(n, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(n, -1):
		return append(dst, "-Infinity"...)
	}
	return strconv.AppendFloat(dst, n, 'f', -1, 64)
}

// round takes halves towards positive infinity, and keeps the sign of a zero.
func round(n float64) float64 {
	r := math.Floor(n)
	if n-r >= 0.5 {
		r++
	}
	return math.Copysign(r, n)
}
