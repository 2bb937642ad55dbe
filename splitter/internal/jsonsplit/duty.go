package jsonsplit

import (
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
