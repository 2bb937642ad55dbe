// Package batch decides which of a source's files may start, when they are to be handled as a set.
//
// A run is a graph whose nodes are names or globs. Expected sets, dependencies and manifests only build that graph.
// The planner does no I/O and reads no clock: it is told the time and what a poll saw, and changes a state that its
// caller stores before acting on the answer. A file starts only when every node that it waits for is finished.
package batch

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// The most that is kept of runs that ended without all their files, since the state is one message.
const (
	maxLateRuns  = 100
	maxLateNodes = 5000
)

// Planner plans one source's runs. It is not safe for concurrent use.
type Planner struct {
	source *config.Source
	rules  *config.Batch
	state  *checkpoint.Batch
	// scheduled is false without a schedule, and where it is ignored.
	scheduled bool

	changed bool
	// quiet means that the last poll found nothing to do for the open run.
	quiet bool
	// justMarked means that the open run's marker came with the present listing, which may have missed a file.
	justMarked bool
	// borrowed is the run that was opened in spite of a schedule.
	borrowed string
}

// New returns a planner that works on state. With ignoreSchedule a run opens at once.
func New(source *config.Source, state *checkpoint.Batch, ignoreSchedule bool) *Planner {
	return &Planner{source: source, rules: source.Batch, state: state, scheduled: !source.Batch.Schedule.IsZero() && !ignoreSchedule}
}

// Changed reports whether the state has changed since the last call.
func (p *Planner) Changed() bool {
	changed := p.changed
	p.changed = false
	return changed
}

// Awake reports whether the source should poll.
func (p *Planner) Awake() bool { return !p.scheduled || p.state.Open != nil }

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

// Tick opens the runs whose time has come, and marks one that is overdue. It reports whether a run was opened.
func (p *Planner) Tick(now time.Time) (opened bool) {
	before := p.state.Open
	switch {
	case p.scheduled:
		p.followSchedule(now)
	case p.rules.Manifest.IsZero():
		p.start(now, now)
	}
	if run := p.state.Open; run != nil && !run.Overdue && p.pastDeadline(run, now) && (run.Begun || !run.Spare) {
		// The deadline is what ends a glob, so a glob that has had files is not late.
		if missing := p.Missing(run); len(missing) > 0 || !slices.ContainsFunc(run.Nodes, p.endedByDeadline) {
			run.Overdue = true
			p.announce(wire.BatchOverdue, run, "")
		}
	}
	return p.state.Open != nil && p.state.Open != before
}

func (p *Planner) pastDeadline(run *checkpoint.Run, now time.Time) bool {
	return p.rules.Deadline > 0 && !now.Before(run.Opened.Add(p.rules.Deadline))
}

func (p *Planner) followSchedule(now time.Time) {
	if p.state.LastStart.IsZero() {
		p.state.LastStart, p.changed = now, true
	}
	for {
		next := p.rules.Schedule.Next(p.state.LastStart)
		if next.IsZero() || next.After(now) || !p.start(next, now) {
			return
		}
		p.state.LastStart, p.changed = next, true
	}
}

// start deals with one start. It reports false if that must wait, because the open run has not had its chance:
// so starts that were missed are made up one after the other.
func (p *Planner) start(scheduled, now time.Time) bool {
	nodes, open := p.nodes(scheduled), p.state.Open
	switch {
	case open == nil:
	case p.expectsSame(open, scheduled, nodes):
		return true
	case !p.quiet:
		return false
	default:
		p.giveUp("the next run has started")
	}
	p.open(scheduled, now, nodes)
	return true
}

func (p *Planner) expectsSame(run *checkpoint.Run, scheduled time.Time, nodes []checkpoint.Node) bool {
	if !p.rules.Manifest.IsZero() {
		return p.render(p.rules.Manifest, run.Scheduled) == p.render(p.rules.Manifest, scheduled) &&
			sameNames(p.nodes(run.Scheduled), nodes)
	}
	return sameNames(run.Nodes, nodes)
}

