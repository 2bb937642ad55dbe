package table

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// Header says whether a table's first row names its columns.
type Header uint8

// With HeaderUnknown the rows must show which it is.
const (
	HeaderUnknown Header = iota
	HeaderPresent
	HeaderAbsent
)

// Options describe a kind of table.
type Options struct {
	Header Header
	// Names name the columns.
	Names []string
	// FieldColumns are names that a header is expected to have.
	FieldColumns []string
	// GuessTitles, GuessFooters and GuessComments are true unless an option settles what they would guess.
	GuessTitles, GuessFooters, GuessComments bool
	// MixedRows means that rows are of several types, so that none is judged by the others.
	MixedRows bool
	// Text passes rows on untouched, and ignores their cells.
	Text bool
	// Fixed is set, with Text, for a fixed-width file.
	Fixed *Fixed
	// RawRows checks rows as usual, but builds no JSON.
	RawRows bool
	// Version1 reads as the first version of the splitter's rules did, to finish a file that was begun under them.
	Version1 bool
	Limits   record.Limits
}

// State is what a Reader needs to resume after a record.
type State struct {
	Position
	// Short tells that a row so far had fewer values than there are columns.
	Short bool
}

// Reader gives the records of one table. It keeps the invariants of package record.
type Reader struct {
	options *Options
	notes   *record.Notes
	queue   queue
	buffers *buffers // nil once closed

	started      bool
	types        []Type // set by RestoreTypes
	header       []byte
	columns      *columns
	body         *body // nil if every row is a record
	short        bool
	recordLength int // of a fixed-width record, if it is known

	// Of the last record: the row, and its cells in the order of the columns.
	row       *Row
	judged    Row
	cells     []Cell
	reordered []Cell
	out       []byte
	result    record.Record // a field, since copying it from call to call is a tenth of a short row's time
	end       Position
}

// buffers are shared between tables, since allocating them would be a large part of a small one's cost.
type buffers struct {
	sample RowStore
	queued [16]*Row
	body   body
	out    [1 << 10]byte
}

var bufferPool = sync.Pool{New: func() any { return new(buffers) }}

// NewReader reads the rows of source, and tells notes what it skips. The caller closes it.
func NewReader(source Source, o *Options, notes *record.Notes) *Reader {
	b := bufferPool.Get().(*buffers)
	return &Reader{options: o, notes: notes, queue: queue{source: source}, buffers: b, out: b.out[:0]}
}

// Close gives the buffers back. Neither the Reader nor its last record may be used afterwards.
func (r *Reader) Close() {
	if r.buffers == nil {
		return
	}
	r.buffers.sample.Reset()
	clear(r.buffers.queued[:])
	r.buffers.body = body{}
	bufferPool.Put(r.buffers)
	*r = Reader{}
}

// Resume learns the layout from the head of the table, and then calls seek, which moves the Source to a state.
// It must come before Next.
func (r *Reader) Resume(at State, seek func() error) error {
	err := r.start()
	if err == io.EOF {
		return &record.Fault{Reason: "the file has no records, so it is not the one that was begun"}
	}
	if err != nil {
		return err
	}
	if len(r.queue.rows) == 0 {
		r.queue.extend() // the Source, too, must have read its head
	}
	if err := r.readFailure(); err != nil {
		return err
	}
	r.queue = queue{source: r.queue.source}
	r.short = at.Short
	return seek()
}

// State is the state after the last record. There is none after a row without a line end, which may yet grow.
func (r *Reader) State() (State, bool) {
	return State{Position: r.end, Short: r.short}, !r.result.Unended
}

// Unnamed tells whether columns were numbered for want of names.
func (r *Reader) Unnamed() bool {
	return r.columns != nil && r.columns.unnamed && r.row != nil && !r.options.MixedRows
}

// Columns are the names of the columns.
func (r *Reader) Columns() []string { return r.columns.names }

// Len is the number of cells in the last record.
func (r *Reader) Len() int { return min(len(r.cells), len(r.columns.names)) }

// Cell is a value of the last record.
func (r *Reader) Cell(index int) []byte { return r.row.Text[r.cells[index].From:r.cells[index].To] }

// Type is that of a cell of the last record.
func (r *Reader) Type(index int) Type { return r.cells[index].Type }

// Raw is the text of the last record.
func (r *Reader) Raw() []byte { return r.row.Raw }

// Next returns the next record, or io.EOF after the last. It must not be called after an error.
func (r *Reader) Next() (record.Record, error) {
	if !r.started {
		if err := r.start(); err != nil {
			return record.Record{}, err
		}
	}
	for {
		row, err := r.take()
		if err != nil {
			return record.Record{}, err
		}
		r.row = row
		var v verdict
		if r.body != nil && !r.body.isOrdinary(row) {
			r.judged = *row // the Source reuses its own if following reads on
			r.row = &r.judged
			v = r.body.judge(r.row, r.following)
			if err := r.readFailure(); err != nil {
				return record.Record{}, err
			}
		}
		switch v.action {
		case skip:
			r.notes.Skip(v.text, r.row.Raw)
		case skipToEnd:
			r.skipFooter(v.text)
		case fail:
			return record.Record{}, &record.Fault{Line: r.row.Line, Reason: v.text}
		default:
			if fault := r.measure(); fault != nil {
				return record.Record{}, fault
			}
			r.makeRecord(v.text)
			return r.result, nil
		}
	}
}

// take returns the next row that is not a comment.
func (r *Reader) take() (*Row, error) {
	for {
		row, err := r.queue.take()
		if err != nil || !row.Comment {
			return row, err
		}
		r.notes.Skip("comment", row.Raw)
	}
}

// readFailure is an error that stopped a look ahead and is no fault in the content. What was seen is then incomplete.
func (r *Reader) readFailure() error {
	if _, inContent := errors.AsType[*record.Fault](r.queue.err); inContent || r.queue.err == io.EOF {
		return nil
	}
	return r.queue.err
}

// following counts the lines after the current row if none of them looks like a record.
func (r *Reader) following() (lines int, allFooters bool) {
	const maxFooters = 40
	size := 0
	for i := 0; i < maxFooters && size < SampleSize; i++ {
		if i == len(r.queue.rows) {
			if i == 0 {
				r.judged = *r.judged.Clone()
			}
			if !r.queue.extend() {
				return lines, r.queue.err == io.EOF
			}
		}
		next := r.queue.rows[i]
		if !r.body.mayBeFooter(next) {
			break
		}
		size += len(next.Raw)
		lines = int(next.Preceding - r.row.Preceding)
	}
	return 0, false
}

func (r *Reader) skipFooter(kind string) {
	r.notes.SkipAtEnd(kind, r.row.Raw)
	for _, row := range r.queue.rows {
		r.notes.SkipAtEnd("footer", row.Raw)
	}
	r.queue.rows = nil
}

// measure fails a last row that has no line end and is the first to be short.
func (r *Reader) measure() *record.Fault {
	row, o := r.row, r.options
	if o.Fixed != nil {
		return r.measureFixed(row)
	}
	if o.Text || o.MixedRows || len(row.Cells) == 0 || len(row.Cells) >= r.columns.width {
		return nil
	}
	if row.Unended && !r.short {
		return &record.Fault{Line: row.Line, CutOff: true, Reason: fmt.Sprintf(
			"the file looks cut off: its last row has %d of %d values and no line end; if that is a trailer, set skipTrailingLines to 1",
			len(row.Cells), r.columns.width)}
	}
	r.short = true
	return nil
}

// makeRecord makes an event of the current row, or a reject if there is a reason for one.
func (r *Reader) makeRecord(reason string) {
	row, o := r.row, r.options
	r.end = row.End
	r.result.Payload = row.Raw
	r.result.Line = row.Line
	r.result.Unended = row.Unended
	r.result.Reject = ""
	r.result.Truncated = false
	switch {
	case row.Truncated || len(row.Raw) > o.Limits.Event:
		r.reject(o.Limits.TooLarge())
	case row.Flaw != "":
		r.reject(row.Flaw)
	case reason != "":
		r.reject(reason)
	case !o.Text:
		r.makeObject()
	}
}

func (r *Reader) makeObject() {
	row, c, o := r.row, r.columns, r.options
	width := c.width
	if o.MixedRows && c.unnamed {
		width = len(row.Cells)
	} else if len(row.Cells) > width {
		width = max(width, row.span())
	}
	if width > len(c.names) {
		if !c.unnamed && !o.MixedRows {
			r.reject(surplusValues(row, width, c.width))
			return
		}
		c.growTo(width)
	}
	if r.types != nil {
		row.restoreTypes(r.types)
	}
	r.cells = row.Cells
	if c.order != nil {
		r.reordered = c.reorder(row.Cells, r.reordered)
		r.cells = r.reordered
	}
	if o.RawRows {
		return
	}
	first := 0
	for first < min(c.margin, len(row.Cells)) && row.isEmpty(first) {
		first++
	}
	if n := len(row.Raw); n+n/4 > cap(r.out) {
		r.out = make([]byte, 0, n+n/2+1024) // at once, since append would leave much garbage
	}
	r.out = appendObject(r.out[:0], c.keys[first:width], row.Text, r.cells[first:], o.Limits.Event)
	if len(r.out) > o.Limits.Event {
		r.reject(o.Limits.TooLarge())
		return
	}
	r.result.Payload = r.out
}

func surplusValues(row *Row, values, columns int) string {
	there := fmt.Sprintf("are %d columns", columns)
	if columns == 1 {
		there = "is 1 column"
	}
	return fmt.Sprintf("the row has %d values but there %s; check its quotes and paramDelimiter%s, "+
		"and set skipLines or skipTrailingLines if the table has other lines around it", values, there, EscapeHint(row.Raw))
}

// ExcerptSize is how much is kept of a row that is too large.
const ExcerptSize = 4 << 10

func (r *Reader) reject(reason string) {
	raw, limit := r.row.Raw, r.options.Limits.Event
	r.result.Reject = reason
	r.result.Truncated = r.row.Truncated || len(raw) > limit
	if r.result.Truncated {
		r.result.Payload = raw[:min(len(raw), limit, ExcerptSize)]
	}
}
