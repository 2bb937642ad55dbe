// Package schedule decides what starts when: the order of files, how many are fetched ahead, the time of the next poll,
// and the backoff after trouble. It does no I/O and reads no clock.
//
// At most one job works on a place at a time, and only if the entry is still the one that its poll saw.
package schedule

import (
	"iter"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/source/internal/discover"
	"github.com/sftpipe/sftpipe/source/internal/state"
)

const (
	// MaxJobs bounds the files between their claim and their last write, in one source and in all that share a Budget.
	MaxJobs = 1024
	// minJobs is how many a source may have whatever the others do, beyond its concurrency.
	minJobs = 8
	// maxChecks bounds the checks of moved files, which must leave the connection free for new files.
	maxChecks = 32

	// Files are claimed and fetched ahead of their turn while they are this few and small, those being read included.
	maxAhead      = 256
	maxAheadBytes = 2 << 20
	// Once that many are ahead, fetching resumes when this many are left. Files that start together share their packets.
	resumeAhead = maxAhead / 2
	// maxAheadDistributed leaves files for the other instances.
	maxAheadDistributed = 4
	// budgetBytes is what all sources that share a Budget may fetch ahead.
	budgetBytes = 4 * maxAheadBytes
)

// Budget bounds the work in progress of the sources that share it, so that memory does not grow with their number.
// The zero value is ready. It is safe for concurrent use.
type Budget struct{ jobs, aheadBytes atomic.Int64 }

// Order returns the candidates that are ready: interrupted files, then the others by sortBy, then those that gave trouble.
func Order(cfg *config.Source, candidates []*discover.Candidate, now time.Time) []*discover.Candidate {
	ready := slices.DeleteFunc(slices.Clone(candidates), func(c *discover.Candidate) bool { return c.Why != "" })
	expr.Sort(cfg.SortBy, ready, func(c *discover.Candidate) expr.Env { return state.Env(cfg, c.Seen, now) })
	rank := func(c *discover.Candidate) int {
		switch {
		case c.Troubled:
			return 2
		case state.IsBegun(c.Prior):
			return 0
		}
		return 1
	}
	slices.SortStableFunc(ready, func(a, b *discover.Candidate) int { return rank(a) - rank(b) })
	return ready
}

// Queue is one source's waiting and running jobs. It is not safe for concurrent use.
type Queue struct {
	cfg    *config.Source
	budget *Budget
	// MayBeMailbox keeps files from being fetched ahead of their turn, since a break would then lose them all.
	MayBeMailbox bool

	files          []*discover.Candidate
	chores, checks []discover.Chore
	// busy holds the places that jobs own, with the candidate if the job is its delivery.
	busy     map[string]*discover.Candidate
	checking int
	// ahead counts the deliveries whose turn has not ended, and aheadBytes their sizes.
	ahead      int
	aheadBytes int64
	// full is set from when ahead reaches maxAhead until it has fallen to resumeAhead.
	full bool
	// singly is how many more files are opened only in their turn.
	singly int
}

// NewQueue returns an empty queue.
func NewQueue(cfg *config.Source, budget *Budget) *Queue {
	return &Queue{cfg: cfg, budget: budget, busy: map[string]*discover.Candidate{}}
}

// SetFiles replaces the files that wait to be delivered.
func (q *Queue) SetFiles(files []*discover.Candidate) { q.files = files }

// AddChores adds to the chores that wait.
func (q *Queue) AddChores(chores ...discover.Chore) {
	for _, c := range chores {
		if c.Kind == discover.Check {
			q.checks = append(q.checks, c)
		} else {
			q.chores = append(q.chores, c)
		}
	}
}

// NextChore starts a chore, if one may start. EndChore must follow.
func (q *Queue) NextChore(entries *state.Entries) (discover.Chore, bool) {
	for q.mayStart() {
		var next discover.Chore
		switch {
		case len(q.chores) > 0:
			next, q.chores = q.chores[0], q.chores[1:]
		case len(q.checks) > 0 && q.checking < maxChecks:
			next, q.checks = q.checks[0], q.checks[1:]
		default:
			return next, false
		}
		if !q.isFree(entries, next.Entry.Place(), next.Entry) {
			continue
		}
		if next.Kind == discover.Check {
			q.checking++
		}
		q.Lock(next.Entry.Place())
		q.budget.jobs.Add(1)
		return next, true
	}
	return discover.Chore{}, false
}

