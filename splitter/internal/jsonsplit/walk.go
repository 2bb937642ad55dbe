package jsonsplit

import (
	"fmt"

	"github.com/sftpipe/sftpipe/splitter/internal/jsonsplit/query"
	"github.com/sftpipe/sftpipe/splitter/internal/jsonsplit/scan"
	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// maxThreads bounds the ways in which a path such as $..a..a..a may be under way at once.
const maxThreads = 600_000

// walker follows the record path and the context paths through one top-level value, a child at a time. It enters only the
// arrays and objects in which a path is under way, and has the scanner pass over everything else.
type walker struct {
	path   *Path
	limits record.Limits
	// patience is how much memory the records that wait for their turn may take.
	patience int64
	scanner  scan.Scanner
	queue    queue
	filters  query.Evaluator

	// frames are the values being read, outermost first. Each owns the top of the other three stacks.
	frames  []frame
	threads []thread
	duties  []duty
	trials  []trial
	// name is that of the member being read, unless nameless says that it is too long to be one that is looked for.
	name     []byte
	nameless bool

	context *snapshot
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
	// held says that it is on the raw tape, and keep how much of it is on the compact one.
	held bool
	keep int64
	// children counts the children begun.
	children int64
	line     int64
	offset   int64
	context  *snapshot
	// threads, duties and trials are where its part of each stack begins.
	threads, duties, trials int
}

// thread is something to try on each child of a frame: a selector, the descent of a descendant segment if selector is nil,
// or the collecting of a trial's fields if step is nil too.
type thread struct {
	step     *step
	selector *query.Selector
	lane     *link
	// owner says that the lane was opened for this thread, and closes with it.
	owner bool
	trial int
}

func (w *walker) reset() {
	if cap(w.threads)+cap(w.duties) > record.MaxDepth {
		w.frames, w.threads, w.duties = nil, nil, nil
	}
	clear(w.frames[:cap(w.frames)])
	clear(w.threads[:cap(w.threads)])
	clear(w.duties[:cap(w.duties)])
	w.frames, w.threads, w.duties, w.trials = w.frames[:0], w.threads[:0], w.duties[:0], w.trials[:0]
	w.changes, w.awaited, w.fault = nil, 0, nil
	w.queue.reset()
}

// start begins a top-level value.
func (w *walker) start() error {
	f := w.push()
	w.arrive(f, w.path.first, &w.queue.root)
	for slot, c := range w.path.context {
		l := w.queue.newLink(linkContext)
		l.slot = slot
		w.arrive(f, c.first, l)
		w.duties = append(w.duties, duty{kind: dutyRelease, lane: l})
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
	index, first := parent.children, parent.threads
	parent.children++
	f := w.push()
	for i := first; i < f.threads; i++ {
		w.try(&w.threads[i], f, index)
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
		if w.nameless = len(name) > w.path.longestName; !w.nameless {
			w.name = append(w.name[:0], name...)
		}
		return true
	}
	s.Compact.Open(int64(w.path.longestName*len(`\u0000`) + len(`""`)))
	if !s.Name() {
		return false
	}
	quoted, whole := s.Compact.Close()
	if w.nameless = !whole; whole {
		w.name = query.AppendString(w.name[:0], quoted)
	}
	return true
}

func (w *walker) named(name string) bool { return !w.nameless && string(w.name) == name }

func (w *walker) push() *frame {
	w.frames = append(w.frames, frame{})
	f, s := &w.frames[len(w.frames)-1], &w.scanner
	f.opener = s.Peek()
	f.keep, f.line, f.offset, f.context = -1, s.Line(), s.Offset(), w.context
	f.threads, f.duties, f.trials = len(w.threads), len(w.duties), len(w.trials)
	return f
}

// read enters the value if a path goes on inside it, and else consumes it whole.
func (w *walker) read(f *frame) bool {
	s := &w.scanner
	if f.keep >= 0 {
		s.Compact.Open(f.keep)
	}
	if f.held {
		s.Raw.Open(w.limits.Document)
	}
	if len(w.threads) > f.threads {
		return s.Enter(len(w.frames) - 1)
	}
	if !s.Value(len(w.frames) - 1) {
		return false
	}
	w.pop(f)
	return true
}

func (w *walker) pop(f *frame) {
	for i := f.threads; i < len(w.threads); i++ {
		w.closeLane(&w.threads[i])
	}
	if len(w.duties) > f.duties {
		w.discharge(f)
	}
	w.threads, w.duties, w.trials = w.threads[:f.threads], w.duties[:f.duties], w.trials[:f.trials]
	w.frames = w.frames[:len(w.frames)-1]
}

func (w *walker) closeLane(t *thread) {
	if t.owner {
		w.queue.remove(t.lane)
		t.lane, t.owner = nil, false
	}
}

// try applies a parent's thread to the child f. It may grow the stack of threads, after which t is stale.
func (w *walker) try(t *thread, f *frame, index int64) {
	s := t.selector
	switch {
	case t.step == nil:
		w.collect(f, t.trial)
	case s == nil:
		w.arrive(f, t.step, t.lane)
	case s.Kind == query.Wildcard:
		w.arrive(f, t.step.next, t.lane)
	case s.Kind == query.Test:
		w.examine(f, s.Filter, t.step.next, t.lane)
	case s.Kind == query.Name:
		if !w.named(s.Name) {
			return
		}
		lane, owner := t.lane, t.owner
		w.arrive(f, t.step.next, lane)
		if owner {
			lane.expectant = true
			w.duties = append(w.duties, duty{kind: dutySettle, lane: lane})
		}
	case s.Kind == query.Index && index > s.Start, s.Kind == query.Slice && (index >= s.End || s.Step == 0):
		w.closeLane(t)
	case index == s.Start, s.Kind == query.Slice && index > s.Start && (index-s.Start)%s.Step == 0:
		w.arrive(f, t.step.next, t.lane)
	}
}

// arrive notes that a path has reached the value f with the step st still to take, and that its results belong in lane.
func (w *walker) arrive(f *frame, st *step, lane *link) {
	switch {
	case st == nil, st.kind == stepSpread && f.opener != '[':
		f.keep = max(f.keep, w.limit(lane))
		w.duties = append(w.duties, duty{kind: dutyDeliver, lane: lane})
	case !f.container():
	case st.kind == stepHold:
		f.held = true
		w.duties = append(w.duties, duty{kind: dutyHold, lane: lane})
	case len(w.threads) > maxThreads:
		w.fail(f.line, "the path matches this deeply nested document in more than %d ways at once; use .. less often in jsonPath", maxThreads)
	default:
		w.spawn(f, st, lane)
	}
}

// spawn starts a thread for each selector that can match a child of f. RFC 9535 orders results by selector, and those of a
// value before those of its descendants, so every thread but the last gets a lane of its own in front.
func (w *walker) spawn(f *frame, st *step, lane *link) {
	for i := range st.Selectors {
		s := &st.Selectors[i]
		if f.opener == '[' && s.Kind == query.Name || f.opener == '{' && (s.Kind == query.Index || s.Kind == query.Slice) {
			continue
		}
		t := thread{step: st, selector: s, lane: lane}
		if lane.kind == linkLane && (st.Descendant || i < len(st.Selectors)-1) {
			t.lane, t.owner = w.queue.openLane(lane, !st.Descendant), true
		}
		w.threads = append(w.threads, t)
	}
	if st.Descendant {
		w.threads = append(w.threads, thread{step: st, lane: lane})
	}
}

func (f *frame) container() bool { return isOpener(f.opener) }
