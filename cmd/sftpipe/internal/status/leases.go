package status

import (
	"cmp"
	"context"
	"os"
	"slices"
	"time"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// retryWithin is well over the longest pause between two tries of a workflow.
const retryWithin = 15 * time.Second

func stateOf(h checkpoint.Holder, now time.Time) State {
	switch silence := now.Sub(h.Renewed); {
	case h.ID == "" && !h.Resigned && silence < retryWithin:
		return Retrying
	case h.Alive(now):
		return Leading
	}
	return Dead
}

// readLeases sets who runs the workflow, and what they report.
func (r *Reader) readLeases(ctx context.Context, client *sftpipe.Client, local health.Report, w *Workflow) (err error) {
	var holders []checkpoint.Holder
	var record checkpoint.Workflow
	if client.Store != nil {
		if record, err = client.Store.Workflow(ctx, w.Name); err != nil {
			return err
		}
		if holders, err = client.Store.Holders(ctx, w.Name); err != nil {
			return err
		}
	}
	host, _ := os.Hostname() // without one, the lease's own report serves
	alive := r.Local != nil && len(w.Problems) > 0
	var lastWords []string
	for _, h := range holders {
		state := stateOf(h, time.Now())
		if r.Local == nil && client.Broker.Hosted() {
			state = Dead // a command could open the embedded broker's data, so nothing else is using it
		}
		if r.Local != nil && h.Host == host && h.PID == os.Getpid() {
			h.Report = local
		}
		if !h.Resigned {
			w.Instances = append(w.Instances, Instance{Host: wire.Line(h.Host), PID: h.PID, State: state, Since: h.Since, Heard: h.Renewed})
		}
		if state == Dead {
			lastWords = append(lastWords, h.Report.Problems...)
			continue
		}
		alive = true
		w.add(h.Report)
		// Asking the broker costs it a consumer, which is too much for every refresh of the page.
		if w.Kind == config.KindSink && r.Local != nil && state == Leading {
			w.Lag = &h.Report.Lag
		}
	}
	switch {
	case record.Halted():
		w.State, w.Paused = Paused, record.WhyHalted(w.Name)
	case !alive:
		w.State, w.Problems = Stopped, append(w.Problems, lastWords...)
	case len(w.Problems) > 0:
		w.State = Unhealthy
	default:
		w.State = Healthy
	}
	slices.Sort(w.Problems)
	w.Problems = slices.Compact(w.Problems)
	return nil
}

// add takes in the report of one live instance.
func (w *Workflow) add(report health.Report) {
	w.Problems = append(w.Problems, report.Problems...)
	w.reloadError = cmp.Or(w.reloadError, report.ReloadError)
	w.InProgress = listOf(append(w.InProgress.Items, report.Transfers...), 10*Shown)
	// Instances that share a source list the same directory, so the latest listing counts.
	if backlog := report.Backlog; backlog.Polled.After(w.Polled) {
		w.Polled, w.Waiting = backlog.Polled, listOf(backlog.Files, Shown)
		w.Waiting.Count = backlog.Waiting
	}
}
