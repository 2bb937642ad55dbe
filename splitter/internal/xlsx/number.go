package xlsx

import (
	"bytes"
	"math"
	"strconv"
)

// precision is the number of digits that Excel keeps. Further ones are the noise of binary fractions.
const precision = 15

// parseNumber accepts a finite decimal number.
func parseNumber(text []byte) (float64, bool) {
	value, err := strconv.ParseFloat(string(text), 64)
	return value, err == nil && !math.IsNaN(value) && !math.IsInf(value, 0) && !bytes.ContainsAny(text, "xX_")
}

// appendNumber appends a stored number without an exponent, with at least so many digits before the point.
func appendNumber(dst, stored []byte, digits int) ([]byte, bool) {
	start := len(dst)
	if isCanonical(stored) {
		dst = append(dst, stored...)
	} else {
		value, ok := parseNumber(stored)
		if !ok {
			return dst, false
		}
		dst = appendRounded(dst, value)
	}
	if digits > 1 {
		dst = padWithZeros(dst, start, digits)
	}
	return dst, true
}

// isCanonical reports whether appendRounded would write a number just as it is stored, which holds for most.
func isCanonical(stored []byte) bool {
	digits := bytes.TrimPrefix(stored, []byte("-"))
	if len(digits) == 0 || len(digits) > precision {
		return false
	}
	point := len(digits)
	for i, b := range digits {
		if b == '.' && point == len(digits) {
			point = i
		} else if b < '0' || b > '9' {
			return false
		}
	}
	last := digits[len(digits)-1]
	hasLeadingZero := digits[0] == '0' && point > 1
	hasTrailingZero := point < len(digits) && (last == '0' || last == '.')
	return point > 0 && !hasLeadingZero && !hasTrailingZero && string(stored) != "-0"
}

func appendRounded(dst []byte, value float64) []byte {
	if value == 0 {
		return append(dst, '0')
	}
	var room [32]byte
	rounded, err := strconv.ParseFloat(string(strconv.AppendFloat(room[:0], value, 'e', precision-1, 64)), 64)
	if err != nil {
		rounded = value // the largest numbers would round up to infinity
	}
	return strconv.AppendFloat(dst, rounded, 'f', -1, 64)
}

// padWithZeros pads the number that fills text from start on.
func padWithZeros(text []byte, start, digits int) []byte {
	if text[start] == '-' {
		start++
	}
	whole, _, _ := bytes.Cut(text[start:], []byte("."))
	for range digits - len(whole) {
		text = append(text, 0)
		copy(text[start+1:], text[start:])
		text[start] = '0'
	}
	return text
}
