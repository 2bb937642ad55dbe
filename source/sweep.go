package source

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sftpipe/sftpipe/internal/wire"
)

// IncompleteError is work that Once had to leave undone. Calling it again at once would not help.
type IncompleteError struct{ Err error }

func (e *IncompleteError) Error() string { return e.Err.Error() }

func (e *IncompleteError) Unwrap() error { return e.Err }

// sweep is one pass over the files that are there.
type sweep struct {
	// files holds those of the first listing, with true until they have ended. It is nil before that listing.
	files map[wire.Path]bool
	// horizon is the latest time for which a file is waited to be ready. One that still changes an interval after the
	// first listing is left.
	horizon  time.Time
	over     bool
	troubles []error
}

// narrow drops the candidates that came after the first listing, which sets the horizon.
// A batch learns of its files step by step, so there the files are whatever its runs expect.
func (w *sweep) narrow(candidates []*candidate, horizon time.Time) []*candidate {
	first := w.files == nil
	if first {
		w.files, w.horizon = map[wire.Path]bool{}, horizon
	}
	return slices.DeleteFunc(candidates, func(c *candidate) bool {
		if _, known := w.files[c.Path]; !known && (first || c.planned) {
			w.files[c.Path] = true
			w.horizon = horizon
		}
		return !w.files[c.Path]
	})
}

// end takes a file off the list.
func (w *sweep) end(name wire.Path) {
	if w != nil && w.files != nil {
		w.files[name] = false
	}
}

// leave takes a file off the list because of trouble.
func (w *sweep) leave(name wire.Path, trouble error) {
	if w != nil {
		w.end(name)
		w.troubles = append(w.troubles, trouble)
	}
}

// continueSweep asks for another poll if there is work, or a file or the manifest will be ready in time. Otherwise the sweep is over.
func (s *session) continueSweep(candidates []*candidate, manifestReady time.Time, again bool) {
	if again || len(s.jobs.queue)+len(s.jobs.chores) > 0 {
		s.pollBy(time.Now())
		return
	}
	times := []time.Time{manifestReady}
	for _, c := range candidates {
		times = append(times, c.readyAt)
	}
	times = slices.DeleteFunc(times, func(at time.Time) bool { return at.IsZero() || at.After(s.sweep.horizon) })
	if len(times) > 0 {
		s.pollBy(slices.MinFunc(times, time.Time.Compare))
		return
	}
	s.sweep.over = true
	for _, c := range candidates {
		if c.why != "" {
			s.Logger.Info("a file is left for a later run", "file", c.Path, "why", c.why)
		}
	}
}

// endSweep returns what was left undone.
func (s *session) endSweep() error {
	troubles := s.sweep.troubles
	for place := range s.jobs.untidy {
		if s.rests[place].strikes > 0 {
			troubles = append(troubles, fmt.Errorf("%s could not be moved or deleted", s.entries[place].Path))
		}
	}
	if s.planner != nil {
		s.planner.Leave()
		if err := s.storeRecord(); err != nil {
			return err
		}
		if run := s.planner.Open(); run != nil && run.Begun {
			troubles = append(troubles, fmt.Errorf("the run %s is incomplete%s%s", run.ID, lacks(s.planner.Missing(run)), s.globsEnd(run)))
		}
	}
	if len(troubles) > 0 {
		return &IncompleteError{errors.Join(troubles[:min(len(troubles), shownWaiting)]...)}
	}
	return nil
}
