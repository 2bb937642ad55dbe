package format

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/transform"
)

// fieldRows makes a delimited row of each event's fields.
type fieldRows struct {
	delimited *delimited
	output    *transform.Output
	row       transform.Row
}

func (f *fieldRows) appendRow(dst []byte, event *expr.Env, next *state) ([]byte, error) {
	if err := f.output.Fill(&f.row, event); err != nil {
		return nil, err
	}
	return f.delimited.appendCells(dst, f.row.Cells, next), nil
}

// fixedRows makes a line of each event's fields, with each at its place.
type fixedRows struct {
	output *transform.Output
	row    transform.Row
	// places are in the order of the line.
	places []place
	length int
}

type place struct {
	column transform.Column
	cell   int
}

// newFixedRows makes lines of a length in characters or, if that is 0, up to the last field.
func newFixedRows(output *transform.Output, length int) *fixedRows {
	f := &fixedRows{output: output, length: length}
	for i, column := range output.Columns() {
		f.places = append(f.places, place{column: column, cell: i})
		f.length = max(f.length, column.At.Last)
	}
	slices.SortFunc(f.places, func(a, b place) int { return cmp.Compare(a.column.At.First, b.column.At.First) })
	return f
}

func (f *fixedRows) appendRow(dst []byte, event *expr.Env, _ *state) ([]byte, error) {
	if err := f.output.Fill(&f.row, event); err != nil {
		return nil, err
	}
	written := 0 // characters
	for _, p := range f.places {
		at, cell := p.column.At, f.row.Cells[p.cell]
		width := at.Last - at.First + 1
		padding := width - utf8.RuneCount(cell.Text)
		if padding < 0 {
			return nil, fmt.Errorf("field %s: %.200q does not fit its %d characters", p.column.Name, cell.Text, width)
		}
		if !utf8.Valid(cell.Text) || bytes.ContainsFunc(cell.Text, breaksLine) {
			return nil, fmt.Errorf("field %s: %.200q holds a line end, a control character or bytes that are not UTF-8", p.column.Name, cell.Text)
		}
		dst = appendRepeated(dst, ' ', at.First-1-written)
		if cell.Numeric {
			digits, negative := bytes.CutPrefix(cell.Text, []byte("-"))
			if negative {
				dst = append(dst, '-')
			}
			dst = append(appendRepeated(dst, '0', padding), digits...)
		} else {
			dst = appendRepeated(append(dst, cell.Text...), ' ', padding)
		}
		written = at.Last
	}
	return appendRepeated(dst, ' ', f.length-written), nil
}

func breaksLine(r rune) bool { return unicode.IsControl(r) || r == '\u2028' || r == '\u2029' }

func appendRepeated(dst []byte, c byte, count int) []byte {
	for range count {
		dst = append(dst, c)
	}
	return dst
}
