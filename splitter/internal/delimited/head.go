package delimited

import (
	"bytes"
	"fmt"
	"regexp"
	"unicode/utf8"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// separatorLine is how Excel is told a file's separator.
var separatorLine = regexp.MustCompile(`(?i)\A"?sep=([^\r\n"])"?[,; ]*(?:\r\n?|\n|\z)`)

// undelimited is why a file fails that would otherwise be passed over whole, and count as delivered.
const undelimited = "eventDelimiter does not occur, so all these lines would be passed over as one header or skipped line; " +
	"correct it, or leave it out for any line end"

func spansLines(row []byte) bool { return bytes.ContainsAny(bytes.Trim(row, " \t\r\n\x1a"), "\r\n") }

// runsOn tells whether a row of several lines reaches the end of the file with no delimiter.
func (r *row) runsOn() bool { return (!r.ended || r.tailed) && spansLines(r.raw) }

// readHead passes over all that comes before the first record, and learns the syntax and the columns.
func (r *Reader) readHead() error {
	f := r.format
	for range f.options.SkipLines {
		if err := r.in.next(f.lines); err != nil {
			return err
		}
		if row := &r.in.row; row.runsOn() {
			return &record.Fault{Line: row.line, Reason: undelimited}
		}
	}
	r.syntax = f.lines
	if !f.options.Text {
		if err := r.learnSyntax(); err != nil {
			return err
		}
	}
	if f.options.Header {
		return r.readHeader()
	}
	return nil
}

func (r *Reader) learnSyntax() error {
	o := r.format.options
	r.in.start = r.in.pos
	if line := separatorLine.FindSubmatch(r.in.peek(32)); line != nil {
		r.note("the line", bytes.TrimRight(line[0], "\r\n"))
		if o.Separator == "" {
			r.tables = []*syntax{newSyntax(o, string(line[1]), o.Quote)}
		}
		r.in.pos += len(line[0])
		r.in.line++
	}
	head := sample{text: r.in.peek(sampleSize), cells: r.in.row.cells}
	head.whole = len(head.text) < sampleSize
	if err := r.in.failure(); err != nil {
		return err
	}
	if !o.Header {
		r.syntax = head.withoutHeader(r.tables, r.width)
		return nil
	}
	l, ambiguity := head.underHeader(r.tables, r.columns != nil)
	r.syntax = l.syntax
	for range l.titles {
		if err := r.in.nextFilled(r.syntax); err != nil {
			return err
		}
		title := &r.in.row
		r.note("the title", []byte(title.text(title.cells[0], r.syntax.quote)))
	}
	if ambiguity != nil {
		if err := r.in.nextFilled(r.syntax); err != nil {
			return err
		}
		ambiguity.Line = r.in.row.line
		return ambiguity
	}
	return nil
}

func (r *Reader) note(what string, text []byte) {
	r.notes = append(r.notes, fmt.Sprintf("passed over %s %.100q", what, text))
}

func (r *Reader) readHeader() error {
	if err := r.in.nextFilled(r.syntax); err != nil {
		return err
	}
	header := &r.in.row
	var flaw string
	switch {
	case header.wide:
		flaw = tooWide
	case header.huge:
		flaw = fmt.Sprintf("the header is larger than %d bytes; check eventDelimiter and maxEventSize", r.in.hold)
	case r.syntax.end != "" && header.runsOn():
		flaw = undelimited
	case !utf8.Valid(header.raw):
		flaw = r.invalidBytes()
	case r.columns != nil || r.format.options.Text:
		return nil
	case header.stray:
		flaw = strayText
	}
	if flaw != "" {
		return &record.Fault{Line: header.line, Reason: flaw}
	}
	names := make([]string, len(header.cells))
	for i, c := range header.cells {
		names[i] = header.text(c, r.syntax.quote)
	}
	r.columns, r.width = newColumns(names), len(names)
	return nil
}
