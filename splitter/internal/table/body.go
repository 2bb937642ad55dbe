package table

import (
	"bytes"
	"fmt"
	"math"
	"slices"
)

// action is what to do with a row below the header.
type action uint8

const (
	publish action = iota
	skip
	skipToEnd // skip this row and all after it
	reject
	fail
)

// verdict is an action with the kind of line that is skipped, or the reason for rejecting or failing.
type verdict struct {
	action action
	text   string
}

// body finds the rows below the header that are no records: totals, footers, comments and repeated headers.
type body struct {
	profile
	options *Options
	header  *shape // nil if there is none
	// whole means that the sample is the whole table, so that the sums of its columns are known.
	whole bool
	// spaced means that blank rows are common, and so set nothing apart.
	spaced bool
	// ragged means that short rows are common, and gappy that nearly empty ones are.
	ragged, gappy bool
	// firstCells has, for each first byte, a bit for each length at which a row's first cell deserves a closer look.
	firstCells [256]uint64
	// required lists the columns that always have a value.
	required []int
	kinds    []kind // of the row that is being judged
}

// learn fills an empty body from the rows of the sample that are below the header.
func (b *body) learn(header *shape, rows []shape, whole bool, o *Options) {
	b.options = o
	b.header = header
	b.whole = whole
	ordinary := rows
	if last := len(rows) - 1; whole && last > 1 && rows[last].kind(0) == empty {
		ordinary = rows[:last] // it may be a total without a label
	}
	if header != nil {
		// Rows with surplus values are rejects. They describe the table only if they are most of it, from its first row on.
		fitting := without(ordinary, func(row shape) bool { return row.span() > header.width() })
		if 2*len(fitting) >= len(ordinary) || len(fitting) > 0 && fitting[0].Row == ordinary[0].Row && fitting[0].width() == header.width() {
			ordinary = fitting
		}
	}
	b.profile = profileOf(ordinary, header)

	var afterBlank, short, sparse int
	for _, row := range rows {
		if len(b.rows) > 0 && row.Line > b.rows[len(b.rows)-1].Line {
			break // these may be footers
		}
		if row.AfterBlank {
			afterBlank++
		}
		if row.width() < b.width {
			short++
		}
		if b.isSparse(row) && !row.AfterBlank && b.compare(row).conflicts == 0 {
			sparse++
		}
	}
	b.spaced = afterBlank > 1 && 2*afterBlank >= len(b.rows)
	b.ragged = short > 0
	b.gappy = sparse > 1
	for i, column := range b.columns {
		if column[empty] == 0 {
			b.required = append(b.required, i)
		}
	}
	b.markFirstCells()
}

func lengthBit(length int) uint64 { return 1 << min(length, 63) }

func (b *body) markFirstCells() {
	const anyLength = math.MaxUint64
	isTyped := b.column(0).isTyped()
	for first := range b.firstCells {
		if isTyped && (first < '0' || first > '9') && first != '-' {
			b.firstCells[first] = anyLength
		}
	}
	for _, first := range []byte("#/*(`\xc2") {
		b.firstCells[first] = anyLength
	}
	if b.header == nil {
		return
	}
	for i := range b.header.Cells {
		if name := bytes.TrimSpace(b.header.Value(i)); len(name) > 0 {
			b.firstCells[name[0]] |= lengthBit(len(name)) | lengthBit(len(bytes.TrimLeft(b.header.Value(i), " ")))
		}
	}
}

// isOrdinary is the quick test that nearly every record passes. Only the other rows are given to judge.
func (b *body) isOrdinary(row *Row) bool {
	if row.AfterBlank && !b.spaced || len(row.Cells) < b.width && !b.ragged {
		return false
	}
	index := 0
	for index < len(row.Cells) && row.isEmpty(index) {
		index++
	}
	if index == len(row.Cells) || index > 0 && b.column(0)[empty] == 0 {
		return false
	}
	first := row.Value(index)
	for len(first) > 1 && first[0] == ' ' {
		first = first[1:]
	}
	switch {
	case b.firstCells[first[0]]&lengthBit(len(first)) != 0:
		return false
	case first[0] >= '0' && first[0] <= '9' && b.column(index).isTyped():
		return true
	}
	return !mayBeLabel(first) && (index == 0 || !b.column(index).isTyped()) && !b.lacksValues(row)
}

// lacksValues reports whether a row is sparse, and empty where the others never are.
func (b *body) lacksValues(row *Row) bool {
	isMissing := func(index int) bool { return index >= len(row.Cells) || row.Cells[index].From == row.Cells[index].To }
	if !slices.ContainsFunc(b.required, isMissing) {
		return false
	}
	filled := 0
	for i := range row.Cells {
		if !row.isEmpty(i) {
			filled++
		}
	}
	return 2*filled <= b.filled
}

