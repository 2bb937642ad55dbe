// Package runs connects a batch's planner to listings, candidates and entries, so that the rest of the source need not
// know whether there is a batch. Its only I/O is reading manifests, which the loop leaves to a poll.
package runs

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/source/batch"
	"github.com/sftpipe/sftpipe/source/internal/discover"
)

// Runs is the batch of one source. Without a batch, it allows everything and asks for nothing.
// It is not safe for concurrent use.
type Runs struct {
	cfg      *config.Source
	selector *discover.Selector
	planner  *batch.Planner // nil without a batch

	arrivals map[wire.Path]discover.Arrival // of manifests
	toRead   []checkpoint.Seen
	// arrived are the nodes of the open run for which the last poll found a file.
	arrived []wire.Path
}

// New returns the runs whose state is in stored, which they change. With ignoreSchedule a run opens at once.
func New(cfg *config.Source, selector *discover.Selector, stored *checkpoint.Batch, ignoreSchedule bool) *Runs {
	r := &Runs{cfg: cfg, selector: selector}
	if cfg.Batch != nil {
		r.planner = batch.New(cfg, stored, ignoreSchedule)
	}
	return r
}

// Batch returns what a survey needs, which is nil without a batch.
func (r *Runs) Batch() discover.Batch {
	if r.planner == nil {
		return nil
	}
	return r
}

// Assign implements discover.Batch.
func (r *Runs) Assign(l *discover.Listing, name wire.Path) discover.Assignment {
	var a discover.Assignment
	run := r.planner.RunOf(name)
	if run != nil {
		a.Run = run.ID
		a.MarkerTravels = r.planner.Travels(run)
	}
	if r.cfg.DoneFileName.IsZero() || r.cfg.DoneFileName.Uses(expr.FileName) {
		return a
	}
	a.MarkerName, _ = r.planner.Triggers(l.Began)
	switch {
	case run == nil:
	case run.Marker != nil:
		a.MarkerName = run.Marker.Path
		a.Marker = run.Marker
	case run != r.planner.Open():
		a.Marker = l.Find(a.MarkerName) // a late file comes with a later run's marker
	}
	return a
}

// Plan holds back the candidates that may not start, by giving them a Why. busy are the files that jobs work on.
// It reports whether to poll again at once.
func (r *Runs) Plan(now time.Time, candidates []*discover.Candidate, busy []wire.Path) (again bool) {
	if r.planner == nil {
		return false
	}
	files := map[wire.Path]batch.Presence{}
	for _, c := range candidates {
		switch {
		case c.Prior != nil && c.Prior.Location != "":
		case !c.Planned:
			files[c.Path] = batch.Busy
		case c.Why == "":
			files[c.Path] = batch.Ready
		default:
			files[c.Path] = batch.Arriving
		}
	}
	for _, name := range busy {
		files[name] = batch.Busy
	}
	plan := r.planner.Observe(now, files)
	r.arrived = r.planner.Arrived(files)
	for _, c := range candidates {
		if c.Planned && c.Why == "" && plan.Start[c.Path] == nil {
			c.Why = plan.Held[c.Path]
		}
	}
	return plan.Again
}

// Record tells a run how the delivery in an entry has ended, if it has. The entry may be nil.
func (r *Runs) Record(e *checkpoint.File) {
	switch {
	case r.planner == nil || e == nil || e.Batch == "" || e.State == checkpoint.Reading:
	case e.Error != "":
		r.planner.Record(e.Batch, e.Path, checkpoint.FileFailed)
	default:
		r.planner.Record(e.Batch, e.Path, checkpoint.FileStored)
	}
}

// Tick opens the runs whose time has come, and reports whether to poll at once.
func (r *Runs) Tick(now time.Time) (poll bool) { return r.planner != nil && r.planner.Tick(now) }

// Due returns when Tick has next to be called, or the zero time.
func (r *Runs) Due(now time.Time) time.Time {
	if r.planner == nil {
		return time.Time{}
	}
	return r.planner.Due(now)
}

// WantsPolls is false between the runs of a schedule.
func (r *Runs) WantsPolls() bool { return r.planner == nil || r.planner.WantsPolls() }

// Changed reports whether the stored state has changed since the last call.
func (r *Runs) Changed() bool { return r.planner != nil && r.planner.Changed() }

// Overdue describes the open run if it is past its deadline, and is otherwise empty.
func (r *Runs) Overdue() string {
	if r.planner == nil || r.planner.Open() == nil || !r.planner.Open().Overdue {
		return ""
	}
	run := r.planner.Open()
	absent := slices.DeleteFunc(r.planner.Missing(run), func(name wire.Path) bool { return slices.Contains(r.arrived, name) })
	return wire.Line(fmt.Sprintf("the run %s is past its deadline%s", run.ID, lacks(absent)))
}

// Arrived returns the names and globs of the open run for which the last poll found a file that is not yet delivered.
func (r *Runs) Arrived() []string { return printable(r.arrived) }

func printable(paths []wire.Path) (names []string) {
	for _, name := range paths {
		names = append(names, name.String())
	}
	return names
}

// Leave ends a single pass. It returns an error if a run has begun and is incomplete.
func (r *Runs) Leave(now time.Time) error {
	if r.planner == nil {
		return nil
	}
	r.planner.Leave()
	run := r.planner.Open()
	if run == nil || !run.Begun {
		return nil
	}
	globs := ""
	if end := r.planner.GlobsEnd(run); end.After(now) {
		globs = "; its globs take files until batch.deadline, at " + end.Local().Format(time.RFC3339)
	}
	return fmt.Errorf("the run %s is incomplete%s%s", run.ID, lacks(r.planner.Missing(run)), globs)
}

// lacks names the first few files that a run still needs, as a clause.
func lacks(missing []wire.Path) string {
	if len(missing) == 0 {
		return ""
	}
	return " and lacks " + strings.Join(printable(missing[:min(len(missing), 20)]), ", ")
}
