package table

import "github.com/sftpipe/sftpipe/splitter/internal/record"

// appendObject appends cells to an empty buffer as a JSON object, with one member for each key.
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
			out = record.AppendEscaped(out, text[cell.From:cell.To], limit)
		} else {
			out = append(out, text[cell.From:cell.To]...)
		}
		out = append(out, '"')
	}
	out[0] = '{' // in place of the first key's comma
	return append(out, '}')
}
