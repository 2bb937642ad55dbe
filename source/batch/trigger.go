package batch

import (
	"slices"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// Directory is what one poll has shown.
type Directory interface {
	// Find returns the file of a name, or nil.
	Find(wire.Path) *checkpoint.Seen
	// Lacks reports whether it is certain that a node has no file to deliver beyond those that Observe is told of.
	Lacks(checkpoint.Node) bool
	// Removed reports whether the source has done with moving or deleting a name.
	Removed(wire.Path) bool
}

// Wanted is a manifest that is to be read, and then given to List or Broken.
type Wanted struct {
	Manifest checkpoint.Seen
	// Marker is the done marker that has released it, if one is needed.
	Marker *checkpoint.Seen
	// late is the run that it is for, unless that is the open one.
	late *checkpoint.Run
}

// Triggers returns the names of the done marker and the manifest of the open run, or of the next. Either may be empty.
func (p *Planner) Triggers(now time.Time) (marker, manifest wire.Path) {
	if run := p.state.Open; run != nil {
		now = run.Scheduled
	}
	t := p.triggers(now)
	return t.marker, t.manifest
}

func same(a, b *checkpoint.Seen) bool { return a != nil && b != nil && *a == *b }

func (p *Planner) awaitsManifest(run *checkpoint.Run) bool {
	return !p.rules.Manifest.IsZero() && run.Manifest == nil
}

// Look begins a poll's planning: it gives runs the done markers that have come, and returns the manifests to read.
func (p *Planner) Look(now time.Time, dir Directory) (wanted []Wanted) {
	p.dir = dir
	defer p.forgetRemoved() // last, since this listing may be older than the removal
	for _, run := range p.state.Late {
		names := p.triggers(run.Scheduled)
		marker, manifest := dir.Find(names.marker), dir.Find(names.manifest)
		switch {
		case names.manifest == "" && run.Marker == nil:
			p.mark(run, marker)
		case p.awaitsManifest(run) && manifest != nil && !same(manifest, p.state.Manifest) && (marker != nil || !p.hasMarker()):
			wanted = append(wanted, Wanted{*manifest, marker, run})
		}
	}
	run := p.state.Open
	if run == nil && p.scheduled || run != nil && (p.current.closing || p.closing(run, func(wire.Path) bool { return false })) {
		return wanted
	}
	markerName, manifestName := p.Triggers(now)
	switch marker, manifest := dir.Find(markerName), dir.Find(manifestName); {
	case manifestName == "" && run != nil:
		p.mark(run, marker)
	case p.wants(marker, manifest):
		wanted = append(wanted, Wanted{Manifest: *manifest, Marker: marker})
	case manifestName != "" && marker != nil && !same(marker, p.state.Marker) && (run == nil || p.awaitsManifest(run)):
		// With a run, the lack of a manifest shows, and meets the deadline.
		if run == nil {
			run = p.open(now, now)
		}
		p.changed = p.changed || !same(marker, run.Marker)
		run.Marker = marker
		run.Begun = true
	}
	return wanted
}

func (p *Planner) mark(run *checkpoint.Run, marker *checkpoint.Seen) {
	if marker != nil && !same(marker, p.state.Marker) && !same(marker, run.Marker) {
		run.Marker = marker
		p.changed = true
		p.justMarked = true
	}
}

// wants reports whether the open run's manifest, or the next one's, is to be read.
func (p *Planner) wants(marker, manifest *checkpoint.Seen) bool {
	switch {
	case manifest == nil, p.hasMarker() && marker == nil:
		return false
	case p.state.Broken: // the fault may have been in its permissions, or in the options
		return true
	case !p.hasMarker():
		return !same(manifest, p.state.Manifest)
	}
	// A manifest that is replaced under the same marker is read again, while its run is open.
	listed := p.state.Open != nil && p.state.Open.Manifest != nil
	return !same(marker, p.state.Marker) || listed && !same(manifest, p.state.Manifest)
}

// manifestArrives reports whether a run's manifest is there, and may yet be found whole.
func (p *Planner) manifestArrives(run *checkpoint.Run, now time.Time) bool {
	names := p.triggers(run.Scheduled)
	manifest := p.dir.Find(names.manifest)
	if manifest == nil || same(manifest, p.state.Manifest) || p.hasMarker() && p.dir.Find(names.marker) == nil {
		return false
	}
	return p.maySettle(names.manifest, now)
}

// List gives a run the stages of a manifest. It fails, and changes nothing, if they contradict dependsOn.
func (p *Planner) List(now time.Time, w Wanted, stages [][]wire.Path) error {
	var listed []checkpoint.Node
	for i, stage := range stages {
		for _, name := range stage {
			switch {
			case name == w.Manifest.Path: // a list of the directory holds itself, and a manifest is never delivered
			case w.Marker != nil && name == w.Marker.Path: // wherever it is listed, it tells the receiver that all is there
				listed = append(listed, checkpoint.Node{Name: name, Stage: len(stages) + 1})
			default:
				listed = append(listed, checkpoint.Node{Name: name, Stage: i + 1})
			}
		}
	}
	run, scheduled := w.late, now
	if run == nil {
		run = p.state.Open
	}
	if run != nil {
		scheduled = run.Scheduled
	}
	nodes := p.withListed(scheduled, listed)
	if err := newGraph(nodes).checkStages(); err != nil {
		return err
	}
	corrected := w.late == nil && same(w.Marker, p.state.Marker)
	if run != nil && run.Manifest != nil && !p.continues(run, nodes, corrected) {
		p.fail("another manifest has come")
		run = nil
		if !p.scheduled && !p.datedTriggers() {
			scheduled = now
		}
	}
	if run == nil {
		run = p.open(scheduled, now)
	}
	p.rebuild(run, listed)
	run.Marker = w.Marker
	run.Manifest = &w.Manifest
	run.Begun = true
	run.Corrected = corrected
	p.changed = true
	p.justMarked = true
	if w.late == nil {
		p.markUsed(w, false)
	}
	return nil
}

// markUsed notes that a manifest and its marker open no further run.
func (p *Planner) markUsed(w Wanted, broken bool) {
	p.state.Marker = w.Marker
	p.state.Manifest = &w.Manifest
	p.state.Broken = broken
	p.state.Leaving = false
}

// continues reports whether a new manifest is about the same set of files as a run's: it has all the run's names or,
// if it has come under the same marker, any.
func (p *Planner) continues(run *checkpoint.Run, nodes []checkpoint.Node, corrected bool) bool {
	index := newGraph(nodes).index
	marker := p.triggers(run.Scheduled).marker
	var kept, dropped bool
	for _, n := range run.Nodes {
		if _, ok := index[n.Name]; n.Stage > 0 && n.Name != marker {
			kept = kept || ok
			dropped = dropped || !ok
		}
	}
	return !dropped || corrected && kept
}

// Broken fails the run of a manifest that cannot be used, unless this very one has failed before.
func (p *Planner) Broken(now time.Time, w Wanted, reason string) {
	run, s := p.state.Open, p.state
	switch {
	case w.late != nil:
		p.drop(w.late)
		run = p.newRun(w.late.Scheduled, now) // a run fails once
	case s.Broken && same(&w.Manifest, s.Manifest) && (w.Marker == nil || same(w.Marker, s.Marker)):
		return
	case run == nil:
		run = p.newRun(now, now)
	case run.Manifest != nil: // that run has a good one, and continues
		run = p.newRun(run.Scheduled, now)
	}
	run.Marker = w.Marker
	p.announce(wire.BatchFailed, run, reason)
	wasOpen := run == s.Open
	p.drop(run)
	if w.late == nil {
		p.markUsed(w, true)
	}
	if wasOpen && p.scheduled {
		p.open(run.Scheduled, now) // to keep polling for a corrected manifest
	}
}

// spend notes that a finished run's marker and manifest are used up, and are to go the way of its files.
func (p *Planner) spend(run *checkpoint.Run, wasOpen bool, now time.Time) {
	if wasOpen && !p.state.Broken {
		p.state.Leaving = p.source.Delete || !p.source.Move.IsZero()
		if run.Marker != nil {
			p.state.Marker = run.Marker
		}
	}
	marker, manifest := p.Triggers(now)
	for _, seen := range []*checkpoint.Seen{run.Manifest, run.Marker} {
		// A late run leaves alone the names that later runs use.
		if seen != nil && run.Files[seen.Path.String()] != checkpoint.FileStored && (wasOpen || seen.Path != marker && seen.Path != manifest) {
			p.state.Spent = append(p.state.Spent, *seen)
		}
	}
}

// forgetRemoved makes the next marker or manifest new once the last is gone, even with the same size and time.
func (p *Planner) forgetRemoved() {
	for _, used := range []**checkpoint.Seen{&p.state.Marker, &p.state.Manifest} {
		if p.state.Leaving && *used != nil && !slices.Contains(p.state.Spent, **used) && p.dir.Removed((*used).Path) {
			p.justMarked = p.justMarked || same(*used, p.dir.Find((*used).Path)) // the next listing will tell
			*used = nil
			p.changed = true
		}
	}
}

// Travels reports whether a run's manifest lists its done marker.
func (p *Planner) Travels(run *checkpoint.Run) bool {
	return run.Marker != nil && p.graph(run).names(run.Marker.Path)
}