func sameNames(a, b []checkpoint.Node) bool {
	return slices.EqualFunc(a, b, func(x, y checkpoint.Node) bool { return x.Name == y.Name })
}

func (p *Planner) open(scheduled, now time.Time, nodes []checkpoint.Node) *checkpoint.Run {
	p.state.Count++
	run := &checkpoint.Run{
		ID:        fmt.Sprintf("%s-%s-%d", p.source.Name, scheduled.UTC().Format("20060102T150405Z"), p.state.Count),
		Scheduled: scheduled, Opened: now, Nodes: nodes,
	}
	if !p.scheduled && !p.rules.Schedule.IsZero() {
		p.borrowed = run.ID
	}
	p.state.Open, p.changed, p.quiet = run, true, false
	return run
}

// Leave withdraws a run that was opened in spite of a schedule and has had no file, so that it wakes nobody later.
func (p *Planner) Leave() {
	if run := p.state.Open; run != nil && run.ID == p.borrowed && !run.Begun {
		p.state.Open, p.changed = nil, true
	}
}

// giveUp ends the open run as failed, and keeps it for its late files.
func (p *Planner) giveUp(reason string) {
	run := p.state.Open
	if run.Begun || !run.Spare {
		p.announce(wire.BatchFailed, run, reason)
	}
	if run.Marker != nil {
		p.state.Marker = run.Marker
	}
	p.state.Open, p.state.Late = nil, append(p.state.Late, run)
	for len(p.state.Late) > maxLateRuns || len(p.state.Late) > 1 && nodeCount(p.state.Late) > maxLateNodes {
		p.state.Late = p.state.Late[1:]
	}
}

func nodeCount(runs []*checkpoint.Run) (n int) {
	for _, run := range runs {
		n += len(run.Nodes) + len(run.Files)
	}
	return n
}

func (p *Planner) announce(kind wire.Kind, run *checkpoint.Run, reason string) {
	n := wire.Notice{Kind: kind, Workflow: p.source.Name, Batch: run.ID, Error: reason, Missing: p.Missing(run)}
	for name, outcome := range run.Files {
		if raw, _ := wire.ParsePath(name); outcome == checkpoint.FileStored {
			n.Files = append(n.Files, raw)
		}
	}
	slices.Sort(n.Files)
	p.state.Notices, p.changed = append(p.state.Notices, n), true
}

// everything is the glob of a batch that names no files: its run is whatever is there.
const everything = "**"

// nodes builds the graph that the configuration gives a run.
func (p *Planner) nodes(scheduled time.Time) []checkpoint.Node {
	var nodes []checkpoint.Node
	add := func(t expr.Template) int {
		name := p.render(t, scheduled)
		i := slices.IndexFunc(nodes, func(n checkpoint.Node) bool { return n.Name == name })
		if i < 0 {
			i, nodes = len(nodes), append(nodes, checkpoint.Node{Name: name, Glob: strings.ContainsAny(string(name), "*?[{")})
		}
		return i
	}
	for _, t := range p.rules.Expect {
		add(t)
	}
	for _, d := range p.rules.DependsOn {
		i := add(d.File)
		for _, t := range d.Needs {
			need := add(t)
			nodes[i].Needs = append(nodes[i].Needs, nodes[need].Name)
		}
	}
	if len(nodes) == 0 && p.rules.Manifest.IsZero() {
		return []checkpoint.Node{{Name: everything, Glob: true}}
	}
	return nodes
}

func (p *Planner) render(t expr.Template, at time.Time) wire.Path {
	if t.IsZero() {
		return ""
	}
	return wire.Path(path.Clean(t.Render(&expr.Env{Workflow: p.source.Name, Now: at, Location: p.rules.Timezone})))
}

// Open returns the open run, or nil.
func (p *Planner) Open() *checkpoint.Run { return p.state.Open }
