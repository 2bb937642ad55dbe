package delimited

import "bytes"

// lineBreaks describes a table's line ends, so that a line break of another kind can be part of a value without quotes.
// Its zero value takes every line break for a line end.
type lineBreaks struct {
	// usual is how the table's first row ends: CRLF or LF.
	usual string
	// width is the number of cells in that row, and after the line on which it ends.
	width int
	after int64
}

// breaksValue reports whether the next byte is a line break inside a value. That takes a break of an unusual kind, and
// a row that has exactly the table's width if it continues to the next usual line end.
func (s *scanner) breaksValue(x *syntax) bool {
	const longest = 8 << 10
	breaks, b := &s.breaks, s.buf[s.pos]
	if breaks.usual == "" || b != '\r' && b != '\n' || s.line <= breaks.after || s.pos == s.start {
		return false
	}
	if b == breaks.usual[0] && len(breaks.usual) == 1 || string(s.peek(2)) == "\r\n" {
		return false
	}
	rest := s.peek(longest)
	cells, quoted := len(s.row.Cells)+1, false
	for i := range rest {
		switch {
		case hasPrefix(rest[i:], x.quote):
			quoted = !quoted
		case quoted:
		case hasPrefix(rest[i:], x.separator):
			cells++
			if cells > breaks.width {
				return false
			}
		case hasPrefix(rest[i:], breaks.usual):
			continuation := bytes.TrimSpace(rest[:i])
			return cells == breaks.width && len(continuation) > 0 && !hasPrefix(continuation, x.comment)
		case i > 3 && len(bytes.TrimSpace(rest[i-4:i+1])) == 0 && rest[i] != ' ':
			return false // blank lines end the row
		}
	}
	return false
}
