package delimited

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

const (
	// sampleSize and sampleRows bound the head of a file from which its layout is learnt.
	sampleSize = 64 << 10
	sampleRows = 24
	maxTitles  = 8
)

var (
	number       = regexp.MustCompile(`^\s*[-+]?\d[\d.,]*\s*$`)
	decimalComma = regexp.MustCompile(`^\s*[-+]?\d[\d.' ]*,\d+\s*[%€]?\s*$`)
)

// shape is what matters about a row of the sample.
type shape struct {
	raw        []byte
	width      int  // its cells; 0 if its quotes make no sense
	filled     int  // its cells up to the last that is not empty
	gaps       int  // its empty cells
	afterBlank bool // a blank row comes before it
}

// layout is the sample as read with one separator.
type layout struct {
	syntax *syntax
	titles int
	rows   []shape // the header, or first row, and those below
}

// sample is the head of a file. It ends in the middle of a row unless it is whole.
type sample struct {
	text  []byte
	whole bool
	cells []cell
}

func (s *sample) read(x *syntax) layout {
	l := layout{syntax: x, rows: make([]shape, 0, sampleRows)}
	in := scannerOf(s.text, s.cells)
	afterBlank := false
	for len(l.rows) < sampleRows && in.next(x) == nil {
		r := &in.row
		if !r.ended && !s.whole && len(l.rows) > 0 {
			break
		}
		switch {
		case r.stray:
			l.rows = append(l.rows, shape{raw: r.raw})
		case !r.blank():
			l.rows = append(l.rows, shape{raw: r.raw, width: len(r.cells), filled: r.filled(), gaps: r.gaps(), afterBlank: afterBlank})
		}
		afterBlank = r.blank()
	}
	s.cells = in.row.cells
	return l
}

// anyCell tells whether a value of the row passes a test.
func (s *sample) anyCell(x *syntax, r shape, test func([]byte) bool) bool {
	in := scannerOf(r.raw, nil)
	return in.next(x) == nil && slices.ContainsFunc(in.row.cells, func(c cell) bool { return test(r.raw[c.from:c.to]) })
}

// uses tells whether reading the sample with a separator could find more than one column.
func (s *sample) uses(x *syntax) bool { return bytes.Contains(s.text, []byte(x.separator)) }

func (l layout) width() int {
	if len(l.rows) == 0 {
		return 0
	}
	return l.rows[0].width
}

// agreeing counts the rows below the first that have a value for each column and no more.
func (l layout) agreeing() (n int) {
	for _, r := range l.rows[1:] {
		if r.width >= l.width() && r.filled <= l.width() {
			n++
		}
	}
	return n
}

// plausible tells whether the rows below, the first of them and most of the rest, use the separator as the header does.
func (l layout) plausible() bool {
	n := 0
	for i, r := range l.rows[1:] {
		if r.width > 1 && r.filled <= l.width() {
			n++
		} else if i == 0 && r.width <= 1 {
			return false
		}
	}
	return 2*n >= len(l.rows)-1
}

// withoutTitles passes over rows of one filled cell, if a header follows them that the rows below agree with.
func (s *sample) withoutTitles(l layout) layout {
	n := slices.IndexFunc(l.rows, func(r shape) bool { return r.filled != 1 })
	if n < 1 || n > maxTitles || l.rows[n].filled == 0 {
		return l
	}
	titled := layout{syntax: l.syntax, titles: n, rows: l.rows[n:]}
	header, below := titled.rows[0], len(titled.rows)-1
	switch {
	case below == 0 && !header.afterBlank, below > 0 && 2*titled.agreeing() <= below:
		return l
	case l.width() >= header.filled && !header.afterBlank && s.anyCell(l.syntax, header, number.Match):
		return l // a header that names its first column only, above data
	}
	return titled
}

// grouped tells whether the header looks like a row of group labels: at least half empty, above a row that is all words,
// above one that is not.
func (s *sample) grouped(l layout) bool {
	return len(l.rows) > 2 && l.rows[0].gaps >= 2 && 2*l.rows[0].gaps >= l.width() && l.rows[1].width == l.width() && l.rows[1].gaps == 0 &&
		!s.anyCell(l.syntax, l.rows[1], number.Match) && s.anyCell(l.syntax, l.rows[2], number.Match)
}

// rank orders the layouts of a file with a header: the greater is the likelier.
func (l layout) rank() []int {
	plausible := 0
	if l.plausible() {
		plausible = 1
	}
	return []int{plausible, -l.titles, 4 * l.agreeing() / max(len(l.rows)-1, 1), l.width()}
}

// underHeader finds the separator and the titles of a file that has a header.
func (s *sample) underHeader(tables []*syntax, named bool) (layout, *record.Fault) {
	best := layout{syntax: tables[0]}
	var rival *syntax
	for _, x := range tables {
		if !s.uses(x) {
			continue
		}
		l := s.withoutTitles(s.read(x))
		if l.width() < 2 {
			continue
		}
		order := 1
		if best.width() > 0 {
			order = slices.Compare(l.rank(), best.rank())
		}
		if order > 0 {
			best, rival = l, nil
		} else if order == 0 && len(l.rows) > 1 {
			rival = x
		}
	}
	if rival != nil {
		return best, &record.Fault{Reason: fmt.Sprintf("the separator may be %q or %q; set paramDelimiter", best.syntax.separator, rival.separator)}
	}
	if !named && s.grouped(best) {
		return best, &record.Fault{Reason: "the header seems to have two rows; set skipLines to take the names from the second, or else paramNames"}
	}
	return best, nil
}

// withoutHeader finds the separator of a file that has no header. Values may hold anything, so the default gives way
// only to one that splits all rows alike, into as many values as there are names, and only where it cannot be meant.
func (s *sample) withoutHeader(tables []*syntax, names int) *syntax {
	usual := tables[0]
	for _, x := range tables[1:] {
		if !s.uses(x) {
			continue
		}
		l := s.read(x)
		if l.width() < 2 || l.agreeing() < len(l.rows)-1 || names > 0 && (l.width() < names || l.rows[0].filled > names) {
			continue
		}
		separates := func(value []byte) bool {
			return bytes.Contains(value, []byte(usual.separator)) && !decimalComma.Match(value)
		}
		if slices.ContainsFunc(s.read(usual).rows, func(r shape) bool { return r.width < 2 }) ||
			!slices.ContainsFunc(l.rows, func(r shape) bool { return s.anyCell(x, r, separates) }) {
			return x
		}
	}
	return usual
}
