package batch

import (
	"slices"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// Presence is the state of a file that has yet to be delivered.
type Presence int

// The states of such a file.
const (
	Arriving Presence = iota + 1 // there, and not yet ready
	Ready
	Busy // begun
)

// Plan is the answer to a poll.
type Plan struct {
	// Start gives each file that may start its run.
	Start map[wire.Path]*checkpoint.Run
	// Held says why other files that are ready may not.
	Held map[wire.Path]string
	// Again asks for another poll at once.
	Again bool
}

// Observe takes the files that a poll found undelivered, ends the runs that are finished, and says which files may start.
// It follows the same poll's Look.
func (p *Planner) Observe(now time.Time, files map[wire.Path]Presence) Plan {
	plan := Plan{Start: map[wire.Path]*checkpoint.Run{}, Held: map[wire.Path]string{}, Again: p.justMarked}
	runs, filesOf := p.runs(), map[*checkpoint.Run]map[wire.Path]Presence{}
	for _, run := range runs {
		filesOf[run] = map[wire.Path]Presence{}
	}
	for name, presence := range files {
		if run := p.RunOf(name); run != nil {
			filesOf[run][name] = presence
		}
	}
	p.wasArriving = p.arriving
	p.arriving = map[wire.Path]time.Time{}
	p.lateWork = false
	for _, run := range runs {
		working, finished := p.advance(run, now, filesOf[run], &plan)
		switch {
		case finished:
			p.finish(run, now)
			plan.Again = true
		case run == p.state.Open:
			p.current.polled = now
			p.current.idle = !working && !p.justMarked
			p.current.closing = p.closing(run, func(name wire.Path) bool { return files[name] == Busy || plan.Start[name] != nil })
		default:
			p.lateWork = p.lateWork || working || p.justMarked
		}
	}
	p.justMarked = false
	return plan
}

// advance plans one run.
func (p *Planner) advance(run *checkpoint.Run, now time.Time, files map[wire.Path]Presence, plan *Plan) (working, finished bool) {
	if p.awaitsManifest(run) {
		return p.manifestArrives(run, now), false
	}
	g := p.graph(run)
	counts := g.tally(run.Files)
	closing := run == p.state.Open && !p.justMarked && p.closing(run, func(name wire.Path) bool { return files[name] == Busy })
	for name, presence := range files {
		switch outcome := run.Files[name.String()]; {
		case closing && outcome == checkpoint.FileStored && presence != Busy:
			plan.Held[name] = "waits for the next run"
			delete(files, name)
			continue
		case outcome == checkpoint.FileFailed && presence == Arriving:
			continue // it may back off between tries for ever
		}
		for _, i := range g.members(name) {
			counts[i].pending++
		}
		if presence == Busy || presence == Arriving && p.maySettle(name, now) {
			working = true
		}
	}
	// A manifest that came after its marker may be the next set's, whose files are on their way.
	skips := p.rules.OnMissing == config.OnMissingSkip && p.marked(run) && !run.Corrected
	unfinished := make([]bool, len(run.Nodes))
	for i, n := range run.Nodes {
		if skips && counts[i] == (count{}) && n.Name != everything && p.dir.Lacks(n) {
			p.set(run, n.Name, checkpoint.FileSkipped)
			counts[i].skipped++
		}
		unfinished[i] = !p.finished(run, i, counts[i], now)
	}
	firstStage := g.firstStage(unfinished)
	for name, presence := range files {
		if presence != Ready {
			continue
		}
		why := g.holds(name, unfinished, firstStage)
		if why == "" && run.Marker != nil && name == run.Marker.Path && !same(run.Marker, p.dir.Find(name)) {
			why = "is a new done marker, and waits for its manifest"
		}
		if why != "" {
			plan.Held[name] = why
			continue
		}
		p.unset(run, name) // the new delivery decides
		plan.Start[name] = run
		working = true
		p.changed = p.changed || !run.Begun
		run.Begun = true
	}
	return working, !slices.Contains(unfinished, true)
}

// maySettle notes that a file is not ready, and reports whether that is recent. One that never settles must not keep
// the next start waiting.
func (p *Planner) maySettle(name wire.Path, now time.Time) bool {
	since, known := p.wasArriving[name]
	if !known {
		since = now
	}
	p.arriving[name] = since
	return now.Sub(since) <= p.settleTime()
}

// closing reports whether a run has nothing left to start, so that a new version, marker or manifest is the next run's.
// Under a schedule that might mean a day's wait, which only another manifest is worth.
func (p *Planner) closing(run *checkpoint.Run, begun func(wire.Path) bool) bool {
	if p.awaitsManifest(run) || p.scheduled && run.Manifest == nil {
		return false
	}
	return !slices.ContainsFunc(run.Nodes, func(n checkpoint.Node) bool {
		outcome := run.Files[n.Name.String()]
		ended := outcome != "" && (outcome != checkpoint.FileFailed || p.rules.OnFailure == config.OnFailureContinue)
		return n.Glob || !ended && !begun(n.Name)
	})
}

// marked reports whether the present listing began after the run's marker had come, and so holds all that came before it.
func (p *Planner) marked(run *checkpoint.Run) bool { return run.Marker != nil && !p.justMarked }

func (p *Planner) endedByDeadline(n checkpoint.Node) bool {
	return n.Glob && n.Name != everything && !p.hasMarker()
}

// GlobsEnd returns when the deadline ends a run's globs, or the zero time if it ends none.
func (p *Planner) GlobsEnd(run *checkpoint.Run) time.Time {
	if p.rules.Deadline == 0 || !slices.ContainsFunc(run.Nodes, p.endedByDeadline) {
		return time.Time{}
	}
	return run.Opened.Add(p.rules.Deadline)
}

// finished reports whether nothing need wait for a node any longer.
func (p *Planner) finished(run *checkpoint.Run, i int, c count, now time.Time) bool {
	switch n := run.Nodes[i]; {
	case c.pending > 0:
		return false
	case n.Glob && (p.hasMarker() && !p.marked(run) || !p.dir.Lacks(n)):
		return false
	case n.Name == everything:
		return run.Begun || p.scheduled || run.Marker != nil
	case p.endedByDeadline(n) && p.rules.Deadline > 0 && run == p.state.Open && !p.current.nextStartDue && !p.pastDeadline(run, now):
		return false
	case c.failed > 0:
		// No file of that name need ever come again, so a glob's failure keeps the run open only for its dependents.
		return p.rules.OnFailure == config.OnFailureContinue || n.Glob && !p.graph(run).needed[i]
	}
	return c.stored+c.skipped > 0
}
