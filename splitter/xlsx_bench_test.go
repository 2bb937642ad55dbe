//go:build unix

package splitter_test

import (
	"archive/zip"
	"fmt"
	"io"
	"math"
	"os"
	"testing"
)

// ordersWorkbook writes a sheet of orders, with eight columns. Two have a text that no other row has, so the
// workbook has two shared strings for each row. With a step other than 1, the rows refer to them out of order.
func ordersWorkbook(b *testing.B, rows, step int) *os.File {
	file, err := os.Create(b.TempDir() + "/orders.xlsx")
	check(b, err)
	b.Cleanup(func() { check(b, file.Close()) })
	z := zip.NewWriter(file)
	write := func(name, head, tail string, item func(w io.Writer, i int)) {
		w, err := z.Create(name)
		check(b, err)
		fmt.Fprint(w, head)
		for i := 0; item != nil && i < rows; i++ {
			item(w, i)
		}
		fmt.Fprint(w, tail)
	}
	p := partsWith("")
	write(bookPart, p[bookPart], "", nil)
	write(linksPart, p[linksPart], "", nil)
	write(stylesPart, `<styleSheet><cellXfs><xf/><xf numFmtId="22"/></cellXfs></styleSheet>`, "", nil)
	write(sheetPart, "<worksheet><sheetData>", "</sheetData></worksheet>", func(w io.Writer, i int) {
		own := 2 + i*step%rows*2
		fmt.Fprintf(w, `<row r="%d" spans="1:8"><c r="A%[1]d"><v>%[1]d</v></c><c r="B%[1]d" t="s"><v>%[2]d</v></c><c r="C%[1]d" t="s"><v>0</v></c>`+
			`<c r="D%[1]d" t="s"><v>%[3]d</v></c><c r="E%[1]d"><v>3</v></c><c r="F%[1]d"><v>19.899999999999999</v></c>`+
			`<c r="G%[1]d" s="1"><v>46082.427083333336</v></c><c r="H%[1]d" t="s"><v>1</v></c></row>`, i+1, own, own+1)
	})
	write(stringsPart, "<sst><si><t>Zürich</t></si><si><t>door 4, ring twice</t></si>", "</sst>", func(w io.Writer, i int) {
		fmt.Fprintf(w, "<si><t>Customer %d</t></si><si><t>SKU-%05[1]d</t></si>", i)
	})
	check(b, z.Close())
	return file
}

func BenchmarkWorkbook(b *testing.B) {
	for _, c := range []struct {
		name       string
		rows, step int
	}{{"50k", 50_000, 1}, {"500k", 500_000, 1}, {"500k-shuffled", 500_000, 7919}} {
		b.Run(c.name, func(b *testing.B) {
			file := ordersWorkbook(b, c.rows, c.step)
			used := measure(b, "orders.xlsx", func() io.Reader { return io.NewSectionReader(file, 0, math.MaxInt64) })
			b.ReportMetric(float64(c.rows)/used.Seconds(), "rows/cpu-s")
		})
	}
}
