// Package table turns rows of cells into records, whatever kind of file the rows come from.
//
// It holds the one rule for files as people save them: guess only on plain evidence, and otherwise fail and name the
// option that settles the question. layout.go applies the rule to the rows above the first record, and body.go to
// those below. Both go by a sample of bounded size at the head of the file and by the rows that follow the row in
// question, never by those before it. So reading the head again is enough to resume at any record.
package table

import "bytes"

// MaxColumns is how many values a row may have.
const MaxColumns = 20_000

// Source gives the rows of one table.
type Source interface {
	// Next returns the next row, blank or not, or io.EOF after the last. The row is valid until the next call.
	Next() (*Row, error)
}

// Traits is a set of facts about a cell.
type Traits uint8

// The traits that this package looks at. A Source may use the other bits.
const (
	// NeedsEscaping must be set if the value has a quote, a backslash or a control character.
	NeedsEscaping Traits = 1 << iota
	// Quoted means that the value was in quotes, so that it is not empty even if it has only spaces.
	Quoted
	// absent marks the place of a value that a short row lacks.
	absent
	// FirstFreeTrait is the lowest bit that is left for a Source.
	FirstFreeTrait
)

// Type is what a file itself says that a value is. A Number or a Date has a fixed form, whatever the options say.
type Type uint8

// Only a workbook has other types than Text.
const (
	Text Type = iota
	Number
	Date
)

// Cell is the place of a value in its row's Text.
type Cell struct {
	From, To int
	Traits   Traits
	Type     Type
}

// Row is one row of a table.
type Row struct {
	// Raw is the row as the file has it, without its line end. Rejects and notes show it.
	Raw []byte
	// Text holds the values of the cells, in UTF-8. It may be the same as Raw.
	Text  []byte
	Cells []Cell
	// Line is the line on which the row begins, from 1.
	Line int64
	// Preceding is the value of skipLines that would make this row the first.
	Preceding int64
	// Flaw says why the row cannot be an event.
	Flaw string
	// End is where the next row begins, if the Source can seek.
	End Position
	// Truncated means that the row was too large to hold. Raw is its beginning, and it has no cells.
	Truncated bool
	// Comment marks a line that the option comment skips. It has no cells.
	Comment bool
	// Unended means that the input ended before the row's line end.
	Unended bool
	// AfterBlank means that a blank row comes before this one. A Source need not set it.
	AfterBlank bool
}

// Position is a place between two rows.
type Position struct {
	// Offset counts the bytes of text before the place, and Line is the line there.
	Offset, Line int64
}

// Value is the text of a cell.
func (r *Row) Value(index int) []byte {
	c := r.Cells[index]
	return r.Text[c.From:c.To]
}

func (r *Row) isEmpty(index int) bool {
	c := r.Cells[index]
	if c.From == c.To {
		return true
	}
	if r.Text[c.From] > ' ' || c.Traits&Quoted != 0 {
		return false
	}
	return len(bytes.Trim(r.Value(index), " \t\r\n\x00\x1a")) == 0
}

// span counts the cells up to the last one that is not empty.
func (r *Row) span() int {
	n := len(r.Cells)
	for n > 0 && r.isEmpty(n-1) {
		n--
	}
	return n
}

// IsBlank reports whether the row has only empty cells.
func (r *Row) IsBlank() bool { return r.Flaw == "" && !r.Comment && r.span() == 0 }

// Clone returns a copy that stays valid.
func (r *Row) Clone() *Row { return new(RowStore).Keep(r) }

// EscapeHint is advice to add to a message about a row that has a backslash in it.
func EscapeHint(raw []byte) string {
	if bytes.IndexByte(raw, '\\') < 0 {
		return ""
	}
	return ` (set escape to \ if its backslashes are escapes)`
}
