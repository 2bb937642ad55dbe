package format

import (
	"bytes"
	"strings"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/transform"
)

// delimited writes the cells of a delimited file.
type delimited struct {
	separator, lineEnd string
	escapeFormulas     bool
	quoteAll           bool
	// special are the bytes for which a cell is quoted.
	special [256]bool
}

func newDelimited(cfg *config.Sink) *delimited {
	d := &delimited{separator: cfg.ParamDelimiter, lineEnd: cfg.EventDelimiter, escapeFormulas: cfg.EscapeFormulas, quoteAll: cfg.QuoteAll}
	for _, c := range []byte("\"\r\n" + d.separator + d.lineEnd) {
		d.special[c] = true
	}
	return d
}

func (d *delimited) appendHeader(dst []byte, columns []string) []byte {
	for i, name := range columns {
		if i > 0 {
			dst = append(dst, d.separator...)
		}
		// Readers guess the separator from this line, and take a first "sep=" or byte order mark for theirs.
		misleads := strings.ContainsAny(name, ",;\t|\uFEFF") || name == "" || strings.HasPrefix(strings.ToLower(name), "sep=")
		dst = d.appendCell(dst, []byte(name), misleads, &state{})
	}
	return append(dst, d.lineEnd...)
}

func (d *delimited) appendCells(dst []byte, cells []transform.Cell, next *state) []byte {
	for i, cell := range cells {
		if i > 0 {
			dst = append(dst, d.separator...)
		}
		// A row of one empty cell would be a blank line.
		dst = d.appendCell(dst, cell.Text, len(cell.Text) == 0 && len(cells) == 1, next)
	}
	next.cells += int64(len(cells))
	return dst
}

func (d *delimited) appendCell(dst, cell []byte, quote bool, next *state) []byte {
	escape := d.escapeFormulas && isFormula(cell)
	quote = quote || d.quoteAll || escape && d.special['\'']
	// A reader could take a leading space for padding, and a leading apostrophe for a quote.
	quote = quote || !escape && len(cell) > 0 && (cell[0] == ' ' || cell[0] == '\'')
	for i := 0; i < len(cell) && !quote; i++ {
		quote = d.special[cell[i]]
	}
	if quote {
		dst = append(dst, '"')
	}
	if escape {
		dst = append(dst, '\'')
		next.escaped++
	}
	if !quote {
		return append(dst, cell...)
	}
	for _, c := range cell {
		dst = append(dst, c)
		if c == '"' {
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

// appendReadyRow adds a payload that is a row already, changing only the cells that a spreadsheet would run.
func (d *delimited) appendReadyRow(dst []byte, event *expr.Env, next *state) ([]byte, error) {
	row := event.Payload
	if !d.escapeFormulas {
		return append(dst, row...), nil
	}
	for len(row) > 0 {
		start, closed := 0, 0
		if row[0] == '"' {
			start, closed = 1, quotedEnd(row)
		}
		end, following := d.cellEnd(row, closed)
		cell := row[start:end]
		if start == 1 && end == closed {
			cell = bytes.TrimSuffix(cell, []byte(`"`))
		}
		dst = append(dst, row[:start]...)
		if isFormula(cell) {
			dst = append(dst, '\'')
			next.escaped++
		}
		dst = append(dst, row[start:following]...)
		row = row[following:]
	}
	return dst, nil
}

// quotedEnd returns the offset after the quote that closes a cell.
func quotedEnd(row []byte) int {
	for i := 1; i < len(row); i++ {
		if row[i] != '"' {
			continue
		}
		i++
		if i == len(row) || row[i] != '"' {
			return i
		}
	}
	return len(row)
}

// cellEnd returns where the next separator or line end is, and where the cell after it begins.
func (d *delimited) cellEnd(row []byte, from int) (end, following int) {
	for i := from; i < len(row); i++ {
		if !d.special[row[i]] {
			continue
		}
		for _, delimiter := range [...]string{d.separator, d.lineEnd, "\n", "\r"} {
			if delimiter != "" && bytes.HasPrefix(row[i:], []byte(delimiter)) {
				return i, i + len(delimiter)
			}
		}
	}
	return len(row), len(row)
}
