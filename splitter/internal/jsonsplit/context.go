package jsonsplit

import (
	"slices"

	"github.com/sftpipe/sftpipe/splitter/internal/jsonsplit/query"
)

// maxContext is the size of the largest context value.
const maxContext = 1 << 20

// snapshot is the value of every context path at some point. It never changes, so waiting records share it.
type snapshot struct {
	values []string
}

// noContext serves every path that has no context paths.
var noContext = &snapshot{}

// change says from which offset in the input a snapshot holds.
type change struct {
	offset  int64
	context *snapshot
}

func (w *walker) setContext(l *link, text []byte) {
	if l.tentative {
		l.data = append(l.data[:0], text...)
		return
	}
	if text[0] == '"' {
		l.data = query.AppendString(l.data[:0], text)
		text = l.data
	}
	if w.context.values[l.slot] == string(text) {
		return
	}
	w.context = &snapshot{slices.Clone(w.context.values)}
	w.context.values[l.slot] = string(text)
	if w.scanner.Raw.Depth() > 0 {
		w.changes = append(w.changes, change{w.scanner.Offset(), w.context})
	}
}
