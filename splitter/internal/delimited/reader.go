package delimited

import (
	"bytes"
	"cmp"
	"io"
	"regexp"
	"sync"
	"unicode/utf8"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
	"github.com/sftpipe/sftpipe/splitter/internal/table"
)

// separatorLine is how Excel is told a file's separator.
var separatorLine = regexp.MustCompile(`(?i)\A"?sep=([^\r\n"])"?[,; ]*(?:\r\n?|\n|\z)`)

func findSeparatorLine(head []byte) [][]byte {
	if !bytes.ContainsRune(head, '=') {
		return nil
	}
	return separatorLine.FindSubmatch(head)
}

// undelimited is why a file fails that would otherwise be skipped whole, and count as delivered.
const undelimited = "eventDelimiter does not occur, so all these lines would be skipped as one header or skipped line; " +
	"correct it, or leave it out for any line end"

// buffers are shared between files, because most files are far smaller than they are.
type buffers struct {
	in    []byte
	cells []table.Cell
	// trials holds the rows of the head while the dialect is chosen.
	trials table.RowStore
}

var bufferPool = sync.Pool{New: func() any {
	return &buffers{in: make([]byte, 0, bufferSize), cells: make([]table.Cell, 0, 256)}
}}

// File is what is known about a file besides its text.
type File struct {
	// Charset is the name of the charset from which the text was converted.
	Charset string
	// Tabs makes the tab the default separator.
	Tabs bool
	// Notes is told of the lines that are skipped.
	Notes *record.Notes
}

// Reader gives the rows of one file. It is a table.Source.
type Reader struct {
	format  *Format
	file    File
	buffers *buffers
	in      scanner
	trailer *trailerCutter // nil unless trailing lines are skipped

	syntax    *syntax // nil until the head is read
	seenRow   bool
	lineEnded bool
}

// Reader reads UTF-8 text. The caller closes it.
func (f *Format) Reader(text io.Reader, file File) *Reader {
	r := &Reader{format: f, file: file, buffers: bufferPool.Get().(*buffers)}
	r.Restart(text, table.Position{Line: 1})
	return r
}

// Restart continues with text that begins at a position. It keeps what was learnt from the head.
func (r *Reader) Restart(text io.Reader, at table.Position) {
	o := &r.format.options
	if o.SkipTrailingLines > 0 {
		r.trailer = &trailerCutter{r: text, count: o.SkipTrailingLines, end: r.format.lines.end}
		text = r.trailer
	}
	// A header is no event, so a small limit on events does not bind it.
	hold := max(o.Table.Limits.Event, 1<<20)
	r.in = scanner{input: input{r: text, buf: r.buffers.in, base: at.Offset, hold: hold}, line: at.Line, breaks: r.in.breaks}
	r.in.row.Cells = r.buffers.cells
	r.lineEnded = at.Offset > 0
	r.seenRow = at.Offset > 0
}

// TrailingLines are those that SkipTrailingLines dropped, but for blank ones, once Next has returned io.EOF.
func (r *Reader) TrailingLines() [][]byte {
	if r.trailer == nil {
		return nil
	}
	return r.trailer.dropped
}

// LineEnded tells whether the last row had a line end.
func (r *Reader) LineEnded() bool { return r.lineEnded }

// Close gives the buffers back. Neither the Reader nor its last row may be used afterwards.
func (r *Reader) Close() {
	if r.buffers != nil {
		bufferPool.Put(r.buffers)
		r.buffers = nil
		r.in = scanner{}
	}
}

// Next returns the next row, or io.EOF after the last. It must not be called after an error.
func (r *Reader) Next() (*table.Row, error) {
	if r.syntax == nil {
		if err := r.readHead(); err != nil {
			return nil, err
		}
	}
	if err := r.in.next(r.syntax); err != nil {
		return nil, err
	}
	row := &r.in.row
	r.lineEnded = !row.Unended
	if r.in.traits&nonASCII != 0 && !row.Truncated && !isValid(row) {
		row.Flaw = "the row has bytes that are not valid " + r.file.Charset + "; set charset to the one that the file was saved in, such as windows-1252"
	}
	if !r.seenRow && !row.IsBlank() {
		r.seenRow = true
		mayBeSkipped := row.Comment || r.format.options.Table.Header == table.HeaderPresent
		if mayBeSkipped && r.syntax.end != "" && r.runsToEnd() {
			return nil, &record.Fault{Line: row.Line, Reason: undelimited}
		}
	}
	return row, nil
}

// isValid checks only the cells that are not ASCII, unless the row has text outside its cells.
func isValid(row *table.Row) bool {
	if row.Flaw != "" || len(row.Text) != len(row.Raw) {
		return utf8.Valid(row.Raw)
	}
	for i := range row.Cells {
		if row.Cells[i].Traits&nonASCII != 0 && !utf8.Valid(row.Value(i)) {
			return false
		}
	}
	return true
}

// runsToEnd tells whether the last row has several lines, and reaches the end of the file with no delimiter.
func (r *Reader) runsToEnd() bool {
	return (r.in.row.Unended || r.in.tailed) && spansLines(r.in.row.Raw)
}

func spansLines(row []byte) bool { return bytes.ContainsAny(bytes.Trim(row, " \t\r\n\x1a"), "\r\n") }

// readHead skips the lines of SkipLines, and learns the syntax.
func (r *Reader) readHead() error {
	f := r.format
	for range f.options.SkipLines {
		if err := r.in.next(f.lines); err != nil {
			return err
		}
		row := &r.in.row
		if r.runsToEnd() {
			return &record.Fault{Line: row.Line, Reason: undelimited}
		}
		if !row.IsBlank() {
			r.file.Notes.Skip("line", row.Raw)
		}
	}
	if f.options.Table.Text {
		r.syntax = f.lines
		return nil
	}
	return r.learnSyntax()
}

func (r *Reader) learnSyntax() error {
	f, in := r.format, &r.in
	candidates := f.candidates
	if r.file.Tabs {
		candidates = preferring(candidates, "\t")
	}
	in.start = in.pos
	if line := findSeparatorLine(in.peek(32)); line != nil {
		r.file.Notes.Skip("line", bytes.TrimRight(line[0], "\r\n"))
		if f.options.Separator == "" {
			candidates = []*syntax{f.syntaxOf(string(line[1]))}
		}
		in.pos += len(line[0])
		in.line++
	}
	head := sample{options: &f.options, text: in.peek(table.SampleSize), line: in.line, count: in.count, buffers: r.buffers}
	defer r.buffers.trials.Reset()
	head.whole = len(head.text) < table.SampleSize
	if err := in.failure(); err != nil {
		return err
	}
	chosen, fault := head.choose(candidates)
	if fault != nil {
		return fault
	}
	r.syntax = chosen.syntax
	in.breaks = head.lineBreaks(chosen)
	return nil
}

// Dialect tells how the rows so far were written. What the file does not have is empty.
func (r *Reader) Dialect() (separator, quote, escape, lineEnd string) {
	return r.syntax.separator, r.syntax.quote, r.syntax.escape, cmp.Or(r.syntax.end, r.in.breaks.usual)
}
