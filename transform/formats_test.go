package transform

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/sftpipe/sftpipe/splitter"
)

func workbook(t *testing.T, rows ...[]any) string {
	f := excelize.NewFile()
	defer f.Close()
	var failures error
	for i, row := range rows {
		failures = errors.Join(failures, f.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &row))
	}
	file, err := f.WriteToBuffer()
	if err := errors.Join(failures, err); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func TestTypedCellsIgnoreFormatAndSeparator(t *testing.T) {
	prices := mustNew(t, splitter.Options{}, Options{
		DecimalSeparator: ",",
		Trailer:          "Summe,${count},${sum:price}",
		Fields: []Field{
			{Name: "id"},
			{Name: "day", Type: Date, Format: []string{"dd.MM.yyyy"}},
			{Name: "price", Type: Decimal},
		},
	})
	file := func(total any) string {
		return workbook(t,
			[]any{"id", "day", "price", "note"},
			[]any{1, time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC), 1.234},
			[]any{2, "02.03.2026", "1.000,5"},
			[]any{"Summe", 2, total})
	}
	events := []string{`{"id":"1","day":"2026-03-01","price":1.234}`, `{"id":"2","day":"2026-03-02","price":1000.5}`}
	expect(t, prices, "a.xlsx", file(1001.734), events...)
	expect(t, prices, "a.xlsx", file("1.001,734"), events...)
	expect(t, prices, "a.xlsx", file(1001.7), "error: a.xlsx: the trailer gives 1001.7 as the sum of price, but it is 1001.734")
}

func TestFieldsOfEDI(t *testing.T) {
	const file = "UNB+UNOC:3+ACME+SHOP+260301:1015+R1'UNH+1+ORDERS'BGM+220+PO1'QTY+21:3'QTY+21:4'UNT+5+1'UNZ+1+R1'"
	orders := mustNew(t, splitter.Options{}, Options{
		Trailer: "UNZ+${count}+${any}",
		Fields: []Field{
			{Name: "sender"},
			{Name: "order", From: from(`segments.#(0=="BGM").2`)},
			{Name: "lines", Each: `segments.#(0=="QTY")#`, Fields: []Field{{Name: "quantity", From: from("1.1"), Type: Integer}}},
		},
	})
	expect(t, orders, "a.edi", file, `{"sender":"ACME","order":"PO1","lines":[{"quantity":3},{"quantity":4}]}`)
	expect(t, orders, "a.edi", strings.Replace(file, "21:4", "21:f\xfcnf", 1),
		"item 2 of lines: field quantity: \"fünf\" is not a number <- UNH+1+ORDERS'BGM+220+PO1'QTY+21:3'QTY+21:f\xfcnf'UNT+5+1'")
}
