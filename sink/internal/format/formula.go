package format

import (
	"bytes"
	"regexp"
)

// isFormula reports whether a spreadsheet would run a cell.
func isFormula(cell []byte) bool {
	// Spreadsheets drop a leading tab or line end, and then look at what follows.
	cell = bytes.TrimLeft(cell, "\t\r\n")
	if len(cell) == 0 {
		return false
	}
	switch cell[0] {
	case '=', '@':
		return true
	case '+', '-':
		return !isFigure(cell[1:]) && !isPlainWords(cell[1:])
	}
	return false
}

// isFigure recognises what follows the sign of a number or a phone number, as people write them in any country.
// With no letter and no operator besides their punctuation, nothing can be called or referred to.
func isFigure(text []byte) bool {
	isDigit := func(i int) bool { return 0 <= i && i < len(text) && '0' <= text[i] && text[i] <= '9' }
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case isDigit(i), bytes.IndexByte([]byte(" .,'()-/%"), c) >= 0:
		case (c == 'e' || c == 'E') && isDigit(i-1) && isDigit(i+1):
		case (c == 'e' || c == 'E') && isDigit(i-1) && isDigit(i+2) && (text[i+1] == '+' || text[i+1] == '-'):
			i++
		default:
			return false
		}
	}
	return true
}

var (
	// plainWords has none of the characters that a call, a link, a range or another sheet needs.
	plainWords = regexp.MustCompile(`^[\pL\pM\pN .,/%€£-]*$`)
	// cellReference finds a word such as A1, or R1C1 in any language.
	cellReference = regexp.MustCompile(`(^|[ .,/%-])([A-Za-z]{1,3}\d+|[A-Za-z]\d+[A-Za-z]\d*)($|[ .,/%-])`)
)

// isPlainWords recognises text such as "Rabatt 5", which after a sign neither calls anything nor refers to a cell.
func isPlainWords(text []byte) bool { return plainWords.Match(text) && !cellReference.Match(text) }
