package jsonsplit

import (
	"slices"

	"github.com/sftpipe/sftpipe/splitter/internal/jsonsplit/query"
)

// maxContext is the size of the largest context value.
const maxContext = 1 << 20

// snapshot is the value of every context path at some point. Waiting records share it, so its meaning never changes.
type snapshot struct {
	values []string
	// pending are values seen since, in order, that count only if the filters around them pass.
	pending []pendingValue
}

// noContext serves every path that has no context paths.
var noContext = &snapshot{}

type pendingValue struct {
	slot    int
	value   string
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

// settled returns the values, for use when no verdict is awaited.
func (s *snapshot) settled() []string {
	if len(s.pending) > 0 {
		s.values = slices.Clone(s.values)
		for _, g := range s.pending {
			if open, failed := g.verdict.undecided(); open == nil && !failed {
				s.values[g.slot] = g.value
			}
		}
		s.pending = nil
	}
	return s.values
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
	return &snapshot{s.values, kept}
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
	if w.awaited > 0 {
		w.context = w.context.with(pendingValue{l.slot, string(text), l.verdict})
	} else if values := w.context.settled(); values[l.slot] != string(text) {
		w.context = &snapshot{values: slices.Clone(values)}
		w.context.values[l.slot] = string(text)
	} else {
		return
	}
	if w.scanner.Raw.Depth() > 0 {
		w.changes = append(w.changes, change{w.scanner.Offset(), w.context})
	}
}
