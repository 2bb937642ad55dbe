package schedule

import (
	"errors"
	"slices"
	"time"

	"github.com/sftpipe/sftpipe/source/internal/discover"
)

// Once is one pass over the files that are there. A nil Once, for a source that keeps polling, ignores End and Fail.
type Once struct {
	// files holds the places of the first listing, with true until they have ended. It is nil before that listing.
	files map[string]bool
	// horizon is the latest time for which a file is waited to be ready.
	horizon  time.Time
	over     bool
	failures []error
}

// Narrow drops the candidates that came after the first listing, or have ended. horizon applies if any is new.
// A batch's files and moved files become known step by step, so they count whenever they are first seen.
func (o *Once) Narrow(candidates []*discover.Candidate, horizon time.Time) []*discover.Candidate {
	first := o.files == nil
	if first {
		o.files = map[string]bool{}
		o.horizon = horizon
	}
	return slices.DeleteFunc(candidates, func(c *discover.Candidate) bool {
		_, known := o.files[c.Place()]
		moved := c.Prior != nil && c.Prior.Location != ""
		if !known && (first || c.Planned || moved) {
			o.files[c.Place()] = true
			o.horizon = horizon
		}
		return !o.files[c.Place()]
	})
}

// End takes a file off the list.
func (o *Once) End(place string) {
	if o != nil && o.files != nil {
		o.files[place] = false
	}
}

// Fail notes something that the pass could not do.
func (o *Once) Fail(err error) {
	if o != nil {
		o.failures = append(o.failures, err)
	}
}

// NextPoll returns when the first of the candidates, or the manifest, will be ready. If none will be in time, it
// returns the zero time and the pass is over.
func (o *Once) NextPoll(candidates []*discover.Candidate, manifestReady time.Time) time.Time {
	next := manifestReady
	for _, c := range candidates {
		next = Earliest(next, c.ReadyAt)
	}
	o.over = next.IsZero() || next.After(o.horizon)
	if o.over {
		return time.Time{}
	}
	return next
}

// IsOver reports whether the pass needs no further poll.
func (o *Once) IsOver() bool { return o != nil && o.over }

// Err returns the first few failures, or nil.
func (o *Once) Err() error { return errors.Join(o.failures[:min(len(o.failures), 20)]...) }
