package source

import (
	"fmt"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/source/batch"
)

// candidate is a file that has yet to be delivered.
type candidate struct {
	checkpoint.Seen
	prior   *checkpoint.File // its entry, if it has one
	arrival arrival
	marker  *checkpoint.Seen // the done marker that releases it
	run     *checkpoint.Run
	// markerTravels is set if the run sends its done marker after its files.
	markerTravels bool
	// rested is set if this process has had trouble with the file before.
	rested bool
	// planned is false for a file that needs no leave from a batch's planner.
	planned bool
	// why says what it waits for, and is empty if it is ready. readyAt is set if that is only a matter of time.
	why     string
	readyAt time.Time
}

// begun reports whether some of the file is stored and the rest is owed.
func (c *candidate) begun() bool {
	return c.prior != nil && c.prior.State == checkpoint.Reading && c.prior.Stored.Last() > 0
}

func (c *candidate) place() string {
	if c.prior != nil {
		return c.prior.Place()
	}
	return string(c.Path)
}

// surveyor compares a listing with the entries. It does no I/O.
type surveyor struct {
	*Source
	entries map[string]*checkpoint.File // by place
	options string                      // the fingerprint of the options in force
	planner *batch.Planner              // nil without a batch
	// passed, if not nil, is told of each file that is no candidate, and why.
	passed func(wire.Path, string)
}

// survey is the outcome of one comparison.
type survey struct {
	candidates []*candidate
	// listed counts the entries whose files are in the listing, and returned are those among them that had been absent.
	listed   int
	returned []*checkpoint.File
	// needed are the done markers that files still wait behind.
	needed map[wire.Path]bool
}

// survey looks at every listed file but those in stale, of which the listing may be out of date.
func (s *surveyor) survey(l *listing, stale map[string]bool) *survey {
	result, arrivals := &survey{needed: map[wire.Path]bool{}}, arrivals{}
	for dir, entries := range l.folders {
		for _, e := range entries {
			if e.IsDir {
				continue
			}
			file := seenAt(dir, e)
			entry := s.entries[string(file.Path)]
			if entry != nil {
				if result.listed++; entry.Absent != 0 {
					result.returned = append(result.returned, entry)
				}
			}
			n := needOf(entry, file.Version, s.options, s.cfg.OnChange)
			if entry != nil && entry.Marker != nil && entry.State != checkpoint.Done {
				result.needed[entry.Marker.Path] = true
			}
			if n == needNothing {
				if s.passed != nil {
					s.passed(file.Path, describe(entry))
				}
				continue
			}
			c := s.consider(l, file, entry, n)
			if c == nil {
				continue
			}
			if c.marker != nil {
				result.needed[c.marker.Path] = true
			}
			if arrivals[c.Path] = c.arrival; !stale[string(c.Path)] {
				result.candidates = append(result.candidates, c)
			}
		}
	}
	s.arrival = arrivals
	return result
}

// consider returns a file as a candidate, or nil if it is not this source's business.
func (s *surveyor) consider(l *listing, file checkpoint.Seen, entry *checkpoint.File, n need) *candidate {
	c := &candidate{Seen: file, prior: entry}
	owed := entry != nil && (entry.State == checkpoint.Reading || entry.Ask != "")
	if s.planner != nil {
		c.run, c.planned = s.planner.RunOf(file.Path), !owed
	}
	c.markerTravels = c.run != nil && s.planner.Travels(c.run)
	isMarker := c.markerTravels && c.run.Marker.Path == file.Path
	if reason := s.selector.file(file, l.began); reason != "" && !isMarker && (entry == nil || entry.Ask == "") {
		if s.passed != nil {
			s.passed(file.Path, reason)
		}
		return nil
	}
	if c.planned && c.run == nil {
		if s.passed != nil {
			s.passed(file.Path, "no run of the batch expects it")
		}
		return nil
	}
	c.arrival = s.arrival.see(file, l.ended)
	markerName := s.findMarker(l, c)
	rest := s.rests[string(file.Path)]
	c.rested = !rest.until.IsZero()
	switch {
	case l.began.Before(rest.until) && (entry == nil || entry.Version == file.Version && entry.Ask == ""):
		c.why = "rests after reading it has failed"
	case n == needAgain:
	case markerName != "" && c.marker == nil && !owed:
		c.why = fmt.Sprintf("waits for its done marker %s", markerName)
	default:
		if at, why := readyAt(s.cfg.Readiness, c.arrival, c.marker); l.began.Before(at) {
			c.readyAt, c.why = at, why
		}
	}
	return c
}

// findMarker gives a candidate its done marker if that is there, and returns the name, which is empty if it needs none.
func (s *surveyor) findMarker(l *listing, c *candidate) wire.Path {
	if s.cfg.DoneFileName.IsZero() {
		return ""
	}
	if s.planner != nil && !s.cfg.DoneFileName.Uses(expr.FileName) {
		name, _ := s.planner.Triggers(l.began)
		switch {
		case c.run == nil:
		case c.run.Marker != nil:
			c.marker = c.run.Marker
		case c.run != s.planner.Open():
			c.marker = l.find(name) // a late file comes with a later run's marker
		}
		return name
	}
	env := envOf(s.cfg, c.Seen, l.began)
	name := wire.Path(s.cfg.DoneFileName.Marker(&env))
	c.marker = l.find(name)
	return name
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

// plan lets a batch's planner hold candidates back. busy are the files in the hands of jobs.
func (s *surveyor) plan(now time.Time, candidates []*candidate, busy []wire.Path) (again bool) {
	files := map[wire.Path]batch.Presence{}
	for _, c := range candidates {
		switch {
		case !c.planned:
			files[c.Path] = batch.Busy
		case c.why == "":
			files[c.Path] = batch.Ready
		default:
			files[c.Path] = batch.Arriving
		}
	}
	for _, name := range busy {
		files[name] = batch.Busy
	}
	plan := s.planner.Observe(now, files)
	for _, c := range candidates {
		if c.planned && c.why == "" && plan.Start[c.Path] == nil {
			c.why = plan.Held[c.Path]
		}
	}
	return plan.Again
}

// order returns the candidates that are ready, in the order in which to take them.
func (s *surveyor) order(candidates []*candidate, now time.Time) []*candidate {
	var ready, begun, fresh, troubled []*candidate
	for _, c := range candidates {
		if c.why == "" {
			ready = append(ready, c)
		}
	}
	expr.Sort(s.cfg.SortBy, ready, func(c *candidate) expr.Env { return envOf(s.cfg, c.Seen, now) })
	for _, c := range ready {
		switch {
		case c.rested:
			troubled = append(troubled, c)
		case c.begun():
			begun = append(begun, c)
		default:
			fresh = append(fresh, c)
		}
	}
	return append(append(begun, fresh...), troubled...)
}
