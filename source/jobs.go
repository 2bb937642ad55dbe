package source

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/wire"
)

const (
	// maxJobs bounds the files between their claim and their last write.
	maxJobs = 1024
	// Files are claimed and fetched ahead of their turn while they are this few and small, those being read included.
	maxAhead      = 256
	maxAheadBytes = 2 << 20
	// sharedAhead leaves files for the other instances.
	sharedAhead = 4
	// freeBreaks is how often a file may lose the connection without getting anywhere before others go first.
	freeBreaks = 2
)

// jobs is the work in hand.
type jobs struct {
	conn   *remote.Conn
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
	// singly is how many more files are opened only in their turn, to find the one that costs the connection.
	singly     int
	lastActive time.Time
}

// chore is a job on an entry other than a delivery.
type chore struct {
	entry *checkpoint.File
	do    func(*checkpoint.File) report
}

// report is what a goroutine tells the session: one of a finished poll, a finished turn, and a finished job.
type report struct {
	polled *polled
	left   *candidate

	place  string
	entry  *checkpoint.File // as it is now, or nil
	others []*checkpoint.File
	err    error
}

// dispatch starts as many jobs as there is room for.
func (s *session) dispatch() error {
	j := &s.jobs
	for len(j.chores) > 0 && len(j.busy) < maxJobs {
		c := j.chores[0]
		j.chores = j.chores[1:]
		place := c.entry.Place()
		if _, busy := j.busy[place]; busy || s.entries[place] != c.entry {
			continue
		}
		j.busy[place] = nil
		go func() {
			r := c.do(c.entry.Succeed(*c.entry))
			r.place = place
			s.reports <- r
		}()
	}
	if j.convoy != nil && j.convoy.halted.Load() || !connected(j.conn) && len(j.queue) > 0 {
		s.breakOff()
	}
	for len(j.queue) > 0 && len(j.busy) < maxJobs && s.hasRoom(j.queue[0]) {
		if err := s.startDelivery(j.queue[0]); err != nil {
			return err
		}
		j.queue = j.queue[1:]
	}
	if j.ahead == 0 && len(j.busy) > 0 {
		signal(s.outbox.hurried)
	}
	return nil
}

func (s *session) hasRoom(next *candidate) bool {
	j, limit := &s.jobs, maxAhead
	if s.cfg.Distribute {
		limit = sharedAhead
	}
	if j.singly > 0 || s.cfg.MaxRequests == 1 {
		return j.ahead == 0
	}
	return j.ahead < s.cfg.Concurrency || j.ahead < limit && j.aheadBytes+next.Size <= maxAheadBytes
}

