package status

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// rereadAfter is how many times as long as the last reading of all entries took must pass before the next.
const rereadAfter = 200

// ledger mirrors a source's entries. It follows their changes, and reads them all again only now and then, since a
// removal leaves no trace.
type ledger struct {
	remembered map[string]struct{}         // by place
	open       map[string]*checkpoint.File // by place: those that are unfinished, failed or stuck
	mark       uint64
	rereadAt   time.Time
}

func (l *ledger) note(f *checkpoint.File) {
	place := f.Place()
	delete(l.remembered, place)
	delete(l.open, place)
	switch {
	case f.Absent != 0:
	case f.State == checkpoint.Done && f.Ask == "":
		l.remembered[place] = struct{}{}
	default:
		l.open[place] = f
	}
}

func (l *ledger) update(ctx context.Context, files checkpoint.Files) error {
	if began := time.Now(); began.After(l.rereadAt) {
		fresh := ledger{remembered: map[string]struct{}{}, open: map[string]*checkpoint.File{}}
		mark, err := files.Since(ctx, 0, fresh.note)
		if err == nil {
			fresh.mark, fresh.rereadAt = mark, time.Now().Add(rereadAfter*time.Since(began))
			*l = fresh
		}
		return err
	}
	mark, err := files.Since(ctx, l.mark, l.note)
	if err != nil {
		return err
	}
	l.mark = mark
	// A file that was mended and then moved must not stay among the failures until all are read again.
	open := l.newestFirst()
	for _, f := range open[:min(len(open), 5*Shown)] {
		if now, err := files.Get(ctx, f.Place()); err != nil {
			return err
		} else if now == nil {
			delete(l.open, f.Place())
		}
	}
	return nil
}

func (l *ledger) newestFirst() []*checkpoint.File {
	open := make([]*checkpoint.File, 0, len(l.open))
	for _, f := range l.open {
		open = append(open, f)
	}
	slices.SortFunc(open, func(a, b *checkpoint.File) int {
		return cmp.Or(cmp.Compare(b.Updated, a.Updated), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Location, b.Location))
	})
	return open
}

// readFiles adds what a source's entries say to what its instances report.
func (r *Reader) readFiles(ctx context.Context, files checkpoint.Files, w *Workflow) error {
	if r.ledgers[w.Name] == nil {
		r.ledgers[w.Name] = &ledger{}
	}
	l := r.ledgers[w.Name]
	if err := l.update(ctx, files); err != nil {
		return err
	}
	w.Remembered = len(l.remembered)
	running := w.State != Stopped
	// A report is a moment older than the entries, which know the files that have been begun or have ended since.
	reported := map[string]health.Transfer{}
	for _, t := range w.InProgress.Items {
		reported[t.Path] = t
	}
	var transfers []health.Transfer
	for _, f := range l.newestFirst() {
		switch {
		case f.State == checkpoint.Reading:
			t, ok := reported[f.Path.String()]
			if !ok {
				t = health.Transfer{Path: f.Path.String(), Size: f.Size, Records: f.Stored.Last()}
			}
			transfers = append(transfers, t)
		case f.Error != "" && f.Ask != checkpoint.Replay || f.Refusal != "":
			if w.Failed.Count++; w.Failed.Count <= Shown || r.AllFailures {
				w.Failed.Items = append(w.Failed.Items, r.failureOf(w.Name, f))
			}
		case f.Ask != "" && !running:
			if w.Waiting.Count++; w.Waiting.Count <= Shown {
				w.Waiting.Items = append(w.Waiting.Items, health.Waiting{Path: f.Path.String(), Why: "is to be replayed"})
			}
		}
	}
	slices.SortFunc(transfers, func(a, b health.Transfer) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Path, b.Path))
	})
	w.InProgress = listOf(transfers, Shown)
	w.Waiting.Items = slices.DeleteFunc(w.Waiting.Items, func(waiting health.Waiting) bool {
		begun := slices.ContainsFunc(transfers, func(t health.Transfer) bool { return t.Path == waiting.Path })
		if begun {
			w.Waiting.Count--
		}
		return begun
	})
	return nil
}

func (r *Reader) failureOf(workflow string, f *checkpoint.File) Failure {
	failure := Failure{
		Path: f.Path, Location: f.Location, Time: time.Unix(f.Updated, 0), Records: f.Stored.Events.Count,
		Error: wire.Line(strings.TrimPrefix(f.Error, string(f.Path)+": ")),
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
		failure.Advice = "Correct the file or the option, and then go on after its last stored record:"
	}
	failure.Command = r.command("retry", workflow, f.Path.String())
	return failure
}
