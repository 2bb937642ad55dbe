package format

import "bytes"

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
		return !isFigure(cell[1:])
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

// appendRow adds a ready-made row, changing only the cells that a spreadsheet would run.
func (e *Encoder) appendRow(dst, row []byte) []byte {
	if !e.EscapeFormulas {
		return append(dst, row...)
	}
	for len(row) > 0 {
		start, closed := 0, 0
		if row[0] == '"' {
			start, closed = 1, quotedEnd(row)
		}
		end, next := e.cellEnd(row, closed)
		cell := row[start:end]
		if start == 1 && end == closed {
			cell = bytes.TrimSuffix(cell, []byte(`"`))
		}
		if dst = append(dst, row[:start]...); isFormula(cell) {
			dst = append(dst, '\'')
			e.escaped++
		}
		dst, row = append(dst, row[start:next]...), row[next:]
	}
	return dst
}

// quotedEnd returns the place after the quote that closes a cell.
func quotedEnd(row []byte) int {
	for i := 1; i < len(row); i++ {
		if row[i] != '"' {
			continue
		}
		if i++; i == len(row) || row[i] != '"' {
			return i
		}
	}
	return len(row)
}

// cellEnd returns where the next separator or line end is, and where the cell after it begins.
func (e *Encoder) cellEnd(row []byte, from int) (end, next int) {
	for i := from; i < len(row); i++ {
		if !e.table.special[row[i]] {
			continue
		}
		for _, delimiter := range [...]string{e.Separator, e.LineEnd, "\n", "\r"} {
			if next = i + len(delimiter); i < next && next <= len(row) && string(row[i:next]) == delimiter {
				return i, next
			}
		}
	}
	return len(row), len(row)
}
