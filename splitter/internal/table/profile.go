package table

import (
	"bytes"
	"slices"
)

// shape is a row with the kinds of its cells.
type shape struct {
	*Row
	kinds  []kind
	filled int // the cells that are not empty
	typed  int // the numbers and dates
	first  int // the index of the first filled cell
}

func shapeOf(row *Row) shape { return shapeIn(row, nil) }

// shapeIn reuses room for the kinds.
func shapeIn(row *Row, room []kind) shape {
	s := shape{Row: row, kinds: slices.Grow(room[:0], len(row.Cells))[:len(row.Cells)]}
	for i := range row.Cells {
		k := kindOf(row.Value(i))
		s.kinds[i] = k
		if k == empty {
			continue
		}
		if s.filled == 0 {
			s.first = i
		}
		s.filled++
		if k.isTyped() {
			s.typed++
		}
	}
	return s
}

// kind is empty beyond the row's end.
func (s shape) kind(index int) kind {
	if index >= len(s.kinds) {
		return empty
	}
	return s.kinds[index]
}

func (s shape) width() int { return len(s.Cells) }

// name is a cell's value as names are compared.
func (s shape) name(index int) string { return foldName(string(s.Value(index))) }

// isPhrase reports whether the row is one cell of several words, or begins as a note does.
func (s shape) isPhrase() bool {
	return s.filled == 1 && len(firstWord(s.Value(s.first))) < len(bytes.TrimSpace(s.Value(s.first))) || startsLikeNote(s.Raw)
}

// isPlainComment is true where a space follows the mark, as it seldom does in a value.
func (s shape) isPlainComment() bool {
	return bytes.HasPrefix(s.Raw, []byte("# ")) || bytes.HasPrefix(s.Raw, []byte("// "))
}

func (s shape) looksLikeComment() bool {
	return bytes.HasPrefix(s.Raw, []byte("#")) || bytes.HasPrefix(s.Raw, []byte("//"))
}

// totalLabel is the index of the row's only text if that reads like "Total", or else -1.
func (s shape) totalLabel() int {
	label := slices.Index(s.kinds, text)
	if label < 0 || slices.Contains(s.kinds[label+1:], text) || !isTotalLabel(s.Value(label)) {
		return -1
	}
	return label
}

// repeats reports whether two rows have the same values.
func (s shape) repeats(other shape) bool {
	if s.filled != other.filled || s.span() != other.span() {
		return false
	}
	for i := range s.span() {
		if !bytes.EqualFold(bytes.TrimSpace(s.Value(i)), bytes.TrimSpace(other.Value(i))) {
			return false
		}
	}
	return true
}

// column counts the kinds of one column's values.
type column [date + 1]int

func (c column) typed() int  { return c[number] + c[date] }
func (c column) filled() int { return c.typed() + c[placeholder] + c[text] + c[code] }

// isTyped reports whether at least four in five values are numbers or dates.
func (c column) isTyped() bool { return c.typed() > 0 && c.typed() >= 4*(c[text]+c[code]) }

// isCoded reports whether several values are codes, and none is plain text.
func (c column) isCoded() bool { return c[code] >= 3 && c[text] == 0 }

// profile describes the ordinary rows of a table.
type profile struct {
	rows    []shape
	columns []column
	width   int // the most common number of cells
	filled  int // the number of filled cells in a typical row
}

// profileOf leaves out the rows that may be no records: comments, totals, repeats of the header and nearly empty rows.
func profileOf(rows []shape, header *shape) profile {
	var p profile
	if len(rows) == 0 {
		return p
	}
	rows = withoutTrailer(withoutFooters(rows))
	filled := make([]int, 0, SampleRows)
	for _, row := range rows {
		filled = append(filled, row.filled)
	}
	slices.Sort(filled)
	p.filled = filled[len(filled)*2/3]

	isUnusual := func(row shape) bool {
		isComment := row.kind(0) == text && (row.looksLikeComment() || row.typed == 0 && startsLikeNote(row.Value(0)))
		return p.isSparse(row) || isComment || row.totalLabel() >= 0 || header != nil && row.repeats(*header)
	}
	p.rows = without(rows, isUnusual)
	if len(p.rows) == 0 {
		p.rows = rows
	}
	p.width = commonWidth(p.rows)
	p.columns = make([]column, p.width)
	for _, row := range p.rows {
		for i := range p.columns {
			p.columns[i][row.kind(i)]++
		}
	}
	return p
}

