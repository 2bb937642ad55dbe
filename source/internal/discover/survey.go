// Package discover finds the work: it lists the server, selects files, and decides which are ready.
//
// Only a Lister does I/O. A Surveyor compares a listing with the entries, and changes no entry.
package discover

import (
	"fmt"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/source/internal/state"
)

// Candidate is a file that has yet to be delivered.
type Candidate struct {
	checkpoint.Seen
	Assignment
	// Prior is its entry, if it has one. Resume says that the file may continue that delivery.
	Prior  *checkpoint.File
	Resume bool
	// Earlier is the entry of a moved file of the same name, whose delivery this file may continue.
	Earlier *checkpoint.File
	// Planned says that the file may start only when its batch allows it.
	Planned    bool
	FirstSeen  time.Time
	GraceUntil time.Time
	// UnreliableTime says that the modification time changes with every listing.
	UnreliableTime bool
	// Troubled says that this process has backed off from the file before.
	Troubled bool
	// Why says what it waits for, and is empty if it is ready. ReadyAt is set if that is only a matter of time.
	Why     string
	ReadyAt time.Time
}

// Place identifies the candidate's entry.
func (c *Candidate) Place() string {
	if c.Prior != nil {
		return c.Prior.Place()
	}
	return string(c.Path)
}

// Assignment is the run and the done marker that a file belongs to.
type Assignment struct {
	// Run is empty for a file that no run expects.
	Run string
	// MarkerName is empty if the file needs no marker, and Marker nil until that is there.
	MarkerName wire.Path
	Marker     *checkpoint.Seen
	// MarkerTravels says that the run sends its marker after its files.
	MarkerTravels bool
}

// Batch is all that a survey asks of a batch.
type Batch interface {
	// Assign leaves MarkerName empty unless one marker releases the whole run.
	Assign(l *Listing, name wire.Path) Assignment
}

// Input is what a survey compares.
type Input struct {
	Listing *Listing
	Entries *state.Entries
	Rules   state.Rules
	// Batch is nil for a source without one.
	Batch Batch
	// Stale holds the places that jobs have worked on since the listing began, so that it may be out of date for them.
	Stale map[string]bool
	// BackoffUntil returns until when a place is left alone after trouble, or the zero time.
	BackoffUntil func(place string) time.Time
	// Skipped, if not nil, is told of each file that is no candidate, and why.
	Skipped func(wire.Path, string)
}

// Work is the outcome of a survey.
type Work struct {
	Candidates []*Candidate
	Chores     []Chore
	// Unsettled are the files whose modification times have just proved unreliable, and that wait because of it.
	Unsettled []*Candidate
	// Unreachable are the moved files that must be read, and of which the server has refused a stat.
	Unreachable map[*checkpoint.File]error
	// Skipped counts the files that a filter leaves out, and NewestSkipped names a few.
	Skipped       int
	NewestSkipped []health.Waiting
	// Due is when an upload grace next calls for a poll, or the zero time.
	Due time.Time
}

// Surveyor remembers what earlier polls have shown. It is not safe for concurrent use.
type Surveyor struct {
	cfg      *config.Source
	selector *Selector
	// CheckOnce has each tracked file checked one time only.
	CheckOnce bool

	arrivals  map[string]Arrival // by place
	nextCheck map[string]time.Time
}

// NewSurveyor returns a Surveyor that has seen nothing.
func NewSurveyor(selector *Selector) *Surveyor {
	return &Surveyor{cfg: selector.cfg, selector: selector}
}

// IsArriving reports whether the last survey found a file at a place that has yet to be delivered.
func (s *Surveyor) IsArriving(place string) bool {
	_, ok := s.arrivals[place]
	return ok
}

// survey is one comparison in progress.
type survey struct {
	in       Input
	cfg      *config.Source
	selector *Selector
	now      time.Time

	work          Work
	before, after map[string]Arrival
	// earlier holds the latest moved file of each name that another could continue.
	earlier map[wire.Path]*checkpoint.File
	// wanted holds the places that must be left as they are: markers that files wait behind, and files that may be continued.
	wanted map[string]bool
}

// Survey looks at every listed file and every entry.
func (s *Surveyor) Survey(in Input) Work {
	v := &survey{
		in: in, cfg: s.cfg, selector: s.selector, now: in.Listing.Began,
		before: s.arrivals, after: map[string]Arrival{}, earlier: latestMoved(in.Entries), wanted: map[string]bool{},
	}
	v.work.Unreachable = map[*checkpoint.File]error{}
	accounted := v.findMoved()
	for file := range in.Listing.Files() {
		entry := in.Entries.Get(string(file.Path))
		if entry != nil {
			accounted++
		}
		v.findListed(file, entry)
	}
	if accounted != in.Entries.Len() {
		v.findAbsent()
	}
	v.findDisposable()
	s.nextCheck = v.findChecks(s.nextCheck, s.CheckOnce)
	s.arrivals = v.after
	return v.work
}

func latestMoved(entries *state.Entries) map[wire.Path]*checkpoint.File {
	latest := map[wire.Path]*checkpoint.File{}
	for _, e := range entries.Tracked() {
		continuable := e.State == checkpoint.Failed || e.State == checkpoint.Watched && e.Stored.Last() > 0
		if !continuable || e.Location == "" || e.Ask != "" {
			continue
		}
		if other := latest[e.Path]; other == nil || e.Updated > other.Updated || e.Updated == other.Updated && e.LastSequence > other.LastSequence {
			latest[e.Path] = e
		}
	}
	return latest
}

