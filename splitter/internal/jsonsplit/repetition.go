package jsonsplit

import (
	"slices"

	"github.com/sftpipe/sftpipe/splitter/internal/jsonsplit/query"
)

// A context value does not apply inside a repetition of one of its ancestors: one statement's account is not that of
// the next. A repetition is a later element of an array, a later top-level value, or a later member of an object whose
// members the context path takes alike, as * does.

// topLevel stands for the offset of the file itself, which is the parent of the top-level values.
const topLevel = -1

// excluded is a part of the input in which the values of a context path do not apply to the current position.
type excluded struct {
	slot int
	// after is the offset of a list, and before that of its element which is being read.
	after, before int64
	outer         *excluded
}

func (e *excluded) has(slot int, parent int64) bool {
	for ; e != nil; e = e.outer {
		if e.slot == slot && e.after < parent && parent < e.before {
			return true
		}
	}
	return false
}

// WithUnscopedContext returns a Path whose context values also apply inside repetitions of their ancestors.
func (p *Path) WithUnscopedContext() *Path {
	unscoped := *p
	unscoped.unscopedContext = true
	return &unscoped
}

// parentOffset is the offset of the array or object around the innermost frame.
func (w *walker) parentOffset() int64 {
	if len(w.frames) == 1 {
		return topLevel
	}
	return w.frames[len(w.frames)-2].offset
}

// excludeEarlier sets aside, for what is inside f, the values from inside the siblings that f repeats.
func (w *walker) excludeEarlier(f *frame) {
	all := w.context.excluded
	for slot := range w.path.context {
		earlier := excluded{slot: slot, after: w.parentOffset(), before: f.offset}
		if w.context.hasValueIn(&earlier) && w.isRepetition(f, slot) {
			all = &excluded{slot: slot, after: earlier.after, before: earlier.before, outer: all}
		}
	}
	w.exclude(all, f.offset+1)
}

func (w *walker) isRepetition(f *frame, slot int) bool {
	if len(w.frames) == 1 {
		return true
	}
	parent := &w.frames[len(w.frames)-2]
	takesAlike := func(t matcher) bool {
		if t.selector == nil || t.marker == nil || t.marker.kind != linkContext || t.marker.slot != slot || t.step.Descendant {
			return false
		}
		return t.selector.Kind != query.Name || len(t.step.Selectors) > 1 && w.named(t.selector.Name)
	}
	return parent.opener == '[' || slices.ContainsFunc(w.matchers[parent.matchers:f.matchers], takesAlike)
}

// exclude changes what is excluded, from an offset on.
func (w *walker) exclude(all *excluded, offset int64) {
	if all != w.context.excluded {
		w.changeContext(&snapshot{values: w.context.values, pending: w.context.pending, excluded: all}, offset)
	}
}

// keepHeaderLine lets the values of a top-level value apply to all later ones, if it is of another kind than those
// that hold records.
func (w *walker) keepHeaderLine(f *frame) {
	if w.path.recordMember == nil || w.hasRecordMember {
		return
	}
	values := w.context.decided()
	for i := range values {
		if values[i].parent >= f.offset {
			values[i].parent = topLevel
		}
	}
	w.context = &snapshot{values: values}
}

// firstMember returns the name with which a path such as $.entries[*] begins, or nil.
func firstMember(segments []query.Segment) *string {
	if len(segments) == 0 || segments[0].Descendant || len(segments[0].Selectors) > 1 || segments[0].Selectors[0].Kind != query.Name {
		return nil
	}
	return &segments[0].Selectors[0].Name
}
