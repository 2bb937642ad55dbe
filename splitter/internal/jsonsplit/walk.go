package jsonsplit

import (
	"fmt"

	"github.com/sftpipe/sftpipe/splitter/internal/jsonsplit/query"
	"github.com/sftpipe/sftpipe/splitter/internal/jsonsplit/scan"
	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// maxMatchers bounds the ways in which a path such as $..a..a..a may be under way at once.
const maxMatchers = 600_000

// walker follows the record path and the context paths through one top-level value, a child at a time. It enters only the
// arrays and objects in which a path is under way, and has the scanner skip everything else.
type walker struct {
	path   *Path
	limits record.Limits
	// maxWaiting is how much memory the records that wait for their turn may take.
	maxWaiting int64
	scanner    scan.Scanner
	queue      queue
	filters    query.Evaluator

	// frames are the values being read, outermost first. Each owns the top of the other three stacks.
	frames   []frame
	matchers []matcher
	actions  []action
	tests    []filterTest
	// name is that of the member being read, unless nameTooLong says that it is too long to be one that is looked for.
	name        []byte
	nameTooLong bool

	context *snapshot
	// hasRecordMember says that the path's recordMember has been seen in the current top-level value.
	hasRecordMember bool
	// changes lists the contexts that began inside the values being held.
	changes []change
	// awaited counts the verdicts on which the context depends. No record leaves until it is 0.
	awaited int
	fault   *record.Fault
}

// frame is a value that is being read.
type frame struct {
	// opener is its first byte.
	opener byte
	// held says that it is on the raw recorder, and keep how much of it is on the compact one.
	held bool
	keep int64
	// children counts the children begun.
	children int64
	line     int64
	offset   int64
	context  *snapshot
	// matchers, actions and tests are where its part of each stack begins.
	matchers, actions, tests int
}

// matcher is something to try on each child of a frame: a selector, the descent of a descendant segment if selector is nil,
// or the collecting of a filterTest's fields if step is nil too.
type matcher struct {
	step     *step
	selector *query.Selector
	marker   *link
	// owner says that the marker was opened for this matcher, and closes with it.
	owner bool
	test  int
}

func (w *walker) reset() {
	if cap(w.matchers)+cap(w.actions) > record.MaxDepth {
		w.frames = nil
		w.matchers = nil
		w.actions = nil
	}
	clear(w.frames[:cap(w.frames)])
	clear(w.matchers[:cap(w.matchers)])
	clear(w.actions[:cap(w.actions)])
	w.frames = w.frames[:0]
	w.matchers = w.matchers[:0]
	w.actions = w.actions[:0]
	w.tests = w.tests[:0]
	w.changes = nil
	w.awaited = 0
	w.fault = nil
	w.queue.reset()
}

// start begins a top-level value.
func (w *walker) start() error {
	w.exclude(nil, 0) // a broken line may have ended inside a repetition
	w.hasRecordMember = false
	f := w.push()
	w.arrive(f, w.path.first, &w.queue.root)
	for slot, c := range w.path.context {
		l := w.queue.newLink(linkContext)
		l.slot = slot
		w.arrive(f, c.first, l)
		w.actions = append(w.actions, action{kind: actionRelease, marker: l})
	}
	return w.outcome(w.read(f))
}

// advance reads the next child of the innermost frame, or its end.
func (w *walker) advance() error {
	s, parent := &w.scanner, &w.frames[len(w.frames)-1]
	more, ok := s.More(parent.opener, parent.children == 0)
	if !more {
		if ok {
			w.pop(parent)
		}
		return w.outcome(ok)
	}
	if parent.opener == '{' && (!w.readName() || !s.Colon()) {
		return s.Err
	}
	if member := w.path.recordMember; member != nil && len(w.frames) == 1 && parent.opener == '{' && w.named(*member) {
		w.hasRecordMember = true
	}
	index, first := parent.children, parent.matchers
	parent.children++
	f := w.push()
	for i := first; i < f.matchers; i++ {
		w.try(&w.matchers[i], f, index)
	}
	return w.outcome(w.read(f))
}

func (w *walker) outcome(scanned bool) error {
	switch {
	case !scanned:
		return w.scanner.Err
	case w.fault != nil:
		return w.fault
	}
	return nil
}

func (w *walker) fail(line int64, format string, args ...any) {
	if w.fault == nil {
		w.fault = &record.Fault{Line: line, Reason: fmt.Sprintf(format, args...)}
	}
}

func (w *walker) readName() bool {
	s := &w.scanner
	if name, ok := s.PlainName(); ok {
		w.nameTooLong = len(name) > w.path.longestName
		if !w.nameTooLong {
			w.name = append(w.name[:0], name...)
		}
		return true
	}
	s.Compact.Open(int64(w.path.longestName*len(`\u0000`) + len(`""`)))
	if !s.Name() {
		return false
	}
	quoted, whole := s.Compact.Close()
	w.nameTooLong = !whole
	if whole {
		w.name = query.AppendString(w.name[:0], quoted)
	}
	return true
}

func (w *walker) named(name string) bool { return !w.nameTooLong && string(w.name) == name }

func (w *walker) push() *frame {
	w.frames = append(w.frames, frame{})
	f, s := &w.frames[len(w.frames)-1], &w.scanner
	f.opener = s.Peek()
	f.keep = -1
	f.line = s.Line()
	f.offset = s.Offset()
	f.context = w.context
	f.matchers = len(w.matchers)
	f.actions = len(w.actions)
	f.tests = len(w.tests)
	return f
}

// read enters the value if a path continues inside it, and else consumes it whole.
func (w *walker) read(f *frame) bool {
	s := &w.scanner
	if f.keep >= 0 {
		s.Compact.Open(f.keep)
	}
	if f.held {
		s.Raw.Open(w.limits.Document)
	}
	enters := len(w.matchers) > f.matchers
	if len(w.path.context) > 0 && !w.path.unscopedContext && f.container() && (enters || s.Raw.Depth() > 0) {
		w.excludeEarlier(f)
	}
	if enters {
		return s.Enter(len(w.frames) - 1)
	}
	if !s.Value(len(w.frames) - 1) {
		return false
	}
	w.pop(f)
	return true
}

func (w *walker) pop(f *frame) {
	for i := f.matchers; i < len(w.matchers); i++ {
		w.closeMarker(&w.matchers[i])
	}
	if len(w.actions) > f.actions {
		w.runActions(f)
	}
	if len(w.path.context) > 0 {
		w.exclude(f.context.excluded, w.scanner.Offset())
		if len(w.frames) == 1 {
			w.keepHeaderLine(f)
		}
	}
	w.matchers = w.matchers[:f.matchers]
	w.actions = w.actions[:f.actions]
	w.tests = w.tests[:f.tests]
	w.frames = w.frames[:len(w.frames)-1]
}

func (w *walker) closeMarker(t *matcher) {
	if t.owner {
		w.queue.remove(t.marker)
		t.marker = nil
		t.owner = false
	}
}

// try applies a parent's matcher to the child f. It may grow the stack of matchers, after which t is stale.
func (w *walker) try(t *matcher, f *frame, index int64) {
	s := t.selector
	switch {
	case t.step == nil:
		w.collect(f, t.test)
	case s == nil:
		w.arrive(f, t.step, t.marker)
	case s.Kind == query.Wildcard:
		w.arrive(f, t.step.next, t.marker)
	case s.Kind == query.Test:
		w.startTest(f, s.Filter, t.step.next, t.marker)
	case s.Kind == query.Name:
		if !w.named(s.Name) {
			return
		}
		marker, owner := t.marker, t.owner
		w.arrive(f, t.step.next, marker)
		if owner {
			marker.expectsMore = true
			w.actions = append(w.actions, action{kind: actionNameSeen, marker: marker})
		}
	case s.Kind == query.Index && index > s.Start, s.Kind == query.Slice && (index >= s.End || s.Step == 0):
		w.closeMarker(t)
	case index == s.Start, s.Kind == query.Slice && index > s.Start && (index-s.Start)%s.Step == 0:
		w.arrive(f, t.step.next, t.marker)
	}
}

// arrive notes that a path has reached the value f with the step st still to take, and that its results belong before marker.
func (w *walker) arrive(f *frame, st *step, marker *link) {
	switch {
	case st == nil, st.kind == stepSpread && f.opener != '[':
		f.keep = max(f.keep, w.limit(marker))
		w.actions = append(w.actions, action{kind: actionDeliver, marker: marker})
	case !f.container():
	case st.kind == stepHold:
		f.held = true
		w.actions = append(w.actions, action{kind: actionHold, marker: marker})
	case len(w.matchers) > maxMatchers:
		w.fail(f.line, "the path matches this deeply nested document in more than %d ways at once; use .. less often in jsonPath", maxMatchers)
	default:
		w.startMatchers(f, st, marker)
	}
}

// startMatchers starts a matcher for each selector that can match a child of f. RFC 9535 orders results by selector, and those of a
// value before those of its descendants, so every matcher but the last gets a marker of its own in front.
func (w *walker) startMatchers(f *frame, st *step, marker *link) {
	for i := range st.Selectors {
		s := &st.Selectors[i]
		if f.opener == '[' && s.Kind == query.Name || f.opener == '{' && (s.Kind == query.Index || s.Kind == query.Slice) {
			continue
		}
		t := matcher{step: st, selector: s, marker: marker}
		if marker.kind == linkMarker && (st.Descendant || i < len(st.Selectors)-1) {
			t.marker = w.queue.openMarker(marker, !st.Descendant)
			t.owner = true
		}
		w.matchers = append(w.matchers, t)
	}
	if st.Descendant {
		w.matchers = append(w.matchers, matcher{step: st, marker: marker})
	}
}

func (f *frame) container() bool { return isOpener(f.opener) }
