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

// freeBreaks is how often a file may lose the connection without getting anywhere before others go first.
const freeBreaks = 2

// report is what a goroutine tells the session: one of a finished poll, a finished turn, and a finished job.
type report struct {
	polled *polled
	left   *candidate

	place  string
	entry  *checkpoint.File // as it is now, or nil
	others []*checkpoint.File
	err    error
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
		if s.jobs.untidy[other.Place()] {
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
	case errors.Is(r.err, errStopped):
	case errors.Is(r.err, errHalted):
		s.jobs.singly++
	case errors.Is(r.err, remote.ErrConnection):
		s.jobs.singly++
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
		s.pollBy(s.afterBreak())
	}
}
