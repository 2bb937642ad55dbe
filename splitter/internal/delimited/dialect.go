package delimited

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
	"github.com/sftpipe/sftpipe/splitter/internal/table"
)

// rareSeparators are never chosen, but a file that evidently uses one is not read as a single column.
var rareSeparators = []string{"\x01", "\x1f", "^", "~", ":", " "}

var decimalComma = regexp.MustCompile(`^\s*[-+]?\d[\d.' ]*,\d+\s*[%€]?\s*$`)

// sample is the head of a file. It ends in the middle of a row unless it is whole.
type sample struct {
	options *Options
	text    []byte
	whole   bool
	line    int64 // of its first byte
	count   int64 // of the rows before it
	buffers *buffers
}

// trial is the sample as read in one dialect.
type trial struct {
	syntax *syntax
	rows   []*table.Row
	// flaws counts the rows whose quotes make no sense.
	flaws int
	// width is the most common number of cells, and regular the number of rows that have it.
	width, regular int
}

func (s *sample) try(x *syntax) trial {
	t := trial{syntax: x, rows: make([]*table.Row, 0, 8)}
	in := scannerOf(s.text, s.line)
	in.count = s.count
	in.row.Cells = s.buffers.cells
	widths := map[int]int{}
	afterBlank := false
	for len(t.rows) < table.SampleRows {
		if err := in.next(x); err != nil {
			if fault, ok := errors.AsType[*record.Fault](err); ok && (s.whole || !fault.CutOff) {
				t.flaws++
			}
			break
		}
		row := &in.row
		if row.Unended && !s.whole && len(t.rows) > 0 {
			break
		}
		if row.IsBlank() || row.Comment {
			afterBlank = afterBlank || !row.Comment
			continue
		}
		row = s.buffers.trials.Keep(row)
		row.AfterBlank = afterBlank
		afterBlank = false
		t.rows = append(t.rows, row)
		if row.Flaw != "" {
			t.flaws++
			continue
		}
		width := len(row.Cells)
		widths[width]++
		if widths[width] > t.regular || widths[width] == t.regular && width > t.width {
			t.width, t.regular = width, widths[width]
		}
	}
	return t
}

func (s *sample) tryWith(t trial, change func(*dialect)) trial {
	d := t.syntax.dialect
	change(&d)
	return s.try(newSyntax(s.options, d))
}

func (s *sample) has(text string) bool { return bytes.Contains(s.text, []byte(text)) }

// problems counts the rows that are flawed or of an unusual width.
func (t trial) problems() int { return t.flaws + len(t.rows) - t.regular }

// countCells counts the cells of some rows that pass a test.
func countCells(rows []*table.Row, test func(row *table.Row, index int) bool) int {
	n := 0
	for _, row := range rows {
		for i := range row.Cells {
			if test(row, i) {
				n++
			}
		}
	}
	return n
}

func isQuoted(row *table.Row, index int) bool { return row.Cells[index].Traits&table.Quoted != 0 }

// choose finds the file's dialect among those of the candidate separators, of which the first is the default.
func (s *sample) choose(candidates []*syntax) (trial, *record.Fault) {
	best := s.refine(s.try(candidates[0]))
	var bestRank []int
	var rival *syntax
	for _, x := range candidates[1:] {
		if !s.has(x.separator) {
			continue
		}
		t := s.refine(s.try(x))
		rank := s.rank(t, false)
		if rank == nil {
			continue
		}
		if bestRank == nil {
			bestRank = s.rank(best, true)
		}
		switch order := slices.Compare(rank, bestRank); {
		case order > 0:
			best = t
			bestRank = rank
			rival = nil
		case order == 0:
			rival = x
		}
	}
	o := s.options
	switch {
	case o.Table.Version1:
	case rival != nil && len(best.rows) > 1 && o.Table.Header != table.HeaderAbsent:
		return best, &record.Fault{Line: best.rows[0].Line,
			Reason: fmt.Sprintf("the separator may be %q or %q; set paramDelimiter", best.syntax.separator, rival.separator)}
	case best.width == 1 && o.Separator == "" && len(o.Table.Names) != 1:
		return best, s.suggestRareSeparator(best)
	}
	return best, nil
}

// rank orders the trials: the greater is the likelier. It is nil if the separator does not divide the file into columns.
func (s *sample) rank(t trial, isDefault bool) []int {
	o := &s.options.Table
	layout := table.Analyze(t.rows, o)
	rows := t.rows[layout.Titles:]
	var divided, regular int
	for _, row := range rows {
		if len(row.Cells) > 1 && row.Flaw == "" {
			divided++
		}
		if len(row.Cells) == t.width && row.Flaw == "" {
			regular++
		}
	}
	switch {
	case divided == 0, 2*divided < len(rows), len(o.Names) == 1:
		return nil
	case len(rows[0].Cells) < 2 && layout.Question == nil && divided < len(rows)-1:
		return nil
	case !isDefault && !layout.Header && layout.Question == nil && 10*divided < 9*(len(rows)-1):
		return nil // without a header the values may hold anything, so nearly all rows must agree
	}
	hasOtherSeparator := func(row *table.Row, index int) bool {
		value := row.Value(index)
		return !isQuoted(row, index) && bytes.ContainsAny(value, ",;\t|") && !decimalComma.Match(value)
	}
	return []int{
		score(len(o.Names) == t.width),
		score(len(rows[0].Cells) > 1),
		score(t.width > 1 && 4*regular >= 3*len(rows)),
		score(layout.Plain),
		-layout.Titles,
		score(countCells(rows, hasOtherSeparator) == 0),
		score(divided == len(rows)),
		score(layout.Typed() > 0),
		t.width,
	}
}

