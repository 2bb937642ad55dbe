package source

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/pool"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/source/internal/deliver"
	"github.com/sftpipe/sftpipe/source/internal/discover"
	"github.com/sftpipe/sftpipe/source/internal/dispose"
	"github.com/sftpipe/sftpipe/source/internal/journal"
	"github.com/sftpipe/sftpipe/source/internal/runs"
	"github.com/sftpipe/sftpipe/source/internal/schedule"
	"github.com/sftpipe/sftpipe/source/internal/state"
)

// session is a source's work from one recovery until the broker fails, the entries are changed from outside, or it is
// stopped. Only the loop's goroutine uses it. Other goroutines are given the parts that they need, and send a report.
type session struct {
	cfg   *config.Source
	deps  Deps
	lease *checkpoint.Lease
	// ctx is for the broker, and ends with the lease or its first failure. reading is for the server, and also ends on a stop.
	ctx, reading context.Context

	journal   *journal.Journal
	deliverer *deliver.Deliverer
	disposer  *dispose.Disposer
	lister    *discover.Lister
	surveyor  *discover.Surveyor
	selector  *discover.Selector
	runs      *runs.Runs
	queue     *schedule.Queue
	polls     *schedule.Polls
	backoff   schedule.Backoff
	once      *schedule.Once
	rules     state.Rules
	entries   *state.Entries

	workers pool.Pool
	reports chan report
	// awaited counts the reports that are still to come.
	awaited   int
	conn      remote.Conn // the last good poll's
	sequencer *deliver.Sequencer
	poll      pollState
	record    recordState
	peers     peerState
	// nextForget is when the files that skipDuplicates no longer needs are next forgotten.
	nextForget time.Time
	// ending is the error with which the session ends once its jobs have. Nothing new is started then.
	ending error
}

// report is what a goroutine tells the loop. An error from apply ends the session.
type report interface{ apply(*session) error }

// start runs a task in another goroutine, which must not use the session.
func (s *session) start(task func() report) {
	s.awaited++
	reports := s.reports
	s.workers.Go(func() { reports <- task() })
}

func (s *Source) runSession(stop context.Context, lease *checkpoint.Lease) error {
	ctx, abort := context.WithCancelCause(lease.Context())
	defer abort(nil)
	reading, stopReading := context.WithCancel(ctx)
	defer stopReading()
	defer context.AfterFunc(stop, stopReading)()

	commands, endWatch, err := journal.WatchCommands(ctx, s.Store.Files(s.cfg.Name))
	if err != nil {
		return err
	}
	defer endWatch()
	j, stored, err := journal.Open(ctx, journal.Deps{
		Config: s.cfg, Broker: s.Broker, Store: s.Store, Lease: lease, Board: s.Board, Now: s.Now, Abort: abort,
	})
	if err != nil {
		return err
	}
	defer j.Close()
	session, err := s.newSession(ctx, reading, lease, j, stored)
	if err != nil {
		return err
	}
	var committer sync.WaitGroup
	committer.Go(func() { abort(j.Run(ctx)) })
	defer committer.Wait()
	defer abort(nil)

	err = session.loop(commands)
	stopReading()
	session.drain()
	session.workers.Wait()
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case stop.Err() != nil:
		return nil
	}
	return err
}

