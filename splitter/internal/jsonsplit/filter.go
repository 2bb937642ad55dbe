package jsonsplit

import "github.com/sftpipe/sftpipe/splitter/internal/jsonsplit/query"

// filterTest is a filter's test of a value that is still being read.
type filterTest struct {
	filter *query.Filter
	// pending gathers what the rest of the path finds inside the value. It is nil if the value itself is the result.
	pending *link
	// subset is an object with only the fields that the filter reads, so far without its closing brace. Testing that is
	// quicker than testing the value, and works on a value too large to hold. It is empty if the filter needs the value.
	subset []byte
	limit  int64
	// tooLarge says that the fields are larger than limit.
	tooLarge bool
}

// fieldless stands for any array or scalar before a filter that reads only fields.
var fieldless = []byte("[]")

// startTest starts the test of f by a filter, after which the path continues with next.
func (w *walker) startTest(f *frame, filter *query.Filter, next *step, marker *link) {
	needsValue := filter.Self
	if f.container() {
		needsValue = filter.Whole
	} else if next != nil {
		return
	}
	if !needsValue && (f.opener != '{' || len(filter.Fields) == 0) {
		if w.filters.Holds(filter, fieldless) {
			w.arrive(f, next, marker)
		}
		return
	}
	n := len(w.tests)
	if n == cap(w.tests) {
		w.tests = append(w.tests, filterTest{})
	}
	w.tests = w.tests[:n+1]
	t := &w.tests[n]
	*t = filterTest{filter: filter, subset: t.subset[:0], limit: w.maxWaiting}
	if next == nil {
		f.keep = max(f.keep, w.limit(marker))
		t.limit = max(w.limit(marker), minTested)
	} else {
		t.pending = w.queue.newLink(marker.kind)
		if marker.kind == linkContext {
			t.pending.slot = marker.slot
			t.pending.verdict = &verdict{outer: marker.verdict}
		}
		w.arrive(f, next, t.pending)
	}
	if needsValue {
		f.keep = max(f.keep, t.limit)
	} else {
		t.subset = append(t.subset, '{')
		w.matchers = append(w.matchers, matcher{test: n})
	}
	w.actions = append(w.actions, action{kind: actionFinishTest, marker: marker, test: n})
}

// minTested is how much of a record a filter may read however small events must be.
const minTested = 1 << 20

// collect keeps the member f if a filterTest of its parent reads it.
func (w *walker) collect(f *frame, n int) {
	t := &w.tests[n]
	for i := range t.filter.Fields {
		if w.named(t.filter.Fields[i].Name) && !t.tooLarge {
			f.keep = max(f.keep, t.limit)
			w.actions = append(w.actions, action{kind: actionCollect, test: n, field: i})
		}
	}
}

func (t *filterTest) add(field int, v value) {
	t.tooLarge = !v.within(t.limit - int64(len(t.subset)))
	if t.tooLarge {
		return
	}
	if len(t.subset) > 1 {
		t.subset = append(t.subset, ',')
	}
	t.subset = append(append(append(t.subset, t.filter.Fields[field].Quoted...), ':'), v.text...)
}

func (w *walker) finishTest(f *frame, v value, t *filterTest, marker *link) {
	subject, known := v.text, v.within(t.limit)
	if len(t.subset) > 0 {
		t.subset = append(t.subset, '}')
		subject, known = t.subset, !t.tooLarge
	}
	if t.pending == nil {
		// A value too large to test is too large to be an event, so it becomes a reject rather than vanish.
		if !known || w.holds(f, t.filter, subject) {
			w.deliver(f, v, marker)
		}
		return
	}
	switch outcome := t.pending.verdict; {
	case t.pending.next == t.pending && (outcome == nil || !outcome.awaited): // nothing depends on the verdict
	case !known:
		w.fail(f.line, "a filter reads more than maxDocumentSize (%d bytes) of this value; a path that filters only "+
			"the record itself streams, such as $.days[*].orders[?@.qty > 0]", w.limits.Document)
	case outcome != nil:
		outcome.decided = true
		outcome.passed = w.holds(f, t.filter, subject)
		w.awaited--
	case w.holds(f, t.filter, subject) && w.canTake(f, marker):
		w.queue.admit(t.pending, marker)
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
