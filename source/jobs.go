package source

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/source/internal/deliver"
	"github.com/sftpipe/sftpipe/source/internal/discover"
	"github.com/sftpipe/sftpipe/source/internal/dispose"
	"github.com/sftpipe/sftpipe/source/internal/journal"
	"github.com/sftpipe/sftpipe/source/internal/schedule"
	"github.com/sftpipe/sftpipe/source/internal/state"
)

// freeFailures is how often a file may meet temporary trouble without getting anywhere before others go first.
const freeFailures = 2

// startJobs starts as many jobs as there is room for.
func (s *session) startJobs(now time.Time) {
	for chore, ok := s.queue.NextChore(s.entries); ok; chore, ok = s.queue.NextChore(s.entries) {
		s.startChore(chore, now)
	}
	if s.sequencer.Halted() || len(s.queue.Files()) > 0 && s.conn.Err() != nil {
		// The next poll puts the interrupted file first again.
		s.queue.SetFiles(nil)
		s.polls.RequestReconnect(now)
		if !s.queue.IsRunning() {
			s.sequencer = deliver.NewSequencer(s.cfg.Concurrency)
		}
	}
	s.queue.MayBeMailbox = !s.deliverer.Habits().KeepsFiles
	waiting := len(s.queue.Files())
	for file := s.queue.NextFile(s.entries); file != nil; file = s.queue.NextFile(s.entries) {
		s.startDelivery(file)
	}
	if left := len(s.queue.Files()); left != waiting {
		s.deps.Board.SetBacklog(s.poll.backlog.Report(left))
	}
	if s.queue.IsRunning() && !s.queue.IsReading() {
		s.journal.Hurry()
	}
}

func (s *session) startDelivery(file *discover.Candidate) {
	ctx, reading, deliverer, reports := s.ctx, s.reading, s.deliverer, s.reports
	job := deliver.Job{
		File: file, Conn: s.conn, Entries: s.journal.Writer(), Turn: s.sequencer.Join(),
		TurnEnded: func() { reports <- turnEnded{file} },
	}
	s.awaited++ // for the end of its turn
	s.start(func() report {
		err := deliverer.Deliver(ctx, reading, job)
		return deliveryEnded{file, job.Entries.Changes, err}
	})
}

func (s *session) startChore(chore discover.Chore, now time.Time) {
	ctx, conn, entries := s.ctx, s.conn, s.journal.Writer()
	var do func(context.Context, remote.Conn, *journal.Writer, *checkpoint.File) error
	switch chore.Kind {
	case discover.Dispose:
		do = s.disposer.Dispose
	case discover.Check:
		do = s.disposer.Check
	case discover.Abandon:
		do = s.deliverer.Abandon
	default:
		do = func(ctx context.Context, _ remote.Conn, entries *journal.Writer, e *checkpoint.File) error {
			if chore.Kind == discover.Forget {
				return entries.Remove(ctx, e)
			}
			return entries.Save(ctx, state.MarkListed(e, chore.Kind == discover.MarkPresent, now))
		}
	}
	if chore.Kind == discover.Forget && state.IsOwed(chore.Entry) {
		s.deps.Logger.Warn("a file that was to be read is no longer there", "file", state.Where(s.cfg, chore.Entry))
	}
	s.start(func() report {
		err := do(ctx, conn, entries, chore.Entry)
		return choreEnded{chore, entries.Changes, err}
	})
}

// applyChanges takes over what a job on a place has stored. It reports whether the job's error is dealt with.
func (s *session) applyChanges(place string, changes map[string]*checkpoint.File, err error) (dealtWith bool) {
	conflict := errors.Is(err, checkpoint.ErrConflict)
	s.poll.markStale(place)
	for changed, e := range changes {
		switch {
		case e == nil || e.Owner == "":
		case e.Owner != s.lease.ID():
			s.peers.alive[e.Owner] = true
			e = nil
		case conflict && changed == place:
			s.endWith(journal.ErrStale) // a command has changed an entry that is being worked on
		}
		s.entries.Set(changed, e)
		s.runs.Record(e)
		s.poll.markStale(changed)
		switch {
		case e == nil:
		case changed != place && state.IsDisposable(e), e.Location != "" && e.State == checkpoint.Reading && e.Held == "":
			s.polls.Request(s.deps.Now())
		case e.Held != "" || e.State == checkpoint.Watched:
			s.polls.Request(e.GraceUntil)
		}
	}
	if conflict && s.entries.Get(place) == nil {
		s.once.End(place)
	}
	if errors.Is(err, journal.ErrStale) {
		s.endWith(journal.ErrStale)
		return true
	}
	return conflict || s.ctx.Err() != nil
}