func (s *Source) newSession(ctx, reading context.Context, lease *checkpoint.Lease, j *journal.Journal, stored *journal.Stored) (*session, error) {
	format, err := deliver.NewFormat(s.cfg, j.MaxPayload(), j.MaxMessage())
	if err != nil {
		return nil, err
	}
	firstPoll := s.Now()
	if !s.started && s.once == nil {
		firstPoll = firstPoll.Add(s.cfg.InitialDelay)
	}
	s.started = true
	disposer := &dispose.Disposer{Config: s.cfg, Journal: j, Lease: lease, Now: s.Now}
	n := &session{
		cfg: s.cfg, deps: s.Deps, lease: lease, ctx: ctx, reading: reading,
		journal: j, disposer: disposer, lister: s.lister, surveyor: s.surveyor, selector: s.selector,
		deliverer: &deliver.Deliverer{
			Config: s.cfg, Format: format, Journal: j, Owner: lease.ID(), Plan: disposer.Plan, Board: s.Board, Logger: s.Logger, Now: s.Now,
		},
		queue: schedule.NewQueue(s.cfg, s.Budget), polls: schedule.NewPolls(s.cfg, firstPoll), backoff: s.backoff, once: s.once,
		rules: format.Rules, entries: stored.Entries,
		reports: make(chan report, schedule.MaxJobs), sequencer: deliver.NewSequencer(s.cfg.Concurrency),
		record: recordState{stored: stored.Record}, peers: peerState{alive: stored.Peers},
	}
	n.deliverer.SetHabits(stored.Record.Habits)
	n.runs = runs.New(s.cfg, s.selector, &n.record.stored.Batch, s.once != nil)
	for _, e := range n.entries.All() {
		n.runs.Record(e)
	}
	return n, nil
}

// loop decides what happens next, until the session ends.
func (s *session) loop(commands <-chan struct{}) error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-s.reading.Done():
			return nil
		case <-commands:
			commands = nil
			s.endWith(journal.ErrStale)
		case r := <-s.reports:
			if err := s.applyAll(r); err != nil {
				return err
			}
		case <-timer.C:
		}
		if s.reading.Err() != nil {
			return nil
		}
		now := s.deps.Now()
		due := s.step(now)
		if s.awaited == 0 && s.ending != nil {
			return s.ending
		}
		if s.isIdle() && s.once.IsOver() && s.leaveRuns(now) {
			return s.onceResult()
		}
		// A timer follows the monotonic clock, and schedules follow the wall clock.
		timer.Reset(schedule.Earliest(due, now.Add(time.Minute)).Sub(now))
	}
}

// applyAll applies a report and all that wait behind it, so that they are answered together.
func (s *session) applyAll(first report) error {
	s.awaited--
	err := first.apply(s)
	for n := len(s.reports); n > 0 && err == nil; n-- {
		s.awaited--
		err = (<-s.reports).apply(s)
	}
	return err
}

// step starts all that is due. It returns when more will be, or the zero time if only a report can change that.
func (s *session) step(now time.Time) time.Time {
	s.updateRecord(now)
	if s.ending != nil {
		s.journal.Hurry()
		return time.Time{}
	}
	// Nothing is done on the strength of a record that a crash could lose.
	if !s.record.saving {
		s.startJobs(now)
	}
	due := schedule.Earliest(s.startPollIfDue(now), s.watchPeers(now), s.recordDue(now), s.forgetDelivered(now))
	if s.isIdle() && (s.cfg.Disconnect || !s.wantsPolls()) {
		s.deps.Server.Disconnect()
	}
	return due
}

func (s *session) endWith(err error) {
	if s.ending == nil {
		s.ending = err
	}
}

func (s *session) isIdle() bool {
	return !s.poll.running && !s.record.saving && !s.queue.IsRunning() && !s.queue.HasWaiting()
}

// drain waits for the jobs, which pause once reading has ended. What they leave undone is in their entries.
func (s *session) drain() {
	for ; s.awaited > 0; s.awaited-- {
		s.journal.Hurry()
		if r, ok := (<-s.reports).(interface{ release(*schedule.Queue) }); ok {
			r.release(s.queue)
		}
	}
}

// leaveRuns ends a single pass for the batch, and reports whether that is stored.
func (s *session) leaveRuns(now time.Time) bool {
	if !s.record.left {
		s.record.left = true
		if err := s.runs.Leave(now); err != nil {
			s.once.Fail(err)
		}
		s.updateRecord(now)
	}
	return !s.record.saving
}

// onceResult returns what a single pass has left undone.
func (s *session) onceResult() error {
	for place, e := range s.entries.Disposable() {
		if s.backoff.HasFailed(place) {
			s.once.Fail(fmt.Errorf("%s could not be moved or deleted", e.Path))
		}
	}
	if err := s.once.Err(); err != nil {
		return &IncompleteError{err}
	}
	return nil
}
