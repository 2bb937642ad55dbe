package jsonsplit

import "github.com/sftpipe/sftpipe/splitter/internal/jsonsplit/query"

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
	*t = trial{filter: filter, sketch: t.sketch[:0], limit: w.patience}
	if next == nil {
		f.keep = max(f.keep, w.limit(lane))
		t.limit = max(w.limit(lane), minTested)
	} else {
		t.pending = w.queue.newLink(lane.kind)
		if lane.kind == linkContext {
			t.pending.slot, t.pending.verdict = lane.slot, &verdict{outer: lane.verdict}
		}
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
		if !known || w.holds(f, t.filter, subject) {
			w.deliver(f, v, lane)
		}
		return
	}
	switch outcome := t.pending.verdict; {
	case t.pending.next == t.pending && (outcome == nil || !outcome.awaited): // nothing depends on the verdict
	case !known:
		w.fail(f.line, "a filter reads more than maxDocumentSize (%d bytes) of this value; a path that filters only "+
			"the record itself streams, such as $.days[*].orders[?@.qty > 0]", w.limits.Document)
	case outcome != nil:
		outcome.decided, outcome.passed = true, w.holds(f, t.filter, subject)
		w.awaited--
	case w.holds(f, t.filter, subject) && w.inTime(f, lane):
		w.queue.admit(t.pending, lane)
	}
	w.queue.drop(t.pending)
}

// holds tests a value, and fails the file if that takes too many steps.
func (w *walker) holds(f *frame, filter *query.Filter, subject []byte) bool {
	passed := w.filters.Holds(filter, subject)
	if w.filters.Exhausted() {
		w.fail(f.line, tooManySteps)
		return false
	}
	return passed
}