// labelStarts has a bit for the first three bytes of each word that begins a total or a note.
var labelStarts = func() (starts [1 << 15 / 64]uint64) {
	for _, set := range []*wordSet{totalWords, certainTotalWords, noteWords} {
		for word := range set.words {
			upper := bytes.ToUpper([]byte(word))
			for _, form := range [][]byte{[]byte(word), upper, append(upper[:2:2], word[2:]...)} {
				starts[startOf(form)/64] |= 1 << (startOf(form) % 64)
			}
		}
	}
	return starts
}()

// startOf packs three bytes into 15 bits, which for letters ignores their case.
func startOf(value []byte) int { return int(value[0]&31)<<10 | int(value[1]&31)<<5 | int(value[2]&31) }

func mayBeLabel(value []byte) bool {
	if len(value) < 3 || labelStarts[startOf(value)/64]&(1<<(startOf(value)%64)) == 0 {
		return endsWithTotal(value)
	}
	return isTotalLabel(value) || startsLikeNote(value)
}

// judge decides about a row that is not ordinary. following counts the rows after it if they are all footers,
// and otherwise returns false.
func (b *body) judge(r *Row, following func() (int, bool)) verdict {
	if r.Truncated || len(r.Cells) == 0 {
		return verdict{}
	}
	row := shapeIn(r, b.kinds)
	b.kinds = row.kinds
	if v := b.judgeAsHeader(row); v.action != publish {
		return v
	}
	if b.width < 2 && row.filled == 1 && !row.AfterBlank && (!b.column(0).isTyped() || !row.isPhrase()) {
		return verdict{}
	}
	if v := b.judgeAsComment(row); v.action != publish {
		return v
	}
	if !b.options.GuessFooters || len(b.rows) == 0 || row.filled == 0 {
		return verdict{}
	}
	c := b.compare(row)
	var v verdict
	if row.typed > 0 {
		v = b.judgeAsTotal(row, c, following)
	}
	if v.action == publish {
		v = b.judgeAsText(row, c, following)
	}
	return v
}

func (b *body) judgeAsHeader(row shape) verdict {
	if b.header == nil || row.filled != b.header.filled || row.typed != b.header.typed {
		return verdict{}
	}
	if row.repeats(*b.header) {
		// In one column, only other values can show that this is none.
		if row.filled > 1 && row.typed < row.filled || row.typed == 0 && b.column(row.first).isTyped() {
			return verdict{skip, "repeated header"}
		}
		return verdict{}
	}
	if row.filled < 2 || row.typed > 0 || b.compare(row).conflicts == 0 && row.filled < 3 {
		return verdict{}
	}
	names := make([]string, b.header.span())
	for i := range names {
		names[i] = b.header.name(i)
	}
	if b.options.GuessFooters && countNames(row, names) == len(names) {
		return verdict{fail, "the header comes again here with its columns in another order; have each table sent as a file of its own, " +
			"or set skipTrailingLines to 0 if this is a record"}
	}
	return verdict{}
}

func (b *body) judgeAsComment(row shape) verdict {
	if !b.options.GuessComments || !row.looksLikeComment() || row.kind(0) != text || b.rows[0].looksLikeComment() {
		return verdict{}
	}
	c := b.compare(row)
	marker := "#"
	if row.Raw[0] == '/' {
		marker = "//"
	}
	hasSpace := row.isPlainComment()
	switch {
	case row.width() == 1 && (hasSpace && b.width > 1 || c.conflicts > 0):
		return verdict{skip, "comment"}
	case c.matching == 0 && (c.conflicts > 0 || hasSpace && row.width() != b.width), hasSpace && b.column(0).isTyped():
		return verdict{reject, fmt.Sprintf("the line looks like a comment; set comment to %q to skip such lines, or to none if they are records", marker)}
	}
	return verdict{}
}

// judgeAsTotal tells a row of totals from a record, such as that of a firm called Total.
func (b *body) judgeAsTotal(row shape, c comparison, following func() (int, bool)) verdict {
	label := row.totalLabel()
	isUnlabelled := row.typed == row.filled && row.kind(0) == empty && b.column(0)[empty] == 0
	if label < 0 && !isUnlabelled {
		return verdict{}
	}
	after, isLast := following()
	sum := b.compareWithSums(row)
	isLabelled := label >= 0
	switch {
	case isLabelled && (b.column(label).isTyped() || isCertainTotalLabel(row.Value(label))), isLast && sum == equalsSum:
		if isLast {
			return verdict{skipToEnd, "total"}
		}
		return verdict{skip, "total"}
	case isLast && (sum == mayBeSum || isLabelled && c.missing+c.strays > 0):
		return rejectAtEnd("a row of totals", after)
	case isLabelled && c.missing > 0:
		return verdict{reject, "the line looks like a row of totals; set skipTrailingLines to 0 if it is a record, and filterRecord to drop such records"}
	}
	return verdict{}
}

type sumMatch uint8

const (
	isNoSum sumMatch = iota
	mayBeSum
	equalsSum
)