func score(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

// suggestRareSeparator fails a file of one column whose rows all divide alike, into numbers or dates among other values.
func (s *sample) suggestRareSeparator(single trial) *record.Fault {
	const fewestRows = 3
	whole := table.Analyze(single.rows, &s.options.Table)
	for _, separator := range rareSeparators {
		isControl := separator < " "
		if !s.has(separator) || strings.Contains(s.options.End, separator) || !isControl && (len(single.rows) < fewestRows || whole.Typed() > 0) {
			continue
		}
		t := s.tryWith(single, func(d *dialect) { d.separator = separator })
		layout := table.Analyze(t.rows, &s.options.Table)
		isEvident := layout.Plain && (separator != " " || t.width > 2 || layout.Typed() >= 2*(len(t.rows)-1))
		if t.width > 1 && t.problems() == 0 && (isControl || isEvident) {
			return &record.Fault{Line: t.rows[0].Line,
				Reason: fmt.Sprintf(`the separator seems to be %q; set paramDelimiter to that, or to "," if the file has one column`, separator)}
		}
	}
	return nil
}

// refine adopts what the rows plainly show and the options leave open: spaces after separators, single quotes and escapes.
func (s *sample) refine(t trial) trial {
	o := s.options
	if o.Table.Version1 {
		return t
	}
	if o.Separator == "" && s.has(t.syntax.separator+" ") && startsWithSpace(t) {
		if trimmed := s.tryWith(t, func(d *dialect) { d.trimSpaces = true }); isIndented(trimmed) {
			t = trimmed
		}
	}
	if o.GuessQuote && s.has("'") && countCells(t.rows, isQuoted) == 0 {
		single := s.tryWith(t, func(d *dialect) { d.quote = "'" })
		fixesRows := t.problems() > 0 && single.problems() == 0
		if fixesRows || quotesFirstRow(single) || quotesAllText(single) && single.problems() <= t.problems() {
			t = single
		}
	}
	if o.GuessEscape && t.problems() > 0 && s.has(`\`) && s.escapesOnlyTokens(t.syntax) {
		withEscape := s.tryWith(t, func(d *dialect) {
			d.escape = `\`
			d.escapeGuessed = true
		})
		if withEscape.flaws == 0 && withEscape.problems() < t.problems() {
			t = withEscape
		}
	}
	return t
}

// startsWithSpace reports whether any second cell does, which makes a trial without those spaces worthwhile.
func startsWithSpace(t trial) bool {
	return slices.ContainsFunc(t.rows, func(row *table.Row) bool { return len(row.Cells) > 1 && hasPrefix(row.Value(1), " ") })
}

// isIndented reports whether a space follows nearly every separator that has a value after it.
func isIndented(t trial) bool {
	var with, without int
	for n, row := range t.rows {
		for i := 1; i < len(row.Cells) && len(row.Cells) == t.width; i++ {
			switch {
			case row.Cells[i].Traits&indented != 0:
				with++
			case isQuoted(row, i): // some writers put no space before a quote
			case len(row.Value(i)) > 0 && (n > 0 || len(t.rows) < 3): // a header may differ from several rows
				without++
			}
		}
	}
	return with >= 2 && with >= 20*without
}

// quotesFirstRow reports whether the first row has several values, all in quotes.
func quotesFirstRow(t trial) bool {
	return len(t.rows) > 0 && len(t.rows[0].Cells) > 1 && t.rows[0].Flaw == "" && countCells(t.rows[:1], isQuoted) == len(t.rows[0].Cells)
}

// quotesAllText reports whether, below the first row, every value with letters in it is quoted.
func quotesAllText(t trial) bool {
	if t.flaws > 0 || countCells(t.rows, isQuoted) < 2 {
		return false
	}
	return countCells(t.rows[min(1, len(t.rows)-1):], func(row *table.Row, index int) bool {
		value := bytes.TrimSpace(row.Value(index))
		isKeyword := slices.Contains([]string{"null", "nan", "na", "true", "false"}, strings.ToLower(string(value)))
		return !isQuoted(row, index) && len(row.Cells) == t.width && !isKeyword && len(bytes.Trim(value, "0123456789+-.,:/eETZ ")) > 0
	}) == 0
}

// escapesOnlyTokens reports whether every backslash comes before a quote, a separator or another backslash.
func (s *sample) escapesOnlyTokens(x *syntax) bool {
	rest := s.text
	for {
		_, after, found := bytes.Cut(rest, []byte(`\`))
		if !found || len(after) == 0 {
			return true
		}
		if after[0] != '\\' && after[0] != '\'' && x.tokenAt(after) == 0 {
			return false
		}
		rest = after[1:]
	}
}

// lineBreaks finds how the first row of the table's usual width ends.
func (s *sample) lineBreaks(t trial) lineBreaks {
	if s.options.End != "" || s.options.Table.Version1 || s.options.Table.MixedRows || len(t.rows) == 0 {
		return lineBreaks{}
	}
	// Broken rows are narrower than whole ones, so the first row's width counts even if they are more.
	width := t.width
	if first := len(t.rows[0].Cells); first > width && len(t.rows) > 1 && !t.rows[1].AfterBlank {
		width = first
	}
	i := slices.IndexFunc(t.rows, func(row *table.Row) bool { return len(row.Cells) == width })
	if i < 0 || width < 2 {
		return lineBreaks{}
	}
	end := t.rows[i].End
	for _, usual := range []string{"\r\n", "\n"} {
		if bytes.HasSuffix(s.text[:end.Offset], []byte(usual)) {
			return lineBreaks{usual: usual, width: width, after: end.Line - 1}
		}
	}
	return lineBreaks{}
}
