package source

import (
	"sync/atomic"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/remote"
)

const (
	// maxJobs bounds the files between their claim and their last write.
	maxJobs = 1024
	// Files are claimed and fetched ahead of their turn while they are this few and small, those being read included.
	maxAhead      = 256
	maxAheadBytes = 2 << 20
	// sharedAhead leaves files for the other instances.
	sharedAhead = 4
	// All sources together may have maxJobs too, and so many bytes ahead. Each may have leastJobs whatever the others do.
	allAheadBytes, leastJobs = 4 * maxAheadBytes, 8
)

// inProcess is the work in hand of all sources, which keeps memory from growing with their number.
var inProcess struct{ jobs, aheadBytes atomic.Int64 }

// jobs is the work in hand.
type jobs struct {
	conn   remote.Conn
	convoy *convoy
	queue  []*candidate
	chores []chore
	// busy holds the places that jobs own. The candidate is nil for a chore.
	busy map[string]*candidate
	// untidy holds the places of the entries that wait to be moved or deleted.
	untidy map[string]bool
	// elsewhere holds the places of the entries whose files no listing shows.
	elsewhere map[string]bool
	// ahead counts the deliveries that have not yet had all of their turn.
	ahead      int
	aheadBytes int64
	// singly is how many more files are opened only in their turn. Any of those that were open may have cost the connection.
	singly     int
	lastActive time.Time
}

func (j *jobs) owns(place string) bool {
	_, busy := j.busy[place]
	return busy
}

// chore is a job on an entry other than a delivery.
type chore struct {
	entry *checkpoint.File
	do    func(*checkpoint.File) report
}

// dispatch starts as many jobs as there is room for.
func (s *session) dispatch() error {
	j := &s.jobs
	for len(j.chores) > 0 && s.mayStart() {
		c := j.chores[0]
		j.chores = j.chores[1:]
		place := c.entry.Place()
		if j.owns(place) || s.entries[place] != c.entry {
			continue
		}
		j.busy[place] = nil
		s.startJob(place, func() report { return c.do(c.entry.Succeed(*c.entry)) })
	}
	if j.convoy != nil && j.convoy.halted.Load() || !connected(j.conn) && len(j.queue) > 0 {
		s.breakOff()
	}
	for len(j.queue) > 0 && s.mayStart() && s.hasRoom(j.queue[0]) {
		if err := s.startDelivery(j.queue[0]); err != nil {
			return err
		}
		j.queue[0], j.queue = nil, j.queue[1:]
	}
	if j.ahead == 0 && len(j.busy) > 0 {
		signal(s.outbox.hurried)
	}
	return nil
}

func (s *session) mayStart() bool {
	busy := len(s.jobs.busy)
	return busy < leastJobs+s.cfg.Concurrency || busy < maxJobs && inProcess.jobs.Load() < maxJobs
}

func (s *session) startJob(place string, do func() report) {
	inProcess.jobs.Add(1)
	go func() {
		r := do()
		inProcess.jobs.Add(-1)
		r.place = place
		s.reports <- r
	}()
}

// fetchedAhead is the most of a file that is in memory at one time.
func (c *candidate) fetchedAhead() int64 { return min(c.Size, maxAheadBytes) }

func (s *session) hasRoom(next *candidate) bool {
	j, limit := &s.jobs, maxAhead
	if s.cfg.Distribute {
		limit = sharedAhead
	}
	if j.singly > 0 || s.cfg.MaxRequests == 1 {
		return j.ahead == 0
	}
	return j.ahead < s.cfg.Concurrency ||
		j.ahead < limit && j.aheadBytes+next.Size <= maxAheadBytes && inProcess.aheadBytes.Load()+next.Size <= allAheadBytes
}

func (s *session) startDelivery(c *candidate) error {
	j, place := &s.jobs, c.place()
	if j.owns(place) || s.entries[place] != c.prior {
		return nil
	}
	if len(j.busy) == 0 && time.Since(j.lastActive) > time.Second {
		if err := s.raiseFloor(); err != nil {
			return err
		}
	}
	if j.convoy == nil {
		j.convoy = newConvoy(s.cfg.Concurrency)
	}
	d := &delivery{session: s, candidate: c, conn: j.conn, turn: j.convoy.join()}
	j.busy[place], j.ahead, j.aheadBytes, j.singly, j.lastActive = c, j.ahead+1, j.aheadBytes+c.Size, max(0, j.singly-1), time.Now()
	inProcess.aheadBytes.Add(c.fetchedAhead())
	s.startJob(place, func() report {
		entry, err := d.run()
		return report{entry: entry, err: err}
	})
	return nil
}

// raiseFloor looks at the stream after a quiet time, in which others may have added much that no recovery need read.
func (s *session) raiseFloor() error {
	floor := *s.outbox.floor.Load()
	now, err := s.lanes.events.stream.Refresh(s.ctx)
	if err != nil {
		return err
	}
	if !now.Info.Created.Equal(floor.Created) || now.Info.State.LastSeq < floor.Events || now.MaxMessage() != s.lanes.events.stream.MaxMessage() {
		return errRegroup
	}
	if !s.outbox.wary.Load() {
		floor.Events = now.Info.State.LastSeq
		s.outbox.floor.Store(&floor)
	}
	return nil
}

// breakOff drops the queue after the connection was lost. The next poll puts the interrupted file first again.
func (s *session) breakOff() {
	j := &s.jobs
	j.queue = nil
	if j.ahead == 0 && len(j.busy) == 0 {
		j.convoy = nil
	}
	s.pollBy(s.afterBreak())
}
