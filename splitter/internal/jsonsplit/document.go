package jsonsplit

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"sort"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// document says where a held value lay in the input, so that the records found in it get their lines and contexts.
type document struct {
	offset    int64
	changes   []change
	firstLine int64
	// line is the line of the byte at position, which follows the records around.
	line     int64
	position int
}

// hold queues a value for evaluation in memory.
func (w *walker) hold(f *frame, raw value, marker *link) {
	if !raw.whole || w.scanner.Raw.OverLimit() {
		w.fault = w.tooLargeToHold(w.outermostHeld())
		return
	}
	if !w.canTake(f, marker) {
		return
	}
	l := w.queue.add(marker, linkDocument, f.context)
	l.document = &document{offset: f.offset, changes: w.changes, firstLine: f.line, line: f.line}
	if len(raw.text) > runSize && w.scanner.Raw.Depth() == 0 {
		l.data = raw.text
		w.scanner.Raw.ReleaseBuffer()
	} else {
		l.data = append(l.data, raw.text...)
	}
	w.queue.waiting += int64(len(l.data))
}

func (w *walker) outermostHeld() *frame {
	return &w.frames[slices.IndexFunc(w.frames, func(f frame) bool { return f.held })]
}

// preferSizeFault puts a held value's size before any later error, since how soon the scanner notices it depends on where reads end.
func (w *walker) preferSizeFault(err error) error {
	if w.scanner.Raw.OverLimit() {
		w.scanner.Err = nil
		return w.tooLargeToHold(w.outermostHeld())
	}
	return err
}

func (w *walker) tooLargeToHold(f *frame) *record.Fault {
	const reason = "the value that begins here is larger than maxDocumentSize (%d bytes), and jsonPath needs it in memory: %s"
	return &record.Fault{Line: f.line, Reason: fmt.Sprintf(reason, w.limits.Document, w.path.advice)}
}

// evaluate yields the records in a held value.
func (r *reading) evaluate(l *link) iter.Seq[record.Record] {
	return func(yield func(record.Record) bool) {
		emit := func(v []byte) bool { return yield(r.locate(l, v)) }
		r.held.Select(r.path.held, l.data, func(v []byte) bool {
			if !r.path.spread || v[0] != '[' {
				return emit(v)
			}
			// A path that spreads has selectors of names and indexes alone, so the evaluator holds no state to disturb.
			more := true
			r.held.Select(everyChild, v, func(element []byte) bool {
				more = emit(element)
				return more
			})
			return more
		})
	}
}

// locate makes a record of v, which is a slice of the held value.
func (r *reading) locate(l *link, v []byte) record.Record {
	d, at := l.document, cap(l.data)-cap(v)
	if at >= d.position {
		d.line += int64(bytes.Count(l.data[d.position:at], newline))
	} else {
		d.line -= int64(bytes.Count(l.data[at:d.position], newline))
	}
	d.position = at
	context := l.context
	if n := sort.Search(len(d.changes), func(i int) bool { return d.changes[i].offset > d.offset+int64(at) }); n > 0 {
		context = d.changes[n-1].context
	}
	r.probe.Load(v)
	r.probe.Compact.Open(int64(r.limits.Event))
	r.probe.Value(0) // checked as it was read
	text, whole := r.probe.Compact.Close()
	return r.record(text, d.line, !whole, context)
}
