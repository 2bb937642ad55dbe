package table

import (
	"bytes"
	"slices"
	"strings"
)

// evidence is what speaks for and against a row being the header of the rows below it.
type evidence struct {
	below profile
	// named means that the row has the names that the options expect.
	named bool
	// covers means that the row has names for most columns.
	covers bool
	// texts and codes count such cells above columns of another kind.
	texts, codes int
	// periods counts years and dates above columns of other numbers.
	periods int
	// typed counts the row's other numbers and dates.
	typed int
	// recurs means that one of the row's texts is also a value of its column.
	recurs bool
}

func (e evidence) contrast() int { return e.texts + e.codes + e.periods }

// isHeader reports whether the row is a header, given that the table has one.
func (e evidence) isHeader() bool {
	switch {
	case e.named:
		return true
	case !e.covers || e.recurs && e.contrast() < 2:
		return false
	case e.typed > 0:
		return e.contrast() > 2*e.typed
	}
	return e.texts > 0 || e.contrast() >= min(2, max(e.below.usedColumns(), 1))
}

// isPlainHeader reports whether the row is a header even if no option says that there is one.
func (e evidence) isPlainHeader() bool { return e.named || e.isHeader() && e.typed+e.periods == 0 }

// weigh gathers the evidence about the first of some rows.
func (o *Options) weigh(rows []shape) evidence {
	row, rest := rows[0], rows[1:]
	e := evidence{named: o.expects(row)}
	if len(rest) > 1 && rest[0].typed == 0 {
		e.below = profileOf(rest[1:], &row)
		if e.below.isUnits(rest[0]) {
			rest = rest[1:]
		}
	}
	e.below = profileOf(rest, &row)
	used := e.below.usedColumns()
	e.covers = (2*row.filled > used || row.width() == 2 && used == 2 && row.first == 1) && row.width() >= e.below.width-1
	var previous []byte
	for i, k := range row.kinds {
		column := e.below.column(i)
		switch {
		case k == text && (column.isTyped() || column.isCoded()):
			// A text that stands for several missing values is repeated, and a name is not.
			if !bytes.Equal(row.Value(i), previous) {
				e.texts++
			}
			previous = row.Value(i)
		case k == code && column.isTyped():
			e.codes++
		case k.isTyped() && e.below.isPeriod(row, i):
			e.periods++
		case k.isTyped():
			e.typed++
		}
		e.recurs = e.recurs || k == text && e.below.contains(i, row.Value(i))
	}
	if e.periods == 1 {
		e.typed++
		e.periods = 0
	}
	return e
}

// isPeriod reports whether a cell is a year or a date above a column of other numbers.
func (p *profile) isPeriod(row shape, index int) bool {
	column := p.column(index)
	if column[number] == 0 || column[date] > 0 {
		return false
	}
	if row.kind(index) == date {
		return true
	}
	return isYear(row.Value(index)) && !slices.ContainsFunc(p.rows[:min(len(p.rows), 3)], func(below shape) bool {
		return below.kind(index) == number && isYear(below.Value(index))
	})
}

func (p *profile) contains(index int, value []byte) bool {
	return slices.ContainsFunc(p.rows, func(row shape) bool {
		return row.kind(index) == text && bytes.Equal(row.Value(index), value)
	})
}

// expects reports whether a row has all of Names, or more than half of FieldColumns.
func (o *Options) expects(row shape) bool {
	if len(o.Names) > 0 {
		return row.filled == len(o.Names) && countNames(row, o.Names) == len(o.Names)
	}
	return len(o.FieldColumns) > 0 && 2*countNames(row, o.FieldColumns) > min(len(o.FieldColumns), max(row.filled, 2))
}

// countNames counts the names that are among a row's cells.
func countNames(row shape, names []string) int {
	cells := make(map[string]bool, row.width())
	for i := range row.Cells {
		cells[row.name(i)] = true
	}
	n := 0
	for _, name := range names {
		if cells[foldName(name)] {
			n++
		}
	}
	return n
}

// foldName drops what does not matter when names are compared.
func foldName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }
