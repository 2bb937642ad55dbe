package table

import (
	"bytes"
	"io"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// start takes all that comes before the first record, and learns the columns.
func (r *Reader) start() error {
	r.started = true
	if r.options.Text {
		return r.startText()
	}
	sample := r.readSample()
	if err := r.readFailure(); err != nil {
		return err
	}
	layout := Analyze(sample, r.options)
	if layout.Question != nil {
		return r.explain(layout.Question)
	}
	for range layout.Titles {
		r.skipRow("title")
	}
	rows := layout.rows[layout.Titles:]
	var header *shape
	if layout.Header && len(rows) > 0 {
		header, rows = &rows[0], rows[1:]
	}
	if layout.units {
		rows = rows[1:]
	}
	body := &r.buffers.body
	body.learn(header, rows, r.queue.err == io.EOF, r.options)
	if !r.options.Version1 && !r.options.MixedRows && len(rows) > 0 {
		r.body = body
	}
	if header == nil {
		r.columns = columnsWithoutHeader(rows, r.options)
		return nil
	}
	if err := r.readHeader(*header, &body.profile); err != nil {
		return err
	}
	if layout.units {
		r.skipRow("units")
	}
	return nil
}

// readSample fills the queue with the head of the table, and returns its rows but for comments.
func (r *Reader) readSample() []*Row {
	const (
		// A table of long rows gets fewestRows even if they exceed SampleSize, up to largestSize.
		fewestRows  = 4
		largestSize = 1 << 20
	)
	q := &r.queue
	q.rows = r.buffers.queued[:0]
	q.store = &r.buffers.sample
	defer func() { q.store = nil }()
	rows, size := 0, 0
	for rows < SampleRows && size < largestSize && (size < SampleSize || rows < fewestRows) {
		if !q.extend() {
			if q.err != nil || rows > 0 {
				break
			}
			continue
		}
		last := q.rows[len(q.rows)-1]
		switch {
		case !last.Comment:
			rows++
		case rows == 0: // any number of comments may precede the table
			r.notes.Skip("comment", last.Raw)
			q.rows = nil
			continue
		}
		size += len(last.Raw)
	}
	// The last row is still the Source's own. If it is too large to copy, it is left out of the sample.
	sample := make([]*Row, 0, rows)
	if size < 2*largestSize || rows == 1 {
		q.copyLast()
	}
	for i, row := range q.rows {
		if !row.Comment && (q.lastIsCopy || i < len(q.rows)-1) {
			sample = append(sample, row)
		}
	}
	return sample
}

// explain prefers a fault that cut the sample short, since the question may be only its consequence.
func (r *Reader) explain(question *record.Fault) error {
	if r.queue.err != nil && r.queue.err != io.EOF {
		return r.queue.err
	}
	return question
}

// skipRow skips a row of the sample.
func (r *Reader) skipRow(kind string) {
	row, _ := r.take() // it is in the queue
	r.notes.Skip(kind, row.Raw)
}

func (r *Reader) readHeader(header shape, body *profile) error {
	_, _ = r.take() // it is in the queue
	if header.Flaw != "" {
		return headerFault(header.Row)
	}
	r.header = bytes.Clone(header.Raw)
	var fault *record.Fault
	r.columns, fault = columnsOfHeader(header, body, r.options)
	if fault != nil {
		return fault
	}
	if len(r.options.Names) > 0 && !r.options.expects(header) {
		r.notes.Skip("header", header.Raw)
	}
	return nil
}

func headerFault(header *Row) *record.Fault {
	if header.Truncated {
		return &record.Fault{Line: header.Line, Reason: "the first row is too large to be a header; check eventDelimiter and maxEventSize"}
	}
	return &record.Fault{Line: header.Line, Reason: header.Flaw}
}

func columnsWithoutHeader(rows []shape, o *Options) *columns {
	if len(o.Names) > 0 {
		return newColumns(o.Names)
	}
	c := &columns{unnamed: true, width: 1}
	for _, row := range rows {
		if row.width() > 0 {
			c.width = row.width()
			break
		}
	}
	c.growTo(c.width)
	return c
}

// startText skips the header of rows that are passed on as text. They have no cells, so nothing is guessed.
func (r *Reader) startText() error {
	if r.options.Header == HeaderPresent {
		if err := r.skipTextHeader(); err != nil {
			return err
		}
	}
	if r.options.Fixed != nil {
		return r.startFixed()
	}
	return nil
}

func (r *Reader) skipTextHeader() error {
	header, err := r.take()
	if err != nil {
		return err
	}
	if header.Flaw != "" {
		return headerFault(header)
	}
	r.header = bytes.Clone(header.Raw)
	r.notes.Skip("header", header.Raw)
	return nil
}
