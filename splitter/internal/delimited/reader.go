package delimited

import (
	"fmt"
	"io"
	"sync"
	"unicode/utf8"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

const (
	strayText = "text follows a closing quote: a quote inside a quoted value must be doubled; if quotes are ordinary text, set quote to none"

	tooWide = "the row has more values than the limit of 20,000 columns; check eventDelimiter and paramDelimiter"
)

// buffers are shared between files, because most files are far smaller than they are.
type buffers struct {
	in, out []byte
	cells   []cell
}

var bufferPool = sync.Pool{New: func() any {
	return &buffers{in: make([]byte, 0, bufferSize), out: make([]byte, 0, 16<<10), cells: make([]cell, 0, 256)}
}}

// Source is what is known about a file besides its text.
type Source struct {
	// Charset is the name of the charset from which the text was converted.
	Charset string
	// Tabs makes the tab the default separator.
	Tabs bool
}

// Position is the state of a Reader after a record.
type Position struct {
	// Offset counts the bytes of text up to the end of the record, and Line is the line there.
	Offset, Line int64
	// Short tells that a row so far had fewer values than there are columns.
	Short bool
}

// Reader gives the records of one file.
type Reader struct {
	format  *Format
	charset string
	tables  []*syntax
	buffers *buffers
	in      scanner
	out     []byte
	values  []byte // the cells of this row that had to be unescaped
	trailer *trailerCutter

	syntax  *syntax // nil until the head is read
	columns *columns
	width   int // the columns that every object has
	unnamed bool
	short   bool
	notes   []string
}

// Reader reads UTF-8 text. The caller closes it.
func (f *Format) Reader(text io.Reader, source Source) *Reader {
	b := bufferPool.Get().(*buffers)
	r := &Reader{format: f, charset: source.Charset, tables: f.tables, buffers: b, out: b.out, columns: f.columns}
	if source.Tabs {
		r.tables = preferring(f.tables, "\t")
	}
	if f.columns != nil {
		r.width = len(f.columns.keys)
	}
	r.start(text, Position{Line: 1})
	return r
}

func (r *Reader) start(text io.Reader, at Position) {
	if o := r.format.options; o.SkipTrailingLines > 0 {
		r.trailer = &trailerCutter{r: text, lines: o.SkipTrailingLines, end: r.format.lines.end}
		text = r.trailer
	}
	// A header is no event, so a small limit on events does not bind it.
	hold := max(r.format.limits.Event, 1<<20)
	r.in = scanner{input: input{r: text, buf: r.buffers.in, base: at.Offset, hold: hold}, line: at.Line, row: row{cells: r.buffers.cells}}
	r.short = at.Short
}

// Resume learns the file's layout from its head, and then goes on with the text that seek returns, which is at a position.
// It must come before Next.
func (r *Reader) Resume(at Position, seek func() (io.Reader, error)) error {
	// Where columns have no names the first record settles their number.
	if _, err := r.Next(); err == io.EOF {
		return &record.Fault{Reason: "the file has no records, so it is not the one that was begun"}
	} else if err != nil {
		return err
	}
	text, err := seek()
	if err == nil {
		r.start(text, at)
	}
	return err
}

// Position is the state after the last record. There is none after a row without an end, which may yet grow.
func (r *Reader) Position() (Position, bool) {
	return Position{Offset: r.in.offset(), Line: r.in.line, Short: r.short}, r.in.row.ended
}

// Notes tell what was passed over.
func (r *Reader) Notes() []string { return r.notes }

// Unnamed tells whether columns were numbered for want of names.
func (r *Reader) Unnamed() bool { return r.unnamed }

// Close gives the buffers back. Neither the Reader nor its last record may be used afterwards.
func (r *Reader) Close() {
	if r.buffers != nil {
		bufferPool.Put(r.buffers)
		r.buffers, r.in, r.out = nil, scanner{}, nil
	}
}

// Next returns the next record, or io.EOF after the last. It must not be called after an error.
func (r *Reader) Next() (record.Record, error) {
	if r.syntax == nil {
		if err := r.readHead(); err != nil {
			return record.Record{}, err
		}
	}
	if err := r.in.nextFilled(r.syntax); err != nil {
		return record.Record{}, err
	}
	row, limits := &r.in.row, r.format.limits
	if row.huge {
		return r.reject(limits.TooLarge()), nil
	}
	if !r.format.options.Text {
		if fault := r.measure(row); fault != nil {
			return record.Record{}, fault
		}
	}
	switch {
	case row.traits&nonASCII != 0 && !utf8.Valid(row.raw):
		return r.reject(r.invalidBytes()), nil
	case len(row.raw) > limits.Event:
		return r.reject(limits.TooLarge()), nil
	case r.format.options.Text:
		return record.Record{Payload: row.raw, Line: row.line}, nil
	case row.wide:
		return r.reject(tooWide), nil
	case row.stray:
		return r.reject(strayText), nil
	}
	return r.object(row), nil
}

// measure compares a row with the number of columns, which the first row settles if there are no names.
func (r *Reader) measure(row *row) *record.Fault {
	if r.columns == nil {
		r.columns, r.width, r.unnamed = &columns{}, len(row.cells), true
	}
	if len(row.cells) >= r.width {
		return nil
	}
	if !row.ended && !r.short {
		return &record.Fault{Line: row.line, CutOff: true, Reason: fmt.Sprintf(
			"the file looks cut off: its last row has %d of %d values and no line end; if that is a trailer, set skipTrailingLines",
			len(row.cells), r.width)}
	}
	r.short = true
	return nil
}

func (r *Reader) object(row *row) record.Record {
	width := r.width
	if len(row.cells) > width {
		width = max(width, row.filled())
	}
	if width > r.width && !r.unnamed {
		columns := fmt.Sprintf("are %d columns", r.width)
		if r.width == 1 {
			columns = "is 1 column"
		}
		return r.reject(fmt.Sprintf("the row has %d values but there %s; "+
			"check its quotes, paramDelimiter, and skipLines if other lines precede the header", width, columns))
	}
	for len(r.columns.keys) < width {
		r.columns.add(unnamed(len(r.columns.keys)))
	}
	r.values = r.values[:0]
	if r.format.options.RawRows {
		return record.Record{Payload: row.raw, Line: row.line}
	}
	limits := r.format.limits
	if n := len(row.raw); n+n/4 > cap(r.out) {
		r.out = make([]byte, 0, n+n/2+bufferSize) // at once, since append would leave much garbage
	}
	r.out = r.columns.appendObject(r.out[:0], row, width, r.syntax.quote, limits.Event)
	if len(r.out) > limits.Event {
		return r.reject(limits.TooLarge())
	}
	return record.Record{Payload: r.out, Line: row.line}
}

func (r *Reader) reject(reason string) record.Record {
	row, limit := &r.in.row, r.format.limits.Event
	reject := record.Record{Payload: row.raw, Line: row.line, Reject: reason, Truncated: row.huge || len(row.raw) > limit}
	if reject.Truncated {
		reject.Payload = row.raw[:min(len(row.raw), limit, excerptSize)]
	}
	return reject
}

func (r *Reader) invalidBytes() string {
	return "the row has bytes that are not valid " + r.charset + "; set charset to the one that the file was saved in, such as windows-1252"
}

// Columns are the names of the columns.
func (r *Reader) Columns() []string { return r.columns.names }

// Len is the number of cells in the last record.
func (r *Reader) Len() int { return min(len(r.in.row.cells), len(r.columns.names)) }

// Raw is the text of the last record.
func (r *Reader) Raw() []byte { return r.in.row.raw }

// Cell is a value of the last record.
func (r *Reader) Cell(index int) []byte {
	c := r.in.row.cells[index]
	if c.traits&doubled == 0 {
		return r.in.row.raw[c.from:c.to]
	}
	start := len(r.values)
	r.values = append(r.values, r.in.row.text(c, r.syntax.quote)...)
	return r.values[start:]
}

// LastLine is the last of the trailing lines that were skipped, once Next has returned io.EOF.
func (r *Reader) LastLine() []byte {
	if r.trailer == nil {
		return nil
	}
	return r.trailer.last
}
