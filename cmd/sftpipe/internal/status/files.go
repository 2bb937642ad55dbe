package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// addEntries adds what a source's entries say to what its instances report. A report is a moment older than the
// entries, which know the files that have been begun or have ended since.
func (r *reading) addEntries(w *Workflow, entries *sourceEntries) {
	w.Remembered = len(entries.remembered)
	reported := map[string]health.Transfer{}
	for _, t := range w.InProgress.Items {
		reported[t.Path] = t
	}
	var transfers []health.Transfer
	var failures []Failure
	var watched []health.Waiting
	for _, f := range newestFirst(entries.open, entries.watched) {
		switch {
		case f.State == checkpoint.Reading && f.Held != "":
			w.addWaiting(f, fmt.Sprintf("its end waits for uploadGrace until %s: %s", graceEnd(f), wire.Line(f.Held)))
		case f.State == checkpoint.Reading:
			t, ok := reported[f.Path.String()]
			if !ok {
				t = health.Transfer{Path: f.Path.String(), Size: f.Size, Records: f.Stored.Last()}
			}
			transfers = append(transfers, t)
		case f.Error != "" && f.Ask != checkpoint.Replay || f.Refusal != "":
			failures = append(failures, r.failureOf(w.Name, f))
		case f.Ask != "" && w.Polled.IsZero():
			w.addWaiting(f, "is to be replayed")
		case f.State == checkpoint.Watched && f.Archived:
			watched = append(watched, waitingOf(f, "is watched for more bytes until "+graceEnd(f)))
		case f.State == checkpoint.Watched:
			watched = append(watched, waitingOf(f, "is deleted at "+graceEnd(f)+", unless more bytes come"))
		}
	}
	slices.SortFunc(transfers, func(a, b health.Transfer) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Path, b.Path))
	})
	w.InProgress = listOf(transfers)
	w.Failed = listOf(failures)
	w.Watched = listOf(watched)

	stillWaiting := slices.DeleteFunc(w.Waiting.Items, func(waiting health.Waiting) bool {
		return slices.ContainsFunc(transfers, func(t health.Transfer) bool { return t.Path == waiting.Path })
	})
	w.Waiting.Count -= len(w.Waiting.Items) - len(stillWaiting)
	w.Waiting.Items = stillWaiting
}

func (w *Workflow) addWaiting(f *checkpoint.File, why string) {
	w.Waiting.Count++
	w.Waiting.Items = append(w.Waiting.Items, waitingOf(f, why))
}

func waitingOf(f *checkpoint.File, why string) health.Waiting {
	return health.Waiting{Path: f.Path.String(), Why: why, Since: time.Unix(f.Updated, 0)}
}

// graceEnd is in the form that the page and the printer rewrite for their readers.
func graceEnd(f *checkpoint.File) string { return f.GraceUntil.Local().Format(time.RFC3339) }

func (r *reading) failureOf(workflow string, f *checkpoint.File) Failure {
	failure := Failure{
		Path:     f.Path,
		Location: f.Location,
		Time:     time.Unix(f.Updated, 0),
		Records:  f.Stored.Events.Count,
		Error:    wire.Line(strings.TrimPrefix(f.Error, string(f.Path)+": ")),
	}
	switch {
	case f.Refusal != "":
		if failure.Error != "" {
			failure.Error += "; and then: "
		}
		failure.Error += wire.Line(f.Refusal)
		failure.Advice = "Let the account move or delete the file on the server. That is tried again by itself, and no event is sent twice."
		return failure
	case f.Ask == checkpoint.Retry:
		failure.Advice = "A retry has been asked for, and happens as soon as the source runs."
		return failure
	case f.Unreadable:
		failure.Advice = "It is tried again by itself. Once the cause is gone, this does it at once:"
	default:
		failure.Advice = "Correct the file or the option, and then resume after its last stored record:"
	}
	failure.Command = r.Shell.command("retry", workflow, f.Path.Readable())
	failure.DismissCommand = r.Shell.command("dismiss", workflow, f.Path.Readable())
	return failure
}
