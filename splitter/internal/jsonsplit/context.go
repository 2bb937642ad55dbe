package jsonsplit

import (
	"slices"

	"github.com/sftpipe/sftpipe/splitter/internal/jsonsplit/query"
)

// maxContext is the size of the largest context value.
const maxContext = 1 << 20

// snapshot is the value of every context path at some point. Waiting records share it, so its meaning never changes.
type snapshot struct {
	values []contextValue
	// pending are values seen since, in order, that count only if the filters around them pass.
	pending  []pendingValue
	excluded *excluded
	// texts is the result of settled, once that is known.
	texts []string
}

// noContext serves every path that has no context paths.
var noContext = &snapshot{}

type contextValue struct {
	text string
	// parent is the offset of the array or object that the value is in.
	parent int64
}

type pendingValue struct {
	slot    int
	value   contextValue
	verdict *verdict
}

// verdict is the outcome of a filter in the middle of a context path, as in $.statements[?@.currency == 'EUR'].iban.
// It is known only at the end of the statement, and the records that follow the iban wait for it.
type verdict struct {
	awaited, decided, passed bool
	// outer is the verdict of an earlier filter in the same path.
	outer *verdict
}

// undecided returns the innermost verdict not yet decided, unless one before it has failed.
func (v *verdict) undecided() (open *verdict, failed bool) {
	for ; v != nil && v.decided; v = v.outer {
		if !v.passed {
			return nil, true
		}
	}
	return v, false
}

// decided returns a copy of the last values, for use when no verdict is awaited.
func (s *snapshot) decided() []contextValue {
	values := slices.Clone(s.values)
	for _, g := range s.pending {
		if open, failed := g.verdict.undecided(); open == nil && !failed {
			values[g.slot] = g.value
		}
	}
	return values
}

// settled returns the values that apply to a record, for use when no verdict is awaited.
func (s *snapshot) settled() []string {
	if len(s.texts) == len(s.values) {
		return s.texts
	}
	s.texts = make([]string, len(s.values))
	for slot, v := range s.decided() {
		if !s.excluded.has(slot, v.parent) {
			s.texts[slot] = v.text
		}
	}
	return s.texts
}

func (s *snapshot) hasValueIn(part *excluded) bool {
	isInPart := func(g pendingValue) bool { return part.has(g.slot, g.value.parent) }
	last := s.values[part.slot]
	return last.text != "" && part.has(part.slot, last.parent) || slices.ContainsFunc(s.pending, isInPart)
}

// with adds a pending value, and leaves out those that can no longer matter.
func (s *snapshot) with(latest pendingValue) *snapshot {
	var kept []pendingValue
	for _, g := range append(slices.Clip(s.pending), latest) {
		open, failed := g.verdict.undecided()
		if !failed {
			kept = slices.DeleteFunc(kept, func(old pendingValue) bool { return old.slot == g.slot && old.verdict == open })
			kept = append(kept, pendingValue{g.slot, g.value, open})
		}
	}
	return &snapshot{values: s.values, pending: kept, excluded: s.excluded}
}

// change says from which offset in the input a snapshot holds.
type change struct {
	offset  int64
	context *snapshot
}

func (w *walker) setContext(l *link, text []byte) {
	if text[0] == '"' {
		l.data = query.AppendString(l.data[:0], text)
		text = l.data
	}
	for v := l.verdict; v != nil && !v.awaited; v = v.outer {
		v.awaited = true
		w.awaited++
	}
	latest := contextValue{text: string(text), parent: w.parentOffset()}
	if w.awaited > 0 {
		w.changeContext(w.context.with(pendingValue{l.slot, latest, l.verdict}), w.scanner.Offset())
		return
	}
	values := w.context.decided()
	values[l.slot] = latest
	w.changeContext(&snapshot{values: values, excluded: w.context.excluded}, w.scanner.Offset())
}

// changeContext makes a snapshot hold from an offset on.
func (w *walker) changeContext(next *snapshot, offset int64) {
	w.context = next
	if w.scanner.Raw.Depth() > 0 {
		w.changes = append(w.changes, change{offset, next})
	}
}
