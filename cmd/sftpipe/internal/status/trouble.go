package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/plural"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// Severity says how urgent something is.
type Severity string

// The severities, from the most urgent.
const (
	SeverityError   Severity = "error"
	SeverityWarning Severity = "warning"
	// SeverityInfo is for what an operator has chosen, such as a pause.
	SeverityInfo Severity = "info"
	SeverityNone Severity = "none"
)

func (s Severity) rank() int {
	return slices.Index([]Severity{SeverityError, SeverityWarning, SeverityInfo, SeverityNone}, s)
}

// TroubleKind is a Trouble's name for scripts.
type TroubleKind string

// The kinds of trouble. A workflow's State is one too, unless it is Healthy.
const (
	BatchOverdue TroubleKind = "batchOverdue"
	BatchFailed  TroubleKind = "batchFailed"
	FailedFiles  TroubleKind = "failedFiles"
	EventsLost   TroubleKind = "eventsLost"
	Silent       TroubleKind = "silent"
	OpenRejects  TroubleKind = "rejects"
)

// Trouble is one reason to look at a workflow.
type Trouble struct {
	Kind     TroubleKind `json:"kind"`
	Severity Severity    `json:"severity"`
	// Text is a few words, such as "2 failed files".
	Text string `json:"text"`
}

// Summary is the whole status in a line.
type Summary struct {
	Severity Severity `json:"severity"`
	Text     string   `json:"text"`
}

const (
	// sinkTroubleFor is how long a sink's failed file or gap is trouble, since nothing records that it was dealt with.
	sinkTroubleFor = 24 * time.Hour
	// storageWarningAt is the share of the broker's storage from which it is trouble.
	storageWarningAt = 0.8
)

// troublesOf returns a workflow's troubles, the worst first.
func troublesOf(w *Workflow, now time.Time) []Trouble {
	troubles := []Trouble{}
	add := func(kind TroubleKind, severity Severity, text string) {
		troubles = append(troubles, Trouble{kind, severity, text})
	}
	overdue := w.Batch != nil && w.Batch.Open != nil && w.Batch.Open.Overdue
	switch {
	case w.State == Healthy:
	case w.State == Unhealthy && overdue && len(w.Problems) == 1: // being overdue is that problem
	case w.State == Paused:
		add(TroubleKind(Paused), SeverityInfo, string(Paused))
	default:
		add(TroubleKind(w.State), SeverityError, string(w.State))
	}
	if overdue {
		add(BatchOverdue, SeverityError, "batch overdue")
	}
	if w.failedRun != "" {
		add(BatchFailed, SeverityError, "batch failed")
	}
	if count := failuresToFix(w, now); count > 0 {
		add(FailedFiles, SeverityError, plural.Count(int64(count), "failed file"))
	}
	if slices.ContainsFunc(w.Warnings, func(n Warning) bool { return n.Kind == wire.SinkGap && now.Sub(n.Time) < sinkTroubleFor }) {
		add(EventsLost, SeverityError, "events lost")
	}
	if w.Silence != nil && w.State != Paused {
		add(Silent, SeverityWarning, "silent for "+roughly(now.Sub(w.Silence.Since)))
	}
	switch rejects := plural.Count(int64(w.Rejects.Count), "reject"); {
	case w.Rejects.Count == 0:
	case hasFileAllRejected(w):
		add(OpenRejects, SeverityError, "a whole file rejected ("+rejects+")")
	default:
		add(OpenRejects, SeverityWarning, rejects)
	}
	slices.SortStableFunc(troubles, func(a, b Trouble) int { return cmp.Compare(a.Severity.rank(), b.Severity.rank()) })
	return troubles
}

func failuresToFix(w *Workflow, now time.Time) (count int) {
	if w.Kind == config.KindSource {
		return w.Failed.Count
	}
	for _, f := range w.Failed.Items {
		if now.Sub(f.Time) < sinkTroubleFor {
			count++
		}
	}
	return count
}

// hasFileAllRejected reports whether one of the latest files gave only rejects, and those are among the latest open ones.
func hasFileAllRejected(w *Workflow) bool {
	for _, f := range w.Done.Items {
		for _, r := range w.Rejects.Items {
			if f.Records == 0 && f.Rejected > 0 && r.Path == f.Path {
				return true
			}
		}
	}
	return false
}

// Severity is that of the workflow's worst trouble.
func (w Workflow) Severity() Severity {
	if len(w.Troubles) == 0 {
		return SeverityNone
	}
	return w.Troubles[0].Severity
}

// troubleFirst returns the workflows in the order of their severity.
func troubleFirst(workflows []Workflow) []Workflow {
	return slices.SortedStableFunc(slices.Values(workflows), func(a, b Workflow) int {
		return cmp.Compare(a.Severity().rank(), b.Severity().rank())
	})
}

func (s *Storage) nearlyFull() bool {
	return s != nil && s.Limit > 0 && float64(s.Used) >= storageWarningAt*float64(s.Limit)
}

func summarize(s Status) Summary {
	if s.Broker == "" {
		return Summary{SeverityError, "The broker cannot be read"}
	}
	severity := SeverityNone
	var parts []string
	add := func(partSeverity Severity, texts ...string) {
		parts = append(parts, texts...)
		if partSeverity.rank() < severity.rank() {
			severity = partSeverity
		}
	}
	troubled := slices.DeleteFunc(troubleFirst(s.Workflows), func(w Workflow) bool { return len(w.Troubles) == 0 })
	if len(troubled) > 0 {
		add(troubled[0].Severity(), describeTroubled(troubled)...)
	}
	if s.ReloadError != "" {
		add(SeverityWarning, "new configuration refused")
	}
	if s.Storage.nearlyFull() {
		add(SeverityWarning, fmt.Sprintf("broker storage %d%% full", 100*s.Storage.Used/s.Storage.Limit))
	}
	if s.Error != "" {
		add(SeverityWarning, "not all could be read")
	}
	return Summary{severity, cmp.Or(strings.Join(parts, "; "), "All healthy")}
}

// describeTroubled names a few workflows with their troubles. Of more, it counts how many have each kind.
func describeTroubled(workflows []Workflow) (parts []string) {
	const mostNamed = 3
	if len(workflows) <= mostNamed {
		for _, w := range workflows {
			parts = append(parts, w.Name+": "+joinTroubles(w.Troubles))
		}
		return parts
	}
	var kinds []TroubleKind
	counts := map[TroubleKind]int{}
	for _, w := range workflows {
		for _, t := range w.Troubles {
			if counts[t.Kind] == 0 {
				kinds = append(kinds, t.Kind)
			}
			counts[t.Kind]++
		}
	}
	words := map[TroubleKind]string{
		BatchOverdue: "with an overdue batch",
		BatchFailed:  "with a failed batch",
		FailedFiles:  "with failed files",
		EventsLost:   "with lost events",
		OpenRejects:  "with rejects",
	}
	for _, kind := range kinds {
		parts = append(parts, fmt.Sprintf("%d %s", counts[kind], cmp.Or(words[kind], string(kind))))
	}
	return []string{plural.Count(int64(len(workflows)), "workflow") + ": " + strings.Join(parts, ", ")}
}

func joinTroubles(troubles []Trouble) string {
	texts := make([]string, len(troubles))
	for i, t := range troubles {
		texts[i] = t.Text
	}
	return strings.Join(texts, ", ")
}

// roughly gives a duration in one unit.
func roughly(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Minute:
		return "under a minute"
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%d h", d/time.Hour)
	}
	return fmt.Sprintf("%d days", d/day)
}
