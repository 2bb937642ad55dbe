package batch

import (
	"slices"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// hasMarker reports whether one done marker releases a whole run, as opposed to none or one for each file.
func (p *Planner) hasMarker() bool {
	return !p.source.DoneFileName.IsZero() && !p.source.DoneFileName.Uses(expr.FileName)
}

// Triggers returns the names of the done marker and the manifest to look for. Either may be empty.
func (p *Planner) Triggers(now time.Time) (marker, manifest wire.Path) {
	if run := p.state.Open; run != nil && (p.scheduled || p.rules.Manifest.IsZero()) {
		now = run.Scheduled
	}
	if p.hasMarker() {
		marker = p.render(p.source.DoneFileName, now)
	}
	return marker, p.render(p.rules.Manifest, now)
}

func same(a, b *checkpoint.Seen) bool { return a != nil && b != nil && *a == *b }

// Mark tells of the done marker that a poll found, in a batch without a manifest.
func (p *Planner) Mark(marker *checkpoint.Seen) {
	if run := p.state.Open; run != nil && marker != nil && !same(marker, p.state.Marker) && !same(marker, run.Marker) {
		run.Marker, p.changed, p.justMarked = marker, true, true
	}
}

// Wants reports whether a manifest is to be read, given the done marker that the same poll found.
func (p *Planner) Wants(marker, manifest *checkpoint.Seen) bool {
	switch {
	case manifest == nil, !p.Awake():
		return false
	case !p.hasMarker():
		return !same(manifest, p.state.Manifest)
	case marker == nil:
		return false
	}
	// A manifest that is mended or replaced under the same marker is read again, while its run has not ended well.
	unfinished := p.state.Broken || p.state.Open != nil && p.state.Open.Manifest != nil
	return !same(marker, p.state.Marker) || unfinished && !same(manifest, p.state.Manifest)
}

// List gives a run the stages of a manifest.
func (p *Planner) List(now time.Time, marker, manifest *checkpoint.Seen, stages [][]wire.Path) {
	scheduled := now
	if p.state.Open != nil && p.scheduled {
		scheduled = p.state.Open.Scheduled
	}
	nodes := p.nodes(scheduled)
	for i, stage := range stages {
		for _, name := range stage {
			node := checkpoint.Node{Name: name, Stage: i + 1}
			if marker != nil && name == marker.Path {
				node.Stage = len(stages) + 1 // wherever it is listed, it tells the receiver that all is there
			}
			if known := slices.IndexFunc(nodes, func(n checkpoint.Node) bool { return n.Name == name }); known >= 0 {
				nodes[known].Stage = node.Stage
			} else {
				nodes = append(nodes, node)
			}
		}
	}
	run := p.state.Open
	if run != nil && run.Manifest != nil && !sameNames(run.Nodes, nodes) {
		p.giveUp("another manifest has come")
		run = nil
	}
	if run == nil {
		run = p.open(scheduled, now, nil)
	}
	run.Nodes, run.Marker, run.Manifest, run.Begun = nodes, marker, manifest, true
	p.state.Marker, p.state.Manifest, p.state.Broken = marker, manifest, false
	p.changed, p.justMarked = true, true
}

// Broken fails the run of a manifest that cannot be read.
func (p *Planner) Broken(now time.Time, marker, manifest *checkpoint.Seen, reason string) {
	if p.state.Open == nil {
		p.open(now, now, nil)
	}
	scheduled := p.state.Open.Scheduled
	p.giveUp(reason)
	p.state.Marker, p.state.Manifest, p.state.Broken = marker, manifest, true
	if p.scheduled {
		p.open(scheduled, now, p.nodes(scheduled)) // to stay awake for a mended manifest
	}
}

// spend notes that a finished run's marker and manifest are used up, and are to go the way of its files.
func (p *Planner) spend(run *checkpoint.Run) {
	if run.Marker != nil {
		p.state.Marker = run.Marker
	}
	for _, seen := range []*checkpoint.Seen{run.Manifest, run.Marker} {
		if seen != nil && run.Files[seen.Path.String()] != checkpoint.FileStored {
			p.state.Spent = append(p.state.Spent, *seen)
		}
	}
}

// Travels reports whether a run's manifest lists its done marker.
func Travels(run *checkpoint.Run) bool {
	return run.Marker != nil && slices.ContainsFunc(run.Nodes, func(n checkpoint.Node) bool { return n.Name == run.Marker.Path })
}
