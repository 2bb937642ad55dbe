package table

import (
	"bytes"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// Fixed describes rows that are records of a fixed width.
type Fixed struct {
	// RecordLength is the number of characters in a record, or 0 if the options do not say.
	RecordLength int
	// FieldsWidth is the last position that a field reads, or 0.
	FieldsWidth int
}

// startFixed learns how long a whole record is, so that one that is cut off can be told.
func (r *Reader) startFixed() error {
	const (
		// sampleRows lines of equal length show the length of all.
		sampleRows = 3
		// A lone line that is longer than longLine is unlikely to be one record, even with a line end.
		longLine = 256
	)
	o, q := r.options.Fixed, &r.queue
	r.recordLength = o.RecordLength
	if o.RecordLength > 0 {
		return nil
	}
	var lengths []int
	for len(lengths) < sampleRows && q.extend() {
		lengths = append(lengths, utf8.RuneCount(q.rows[len(q.rows)-1].Raw))
	}
	if err := r.readFailure(); err != nil {
		return err
	}
	if len(lengths) == sampleRows && lengths[0] == lengths[1] && lengths[1] == lengths[2] && !r.options.MixedRows {
		r.recordLength = lengths[0]
	}
	if len(lengths) != 1 || q.err != io.EOF || o.FieldsWidth == 0 {
		return nil
	}
	only := q.rows[0]
	length := utf8.RuneCount(bytes.TrimRight(only.Raw, " "))
	if only.Truncated || length >= 2*o.FieldsWidth && (only.Unended || length > longLine) {
		return &record.Fault{Line: only.Line, Reason: fmt.Sprintf(
			"the file is one line, which is far longer than the %d characters that the fields read; set recordLength to the length of a record", o.FieldsWidth)}
	}
	return nil
}

// measureFixed fails a last record that has no line end and is the first to be too short.
func (r *Reader) measureFixed(row *Row) *record.Fault {
	switch {
	case r.short || row.Truncated:
	case !row.Unended:
		r.short = len(row.Raw) < r.recordLength
	case utf8.RuneCount(row.Raw) < r.recordLength:
		return &record.Fault{Line: row.Line, CutOff: true, Reason: fmt.Sprintf(
			"the file looks cut off: its last record has %d of %d characters and no line end; if that is a trailer, set skipTrailingLines to 1",
			utf8.RuneCount(row.Raw), r.recordLength)}
	}
	return nil
}
