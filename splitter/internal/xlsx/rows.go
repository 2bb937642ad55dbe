// Package xlsx gives the rows of one sheet of an Excel workbook, as a CSV file of the same values would have them.
//
// A sheet leaves out its empty cells, so its width is known only at its end, and so is its checksum. The sheet is
// therefore read once into a temporary file, and a damaged workbook fails before its first row. Memory does not grow
// with the workbook: the shared strings are on disk too.
package xlsx

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
	"github.com/sftpipe/sftpipe/splitter/internal/table"
)

// maxTrailer bounds the text that is kept of the skipped rows at the end.
const maxTrailer = 256 << 10

// Options say which rows are read.
type Options struct {
	// Sheet is a name, or a number from 1. If it is empty, one visible sheet alone may have content.
	Sheet string
	// SkipLines counts rows from the top of the sheet, and SkipTrailingLines from its last value upwards.
	SkipLines, SkipTrailingLines int
	// Comment marks the rows whose first cell begins with it.
	Comment string
}

// Rows is a table.Source.
type Rows struct {
	options Options
	notes   *record.Notes
	sheet   string
	store   *rowStore

	sparse   sparseRow
	row      table.Row
	trailing [][]byte
}

// Open reads the sheet that the options select. The caller closes the Rows.
func Open(archive Archive, o Options, notes *record.Notes) (*Rows, error) {
	r := &Rows{options: o, notes: notes, store: newRowStore()}
	shared := newSharedStrings()
	err := r.load(archive, shared)
	_ = shared.close() // nothing more is needed of the files
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Rows) load(archive Archive, shared *sharedStrings) error {
	w, err := openWorkbook(archive, shared)
	if err != nil {
		return err
	}
	var s *sheet
	if r.options.Sheet != "" {
		s, err = w.sheetNamed(r.options.Sheet)
	} else {
		s, err = w.onlySheet()
	}
	if err != nil {
		return err
	}
	if s != nil {
		r.sheet = s.name
		if err := r.storeSheet(w, s); err != nil {
			return err
		}
	}
	return r.store.rewind()
}

func (r *Rows) storeSheet(w *workbook, s *sheet) error {
	var failure error
	err := w.readSheet(s, func(row *sparseRow) bool {
		// A few bytes can repeat a long shared string, and below, stand for thousands of empty cells.
		failure = errors.Join(w.archive.Expand(int64(len(row.text))), r.store.add(row))
		return failure == nil
	})
	if err := errors.Join(err, failure); err != nil {
		return err
	}
	return w.archive.Expand(r.store.count * int64(r.store.width))
}

// Close removes the temporary file.
func (r *Rows) Close() { _ = r.store.spool.Close() }

// Sheet is the name of the sheet that is read.
func (r *Rows) Sheet() string { return r.sheet }

// TrailingLines returns the rows that SkipTrailingLines has dropped, as their cells up to the last value, joined by commas.
func (r *Rows) TrailingLines() [][]byte { return r.trailing }

// Next returns the next row that is not blank, or io.EOF after the last.
func (r *Rows) Next() (*table.Row, error) {
	for {
		previous := r.sparse.number
		if err := r.store.next(&r.sparse); err != nil {
			return nil, err
		}
		number := r.sparse.number
		r.fillRow()
		switch {
		case number <= int64(r.options.SkipLines):
			r.notes.Skip("line", r.row.Raw)
		case number > r.store.last-int64(r.options.SkipTrailingLines):
			return nil, r.readTrailing()
		default:
			r.row.AfterBlank = number > max(previous, int64(r.options.SkipLines))+1
			return &r.row, nil
		}
	}
}

// readTrailing keeps the current row and all after it. It returns io.EOF if it succeeds.
func (r *Rows) readTrailing() error {
	for size := 0; ; {
		values := make([][]byte, len(r.row.Cells))
		span := 0
		for i := range values {
			values[i] = r.row.Value(i)
			if len(values[i]) > 0 {
				span = i + 1
			}
		}
		line := bytes.Join(values[:span], []byte(","))
		r.trailing = append(r.trailing, line)
		size += len(line) + 1
		if size > maxTrailer {
			return &record.Fault{Reason: fmt.Sprintf("the rows of skipTrailingLines are larger than the limit of %d KiB", maxTrailer>>10)}
		}
		if err := r.store.next(&r.sparse); err != nil {
			return err
		}
		r.fillRow()
	}
}

// fillRow gives the current row all of the sheet's columns, and writes it as a line of CSV.
func (r *Rows) fillRow() {
	sparse, row := &r.sparse, &r.row
	*row = table.Row{
		Raw:       row.Raw[:0],
		Text:      sparse.text,
		Cells:     row.Cells[:0],
		Line:      sparse.number,
		Preceding: sparse.number - 1,
		Flaw:      sparse.flaw,
	}
	filled, offset := sparse.cells, 0
	for column := range r.store.width {
		if column > 0 {
			row.Raw = append(row.Raw, ',')
		}
		cell := table.Cell{From: offset, To: offset}
		if len(filled) > 0 && filled[0].column == column {
			cell.To += filled[0].size
			row.Raw, cell.Traits = appendField(row.Raw, sparse.text[cell.From:cell.To])
			cell.Type = filled[0].valueType
			offset = cell.To
			filled = filled[1:]
		}
		row.Cells = append(row.Cells, cell)
	}
	marker := r.options.Comment
	row.Comment = marker != "" && len(row.Cells) > 0 && bytes.HasPrefix(row.Value(0), []byte(marker))
}

// appendField appends a value to a line of CSV, and says whether JSON must escape it.
func appendField(line, value []byte) ([]byte, table.Traits) {
	var traits table.Traits
	needsQuotes := false
	for _, b := range value {
		if b > ',' && b != '\\' {
			continue
		}
		if b < ' ' || b == '"' || b == '\\' {
			traits = table.NeedsEscaping
		}
		needsQuotes = needsQuotes || b == ',' || b == '"' || b == '\n' || b == '\r'
	}
	if !needsQuotes {
		return append(line, value...), traits
	}
	line = append(line, '"')
	for piece := range bytes.SplitAfterSeq(value, []byte(`"`)) {
		line = append(line, piece...)
		if bytes.HasSuffix(piece, []byte(`"`)) {
			line = append(line, '"')
		}
	}
	return append(line, '"'), traits
}
