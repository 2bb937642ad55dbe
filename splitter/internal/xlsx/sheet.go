package xlsx

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/sftpipe/sftpipe/splitter/internal/table"
)

// maxColumns is the number of columns in a sheet, A to XFD.
const maxColumns = 16_384

// sparseRow is a row's cells that have a value.
type sparseRow struct {
	number int64
	cells  []sparseCell
	// text holds the values one after another.
	text []byte
	// flaw says why the row cannot be an event.
	flaw string
}

type sparseCell struct {
	column    int // from 0
	size      int
	valueType table.Type
}

// sheetReader reads the rows of one sheet.
type sheetReader struct {
	*part
	workbook *workbook
	row      sparseRow
	// column is that of the current cell, or -1 before a row's first.
	column int
	stored []byte // the current cell's value as the sheet has it
}

// readSheet shows visit each row that is not blank, until it returns false.
func (w *workbook) readSheet(s *sheet, visit func(*sparseRow) bool) error {
	place := fmt.Sprintf("sheet %.40q", s.name)
	p, err := w.open(s.path)
	if err != nil {
		return faultAt(place, err)
	}
	r := &sheetReader{part: p, workbook: w, column: -1}
	for r.child() {
		if string(r.name()) != "sheetData" {
			r.skip()
			continue
		}
		if !r.readRows(visit) {
			return nil
		}
		if r.err != nil && r.row.number > 0 {
			place += ", cell " + cellName(max(r.column, 0), r.row.number)
		}
	}
	return r.finish(place)
}

// readRows returns false if visit did.
func (r *sheetReader) readRows(visit func(*sparseRow) bool) bool {
	for r.child() {
		if string(r.name()) != "row" {
			r.skip()
			continue
		}
		r.readRow()
		hasContent := r.row.flaw != "" || len(bytes.TrimLeft(r.row.text, " \t\r\n")) > 0
		if r.err == nil && hasContent && !visit(&r.row) {
			return false
		}
	}
	return true
}

func (r *sheetReader) readRow() {
	previous := r.row.number
	r.row = sparseRow{number: previous + 1, cells: r.row.cells[:0], text: r.row.text[:0]}
	r.column = -1
	if stated := r.attributes().reference; stated != nil {
		number, ok := parseIndex(stated)
		if !ok || number <= previous {
			r.fail("a row has the number %.20q, where %d or more must come", stated, previous+1)
			return
		}
		r.row.number = number
	}
	for r.child() {
		if string(r.name()) == "c" {
			r.readCell()
		} else {
			r.skip()
		}
	}
}

// attributes are those of a row or a cell. Each is nil if it is absent, and valid until more is read.
type attributes struct{ reference, style, kind []byte }

func (r *sheetReader) attributes() attributes {
	var found attributes
	tag := r.scanner.Tag
	for _, a := range r.scanner.Attrs {
		if a.NameEnd-a.Name != 1 || a.Value == a.ValueEnd {
			continue
		}
		switch value := tag[a.Value:a.ValueEnd]; tag[a.Name] {
		case 'r':
			found.reference = value
		case 's':
			found.style = value
		case 't':
			found.kind = value
		}
	}
	return found
}

// moveTo goes to the column of a reference such as B7, or without one to the next.
func (r *sheetReader) moveTo(reference []byte) {
	previous := r.column
	r.column++
	if reference != nil {
		column := columnOf(reference)
		if column <= previous {
			r.fail("a cell has the reference %.20q, which is malformed or out of order", reference)
			return
		}
		r.column = column
	}
	if r.column >= maxColumns {
		r.fail("the row goes beyond the limit of %d columns", maxColumns)
	}
}

// columnOf returns -1 if a reference does not begin with letters.
func columnOf(reference []byte) int {
	const lowerCase = 'a' - 'A'
	number := 0
	for _, b := range reference {
		letter := b | lowerCase
		if letter < 'a' || letter > 'z' || number > maxColumns {
			break
		}
		number = number*26 + int(letter-'a') + 1
	}
	return number - 1
}

func cellName(column int, row int64) string {
	letters := ""
	for ; column >= 0; column = column/26 - 1 {
		letters = string(rune('A'+column%26)) + letters
	}
	return letters + strconv.FormatInt(row, 10)
}

// parseIndex reads a number that has only digits. It is much quicker than strconv, and is called for every cell.
func parseIndex(text []byte) (int64, bool) {
	const longest = 15
	var number int64
	for _, b := range text {
		if b < '0' || b > '9' {
			return 0, false
		}
		number = number*10 + int64(b-'0')
	}
	return number, len(text) > 0 && len(text) <= longest
}
