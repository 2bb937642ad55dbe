package status

import (
	"fmt"
	"slices"
	"time"

	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/history"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// warnFor is how long a notice of trouble is shown.
const warnFor = 7 * 24 * time.Hour

func (r *reading) addDone(w *Workflow, names history.Workflows) {
	count, notices := r.notices.Of(names, wire.FileCompleted, wire.FileDuplicate, wire.FileWritten)
	var files []Done
	for _, n := range notices {
		if n.File != nil {
			files = append(files, Done{
				Path: n.Path, Time: n.Time, Size: n.Size, Records: n.Records, Rejected: n.Rejected, Duplicate: n.Kind == wire.FileDuplicate,
			})
		}
	}
	w.Done = partOf(count, files)
}

// addSinkFailures is for sinks alone. A source's failures are read from its entries, which know whether they are fixed.
func (r *reading) addSinkFailures(w *Workflow, names history.Workflows) {
	count, notices := r.notices.Of(names, wire.FileFailed)
	var failures []Failure
	for _, n := range notices {
		if n.File != nil {
			failures = append(failures, Failure{
				Path: n.Path, Time: n.Time, Error: wire.Line(n.Error), Advice: "Replay the file at the source that sent it.",
			})
		}
	}
	w.Failed = partOf(count, failures)
}

func (r *reading) addWarnings(w *Workflow, names history.Workflows) {
	_, ended := r.notices.Of(names, wire.BatchCompleted, wire.BatchFailed)
	if len(ended) > 0 && ended[0].Kind == wire.BatchFailed && r.hasBatch(w.Name) {
		w.failedRun = ended[0].Batch
	}
	_, notices := r.notices.Of(names, wire.BatchFailed, wire.BatchOverdue, wire.SinkGap)
	open := r.sourceStates[w.Name].Batch.Open
	for _, n := range notices {
		// The open run itself says that it is overdue, and a run that has completed since needs no attention.
		isOpen := open != nil && open.ID == n.Batch
		completed := slices.ContainsFunc(ended, func(e wire.Notice) bool { return e.Kind == wire.BatchCompleted && e.Batch == n.Batch })
		recent := time.Since(n.Time) < warnFor || n.Kind == wire.BatchFailed && n.Batch == w.failedRun
		if recent && !isOpen && !completed {
			w.Warnings = append(w.Warnings, Warning{Time: n.Time, Kind: n.Kind, Text: wire.Line(warningOf(n))})
		}
	}
}

func (r *reading) hasBatch(workflow string) bool {
	source := r.Config.Sources[workflow]
	return source != nil && source.Batch != nil
}

func warningOf(n wire.Notice) string {
	if n.Gap != nil {
		return fmt.Sprintf("the events %d to %d left the stream before they were written", n.Gap.FirstSequence, n.Gap.LastSequence)
	}
	text := "the run " + n.Batch + " passed its deadline"
	if n.Kind == wire.BatchFailed {
		text = "the run " + n.Batch + " failed: " + n.Error
	}
	if len(n.Missing) > 0 {
		text += "; it did not deliver " + joinPaths(listOf(n.Missing).cut(Shown))
	}
	return text
}
