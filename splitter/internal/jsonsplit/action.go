package jsonsplit

import (
	"github.com/sftpipe/sftpipe/splitter/internal/jsonsplit/scan"
)

// action is something to do once a value has been read to its end.
type action struct {
	kind   actionKind
	marker *link
	// test and field index the walker's tests and the fields of that test's filter.
	test, field int
}

type actionKind uint8

const (
	// actionDeliver makes the value a record, or a context value.
	actionDeliver actionKind = iota
	// actionHold queues the value for evaluation in memory.
	actionHold
	// actionCollect adds the value to a filterTest of its parent.
	actionCollect
	// actionFinishTest ends a filterTest.
	actionFinishTest
	// actionNameSeen notes that a marker's name has been seen, and is unlikely to come again.
	actionNameSeen
	// actionRelease frees a context link.
	actionRelease
)

// value is the compact text of a frame, or only its beginning.
type value struct {
	text  []byte
	whole bool
}

func (v value) within(limit int64) bool { return v.whole && int64(len(v.text)) <= limit }

// limit is the size of the largest value that a marker takes.
func (w *walker) limit(marker *link) int64 {
	if marker.kind == linkContext {
		return maxContext
	}
	return int64(w.limits.Event)
}

func (w *walker) runActions(f *frame) {
	var compact, raw value
	if f.keep >= 0 {
		compact.text, compact.whole = w.scanner.Compact.Close()
	}
	if f.held {
		raw.text, raw.whole = w.scanner.Raw.Close()
	}
	for i := f.actions; i < len(w.actions); i++ {
		switch d := &w.actions[i]; d.kind {
		case actionDeliver:
			w.deliver(f, compact, d.marker)
		case actionHold:
			w.hold(f, raw, d.marker)
		case actionCollect:
			w.tests[d.test].add(d.field, compact)
		case actionFinishTest:
			w.finishTest(f, compact, &w.tests[d.test], d.marker)
		case actionNameSeen:
			d.marker.expectsMore = false
		case actionRelease:
			w.queue.remove(d.marker)
		}
	}
	if f.held && w.scanner.Raw.Depth() == 0 {
		w.changes = nil
	}
}

func (w *walker) deliver(f *frame, v value, marker *link) {
	fits := v.within(w.limit(marker))
	switch {
	case marker.kind == linkContext && fits:
		w.setContext(marker, v.text)
	case marker.kind == linkContext:
		w.fail(f.line, "the context path %q selects a value larger than %d bytes", w.path.context[marker.slot].text, maxContext)
	case !w.canTake(f, marker):
	case fits:
		w.queue.put(marker, v.text, f.line, false, f.context)
	default:
		w.queue.put(marker, head(v.text, w.limits.Event), f.line, true, f.context)
	}
}

// head is what a reject shows of a record that is larger than limit.
func head(text []byte, limit int) []byte { return text[:min(len(text), limit, scan.HeadSize)] }

// canTake reports whether a marker can still take records, and fails the file if not.
func (w *walker) canTake(f *frame, marker *link) bool {
	if marker.abandoned {
		w.fail(f.line, "by the order of jsonPath, this match goes before earlier ones that were too many to hold back; "+
			"raise maxDocumentSize (%d bytes), or use a path that follows the file: spell out the way down in place of .., "+
			"as in $.data.orders[*], and list a union's parts in the file's order", w.limits.Document)
	}
	return !marker.abandoned
}
