package table

import "regexp"

// The forms in which a workbook's numbers and dates are written as text.
var (
	numberForm = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	dateForm   = regexp.MustCompile(`^(\d{4}-\d\d-\d\d(T|$))?(\d\d:\d\d:\d\d(\.\d+)?)?$`)
)

// Header is the header line, or nil if the table has none. The caller must not change it.
func (r *Reader) Header() []byte { return r.header }

// RowTypes returns the types of the last record's cells, in the file's order.
func (r *Reader) RowTypes() []Type {
	types := make([]Type, len(r.row.Cells))
	for i, cell := range r.row.Cells {
		types[i] = cell.Type
	}
	return types
}

// RestoreTypes names the types of the columns of a workbook whose rows were saved as text. It must come before Next.
func (r *Reader) RestoreTypes(types []Type) { r.types = types }

// MergeTypes gives each column that is Text so far the type that it has in another row.
func MergeTypes(types, row []Type) []Type {
	for i, t := range row {
		if i == len(types) {
			types = append(types, t)
		} else if types[i] == Text {
			types[i] = t
		}
	}
	return types
}

// restoreTypes gives the cells of a workbook's row, which was saved as text, the types of their columns if they have the form.
func (r *Row) restoreTypes(types []Type) {
	for i, t := range types[:min(len(types), len(r.Cells))] {
		value := r.Value(i)
		r.Cells[i].Type = Text
		if t == Number && numberForm.Match(value) || t == Date && len(value) > 0 && dateForm.Match(value) {
			r.Cells[i].Type = t
		}
	}
}
