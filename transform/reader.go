package transform

import (
	"bytes"
	"context"
	"io"
	"slices"

	"github.com/sftpipe/sftpipe/splitter"
)

// Position is the place after an event or a reject, with all that is needed to resume there.
type Position struct {
	splitter.Position
	// Filtered is the number of records that FilterRecord has skipped up to there.
	Filtered int64 `json:"filtered,omitempty"`
}

// Summary is what a Reader noticed. It is complete once Next has returned io.EOF.
type Summary struct {
	splitter.Summary
	// Filtered is the number of records that FilterRecord skipped, or whose type is not published.
	Filtered int64
}

// Reader gives the events and rejects of one file. It is not safe for concurrent use.
//
// Their numbers rise, with gaps for filtered and grouped records. A group has the number of its last record, the line
// and context of its first, and Last set if only the end of the file ended it.
type Reader struct {
	records   *splitter.Reader
	converter converter
	groups    *grouper // nil without GroupBy and GroupSize
	current   output   // with groups, what Next has just returned
	origin    *Origin  // of the record that was read last, if it is a reject
	repair    *repair  // nil unless rejects are read again
	filtered  int64
	err       error
}

// Split reads the file env.Name from r. Nothing is read before the first call of Next. The caller closes the Reader.
func (t *Transformer) Split(env Env, r io.Reader) *Reader {
	return t.newReader(env, t.splitter.Split(env.Name, r))
}

// Resume is Split, but begins after a position that a Transformer with the same Fingerprint gave for the same file.
func (t *Transformer) Resume(env Env, r io.ReadSeeker, at Position) *Reader {
	reader := t.newReader(env, t.splitter.Resume(env.Name, r, at.Position))
	reader.filtered = at.Filtered
	return reader
}

func (t *Transformer) newReader(env Env, records *splitter.Reader) *Reader {
	env.Context = records.Context
	r := &Reader{records: records, converter: converter{transformer: t, records: records, env: env}}
	if len(t.recordTypes) > 0 {
		r.converter.types = &typeTracker{transformer: t}
		r.converter.env.Context = r.converter.types.context
	}
	if t.groupKey != nil || t.options.GroupSize > 0 {
		r.groups = newGrouper(t)
	}
	if t.trailer != nil || t.split.Validate && len(t.options.given()) > 0 {
		records.Precheck(&precheck{records: &r.converter})
	}
	return r
}

// StopWith makes Next fail with the context's error once that is done. It must come before Next.
func (r *Reader) StopWith(ctx context.Context) { r.records.StopWith(ctx) }

// EndGroupsAt makes groups end at the records with these numbers. It must come before Next. When a file has grown,
// pass the numbers of the groups that were marked Last, so that what was delivered is read the same again.
func (r *Reader) EndGroupsAt(numbers ...int64) {
	if r.groups != nil {
		r.groups.endAt = numbers
	}
}

// Next returns the next event or reject, or io.EOF after the last. Once it has returned an error it returns that again.
// A fault in the file is a [*splitter.Error].
func (r *Reader) Next() (record splitter.Record, err error) {
	if r.err != nil {
		return splitter.Record{}, r.err
	}
	if r.groups != nil {
		record, err = r.nextGrouped()
	} else {
		err = r.readRecord(&record)
	}
	if err == nil && record.Reject != "" && r.converter.transformer.split.StopOnException {
		err = r.fault(record.Entry, record.Line, record.Reject)
	}
	if err != nil {
		r.err = err
		return splitter.Record{}, err
	}
	return record, nil
}

// readRecord reads up to the next record that is not filtered.
func (r *Reader) readRecord(record *splitter.Record) (err error) {
	for {
		*record, err = r.records.Next()
		if err != nil {
			return err
		}
		wasEvent := record.Reject == ""
		onlyContext := r.repair != nil && !r.repair.begin(record, r.records)
		if err := r.converter.begin(record); err != nil {
			return r.fault(record.Entry, 0, err.Error())
		}
		if r.repair != nil {
			r.repair.checkContext(&r.converter, record)
		}
		keep := r.converter.convert(record)
		switch {
		case onlyContext:
		case !keep:
			r.filtered++
		case record.Reject != "":
			r.origin = r.converter.origin(wasEvent)
			return nil
		default:
			r.origin = nil
			return nil
		}
	}
}

func (r *Reader) nextGrouped() (splitter.Record, error) {
	for !r.groups.take(&r.current) {
		var next output
		err := r.readRecord(&next.record)
		if err == io.EOF && r.groups.endFile() {
			continue
		}
		if err != nil {
			return splitter.Record{}, err
		}
		next.origin = r.origin
		next.position, next.resumable = r.position()
		r.groups.add(&next, &r.converter)
	}
	return r.current.record, nil
}

func (r *Reader) fault(entry string, line int64, reason string) error {
	return &splitter.Error{File: r.converter.env.Name, Entry: entry, Line: line, Reason: reason}
}

// Position is the place after what Next has just returned, if Resume can seek to it. Without one, read the file from
// an earlier position or from its start, and skip by number.
func (r *Reader) Position() (Position, bool) {
	switch {
	case r.err != nil:
		return Position{}, false
	case r.groups != nil:
		return r.current.position, r.current.resumable
	}
	return r.position()
}

func (r *Reader) position() (Position, bool) {
	at, ok := r.records.Position()
	return Position{Position: at, Filtered: r.filtered}, ok && !r.converter.transformer.carriesContext
}

// Context is the value of ${context.NAME} for what Next has just returned.
func (r *Reader) Context(name string) string {
	if r.groups == nil {
		return r.converter.env.Context(name)
	}
	i := slices.Index(r.converter.transformer.contextNames, name)
	if i < 0 || i >= len(r.current.context) {
		return ""
	}
	return r.current.context[i]
}

// ContentType is the media type of the event that Next has just returned.
func (r *Reader) ContentType() string {
	c := &r.converter
	switch {
	case r.groups != nil || c.makesJSON():
		return "application/json"
	case c.format == xmlFormat && bytes.HasPrefix(c.original, []byte("<")): // not the value of an attribute or of text
		return "application/xml"
	case r.records.FileType() == splitter.Binary:
		return "application/octet-stream"
	}
	return "text/plain; charset=utf-8"
}

// Summary tells what was noticed so far. It may be called after Close.
func (r *Reader) Summary() Summary {
	summary := Summary{Summary: r.records.Summary(), Filtered: r.filtered}
	// Fields give the columns their names.
	summary.Unnamed = summary.Unnamed && r.converter.transformer.event == nil
	return summary
}

// Close releases buffers and the temporary file. It does not close the underlying reader.
func (r *Reader) Close() error { return r.records.Close() }
