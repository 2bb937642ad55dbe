package table

import (
	"fmt"
	"slices"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

const (
	// SampleSize bounds the head of a file from which its layout is learnt, in bytes.
	SampleSize = 64 << 10
	// SampleRows bounds it in rows.
	SampleRows = 100
	// maxPreamble is how many rows may precede a plain header, and maxTitles how many may precede any other first row.
	maxPreamble = 60
	maxTitles   = 12
)

// Layout says what the first rows of a table are.
type Layout struct {
	// Titles is the number of rows above the table.
	Titles int
	// Header means that the table's first row is its header, and Plain that the rows themselves show it.
	Header, Plain bool
	// Question is set if the rows can be read in more than one way. It names the option that settles it.
	Question *record.Fault

	units bool    // a row of units follows the header
	rows  []shape // the sample
	// found is the evidence for the row after the titles, if the search for a header has weighed it.
	found *evidence
}

// Analyze finds the layout of a sample, which has neither blank rows nor comments.
func Analyze(sample []*Row, o *Options) Layout {
	l := Layout{Header: o.Header == HeaderPresent, rows: make([]shape, len(sample))}
	cells := 0
	for _, row := range sample {
		cells += len(row.Cells)
	}
	room := make([]kind, cells)
	for i, row := range sample {
		l.rows[i] = shapeIn(row, room)
		room = room[len(row.Cells):]
	}
	switch {
	case len(sample) == 0 || o.MixedRows:
		return l
	case o.Version1:
		if l.Header {
			l.Titles = version1Titles(l.rows)
		}
		return l
	case o.GuessTitles && (o.Header == HeaderAbsent || !l.findHeader(o)):
		l.findTitles(o)
	}
	if l.Question == nil && o.Header != HeaderAbsent {
		l.judgeFirstRow(o)
	}
	return l
}

// Typed counts the numbers and dates in the sample.
func (l *Layout) Typed() int {
	n := 0
	for _, row := range l.rows {
		n += row.typed
	}
	return n
}

func (l *Layout) ask(row shape, format string, args ...any) {
	l.Question = &record.Fault{Line: row.Line, Reason: fmt.Sprintf(format, args...)}
}

// askWhichIsHeader is the question for two rows that may each be the header.
func (l *Layout) askWhichIsHeader(upper, lower shape) {
	l.ask(upper, "the header may be this line, line %d or both; set skipLines to %d to take the names from line %d, or to %d to take them from this one; "+
		"for names of your own, set skipLines to %d, ignoreHeaderLine to false, and paramNames",
		lower.Line, lower.Preceding, lower.Line, upper.Preceding, lower.Preceding+max(lower.End.Line-lower.Line, 1))
}

// findHeader looks for a row that is evidently a header, with nothing but a preamble above it.
func (l *Layout) findHeader(o *Options) bool {
	at, e := l.firstHeader(o)
	if at < 0 {
		return false
	}
	header := l.rows[at]
	for i, row := range l.rows[:at] {
		isAdjacent := i == at-1 && !header.AfterBlank
		switch {
		case row.looksLikeComment() && (row.typed == 0 || row.kind(0) == text):
		case isAdjacent && !e.named && mayBeUpperHeader(row, header, e):
			l.askWhichIsHeader(row, header)
			return true
		case row.filled < header.filled, row.span() > header.width():
		case row.typed < row.filled && !e.below.fits(row) && anyAfterBlank(l.rows[i+1:at+1]):
		case l.rivals(i, at, e, o):
			l.askWhichIsHeader(row, header)
			return true
		default:
			return false
		}
	}
	if first := firstTable(l.rows[:at], o); first >= 0 {
		l.ask(l.rows[first], "one table seems to begin here and another at line %d; set skipLines to %d to read the second, "+
			"or to %d with skipTrailingLines to read the first", header.Line, header.Preceding, l.rows[first].Preceding)
	}
	l.Titles = at
	l.found = &e
	return true
}

// rivals reports whether a row above a header, and as wide, makes it unclear which of them is the header.
// Otherwise the upper row begins the table, and the lower one is a record or the header of another table.
func (l *Layout) rivals(upper, header int, e evidence, o *Options) bool {
	between := l.rows[upper:header]
	if l.rows[0].typed > 0 && header <= maxTitles && (e.contrast() >= 2 || l.rows[header].AfterBlank) {
		return true
	}
	return (e.contrast() >= 2 || e.below.width == 1) && !slices.ContainsFunc(between, e.below.fits) && firstTable(between, o) < 0
}

// firstHeader returns the index of the first row that is a header, or -1. Of several in a row it returns the last.
func (l *Layout) firstHeader(o *Options) (int, evidence) {
	at, best := -1, evidence{}
	for i, row := range l.rows[:min(len(l.rows), maxPreamble+1)] {
		if at >= 0 && (best.named || row.typed > 0 && row.filled >= l.rows[at].filled || i > at+3) {
			break
		}
		if at >= 0 && (row.repeats(l.rows[at]) || best.below.isUnits(row)) {
			continue
		}
		if i > 0 && row.typed > 0 && row.typed == l.rows[i-1].typed && row.filled == l.rows[i-1].filled {
			continue // one more row of data
		}
		e := o.weigh(l.rows[i:])
		if i > 0 && !e.named && row.span() > e.below.width {
			continue // a record with a separator in a value
		}
		if e.isHeader() && (at < 0 || e.named || e.contrast() >= 2 || e.below.width == 1 || row.filled > l.rows[at].filled || row.AfterBlank) {
			at, best = i, e
		}
	}
	return at, best
}

// mayBeUpperHeader reports whether a row directly above a header may label groups of columns, or be the header itself.
func mayBeUpperHeader(row, header shape, e evidence) bool {
	if row.filled < 2 || row.filled >= header.filled || row.typed > 0 || row.width() != header.width() {
		return false
	}
	hasGaps := row.span()-row.first > row.filled
	return hasGaps || e.contrast() < 2 && 2*row.filled > header.filled
}

// firstTable returns the index of a header within a preamble, or -1. Two columns of keys and values are no table.
func firstTable(preamble []shape, o *Options) int {
	const fewestRows = 3
	for i, row := range preamble {
		rest := preamble[i:]
		if len(rest) < fewestRows || row.typed > 0 || row.looksLikeComment() {
			continue
		}
		e := o.weigh(rest)
		if e.isPlainHeader() && len(e.below.rows) >= fewestRows-1 && (row.filled > 2 || e.below.column(0).isTyped()) {
			return i
		}
	}
	return -1
}

func anyTyped(rows []shape) bool {
	return slices.ContainsFunc(rows, func(row shape) bool { return row.typed > 0 })
}

func anyAfterBlank(rows []shape) bool {
	return slices.ContainsFunc(rows, func(row shape) bool { return row.AfterBlank })
}

// findTitles finds the rows above a table whose first row is not evidently a header. Only their shape can tell.
func (l *Layout) findTitles(o *Options) {
	table := profileOf(l.rows, nil)
	isTitle := func(row shape) bool {
		isLone := row.filled == 1 && row.kind(row.first) == text
		isNarrow := o.Header == HeaderPresent && 2*row.filled <= table.usedColumns()
		return isLone || isNarrow || row.looksLikeComment() && row.kind(0) == text && row.width() != table.width
	}
	n := slices.IndexFunc(l.rows, func(row shape) bool { return !isTitle(row) })
	if n == 0 && len(l.rows) > 2 && l.rows[1].AfterBlank && !l.rows[2].AfterBlank && l.rows[0].width() != table.width && l.rows[0].typed == 0 {
		n = 1
	}
	if n <= 0 && len(l.rows) > 2 && l.rows[1].typed == 0 && o.Header != HeaderAbsent {
		l.findLookalikeTitles()
		return
	}
	if n < 1 || n > maxTitles || l.rows[n].filled < 2 {
		return
	}
	title, first, rest := l.rows[n-1], l.rows[n], l.rows[n:]
	isPadded := title.width() >= first.width()
	isSetApart := anyAfterBlank(l.rows[1:n+1]) && (len(rest) == 1 || !rest[1].AfterBlank) || title.looksLikeComment()
	isPhrase := title.isPhrase()
	switch {
	case o.Header == HeaderPresent && first.typed > 0:
		// The first row is the header, though it lacks names, unless the row of numbers is.
		if first.filled > 2 && (n > 1 || title.filled == 1) && !anyTyped(l.rows[:n]) {
			l.askWhichIsHeader(l.rows[0], first)
		}
	case isSetApart:
		l.Titles = n
	case !isPadded && (len(rest) <= n && (!isPhrase || first.filled <= 2) || commonWidth(rest) != first.width()):
		// This is one column, some of whose values have a separator in them.
	case first.typed > 0:
		if isPhrase && table.column(title.first).isTyped() {
			l.Titles = n
		}
	case o.Header == HeaderAbsent:
	case first.filled > 2 && title.filled == 1 && (isPadded || isPhrase) && first.filled >= table.usedColumns():
		l.Titles = n
	case isPadded:
		l.askWhichIsHeader(l.rows[0], first)
	default:
		l.ask(l.rows[0], "this may be a title, or the header of one column; set skipLines to %d if line %d is the header, "+
			"or else paramDelimiter to a character that the file does not have", first.Preceding, first.Line)
	}
}

// findLookalikeTitles handles a table of text whose first row has the shape of the others, but may still be a title.
func (l *Layout) findLookalikeTitles() {
	first, second := l.rows[0], l.rows[1]
	comments := slices.IndexFunc(l.rows, func(row shape) bool { return !row.isPlainComment() })
	switch {
	case comments > 1 || comments == 1 && first.width() == 1:
		l.Titles = comments
	case comments == 1, first.isPhrase() && second.AfterBlank && !l.rows[2].AfterBlank:
		l.askWhichIsHeader(first, second)
	}
}

// judgeFirstRow decides whether the table's first row is a header, and what the row below a header is.
func (l *Layout) judgeFirstRow(o *Options) {
	rows := l.rows[l.Titles:]
	if l.found == nil {
		l.found = new(o.weigh(rows))
	}
	first, e := rows[0], *l.found
	l.Plain = e.isPlainHeader()
	if o.Header == HeaderUnknown {
		isAboveOtherKinds := e.texts > 0 && !e.recurs || e.below.compare(first).matching == 0 && e.below.usedColumns() == first.filled
		mayBeTitle := len(rows) > 2 && first.width() != e.below.width && rows[1].typed == 0 && first.typed < first.filled
		mayBeHeader := e.isHeader() || mayBeTitle || isAboveOtherKinds && len(e.below.rows) >= 3
		switch {
		case l.Plain || first.typed > 0 && !mayBeHeader:
		case first.Flaw != "":
			l.Question = headerFault(first.Row)
		default:
			l.ask(first, "the first row, %.80q, may be a header or a record; set ignoreHeaderLine to true if it names the columns, or else to false", first.Raw)
		}
		l.Header = l.Plain
	}
	if !l.Header || len(rows) < 3 {
		return
	}
	second, below := rows[1], profileOf(rows[2:], &first)
	l.units = below.isUnits(second)
	if l.units || !o.GuessTitles || e.named || second.typed > 0 || second.repeats(first) {
		return
	}
	namesGaps := 0
	for i, k := range second.kinds {
		if k == text && first.kind(i) == empty && i > 0 && !below.contains(i, second.Value(i)) && (below.column(i).isTyped() || second.kind(0) == empty) {
			namesGaps++
		}
	}
	isNarrower := len(rows) > 3 && below.width == second.width() && second.width() < first.span() && !l.Plain
	if namesGaps > 0 || isNarrower {
		l.askWhichIsHeader(first, second)
	}
}

// version1Titles counts the rows of one filled cell above a header, as version 1 did.
func version1Titles(rows []shape) int {
	const most = 8
	n := slices.IndexFunc(rows, func(row shape) bool { return row.span() != 1 })
	if n < 1 || n > most {
		return 0
	}
	header, below := rows[n], rows[n+1:]
	agrees := len(below) == 0 && header.AfterBlank || len(below) > 0 && commonWidth(below) >= header.width()
	namesFirstColumnOnly := rows[0].width() >= header.span() && !header.AfterBlank && slices.Contains(header.kinds, number)
	if !agrees || namesFirstColumnOnly {
		return 0
	}
	return n
}
