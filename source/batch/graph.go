package batch

import (
	"fmt"
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// maxGlobFiles is how many of a glob's stored files a run lists.
const maxGlobFiles = 1000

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

// nodeOf returns the index of the node that a file belongs to, or -1. A name wins over a glob.
func nodeOf(run *checkpoint.Run, name wire.Path) int {
	if i := slices.IndexFunc(run.Nodes, func(n checkpoint.Node) bool { return n.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(run.Nodes, func(n checkpoint.Node) bool {
		return n.Glob && doublestar.MatchUnvalidated(string(n.Name), string(name))
	})
}

// RunOf returns the run that would take a new version of a file, or nil. The open run comes before late ones.
func (p *Planner) RunOf(name wire.Path) *checkpoint.Run {
	if run := p.state.Open; run != nil && (run.Manifest != nil || p.rules.Manifest.IsZero()) {
		// Where the next run opens at once, a second version belongs to that. Otherwise it might wait for a day.
		i, again := nodeOf(run, name), p.scheduled || run.Manifest != nil
		if i >= 0 && (again || run.Nodes[i].Glob || run.Files[name.String()] != checkpoint.FileStored) {
			return run
		}
	}
	for _, run := range p.state.Late {
		if i := nodeOf(run, name); i >= 0 && (run.Nodes[i].Glob || run.Files[name.String()] != checkpoint.FileStored) {
			return run
		}
	}
	return nil
}

// Record notes how a delivery in a run has ended. Telling it again changes nothing.
func (p *Planner) Record(runID string, name wire.Path, outcome checkpoint.Outcome) {
	for _, run := range p.runs() {
		i := nodeOf(run, name)
		if had := run.Files[name.String()]; run.ID != runID || i < 0 || had == outcome || had == checkpoint.FileStored {
			continue
		}
		p.set(run, name, outcome)
		if run.Nodes[i].Glob && outcome == checkpoint.FileStored && len(run.Files) > maxGlobFiles && tally(run)[i].stored > 1 {
			delete(run.Files, name.String())
		}
	}
}

func (p *Planner) set(run *checkpoint.Run, name wire.Path, outcome checkpoint.Outcome) {
	if run.Files == nil {
		run.Files = map[string]checkpoint.Outcome{}
	}
	run.Files[name.String()], p.changed = outcome, true
}

func (p *Planner) runs() []*checkpoint.Run {
	if p.state.Open == nil {
		return p.state.Late
	}
	return append([]*checkpoint.Run{p.state.Open}, p.state.Late...)
}

// count is what is known of one node's files.
type count struct{ stored, failed, skipped, pending int }

func tally(run *checkpoint.Run) []count {
	counts, exact := make([]count, len(run.Nodes)), make(map[wire.Path]int, len(run.Nodes))
	for i, n := range run.Nodes {
		exact[n.Name] = i
	}
	for text, outcome := range run.Files {
		name, _ := wire.ParsePath(text)
		i, ok := exact[name]
		if !ok {
			i = nodeOf(run, name)
		}
		switch {
		case i < 0:
		case outcome == checkpoint.FileStored:
			counts[i].stored++
		case outcome == checkpoint.FileFailed:
			counts[i].failed++
		default:
			counts[i].skipped++
		}
	}
	return counts
}

// Missing returns the names and globs of which a run has not stored all, or the manifest if that has not come.
func (p *Planner) Missing(run *checkpoint.Run) (missing []wire.Path) {
	if !p.rules.Manifest.IsZero() && run.Manifest == nil {
		missing = append(missing, p.render(p.rules.Manifest, run.Scheduled))
	}
	for i, c := range tally(run) {
		if name := run.Nodes[i].Name; name != everything && (c.stored == 0 || c.failed > 0) {
			missing = append(missing, name)
		}
	}
	if p.hasMarker() && run.Marker == nil {
		missing = append(missing, p.render(p.source.DoneFileName, run.Scheduled))
	}
	return missing
}

func (p *Planner) endedByDeadline(n checkpoint.Node) bool {
	return n.Glob && n.Name != everything && !p.hasMarker()
}

// finished reports whether nothing need wait for a node any longer.
func (p *Planner) finished(run *checkpoint.Run, n checkpoint.Node, c count, now time.Time) bool {
	switch {
	case c.pending > 0:
		return false
	case n.Glob && p.hasMarker() && (run.Marker == nil || p.justMarked):
		return false
	case n.Name == everything:
		return run.Begun || p.scheduled || run.Marker != nil
	case p.endedByDeadline(n) && p.rules.Deadline > 0 && !p.pastDeadline(run, now):
		return false
	case c.failed > 0:
		return p.rules.OnFailure == config.OnFailureContinue
	}
	return c.stored+c.skipped > 0
}

// Observe takes the files that a poll found undelivered, ends the runs that are finished, and says which files may start.
func (p *Planner) Observe(now time.Time, files map[wire.Path]Presence) Plan {
	plan := Plan{Start: map[wire.Path]*checkpoint.Run{}, Held: map[wire.Path]string{}, Again: p.justMarked}
	theirs := map[*checkpoint.Run][]wire.Path{}
	for name := range files {
		run := p.RunOf(name)
		theirs[run] = append(theirs[run], name)
	}
	for _, run := range slices.Clone(p.runs()) {
		if p.advance(run, now, theirs[run], files, &plan) {
			p.finish(run, now)
			plan.Again = true
		}
	}
	p.justMarked = false
	return plan
}

// advance plans one run, and reports whether it is finished.
func (p *Planner) advance(run *checkpoint.Run, now time.Time, names []wire.Path, files map[wire.Path]Presence, plan *Plan) bool {
	counts, working := tally(run), false
	for _, name := range names {
		counts[nodeOf(run, name)].pending++
		// A file that never settles must not keep the next start waiting.
		working = working || files[name] == Busy ||
			files[name] == Arriving && now.Sub(run.Opened) <= 2*(p.source.ReadLockCheckInterval+p.source.Delay)
	}
	unfinished := map[wire.Path]bool{}
	var firstStage checkpoint.Node // an unfinished node of the earliest stage that has one
	for i, n := range run.Nodes {
		if p.rules.OnMissing == config.OnMissingSkip && run.Marker != nil && !p.justMarked && counts[i] == (count{}) && n.Name != everything {
			p.set(run, n.Name, checkpoint.FileSkipped)
			counts[i].skipped++
		}
		if !p.finished(run, n, counts[i], now) {
			unfinished[n.Name] = true
			if n.Stage > 0 && (firstStage.Stage == 0 || n.Stage < firstStage.Stage) {
				firstStage = n
			}
		}
	}
	for _, name := range names {
		if files[name] != Ready {
			continue
		}
		node := run.Nodes[nodeOf(run, name)]
		if i := slices.IndexFunc(node.Needs, func(need wire.Path) bool { return unfinished[need] }); i >= 0 {
			plan.Held[name] = fmt.Sprintf("waits for %s", node.Needs[i])
		} else if firstStage.Stage > 0 && firstStage.Stage < node.Stage {
			plan.Held[name] = fmt.Sprintf("waits for %s, of stage %d", firstStage.Name, firstStage.Stage)
		} else {
			plan.Start[name], working = run, true
			_, had := run.Files[name.String()]
			delete(run.Files, name.String()) // the new delivery decides
			p.changed = p.changed || had || !run.Begun
			run.Begun = true
		}
	}
	if run == p.state.Open {
		p.quiet = !working
	}
	return len(unfinished) == 0 && (run.Manifest != nil || p.rules.Manifest.IsZero() || run != p.state.Open)
}

func (p *Planner) finish(run *checkpoint.Run, now time.Time) {
	p.changed = true
	if run != p.state.Open {
		p.state.Late = slices.DeleteFunc(p.state.Late, func(late *checkpoint.Run) bool { return late == run })
		return
	}
	failed := 0
	for _, c := range tally(run) {
		failed += c.failed
	}
	if failed > 0 {
		p.announce(wire.BatchFailed, run, fmt.Sprintf("%d of its files failed", failed))
	} else {
		p.announce(wire.BatchCompleted, run, "")
	}
	p.spend(run)
	p.state.Open = nil
	if !p.scheduled && p.rules.Manifest.IsZero() {
		nodes := p.nodes(now)
		dated := !sameNames(nodes, p.nodes(now.AddDate(1, 1, 1)))
		p.open(now, now, nodes).Spare = dated && sameNames(nodes, run.Nodes)
	}
}
