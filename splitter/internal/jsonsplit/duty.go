package jsonsplit

import (
	"github.com/sftpipe/sftpipe/splitter/internal/jsonsplit/query"
	"github.com/sftpipe/sftpipe/splitter/internal/jsonsplit/scan"
)

// duty is something to do once a value has been read to its end.
type duty struct {
	kind dutyKind
	lane *link
	// trial and field index the walker's trials and the fields of that trial's filter.
	trial, field int
}

type dutyKind uint8

const (
	// dutyDeliver makes the value a record, or a context value.
	dutyDeliver dutyKind = iota
	// dutyHold queues the value for evaluation in memory.
	dutyHold
	// dutyCollect adds the value to a trial of its parent.
	dutyCollect
	// dutyJudge ends a trial.
	dutyJudge
	// dutySettle notes that a lane's name has been seen, and is unlikely to come again.
	dutySettle
	// dutyRelease frees a context link.
	dutyRelease
)

// value is the compact text of a frame, or only its beginning.
type value struct {
	text  []byte
	whole bool
}

func (v value) within(limit int64) bool { return v.whole && int64(len(v.text)) <= limit }

// limit is the size of the largest value that a lane takes.
func (w *walker) limit(lane *link) int64 {
	if lane.kind == linkContext {
		return maxContext
	}
	return int64(w.limits.Event)
}

func (w *walker) discharge(f *frame) {
	var compact, raw value
	if f.keep >= 0 {
		compact.text, compact.whole = w.scanner.Compact.Close()
	}
	if f.held {
		raw.text, raw.whole = w.scanner.Raw.Close()
	}
	for i := f.duties; i < len(w.duties); i++ {
		switch d := &w.duties[i]; d.kind {
		case dutyDeliver:
			w.deliver(f, compact, d.lane)
		case dutyHold:
			w.hold(f, raw, d.lane)
		case dutyCollect:
			w.trials[d.trial].add(d.field, compact)
		case dutyJudge:
			w.judge(f, compact, &w.trials[d.trial], d.lane)
		case dutySettle:
			d.lane.expectant = false
		case dutyRelease:
			w.queue.remove(d.lane)
		}
	}
	if f.held && w.scanner.Raw.Depth() == 0 {
		w.changes = nil
	}
}

func (w *walker) deliver(f *frame, v value, lane *link) {
	fits := v.within(w.limit(lane))
	switch {
	case lane.kind == linkContext && fits:
		w.setContext(lane, v.text)
	case lane.kind == linkContext:
		w.fail(f.line, "the context path %q selects a value larger than %d bytes", w.path.context[lane.slot].text, maxContext)
	case !w.inTime(f, lane):
	case fits:
		w.queue.put(lane, v.text, f.line, false, f.context)
	default:
		w.queue.put(lane, head(v.text, w.limits.Event), f.line, true, f.context)
	}
}

// head is what a reject shows of a record that is larger than limit.
func head(text []byte, limit int) []byte { return text[:min(len(text), limit, scan.HeadSize)] }

// inTime reports whether a lane can still take records, and fails the file if not.
func (w *walker) inTime(f *frame, lane *link) bool {
	if lane.overtaken {
		w.fail(f.line, "by the order of jsonPath, this match goes before earlier ones that were too many to hold back; "+
			"raise maxDocumentSize (%d bytes), or use a path that follows the file: spell out the way down in place of .., "+
			"as in $.data.orders[*], and list a union's parts in the file's order", w.limits.Document)
	}
	return !lane.overtaken
}

// trial is a filter's test of a value that is still being read.
type trial struct {
	filter *query.Filter
	// pending gathers what the rest of the path finds inside the value. It is nil if the value itself is the result.
	pending *link
	// sketch is an object with only the fields that the filter reads, so far without its closing brace. Testing that is
	// quicker than testing the value, and works on a value too large to hold. It is empty if the filter needs the value.
	sketch []byte
	limit  int64
	// blind says that the fields are larger than limit.
	blind bool
}

// fieldless stands for any array or scalar before a filter that reads only fields.
var fieldless = []byte("[]")

// examine starts the test of f by a filter, after which the path goes on with next.
func (w *walker) examine(f *frame, filter *query.Filter, next *step, lane *link) {
	needsValue := filter.Self
	if f.container() {
		needsValue = filter.Whole
	} else if next != nil {
		return
	}
	if !needsValue && (f.opener != '{' || len(filter.Fields) == 0) {
		if w.filters.Holds(filter, fieldless) {
			w.arrive(f, next, lane)
		}
		return
	}
	n := len(w.trials)
	if n == cap(w.trials) {
		w.trials = append(w.trials, trial{})
	}
	w.trials = w.trials[:n+1]
	t := &w.trials[n]
	*t = trial{filter: filter, sketch: t.sketch[:0], limit: w.limits.Document}
	if next == nil {
		f.keep = max(f.keep, w.limit(lane))
		t.limit = max(w.limit(lane), minTested)
	} else {
		t.pending = w.queue.newLink(lane.kind)
		t.pending.slot, t.pending.tentative = lane.slot, true
		w.arrive(f, next, t.pending)
	}
	if needsValue {
		f.keep = max(f.keep, t.limit)
	} else {
		t.sketch = append(t.sketch, '{')
		w.threads = append(w.threads, thread{trial: n})
	}
	w.duties = append(w.duties, duty{kind: dutyJudge, lane: lane, trial: n})
}

// minTested is how much of a record a filter may read however small events must be.
const minTested = 1 << 20

// collect keeps the member f if a trial of its parent reads it.
func (w *walker) collect(f *frame, n int) {
	t := &w.trials[n]
	for i := range t.filter.Fields {
		if w.named(t.filter.Fields[i].Name) && !t.blind {
			f.keep = max(f.keep, t.limit)
			w.duties = append(w.duties, duty{kind: dutyCollect, trial: n, field: i})
		}
	}
}

func (t *trial) add(field int, v value) {
	if t.blind = !v.within(t.limit - int64(len(t.sketch))); t.blind {
		return
	}
	if len(t.sketch) > 1 {
		t.sketch = append(t.sketch, ',')
	}
	t.sketch = append(append(append(t.sketch, t.filter.Fields[field].Quoted...), ':'), v.text...)
}

func (w *walker) judge(f *frame, v value, t *trial, lane *link) {
	subject, known := v.text, v.within(t.limit)
	if len(t.sketch) > 0 {
		t.sketch = append(t.sketch, '}')
		subject, known = t.sketch, !t.blind
	}
	if t.pending == nil {
		// A value too large to test is too large to be an event, so it becomes a reject rather than vanish.
		if !known || w.filters.Holds(t.filter, subject) {
			w.deliver(f, v, lane)
		}
		return
	}
	switch {
	case t.pending.next == t.pending && len(t.pending.data) == 0: // nothing depends on the verdict
	case !known:
		w.fail(f.line, "a filter reads more than maxDocumentSize (%d bytes) of this value; a path that filters only "+
			"the record itself streams, such as $.days[*].orders[?@.qty > 0]", w.limits.Document)
	case !w.filters.Holds(t.filter, subject):
	case lane.kind == linkContext:
		w.setContext(lane, t.pending.data)
	case w.inTime(f, lane):
		w.queue.admit(t.pending, lane)
	}
	w.queue.drop(t.pending)
}
