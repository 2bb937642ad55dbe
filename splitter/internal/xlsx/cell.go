package xlsx

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/sftpipe/sftpipe/splitter/internal/table"
)

// maxRowText bounds the values of a row, all together.
const maxRowText = 16 << 20

// cellKind says how a cell's value is stored.
type cellKind uint8

const (
	numberCell cellKind = iota
	sharedCell
	textCell // an inline string, or a formula's text
	booleanCell
	errorCell
	dateCell
)

func (r *sheetReader) kindOf(name []byte) cellKind {
	switch string(name) {
	case "", "n":
		return numberCell
	case "s":
		return sharedCell
	case "inlineStr", "str":
		return textCell
	case "b":
		return booleanCell
	case "e":
		return errorCell
	case "d":
		return dateCell
	}
	r.fail("the cell has the unknown type %.20q", name)
	return textCell
}

// formatOf is General for a style that the workbook lacks, as it is in Excel.
func (r *sheetReader) formatOf(style []byte) numberFormat {
	index, _ := parseIndex(style) // 0 if it is absent
	if index < 0 || index >= int64(len(r.workbook.formats)) {
		return numberFormat{}
	}
	return r.workbook.formats[index]
}

// readCell adds the current cell to the row, if it has a value.
func (r *sheetReader) readCell() {
	a := r.attributes()
	r.moveTo(a.reference)
	kind, format := r.kindOf(a.kind), r.formatOf(a.style)

	var hasFormula, hasValue bool
	r.stored = r.stored[:0]
	for r.child() {
		switch string(r.name()) {
		case "v":
			r.stored = unescape(r.appendText(r.stored[:0]))
			hasValue = true
		case "is":
			r.stored = r.appendString(r.stored[:0])
			kind = textCell
			hasValue = true
		case "f":
			hasFormula = true
			r.skip()
		default:
			r.skip()
		}
	}
	if kind != textCell {
		r.stored = bytes.TrimSpace(r.stored)
		hasValue = len(r.stored) > 0
	}
	switch {
	case r.err != nil:
	case hasValue:
		r.addCell(kind, format)
	case hasFormula && r.row.flaw == "":
		r.row.flaw = fmt.Sprintf("cell %s has a formula without a saved result; have the workbook calculated and saved by a spreadsheet program",
			cellName(r.column, r.row.number))
	}
}

func (r *sheetReader) addCell(kind cellKind, format numberFormat) {
	row := &r.row
	start := len(row.text)
	cell := sparseCell{column: r.column}
	switch kind {
	case numberCell:
		cell.valueType = r.addNumber(format)
	case sharedCell:
		r.addSharedString()
	case booleanCell:
		value, err := strconv.ParseBool(string(r.stored))
		if err != nil {
			r.fail("the value %.40q is neither true nor false", r.stored)
		}
		row.text = strconv.AppendBool(row.text, value)
	case dateCell:
		cell.valueType = r.addISODate(format)
	default:
		row.text = append(row.text, r.stored...)
	}
	cell.size = len(row.text) - start
	if cell.size > 0 {
		row.cells = append(row.cells, cell)
	}
	if len(row.text) > maxRowText {
		r.fail("the values of the row are larger than the limit of %d MiB", maxRowText>>20)
	}
}

// addNumber adds a number, or the date that its format makes of it.
func (r *sheetReader) addNumber(format numberFormat) table.Type {
	row := &r.row
	var ok bool
	if format.hasDate || format.hasTime {
		if serial, isNumber := parseNumber(r.stored); isNumber {
			row.text, ok = appendSerial(row.text, serial, format, r.workbook.is1904)
		}
		if ok {
			return table.Date
		}
	}
	row.text, ok = appendNumber(row.text, r.stored, int(format.digits))
	if !ok {
		r.fail("the value %.40q is not a number", r.stored)
	}
	return table.Number
}

func (r *sheetReader) addISODate(format numberFormat) table.Type {
	var ok bool
	r.row.text, ok = appendISODate(r.row.text, string(r.stored), format)
	if ok {
		return table.Date
	}
	r.row.text = append(r.row.text, r.stored...)
	return table.Text
}

func (r *sheetReader) addSharedString() {
	shared := r.workbook.strings
	number, ok := parseIndex(r.stored)
	if !ok || number >= shared.count {
		r.fail("the cell refers to the shared string %.20q, but the workbook has %d", r.stored, shared.count)
		return
	}
	r.row.text, r.err = shared.appendString(r.row.text, number)
}