func (v *survey) skip(name wire.Path, why string) {
	if v.in.Skipped != nil {
		v.in.Skipped(name, why)
	}
}

func (v *survey) findListed(file checkpoint.Seen, entry *checkpoint.File) {
	if entry != nil && entry.Marker != nil && entry.State != checkpoint.Done {
		v.wanted[string(entry.Marker.Path)] = true
	}
	need := v.in.Rules.Need(entry, file.Version)
	if need == state.NeedNothing {
		if entry.Absent != 0 || entry.Unlisted {
			v.addChore(MarkPresent, entry)
		}
		if v.in.Skipped != nil {
			v.in.Skipped(file.Path, describe(entry))
		}
		return
	}
	c := &Candidate{Seen: file, Prior: entry}
	if v.in.Batch != nil {
		c.Assignment = v.in.Batch.Assign(v.in.Listing, file.Path)
		c.Planned = !state.IsOwed(entry)
	}
	exempt := c.MarkerTravels && c.MarkerName == file.Path || entry != nil && entry.Ask != ""
	if reason := v.selector.File(file, v.now); reason != "" && !exempt {
		if v.selector.neverTaken(string(file.Path)) == "" {
			v.work.countSkipped(file, reason)
		}
		v.skip(file.Path, reason)
		return
	}
	if c.Planned && c.Run == "" {
		v.skip(file.Path, "no run of the batch expects it")
		return
	}
	if c.MarkerName == "" && !v.cfg.DoneFileName.IsZero() {
		env := state.Env(v.cfg, file, v.now)
		c.MarkerName = wire.Path(v.cfg.DoneFileName.Marker(&env))
		c.Marker = v.in.Listing.Find(c.MarkerName)
	}
	if c.Marker != nil {
		v.wanted[string(c.Marker.Path)] = true
	}
	v.add(c, need)
}

// add works out what a candidate may continue and what it waits for.
func (v *survey) add(c *Candidate, need state.Need) {
	place, prior := c.Place(), c.Prior
	before := v.before[place]
	arrival := before.See(c.Version, v.in.Listing.Ended)
	v.after[place] = arrival
	c.FirstSeen = arrival.first
	c.UnreliableTime = arrival.timeIsUnreliable()
	c.Resume = v.in.Rules.CanResume(prior, c.Version, arrival.first)
	if earlier := v.earlier[c.Path]; v.mayContinue(c, earlier) {
		c.Earlier = earlier
		v.wanted[earlier.Place()] = true
	}
	asked := prior != nil && prior.Ask != ""
	switch {
	case asked:
	case need == state.NeedAgain:
		c.GraceUntil = prior.GraceUntil
	default:
		changed := v.in.Rules.InGrace(prior, c.Version, arrival.first) || v.in.Rules.InGrace(c.Earlier, c.Version, arrival.first)
		c.GraceUntil = arrival.graceUntil(v.cfg.Readiness, c.Marker, changed)
	}

	backoffUntil := v.in.BackoffUntil(place)
	c.Troubled = !backoffUntil.IsZero()
	switch {
	case v.now.Before(backoffUntil) && (prior == nil || state.IsVersion(prior, c.Version) && !asked):
		c.Why = "is tried again later, since reading it has failed"
	case need == state.NeedAgain:
		if prior.Held != "" {
			v.waitUntil(c, c.GraceUntil, fmt.Sprintf("its end waits for uploadGrace until %s: %s", c.GraceUntil.Format(time.RFC3339), prior.Held))
			v.pollBy(c.GraceUntil)
		}
	case asked && prior.Location != "":
	case c.MarkerName != "" && c.Marker == nil && !state.IsOwed(prior):
		c.Why = fmt.Sprintf("waits for its done marker %s", c.MarkerName)
	default:
		at, why := arrival.ReadyAt(v.cfg.Readiness, c.Marker)
		v.waitUntil(c, at, why)
		if c.Why != "" && c.UnreliableTime && !before.timeIsUnreliable() {
			v.work.Unsettled = append(v.work.Unsettled, c)
		}
	}
	if !v.in.Stale[place] {
		v.work.Candidates = append(v.work.Candidates, c)
	}
}

// mayContinue reports whether a candidate could be the whole of a moved file that was cut off or has failed.
func (v *survey) mayContinue(c *Candidate, earlier *checkpoint.File) bool {
	switch prior := c.Prior; {
	case earlier == nil:
		return false
	case prior == nil:
	case prior.Location != "":
		return false
	case prior.Delivery == earlier.Delivery:
		return true // it has been continued, and a break came before its entry was changed
	case prior.State != checkpoint.Reading || prior.Stored.Last() > 0 || prior.Announced != "" || prior.Ask != "":
		return false
	}
	return v.in.Rules.CanResume(earlier, c.Version, c.FirstSeen)
}

func (v *survey) waitUntil(c *Candidate, at time.Time, why string) {
	if v.now.Before(at) {
		c.ReadyAt = at
		c.Why = why
	}
}

func (v *survey) pollBy(at time.Time) {
	if at.After(v.now) && (v.work.Due.IsZero() || at.Before(v.work.Due)) {
		v.work.Due = at
	}
}

// describe says why a file with this entry is not taken.
func describe(entry *checkpoint.File) string {
	switch entry.State {
	case checkpoint.Failed, checkpoint.Failing:
		return "it has failed: " + entry.Error
	case checkpoint.Spent:
		return "it is a used marker or manifest"
	case checkpoint.Done:
		if entry.Delivery == "" {
			return "it was there at the first poll, and startFrom is now"
		}
		return "it has been delivered"
	}
	return "it has been delivered, and has yet to be moved or deleted"
}
