package splitter

import "github.com/sftpipe/sftpipe/splitter/internal/table"

// Row is the current record of a table, before it becomes JSON. It is valid until the next call of Next or Close.
type Row struct {
	table *table.Reader
}

// Row gives the cells of the event that Next has just returned. It returns false for a format that has no cells,
// and with PayloadFormat "text".
func (r *Reader) Row() (Row, bool) {
	if r.document.table == nil || r.splitter.table.Text {
		return Row{}, false
	}
	return Row{table: r.document.table}, true
}

// Columns are the names that the row's JSON object has or would have. They stay the same within a [Reader.Document],
// except that a table without names gains columns when a longer row comes. The caller must not change them.
func (r Row) Columns() []string { return r.table.Columns() }

// Len is the number of cells. A short row has fewer than there are columns.
func (r Row) Len() int { return r.table.Len() }

// Cell is the UTF-8 value at an index below Len, with its quotes and escapes resolved.
func (r Row) Cell(index int) []byte { return r.table.Cell(index) }

// IsNumber reports whether a workbook stores a cell as a number. It then has a decimal point, if any, and no exponent.
func (r Row) IsNumber(index int) bool { return r.table.Type(index) == table.Number }

// IsDate reports whether a workbook stores a cell as a date or a time. It is then in ISO 8601.
func (r Row) IsDate(index int) bool { return r.table.Type(index) == table.Date }

// Raw is the row as the file has it, in UTF-8 and without its line end.
func (r Row) Raw() []byte { return r.table.Raw() }