// without returns the rows that fail a test. It copies them only if any passes.
func without(rows []shape, test func(shape) bool) []shape {
	if !slices.ContainsFunc(rows, test) {
		return rows
	}
	return slices.DeleteFunc(slices.Clone(rows), test)
}

// withoutFooters drops the last few rows if a blank row sets them apart, and they are text or narrower than the others.
func withoutFooters(rows []shape) []shape {
	const most = 10
	kept := rows
	for i := len(rows) - 1; i > 0 && i >= len(rows)-most; i-- {
		row := rows[i]
		if row.kind(row.first) != text || row.width() > rows[0].width() || row.typed > 0 && row.width() == rows[0].width() {
			break
		}
		if row.AfterBlank && rows[i-1].typed > 0 {
			kept = rows[:i]
		}
	}
	return kept
}

// withoutTrailer drops a last row that alone is short, or alone begins with text.
func withoutTrailer(rows []shape) []shape {
	const fewestRows = 2
	others, last := rows[:len(rows)-1], rows[len(rows)-1]
	if len(others) < fewestRows || last.kind(0) != text {
		return rows
	}
	if slices.ContainsFunc(others, func(row shape) bool { return row.width() <= last.width() && !row.kind(0).isTyped() }) {
		return rows
	}
	return others
}

// commonWidth is the most common number of cells. Of equally common ones it is the first.
func commonWidth(rows []shape) int {
	if len(rows) > 0 && !slices.ContainsFunc(rows, func(row shape) bool { return row.width() != rows[0].width() }) {
		return rows[0].width()
	}
	counts := map[int]int{}
	best := 0
	for _, row := range rows {
		counts[row.width()]++
		if counts[row.width()] > counts[best] {
			best = row.width()
		}
	}
	return best
}

// isSparse reports whether a row has at most half the values of a typical one.
func (p *profile) isSparse(row shape) bool { return 2*row.filled <= p.filled }

// column is all zero beyond the table's width.
func (p *profile) column(index int) column {
	if index >= len(p.columns) {
		return column{}
	}
	return p.columns[index]
}

// usedColumns counts the columns that have a value.
func (p *profile) usedColumns() int {
	n := 0
	for _, c := range p.columns {
		if c.filled() > 0 {
			n++
		}
	}
	return n
}

// comparison says how a row differs from the ordinary ones.
type comparison struct {
	matching  int // numbers and dates in columns of those
	conflicts int // different texts in columns of numbers or dates
	strays    int // numbers and dates in columns that have none
	missing   int // empty cells in columns that always have a value
}

func (p *profile) compare(row shape) comparison {
	var c comparison
	var previous []byte
	for i, column := range p.columns {
		switch k := row.kind(i); {
		case k == empty && column[empty] == 0:
			c.missing++
		case k.isTyped() && column.isTyped():
			c.matching++
		case k.isTyped() && column.typed() == 0 && column[text] > 0:
			c.strays++
		case k == text && column.isTyped() && !bytes.Equal(row.Value(i), previous):
			c.conflicts++
			previous = row.Value(i)
		}
	}
	return c
}

// fits reports whether a row has numbers or dates where the others do, and no text there.
func (p *profile) fits(row shape) bool {
	c := p.compare(row)
	return c.matching > 0 && c.conflicts == 0
}

// all reports whether the row has several cells, and each passes a test.
func (s shape) all(test func(value []byte) bool) bool {
	for i := range s.span() {
		if !test(bytes.TrimSpace(s.Value(i))) {
			return false
		}
	}
	return s.span() > 1
}

// isUnits reports whether a row underlines the header, or has nothing but types, or nothing but units above numbers.
func (p *profile) isUnits(row shape) bool {
	if row.all(typeNames.has) && p.compare(row).conflicts > 0 || row.all(isDashes) && len(row.Raw) >= 3*row.span() {
		return true
	}
	aboveNumbers, realUnits := 0, 0
	for i, k := range row.kinds {
		switch {
		case k == empty:
		case k.isTyped() || !isUnit(row.Value(i)):
			return false
		case p.column(i).isTyped():
			aboveNumbers++
			if k != placeholder {
				realUnits++
			}
		}
	}
	return realUnits >= 2 || aboveNumbers > 0 && (row.kind(0) == empty || realUnits > 0 && isBracketed(row.Value(0)))
}