// EndChore frees what a chore held.
func (q *Queue) EndChore(c discover.Chore) {
	if c.Kind == discover.Check {
		q.checking--
	}
	q.Unlock(c.Entry.Place())
	q.budget.jobs.Add(-1)
}

// NextFile starts a delivery, if one may start, or returns nil. EndTurn and then EndFile must follow.
func (q *Queue) NextFile(entries *state.Entries) *discover.Candidate {
	for len(q.files) > 0 && q.mayStart() && q.mayFetch(q.files[0]) {
		next := q.files[0]
		q.files[0] = nil
		q.files = q.files[1:]
		if !q.isFree(entries, next.Place(), next.Prior) || next.Earlier != nil && !q.isFree(entries, next.Earlier.Place(), next.Earlier) {
			continue
		}
		q.busy[next.Place()] = next
		if next.Earlier != nil {
			q.Lock(next.Earlier.Place())
		}
		q.ahead++
		q.full = q.full || q.ahead >= maxAhead
		q.aheadBytes += aheadSize(next)
		q.singly = max(0, q.singly-1)
		q.budget.jobs.Add(1)
		q.budget.aheadBytes.Add(min(aheadSize(next), maxAheadBytes))
		return next
	}
	return nil
}

// EndTurn notes that a file has been read as far as it will be.
func (q *Queue) EndTurn(c *discover.Candidate) {
	q.ahead--
	q.full = q.full && q.ahead > resumeAhead
	q.aheadBytes -= aheadSize(c)
	q.budget.aheadBytes.Add(-min(aheadSize(c), maxAheadBytes))
}

// EndFile frees what a delivery held.
func (q *Queue) EndFile(c *discover.Candidate) {
	q.Unlock(c.Place())
	if c.Earlier != nil {
		q.Unlock(c.Earlier.Place())
	}
	q.budget.jobs.Add(-1)
}

// aheadSize is what a file counts for in the budgets. One that is listed as empty may have any size.
func aheadSize(c *discover.Candidate) int64 {
	if c.Size == 0 {
		return 64 << 10
	}
	return c.Size
}

// OpenOneSingly has one more file opened only in its turn. After a lost connection, any of the open files may be the cause.
func (q *Queue) OpenOneSingly() { q.singly++ }

func (q *Queue) isFree(entries *state.Entries, place string, expected *checkpoint.File) bool {
	return !q.IsLocked(place) && entries.Get(place) == expected
}

func (q *Queue) mayStart() bool {
	busy := len(q.busy) - q.checking
	return busy < minJobs+q.cfg.Concurrency || len(q.busy) < MaxJobs && q.budget.jobs.Load() < MaxJobs
}

func (q *Queue) mayFetch(next *discover.Candidate) bool {
	if q.singly > 0 || q.cfg.MaxRequests == 1 {
		return q.ahead == 0
	}
	if q.ahead < q.cfg.Concurrency {
		return true
	}
	if q.MayBeMailbox || q.full {
		return false
	}
	limit := maxAhead
	if q.cfg.Distribute {
		limit = maxAheadDistributed
	}
	size := aheadSize(next)
	return q.ahead < limit && q.aheadBytes+size <= maxAheadBytes && q.budget.aheadBytes.Load()+size <= budgetBytes
}

// Lock keeps jobs from starting on a place.
func (q *Queue) Lock(place string) { q.busy[place] = nil }

// Unlock undoes Lock.
func (q *Queue) Unlock(place string) { delete(q.busy, place) }

// IsLocked reports whether a job owns a place.
func (q *Queue) IsLocked(place string) bool {
	_, locked := q.busy[place]
	return locked
}

// Running yields the places that jobs own, each with its candidate if the job is its delivery.
func (q *Queue) Running() iter.Seq2[string, *discover.Candidate] { return maps.All(q.busy) }

// IsRunning reports whether any job runs.
func (q *Queue) IsRunning() bool { return len(q.busy) > 0 }

// IsReading reports whether any file is being read, or fetched ahead.
func (q *Queue) IsReading() bool { return q.ahead > 0 }

// Files returns those that wait to be delivered, in their order. They are valid until the queue changes.
func (q *Queue) Files() []*discover.Candidate { return q.files }

// HasWaiting reports whether any job waits to start.
func (q *Queue) HasWaiting() bool { return len(q.files)+len(q.chores)+len(q.checks) > 0 }

// WantsPoll reports whether a file that a poll found now could start at once.
func (q *Queue) WantsPoll() bool {
	return len(q.files)+len(q.chores) == 0 && q.ahead < q.cfg.Concurrency
}
