package discover

import (
	"cmp"
	"slices"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/health"
)

// shown is how many waiting files, and how many skipped ones, are named in a status.
const shown = 20

// Backlog describes what a poll found waiting, less the files that have been started since.
type Backlog struct {
	// unqueued describes all that is not in the queue.
	unqueued health.Backlog
	queued   []health.Waiting
	// oldestFrom holds, for each queued file, when the first of it and those behind it was seen.
	oldestFrom []time.Time
}

// NewBacklog describes a survey's work, of whose candidates those in queue are to be started in that order.
func NewBacklog(l *Listing, work Work, queue []*Candidate, arrived []string) *Backlog {
	b := &Backlog{unqueued: health.Backlog{Polled: l.Ended, Skipped: work.Skipped, SkippedFiles: work.NewestSkipped, Arrived: arrived}}
	isQueued := map[*Candidate]bool{}
	b.oldestFrom = make([]time.Time, len(queue))
	b.queued = make([]health.Waiting, len(queue))
	for i, c := range slices.Backward(queue) {
		isQueued[c] = true
		b.queued[i] = waiting(c)
		b.oldestFrom[i] = c.FirstSeen
		if i+1 < len(queue) && b.oldestFrom[i+1].Before(c.FirstSeen) {
			b.oldestFrom[i] = b.oldestFrom[i+1]
		}
	}
	var others []health.Waiting
	for _, c := range work.Candidates {
		// Status lists unreadable and held files from their entries.
		if !isQueued[c] && (c.Prior == nil || !c.Prior.Unreadable && c.Prior.Held == "") {
			others = append(others, waiting(c))
		}
	}
	b.unqueued.Waiting = len(others)
	b.unqueued.Files = slices.Clone(longestWaiting(others))
	return b
}

func waiting(c *Candidate) health.Waiting {
	return health.Waiting{Path: c.Path.String(), Why: cmp.Or(c.Why, "waits for its turn"), Since: c.FirstSeen}
}

func longestWaiting(files []health.Waiting) []health.Waiting {
	slices.SortFunc(files, func(a, b health.Waiting) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Path, b.Path)) })
	return files[:min(len(files), shown)]
}

// Report returns the backlog now that only the last few of the queued files are left.
func (b *Backlog) Report(left int) health.Backlog {
	report, next := b.unqueued, len(b.queued)-left
	report.Waiting += left
	report.Files = longestWaiting(slices.Concat(report.Files, b.queued[next:next+min(left, shown)]))
	if len(report.Files) > 0 {
		report.Oldest = report.Files[0].Since
	}
	if left > 0 && b.oldestFrom[next].Before(report.Oldest) {
		report.Oldest = b.oldestFrom[next]
	}
	return report
}

// countSkipped notes a file that a filter leaves out.
func (w *Work) countSkipped(file checkpoint.Seen, why string) {
	w.Skipped++
	modified := time.Unix(file.Modified, 0)
	at, _ := slices.BinarySearchFunc(w.NewestSkipped, modified, func(other health.Waiting, t time.Time) int {
		return cmp.Or(t.Compare(other.Since), -1)
	})
	if at < shown {
		w.NewestSkipped = slices.Insert(w.NewestSkipped, at, health.Waiting{Path: file.Path.String(), Why: why, Since: modified})
		w.NewestSkipped = w.NewestSkipped[:min(len(w.NewestSkipped), shown)]
	}
}
