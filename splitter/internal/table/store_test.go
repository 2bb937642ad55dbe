package table

import (
	"strings"
	"testing"
)

func TestKeptRowsOutliveTheirSource(t *testing.T) {
	var store RowStore
	for range 2 {
		var kept []*Row
		row := Row{Cells: make([]Cell, 1)}
		for n := range SampleRows {
			row.Text = append(row.Text[:0], strings.Repeat("a", n)...)
			row.Raw = append(row.Raw[:0], strings.Repeat("b", n)...)
			row.Cells[0].To = n
			kept = append(kept, store.Keep(&row))
		}
		for n, row := range kept {
			if string(row.Value(0)) != strings.Repeat("a", n) || string(row.Raw) != strings.Repeat("b", n) {
				t.Fatalf("row %d has the value %q and the text %q", n, row.Value(0), row.Raw)
			}
		}
		store.Reset()
	}
}
