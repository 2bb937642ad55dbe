package jsonsplit

import (
	"io"
	"iter"
	"os"
	"sync"

	"github.com/sftpipe/sftpipe/splitter/internal/jsonsplit/query"
	"github.com/sftpipe/sftpipe/splitter/internal/jsonsplit/scan"
	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// minWaiting keeps a small limit on documents from failing paths that are streamed.
const minWaiting = 4 << 20

const tooManySteps = "jsonPath takes more than the limit of 500 million steps, plus 100 for each byte, on the value that begins here; " +
	"a filter that compares each value with many others, as @.id in $.ids does, is better left to a consumer"

var (
	newline    = []byte("\n")
	everyChild = []query.Segment{{Selectors: []query.Selector{{Kind: query.Wildcard}}}}
	readings   = sync.Pool{New: func() any { return new(reading) }}
)

// Reader returns the records of one file. It serves one goroutine.
type Reader struct {
	reading *reading
	err     error
	// content says that the file had a value, and found that a record came of it.
	content, found bool
}

// reading is the state of a Reader that is worth reusing.
type reading struct {
	walker
	layout
	// probe reads text that is already in memory.
	probe scan.Scanner
	held  query.Evaluator
	// pull and stop drive the evaluation of the document at the front of the queue.
	pull func() (record.Record, bool)
	stop func()
}

// Reader splits r, which is UTF-8 without a byte order mark. With lines, the file's name says that it is JSON Lines.
// The Reader must be closed.
func (p *Path) Reader(r io.Reader, lines bool, limits record.Limits) *Reader {
	g := readings.Get().(*reading)
	g.path = p
	g.limits = limits
	g.maxWaiting = max(limits.Document, minWaiting)
	g.context = noContext
	if len(p.context) > 0 {
		g.context = &snapshot{values: make([]contextValue, len(p.context))}
	}
	g.layout = layout{declared: lines, fresh: true}
	g.scanner.Reset(r)
	g.reset()
	return &Reader{reading: g}
}

// Next returns the next record. It ends with io.EOF, a *record.Fault, or the error of a read, and then repeats that.
func (r *Reader) Next() (record.Record, error) {
	if r.err != nil {
		return record.Record{}, r.err
	}
	rec, err := r.reading.next()
	r.err = err
	r.content = r.reading.begun
	r.found = r.found || err == nil
	return rec, err
}

// Unselected reports, after io.EOF, that the file had content and the path selected nothing.
func (r *Reader) Unselected() bool { return r.content && !r.found }

// Close returns the Reader's buffers for reuse, which ends the life of the last record.
func (r *Reader) Close() {
	g := r.reading
	if g == nil {
		return
	}
	r.reading = nil
	r.err = os.ErrClosed
	g.endEvaluation()
	g.reset()
	g.scanner.Reset(nil)
	g.probe.Load(nil)
	g.tests = nil
	g.filters = query.Evaluator{}
	g.held = query.Evaluator{}
	readings.Put(g)
}

func (r *reading) next() (record.Record, error) {
	for {
		var err error
		front := r.queue.root.next
		if r.awaited > 0 {
			front = &r.queue.root
		}
		switch {
		case front.kind == linkRun && front.read < len(front.data):
			payload, line, truncated := front.take()
			return r.record(payload, line, truncated, front.context), nil
		case front.kind == linkRun:
			r.queue.remove(front)
		case front.kind == linkDocument:
			if r.pull == nil {
				r.pull, r.stop = iter.Pull(r.evaluate(front))
			}
			if rec, ok := r.pull(); ok {
				return rec, nil
			}
			r.endEvaluation()
			if r.held.Exhausted() {
				return record.Record{}, &record.Fault{Line: front.document.firstLine, Reason: tooManySteps}
			}
			r.queue.remove(front)
		case r.queue.waiting > 0 && r.queue.abandonFront(r.maxWaiting):
		case r.queue.waiting > r.maxWaiting:
			r.fail(r.scanner.Line(), "more than maxDocumentSize (%d bytes) of records wait for a filter on a value around them; "+
				"a path that filters only the record itself streams, such as $.days[*].orders[?@.qty > 0]", r.limits.Document)
			return record.Record{}, r.fault
		case len(r.frames) > 0:
			err = r.advance()
		default:
			var rec record.Record
			var ok bool
			rec, ok, err = r.between()
			if ok {
				return rec, nil
			}
		}
		if err != nil {
			return r.rejectLongLine(r.preferSizeFault(err))
		}
	}
}

func (r *reading) endEvaluation() {
	if r.stop != nil {
		r.stop()
		r.pull = nil
		r.stop = nil
	}
}

func (r *reading) record(payload []byte, line int64, truncated bool, context *snapshot) record.Record {
	rec := record.Record{Payload: payload, Line: line, Truncated: truncated, Context: context.settled()}
	if truncated {
		rec.Reject = r.limits.TooLarge()
	}
	return rec
}