// turnEnded says that a file has been read as far as it will be.
type turnEnded struct{ file *discover.Candidate }

func (r turnEnded) release(q *schedule.Queue) { q.EndTurn(r.file) }

func (r turnEnded) apply(s *session) error {
	r.release(s.queue)
	return nil
}

type deliveryEnded struct {
	file    *discover.Candidate
	changes map[string]*checkpoint.File
	err     error
}

func (r deliveryEnded) release(q *schedule.Queue) { q.EndFile(r.file) }

func (r deliveryEnded) apply(s *session) error {
	r.release(s.queue)
	place, now := r.file.Place(), s.deps.Now()
	if s.applyChanges(place, r.changes, r.err) {
		return nil
	}
	entry := s.entries.Get(place)
	if r.err != nil {
		r.backOff(s, entry)
		return nil
	}
	s.deps.Board.Clear(health.Ended)
	s.record.fileEnded = true
	s.once.End(place)
	if entry.Unreadable {
		s.backoff.RecordFailure(place, now, 0, s.cfg.Delay)
	} else {
		s.backoff.Clear(place)
	}
	if state.IsDisposable(entry) {
		s.queue.AddChores(discover.Chore{Kind: discover.Dispose, Entry: entry})
	}
	if s.cfg.Batch != nil {
		s.polls.Request(now)
	}
	return nil
}

// backOff deals with a delivery that temporary trouble has paused.
func (r deliveryEnded) backOff(s *session, entry *checkpoint.File) {
	place, now, log := r.file.Place(), s.deps.Now(), s.deps.Logger.With("file", r.file.Path, "error", r.err)
	switch {
	case errors.Is(r.err, deliver.ErrStopped):
	case journal.IsRefusedForNow(r.err):
		s.endWith(r.err)
	case errors.Is(r.err, deliver.ErrHalted):
		s.queue.OpenOneSingly()
	case errors.Is(r.err, remote.ErrConnection):
		s.queue.OpenOneSingly()
		log.Warn("reading a file broke off")
		if progressed := state.IsBegun(entry) && (r.file.Prior == nil || r.file.Prior.Stored != entry.Stored); progressed {
			s.backoff.Clear(place)
		} else if s.backoff.RecordFailure(place, now, freeFailures, max(s.cfg.Delay, s.cfg.SoTimeout)) {
			s.once.End(place)
			s.once.Fail(r.err)
		}
	case errors.Is(r.err, fs.ErrNotExist), errors.Is(r.err, remote.ErrChanged):
		log.Debug("a file is not as it was listed")
		if s.backoff.RecordFailure(place, now, freeFailures, s.cfg.Delay) {
			log.Warn("a file is again not as it was listed, so it is left for a while")
			s.once.End(place)
		}
	}
}

type choreEnded struct {
	chore   discover.Chore
	changes map[string]*checkpoint.File
	err     error
}

func (r choreEnded) release(q *schedule.Queue) { q.EndChore(r.chore) }

func (r choreEnded) apply(s *session) error {
	r.release(s.queue)
	place, now := r.chore.Entry.Place(), s.deps.Now()
	if s.applyChanges(place, r.changes, r.err) {
		return nil
	}
	_, refused := errors.AsType[*dispose.RefusedError](r.err)
	switch {
	case r.err == nil:
		s.backoff.Clear(place)
		if e := s.entries.Get(place); r.chore.Kind != discover.Dispose && state.IsDisposable(e) {
			s.queue.AddChores(discover.Chore{Kind: discover.Dispose, Entry: e})
		}
	case errors.Is(r.err, remote.ErrConnection):
		s.backoff.RecordFailure(place, now, freeFailures, max(s.cfg.Delay, s.cfg.SoTimeout))
		s.polls.RequestReconnect(now)
	default:
		if refused && !s.backoff.HasFailed(place) {
			s.deps.Logger.Error("a file cannot be moved or deleted; that is tried again, and nothing is sent twice", "file", r.chore.Entry.Path, "error", r.err)
		}
		s.backoff.RecordFailure(place, now, 0, s.cfg.Delay)
	}
	return nil
}
