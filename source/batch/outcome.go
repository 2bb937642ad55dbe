package batch

import (
	"slices"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// maxGlobFiles is how many of the files that globs have matched a run lists, and how many more failed ones.
const maxGlobFiles = 1000

// RunOf returns the run that would take a new version of a file, or nil. The open run comes before late ones.
func (p *Planner) RunOf(name wire.Path) *checkpoint.Run {
	for _, run := range p.runs() {
		if p.awaitsManifest(run) {
			continue
		}
		g := p.graph(run)
		if g.members(name) != nil && (run == p.state.Open || !g.names(name) || run.Files[name.String()] != checkpoint.FileStored) {
			return run
		}
	}
	return nil
}

// Record notes how a delivery in a run has ended. Telling it again changes nothing.
func (p *Planner) Record(runID string, name wire.Path, outcome checkpoint.Outcome) {
	runs := slices.Clone(p.state.Late)
	if p.state.Open != nil {
		runs = append(runs, p.state.Open)
	}
	own := slices.IndexFunc(runs, func(run *checkpoint.Run) bool { return run.ID == runID })
	for i, run := range runs[:own+1] {
		// An earlier run that lacks the same name will never be given the file, and may have others that wait for it.
		earlier := i < own
		if had := run.Files[name.String()]; had == outcome || had == checkpoint.FileStored || earlier && outcome != checkpoint.FileStored {
			continue
		}
		if p.worthListing(run, name, outcome, earlier) {
			p.set(run, name, outcome)
		} else {
			p.unset(run, name)
		}
	}
}

// worthListing keeps the state small: once a glob has many files, one more like them tells nothing.
func (p *Planner) worthListing(run *checkpoint.Run, name wire.Path, outcome checkpoint.Outcome, brief bool) bool {
	g, room := p.graph(run), maxGlobFiles
	if outcome == checkpoint.FileFailed {
		room *= 2
	}
	members := g.members(name)
	if members == nil || g.names(name) || !brief && len(run.Files) < room {
		return members != nil
	}
	counts := g.tally(run.Files)
	return slices.ContainsFunc(members, func(i int) bool {
		return outcome == checkpoint.FileStored && counts[i].stored == 0 || outcome == checkpoint.FileFailed && counts[i].failed == 0
	})
}

func (p *Planner) set(run *checkpoint.Run, name wire.Path, outcome checkpoint.Outcome) {
	if run.Files == nil {
		run.Files = map[string]checkpoint.Outcome{}
	}
	run.Files[name.String()] = outcome
	p.changed = true
}

func (p *Planner) unset(run *checkpoint.Run, name wire.Path) {
	if _, had := run.Files[name.String()]; had {
		delete(run.Files, name.String())
		p.changed = true
	}
}

// Missing returns the names and globs of which a run has not stored all, and its manifest and marker if they have not come.
func (p *Planner) Missing(run *checkpoint.Run) (missing []wire.Path) {
	names := p.triggers(run.Scheduled)
	if p.awaitsManifest(run) {
		missing = append(missing, names.manifest)
	}
	for i, c := range p.graph(run).tally(run.Files) {
		if name := run.Nodes[i].Name; name != everything && (c.stored == 0 || c.failed > 0) {
			missing = append(missing, name)
		}
	}
	if p.hasMarker() && run.Marker == nil {
		missing = append(missing, names.marker)
	}
	return missing
}

// Arrived returns the nodes of the open run that have a file among those that a poll found undelivered.
func (p *Planner) Arrived(files map[wire.Path]Presence) (arrived []wire.Path) {
	run := p.state.Open
	if run == nil {
		return nil
	}
	hasFile := make([]bool, len(run.Nodes))
	for name := range files {
		for _, i := range p.graph(run).members(name) {
			hasFile[i] = hasFile[i] || run.Files[name.String()] == ""
		}
	}
	for i, n := range run.Nodes {
		if hasFile[i] {
			arrived = append(arrived, n.Name)
		}
	}
	return arrived
}
