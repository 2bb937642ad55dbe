package status

import (
	"cmp"
	"os"
	"slices"
	"time"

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

// addLeases sets the workflow's state, who runs it, and what they report.
func (r *reading) addLeases(w *Workflow) {
	host, _ := os.Hostname() // without one, the lease's own report serves
	alive := r.Local != nil && len(w.Problems) > 0
	var lastProblems []string
	for _, h := range r.holders[w.Name] {
		state := stateOf(h, time.Now())
		if r.Local == nil && r.client.Broker.Hosted() {
			state = Dead // a command could open the embedded broker's data, so nothing else is using it
		}
		if r.Local != nil && h.Host == host && h.PID == os.Getpid() {
			h.Report = r.localReports[w.Name]
		}
		if !h.Resigned {
			w.Instances = append(w.Instances, Instance{Host: wire.Line(h.Host), PID: h.PID, State: state, Since: h.Since, Heard: h.Renewed})
		}
		if state == Dead {
			lastProblems = append(lastProblems, h.Report.Problems...)
			continue
		}
		alive = true
		w.addReport(h.Report)
		// Asking the broker costs it a consumer, which is too much for every refresh of the page.
		if w.Kind == config.KindSink && r.Local != nil && state == Leading {
			w.Lag = &h.Report.Lag
		}
	}
	switch record := r.records[w.Name]; {
	case record.Halted():
		w.State = Paused
		w.Paused = record.WhyHalted(w.Name)
	case !alive:
		w.State = Stopped
		w.Problems = append(w.Problems, lastProblems...)
	case len(w.Problems) > 0:
		w.State = Unhealthy
	default:
		w.State = Healthy
	}
	slices.Sort(w.Problems)
	w.Problems = slices.Compact(w.Problems)
}

// addReport adds the report of one live instance.
func (w *Workflow) addReport(report health.Report) {
	w.Problems = append(w.Problems, report.Problems...)
	w.reloadError = cmp.Or(w.reloadError, report.ReloadError)
	w.InProgress = listOf(append(w.InProgress.Items, report.Transfers...))
	// Instances that share a source list the same directory, so the latest listing counts.
	if backlog := report.Backlog; backlog.Polled.After(w.Polled) {
		w.Polled = backlog.Polled
		w.Waiting = partOf(backlog.Waiting, backlog.Files)
		w.Skipped = partOf(backlog.Skipped, backlog.SkippedFiles)
		w.arrived = backlog.Arrived
	}
}
