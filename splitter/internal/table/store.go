package table

import "bytes"

// The memory of more text or cells than this is not kept for the next table.
const (
	maxReusedBytes = 32 << 10
	maxReusedCells = 2 << 10
)

// RowStore holds copies of a few rows in memory that it reuses. The zero value is ready.
type RowStore struct {
	rows  []Row
	cells []Cell
	text  []byte
}

// Keep returns a copy of a row, which is valid until Reset.
func (s *RowStore) Keep(row *Row) *Row {
	kept := *row
	kept.Raw = appendPart(&s.text, row.Raw)
	kept.Text = kept.Raw
	if !bytes.Equal(row.Text, row.Raw) {
		kept.Text = appendPart(&s.text, row.Text)
	}
	kept.Cells = appendPart(&s.cells, row.Cells)
	s.rows = append(s.rows, kept)
	return &s.rows[len(s.rows)-1]
}

// appendPart appends to all, and returns the copy that is now at its end.
func appendPart[T byte | Cell](all *[]T, part []T) []T {
	start := len(*all)
	*all = append(*all, part...)
	return (*all)[start:len(*all):len(*all)]
}

// Reset drops the copies.
func (s *RowStore) Reset() {
	if cap(s.text) > maxReusedBytes || cap(s.cells) > maxReusedCells {
		*s = RowStore{}
		return
	}
	clear(s.rows)
	s.rows = s.rows[:0]
	s.cells = s.cells[:0]
	s.text = s.text[:0]
}
