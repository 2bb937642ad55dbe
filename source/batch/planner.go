// Package batch decides which of a source's files may start, when they are to be handled as a set.
//
// A run is a graph whose nodes are names or globs. Expected sets, dependencies and manifests only build that graph.
// The planner does no I/O and reads no clock: it is told the time and what a poll saw, and changes a state that its
// caller stores before acting on the answer. Its invariants:
//
//   - A file starts only when every node that it waits for, directly or through others, is finished.
//   - A file is taken for absent only on the word of a listing that began after its run's marker was seen.
//   - A run ends once, with one notice. What the planner holds outside the state may be lost at any time.
//   - The state fits one message of 1 MiB.
package batch

import (
	"fmt"
	"slices"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// The most that is kept of runs that ended without all their files.
const (
	maxLateRuns  = 100
	maxLateBytes = 256 << 10
)

// Planner plans one source's runs. It is not safe for concurrent use.
type Planner struct {
	source *config.Source
	rules  *config.Batch
	state  *checkpoint.Batch
	// scheduled is false without a schedule, and where it is ignored.
	scheduled bool
	changed   bool
	graphs    map[*checkpoint.Run]*graph

	// dir is the present poll's. justMarked means that it has brought a marker, and so may have missed a file,
	// and that another poll is wanted.
	dir        Directory
	justMarked bool
	// arriving holds since when each file has been there without being ready, and wasArriving the same of the poll before.
	arriving, wasArriving map[wire.Path]time.Time
	// lateWork means that the last poll found something to do for a late run.
	lateWork bool
	current  current
}

// current is what the last poll has shown of the open run.
type current struct {
	polled time.Time
	// idle means that there was nothing to do, and closing that nothing was left to start.
	idle, closing bool
	// nextStartDue means that the next start has come and waits for a last poll. It ends a glob as the deadline would.
	nextStartDue bool
}

// New returns a planner that works on state. With ignoreSchedule a run opens at once.
func New(source *config.Source, state *checkpoint.Batch, ignoreSchedule bool) *Planner {
	p := &Planner{
		source: source, rules: source.Batch, state: state, scheduled: !source.Batch.Schedule.IsZero() && !ignoreSchedule,
		graphs: map[*checkpoint.Run]*graph{},
	}
	p.Leave()
	if run := state.Open; run != nil { // the options may have changed since it opened
		p.rebuild(run, slices.DeleteFunc(slices.Clone(run.Nodes), func(n checkpoint.Node) bool { return n.Stage == 0 }))
	}
	return p
}

// Changed reports whether the state has changed since the last call.
func (p *Planner) Changed() bool {
	changed := p.changed
	p.changed = false
	return changed
}

// Open returns the open run, or nil.
func (p *Planner) Open() *checkpoint.Run { return p.state.Open }

// runs returns the open run, and then the late ones from the oldest.
func (p *Planner) runs() []*checkpoint.Run {
	if p.state.Open == nil {
		return slices.Clone(p.state.Late)
	}
	return append([]*checkpoint.Run{p.state.Open}, p.state.Late...)
}

// WantsPolls reports whether the source should poll.
func (p *Planner) WantsPolls() bool { return !p.scheduled || p.state.Open != nil || p.lateWork }

// Due returns when Tick has next to be called, or the zero time.
func (p *Planner) Due(now time.Time) (due time.Time) {
	if p.scheduled {
		due = p.rules.Schedule.Next(now)
	}
	if run := p.state.Open; run != nil && p.rules.Deadline > 0 {
		if deadline := run.Opened.Add(p.rules.Deadline); deadline.After(now) && (due.IsZero() || deadline.Before(due)) {
			due = deadline
		}
	}
	return due
}

// Tick opens the runs whose time has come, and marks one that is overdue. It reports whether to poll at once.
func (p *Planner) Tick(now time.Time) (poll bool) {
	before, wasDue := p.state.Open, p.current.nextStartDue
	switch {
	case p.scheduled:
		p.followSchedule(now)
	case p.rules.Manifest.IsZero() || p.datedTriggers(): // otherwise a manifest opens its run
		p.start(now, now)
	}
	if run := p.state.Open; run != nil && !run.Overdue && (run.Begun || !run.Spare) && p.overdue(run, now) {
		run.Overdue = true
		p.announce(wire.BatchOverdue, run, "")
	}
	return p.state.Open != nil && (p.state.Open != before || p.current.nextStartDue != wasDue)
}

func (p *Planner) overdue(run *checkpoint.Run, now time.Time) bool {
	if !slices.ContainsFunc(run.Nodes, p.endedByDeadline) {
		return p.pastDeadline(run, now)
	}
	// The deadline is what ends a glob, so the run is given the time to finish from there.
	if p.current.idle && p.pastDeadline(run, p.current.polled) {
		return true
	}
	return p.pastDeadline(run, now.Add(-p.settleTime())) && len(p.Missing(run)) > 0
}

func (p *Planner) pastDeadline(run *checkpoint.Run, now time.Time) bool {
	return p.rules.Deadline > 0 && !now.Before(run.Opened.Add(p.rules.Deadline))
}

// settleTime is time enough for a whole file to be found ready.
func (p *Planner) settleTime() time.Duration {
	return 2 * (p.source.ReadLockCheckInterval + p.source.Delay)
}

func (p *Planner) followSchedule(now time.Time) {
	if p.state.LastStart.IsZero() {
		p.state.LastStart = now
		p.changed = true
	}
	for {
		next := p.rules.Schedule.Next(p.state.LastStart)
		if next.IsZero() || next.After(now) || !p.start(next, now) {
			return
		}
		p.state.LastStart = next
		p.changed = true
	}
}

// start deals with one start. It reports false if that must wait, because the open run has not had its chance:
// so starts that were missed are made up one after the other.
func (p *Planner) start(scheduled, now time.Time) bool {
	switch open := p.state.Open; {
	case open == nil:
	case p.expectsSame(open.Scheduled, scheduled):
		return true
	case !p.current.nextStartDue:
		p.current.nextStartDue = true
		p.current.idle = false
		return false
	case !p.current.idle:
		return false
	default:
		p.fail("the next run has started")
	}
	p.open(scheduled, now)
	return true
}

func (p *Planner) open(scheduled, now time.Time) *checkpoint.Run {
	p.state.Open = p.newRun(scheduled, now)
	p.current = current{}
	return p.state.Open
}

func (p *Planner) newRun(scheduled, now time.Time) *checkpoint.Run {
	p.state.Count++
	p.changed = true
	return &checkpoint.Run{
		ID:        fmt.Sprintf("%s-%s-%d", p.source.Name, scheduled.UTC().Format("20060102T150405Z"), p.state.Count),
		Scheduled: scheduled, Opened: now, Nodes: p.nodes(scheduled),
	}
}

// Leave withdraws a run that was opened in spite of a schedule and has had no file, so that it causes no polls later.
func (p *Planner) Leave() {
	if run := p.state.Open; run != nil && !p.rules.Schedule.IsZero() && run.Scheduled.After(p.state.LastStart) && !run.Begun {
		p.drop(run)
	}
}

func (p *Planner) drop(run *checkpoint.Run) {
	if run == p.state.Open {
		p.state.Open = nil
		p.current = current{}
	}
	p.state.Late = slices.DeleteFunc(p.state.Late, func(late *checkpoint.Run) bool { return late == run })
	p.changed = true
	delete(p.graphs, run)
}

// fail ends the open run as failed, and keeps it for its late files.
func (p *Planner) fail(reason string) {
	run := p.state.Open
	p.drop(run)
	if run.Spare && !run.Begun {
		return
	}
	p.announce(wire.BatchFailed, run, reason)
	if run.Marker != nil {
		p.state.Marker = run.Marker
		p.state.Leaving = false
	}
	if p.awaitsManifest(run) && !dated(p.rules.Manifest) {
		return // the next manifest of that name is another run's
	}
	if marker := p.triggers(run.Scheduled).marker; !dated(p.source.DoneFileName) { // and so is the next marker
		run.Nodes = slices.DeleteFunc(run.Nodes, func(n checkpoint.Node) bool { return n.Name == marker })
		delete(p.graphs, run)
	}
	p.state.Late = append(p.state.Late, run)
	for len(p.state.Late) > maxLateRuns || len(p.state.Late) > 1 && storedSize(p.state.Late) > maxLateBytes {
		p.drop(p.state.Late[0])
	}
}

// finish ends a run that waits for nothing more. A late one has had its notice.
func (p *Planner) finish(run *checkpoint.Run, now time.Time) {
	wasOpen, failed := run == p.state.Open, 0
	for name, outcome := range run.Files {
		if outcome == checkpoint.FileFailed && p.graph(run).members(pathOf(name)) != nil {
			failed++
		}
	}
	switch {
	case !wasOpen:
	case failed > 0:
		p.announce(wire.BatchFailed, run, fmt.Sprintf("%d of its files failed", failed))
	default:
		p.announce(wire.BatchCompleted, run, "")
	}
	p.drop(run)
	p.spend(run, wasOpen, now)
	if !wasOpen || p.scheduled {
		return
	}
	p.Tick(now)
	if p.state.Open != nil {
		p.state.Open.Spare = p.datedNames() && p.expectsSame(run.Scheduled, now)
	}
}

func (p *Planner) announce(kind wire.Kind, run *checkpoint.Run, reason string) {
	n := wire.Notice{Kind: kind, Workflow: p.source.Name, Batch: run.ID, Error: reason, Missing: p.Missing(run)}
	for name, outcome := range run.Files {
		if outcome == checkpoint.FileStored {
			n.Files = append(n.Files, pathOf(name))
		}
	}
	slices.Sort(n.Files)
	p.state.Notices = append(p.state.Notices, n)
	p.changed = true
}