func (s *session) startDelivery(c *candidate) error {
	j, place := &s.jobs, c.place()
	if _, busy := j.busy[place]; busy || s.entries[place] != c.prior {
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
	go func() {
		entry, err := d.run()
		s.reports <- report{place: place, entry: entry, err: err}
	}()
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
	floor.Events = now.Info.State.LastSeq
	s.outbox.floor.Store(&floor)
	return nil
}

// breakOff drops the queue after the connection was lost. The next poll puts the interrupted file first again.
func (s *session) breakOff() {
	j := &s.jobs
	j.queue, j.singly = nil, max(j.singly, j.ahead)
	if j.ahead == 0 && len(j.busy) == 0 {
		j.convoy = nil
	}
	s.pollBy(time.Now().Add(min(s.cfg.Delay, s.cfg.ReconnectDelay)))
}

// take deals with a report.
func (s *session) take(r report) error {
	j := &s.jobs
	switch {
	case r.polled != nil:
		return s.takePoll(r.polled)
	case r.left != nil:
		j.ahead, j.aheadBytes = j.ahead-1, j.aheadBytes-r.left.Size
		return nil
	}
	delivered := j.busy[r.place]
	delete(j.busy, r.place)
	j.lastActive = time.Now()
	s.polls.touch(r.place)
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	if errors.Is(r.err, checkpoint.ErrConflict) {
		return s.reread(r.place)
	}
	if _, broken := errors.AsType[*checkpoint.Error](r.err); broken {
		return r.err
	}
	for _, other := range r.others {
		s.remember(other.Place(), other)
		s.polls.touch(other.Place())
		if other.State == checkpoint.Spent {
			s.pollBy(time.Now())
		}
	}
	s.remember(r.place, r.entry)
	if delivered != nil {
		s.takeDelivery(delivered, r)
	} else {
		s.takeChore(r)
	}
	return nil
}

// reread learns what another instance or a command has made of an entry.
func (s *session) reread(place string) error {
	entry, err := s.files.Get(s.ctx, place)
	switch {
	case err != nil:
		return err
	case entry != nil && entry.Owner == s.lease.ID():
		s.regrouping = true
	case entry != nil && entry.Owner != "":
		s.peers.known[entry.Owner], entry = true, nil
	}
	s.remember(place, entry)
	if entry == nil {
		s.sweep.end(wire.Path(place))
	}
	return nil
}

// remember notes an entry as it is stored, or that there is none.
func (s *session) remember(place string, entry *checkpoint.File) {
	delete(s.jobs.untidy, place)
	delete(s.jobs.elsewhere, place)
	if entry == nil {
		delete(s.entries, place)
		return
	}
	s.entries[place] = entry
	if entry.Location != "" {
		s.jobs.elsewhere[place] = true
	}
	switch entry.State {
	case checkpoint.Published, checkpoint.Taken, checkpoint.Failing, checkpoint.Spent:
		s.jobs.untidy[place] = true
	}
	if s.planner == nil || entry.Batch == "" || entry.State == checkpoint.Reading {
		return
	}
	if entry.Error != "" {
		s.planner.Record(entry.Batch, entry.Path, checkpoint.FileFailed)
	} else {
		s.planner.Record(entry.Batch, entry.Path, checkpoint.FileStored)
	}
}

func (s *session) takeDelivery(c *candidate, r report) {
	if r.err == nil {
		s.Board.Clear(health.Ended)
		s.record.active = true
		if r.entry.Unreadable {
			s.rests.strike(r.place, 0, s.cfg.Delay)
		} else {
			delete(s.rests, r.place)
		}
		s.sweep.end(c.Path)
		if s.jobs.untidy[r.place] {
			s.queueTidying(r.entry)
		}
		if s.planner != nil {
			s.pollBy(time.Now())
		}
		return
	}
	switch progressed := r.entry != nil && r.entry.Stored.Last() > 0 && (c.prior == nil || c.prior.Stored != r.entry.Stored); {
	case errors.Is(r.err, errHalted), errors.Is(r.err, errStopped):
	case errors.Is(r.err, remote.ErrConnection):
		s.Logger.Warn("reading a file broke off", "file", c.Path, "error", r.err)
		if progressed {
			delete(s.rests, r.place)
		} else if s.rests.strike(r.place, freeBreaks, max(s.cfg.Delay, s.cfg.SoTimeout)) {
			s.sweep.leave(c.Path, r.err)
		}
	case errors.Is(r.err, fs.ErrNotExist), errors.Is(r.err, remote.ErrChanged):
		s.Logger.Debug("a file is not as it was listed", "file", c.Path, "error", r.err)
		if s.rests.strike(r.place, freeBreaks, s.cfg.Delay) {
			s.Logger.Warn("a file is again not as it was listed, so it is left for a while", "file", c.Path, "error", r.err)
			s.sweep.end(c.Path)
		}
	}
}

func (s *session) queueTidying(entry *checkpoint.File) {
	conn := s.jobs.conn
	s.jobs.chores = append(s.jobs.chores, chore{entry, func(e *checkpoint.File) report {
		t := &tidying{session: s, conn: conn, entry: e, sftp: context.WithoutCancel(s.ctx)}
		after, err := t.run()
		return report{entry: after, others: t.others, err: err}
	}})
}

func (s *session) takeChore(r report) {
	_, isRefusal := errors.AsType[refusal](r.err)
	switch {
	case r.err == nil:
		delete(s.rests, r.place)
	case isRefusal:
		if s.rests[r.place].strikes == 0 {
			s.Logger.Error("a file cannot be moved or deleted; that is tried again, and nothing is sent twice", "file", r.entry.Path, "error", r.err)
		}
		s.rests.strike(r.place, 0, s.cfg.Delay)
	default:
		s.rests.strike(r.place, freeBreaks, max(s.cfg.Delay, s.cfg.SoTimeout))
		s.pollBy(time.Now().Add(min(s.cfg.Delay, s.cfg.ReconnectDelay)))
	}
}
