package table

import "strings"

// appendObject appends cells as a JSON object with one member for each key.
// It may stop short once out is longer than limit.
func appendObject(out []byte, keys [][]byte, text []byte, cells []Cell, limit int) []byte {
	for i, key := range keys {
		out = append(out, key...)
		if i >= len(cells) || cells[i].Traits&absent != 0 {
			out = append(out[:len(out)-1], "null"...)
			continue
		}
		cell := &cells[i]
		if cell.Traits&NeedsEscaping != 0 {
			out = appendEscaped(out, text[cell.From:cell.To], limit)
		} else {
			out = append(out, text[cell.From:cell.To]...)
		}
		out = append(out, '"')
	}
	return append(out, '}')
}

// appendEscaped appends text as the inside of a JSON string. It may stop short once out is longer than limit.
func appendEscaped(out, text []byte, limit int) []byte {
	const hex = "0123456789abcdef"
	done := 0
	for i, b := range text {
		if b >= ' ' && b != '"' && b != '\\' {
			continue
		}
		if len(out) > limit {
			return out
		}
		out = append(out, text[done:i]...)
		done = i + 1
		if short := strings.IndexByte("\"\\\n\r\t\b\f", b); short >= 0 {
			out = append(out, '\\', `"\nrtbf`[short])
		} else {
			out = append(out, '\\', 'u', '0', '0', hex[b>>4], hex[b&0xf])
		}
	}
	return append(out, text[done:]...)
}