// compareWithSums compares a row's numbers with the sums of the sample. In a longer table a total is at least as large.
func (b *body) compareWithSums(row shape) sumMatch {
	var equal, larger, compared int
	for i, k := range row.kinds {
		if k != number || b.column(i)[number] < 2 {
			continue
		}
		var sum float64
		signed := false
		for _, other := range b.rows {
			if other.kind(i) == number {
				amount := amountOf(other.Value(i))
				sum += amount
				signed = signed || amount < 0
			}
		}
		if sum == 0 {
			continue
		}
		compared++
		const rounding = 0.001
		total := amountOf(row.Value(i))
		if math.Abs(total-sum) <= rounding*math.Abs(sum) {
			equal++
		}
		if total >= sum || signed {
			larger++
		}
	}
	switch {
	case b.whole && equal > 0 && 2*equal >= compared:
		return equalsSum
	case b.whole && equal > 0, !b.whole && larger > 0:
		return mayBeSum
	}
	return isNoSum
}

// judgeAsText finds footers, headings between the rows, and the header of another table.
func (b *body) judgeAsText(row shape, c comparison, following func() (int, bool)) verdict {
	// After manyRows full rows, one with a single value is unusual.
	const manyRows = 10
	if row.kind(row.first) != text {
		return verdict{}
	}
	opening := row.Value(row.first)
	isSetApart := row.AfterBlank && !b.spaced
	isLone := row.filled == 1 && c.missing > 0
	isShort := row.width() < b.width && !b.ragged
	isNote := startsLikeNote(opening) && c.matching == 0 && (c.missing > 0 || c.conflicts > 0) || isLone && b.isSentence(row)
	// A misplaced text stands where a number or a date belongs, in a row that has little else.
	isMisplaced := b.column(row.first).isTyped() && (b.isSparse(row) || isShort || c.matching == 0 && (isSetApart || b.width > 1))
	isHeader := (c.conflicts >= 2 || c.conflicts == 1 && isSetApart) && row.typed == 0 && !b.isSparse(row)
	isOdd := isLone && isSetApart || !b.gappy && (isLone && (isShort || b.filled > 2 && len(b.rows) >= manyRows) || isSetApart && (isShort || b.isSparse(row)))
	// A label and figures, as in "Average,1.5" below dates or "T,2" below longer rows, may end a table.
	isSummary := row.typed > 0 && row.typed == row.filled-1 && (b.column(row.first).isTyped() || isShort && c.strays > 0)
	if !isNote && !isMisplaced && !isHeader && !isOdd && !isSummary {
		return verdict{}
	}

	after, isLast := following()
	// Without its line end the row may be a record that is cut off.
	mayBeCutOff := row.Unended && !isSetApart && !isMisplaced
	isPlain := isNote && (isSetApart || isMisplaced || row.filled == 1) || isMisplaced && (isSetApart || isLone && len(b.rows) > 1)
	switch {
	case isLast && isPlain && !mayBeCutOff:
		return verdict{skipToEnd, "footer"}
	case isHeader && isSetApart && !isLast && c.conflicts >= 2:
		return verdict{fail, "another table seems to begin here; have each table sent as a file of its own, " +
			"or set skipTrailingLines to the number of lines from here to the end, or to 0 if these are records"}
	case isLast && isSummary:
		return rejectAtEnd("a summary", after)
	case isMisplaced && !isHeader && !b.isSparse(row) && !isShort && !isSetApart && !isNote:
		return verdict{} // a record with text in place of a number
	case isLast:
		return rejectAtEnd("a footer", after)
	case isNote || isMisplaced || isHeader || isSetApart:
		return verdict{reject, "the line looks like a heading or a note, not a record; set comment to its first characters to skip it, " +
			"or skipTrailingLines to 0 if it is a record"}
	}
	return verdict{}
}

// isSentence reports whether a row's first value has many words, and is far longer than those of its column.
func (b *body) isSentence(row shape) bool {
	const fewestSpaces = 5
	value := bytes.TrimSpace(row.Value(row.first))
	return bytes.Count(value, []byte(" ")) >= fewestSpaces && !slices.ContainsFunc(b.rows, func(other shape) bool {
		return other.kind(row.first) != empty && 2*len(other.Value(row.first)) > len(value)
	})
}

// mayBeFooter reports whether a row could follow the table's last record.
func (b *body) mayBeFooter(r *Row) bool {
	if r.Comment {
		return true
	}
	row := shapeOf(r)
	if row.kind(row.first) != text {
		return false
	}
	c := b.compare(row)
	return b.isSparse(row) && c.missing > 0 || c.matching == 0 && c.conflicts > 0 || row.totalLabel() >= 0 && c.missing+c.conflicts > 0
}

func rejectAtEnd(what string, after int) verdict {
	return verdict{reject, fmt.Sprintf("the line looks like %s; set skipTrailingLines to %d to skip it, or to 0 if it is a record", what, after+1)}
}
