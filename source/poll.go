package source

import (
	"errors"
	"slices"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/source/internal/discover"
	"github.com/sftpipe/sftpipe/source/internal/runs"
	"github.com/sftpipe/sftpipe/source/internal/schedule"
	"github.com/sftpipe/sftpipe/source/internal/state"
)

// serverTopic is the problem of a server that cannot be reached or listed.
const serverTopic = "server"

// pollState is the state of the present or last poll.
type pollState struct {
	running bool
	// stale holds the places whose jobs ended while the poll ran. It is nil before the session's first poll.
	stale map[string]bool
	// arriving is set if the last poll found a file that needs only time to be ready.
	arriving bool
	backlog  *discover.Backlog
}

func (p *pollState) markStale(place string) {
	if p.running {
		p.stale[place] = true
	}
}

func (s *session) wantsPolls() bool { return s.runs.WantsPolls() || s.entries.HasWork() }

// startPollIfDue starts a poll, or returns when one will be due. That is the zero time if only a report can change it.
func (s *session) startPollIfDue(now time.Time) time.Time {
	onceIsBusy := s.once != nil && (s.once.IsOver() || !s.isIdle())
	if s.poll.running || s.record.saving || !s.queue.WantsPoll() || s.sequencer.Halted() || onceIsBusy {
		return time.Time{}
	}
	if !s.wantsPolls() {
		s.deps.Board.Clear(health.Ended) // there is nothing to do, and no poll will say so before the next run
		return time.Time{}
	}
	if due := s.polls.Due(now); now.Before(due) {
		return due
	}
	s.polls.Begin()
	s.poll.running = true
	s.poll.stale = map[string]bool{}
	ctx, server, lister, dir := s.reading, s.deps.Server, s.lister, s.cfg.Dir()
	moved, manifests := discover.OwedLocations(s.entries), s.runs.ToRead()
	s.start(func() report {
		conn, err := server.Connect(ctx)
		if err != nil {
			return pollFailed{err, schedule.NotConnected}
		}
		listing, err := lister.List(ctx, conn, moved)
		switch {
		case errors.Is(err, remote.ErrConnection):
			return pollFailed{err, schedule.ConnectionLost}
		case err != nil:
			return pollFailed{err, schedule.ListingRefused}
		}
		return polled{conn, listing, runs.ReadManifests(ctx, conn, dir, listing, manifests)}
	})
	return time.Time{}
}

type pollFailed struct {
	err error
	how schedule.Failure
}

func (r pollFailed) apply(s *session) error {
	s.poll.running = false
	if _, broken := errors.AsType[*checkpoint.Error](r.err); broken {
		return r.err // the host key's pin could not be read
	}
	switch {
	case s.reading.Err() != nil || !s.polls.Failed(s.deps.Now(), r.how):
	case s.once != nil:
		return &IncompleteError{r.err}
	case s.deps.Board.Stuck(serverTopic, wire.Line(r.err.Error())):
		s.deps.Logger.Error("the server cannot be listed", "error", r.err)
	}
	return nil
}

type polled struct {
	conn      remote.Conn
	listing   *discover.Listing
	manifests runs.Manifests
}

func (r polled) apply(s *session) error {
	l, now := r.listing, s.deps.Now()
	if s.deps.Board.Clear(serverTopic) {
		s.deps.Logger.Info("the server can be listed again")
	}
	s.conn = r.conn
	if !s.record.stored.Polled && s.cfg.StartFrom == config.StartFromNow {
		s.rememberAll(l)
		return nil
	}
	s.record.markPolled()
	s.poll.running = false
	for place := range s.queue.Running() {
		s.poll.stale[place] = true
	}
	manifestReady, readManifest := s.runs.Look(l, s.entries, r.manifests)
	work := s.surveyor.Survey(discover.Input{
		Listing: l, Entries: s.entries, Rules: s.rules, Batch: s.runs.Batch(), Stale: s.poll.stale, BackoffUntil: s.backoff.Until,
	})
	if s.once != nil {
		work.Candidates = s.once.Narrow(work.Candidates, l.Ended.Add(2*s.cfg.ReadLockCheckInterval))
	}
	again := s.runs.Plan(l.Began, work.Candidates, s.busyFiles()) || readManifest
	s.enqueue(l, work)
	switch {
	case again || s.once != nil && s.queue.HasWaiting():
		s.polls.Request(now)
	case s.once != nil:
		s.polls.Request(s.once.NextPoll(work.Candidates, manifestReady))
	}
	s.reportWork(l, work)
	return nil
}

// enqueue queues what a survey has found, and times the next poll.
func (s *session) enqueue(l *discover.Listing, work discover.Work) {
	now, limit, early := s.deps.Now(), s.cfg.MaxMessagesPerPoll, s.polls.IsEarly(l.Began)
	if early && limit > 0 && s.once == nil {
		s.polls.SucceededWithoutTaking() // maxMessagesPerPoll and delay set the pace together
	} else {
		files := schedule.Order(s.cfg, work.Candidates, l.Began)
		if limit > 0 {
			files = files[:min(len(files), limit)]
		}
		s.queue.SetFiles(files)
		s.polls.Succeeded(now, len(files) > 0)
	}
	s.queue.AddChores(work.Chores...)
	s.polls.Request(work.Due)
	s.poll.arriving = slices.ContainsFunc(work.Candidates, func(c *discover.Candidate) bool { return !c.ReadyAt.IsZero() })
	if s.poll.arriving && !early && limit == 0 && s.once == nil && s.cfg.ReadLock == config.ReadLockChanged {
		// One more look, so that a whole file does not wait out a long delay, and one that keeps growing does not shorten it.
		s.polls.Request(l.Ended.Add(s.cfg.ReadLockCheckInterval))
	}
	s.backoff.Prune(now, func(place string) bool { return s.entries.Get(place) != nil || s.surveyor.IsArriving(place) })
}

// reportWork logs what a survey has found, and shows it in the status.
func (s *session) reportWork(l *discover.Listing, work discover.Work) {
	log := s.deps.Logger
	for _, c := range work.Unsettled {
		log.Warn("a file does not become ready", "file", c.Path, "why", c.Why)
	}
	for e, err := range work.Unreachable {
		log.Warn("a moved file that has to be read cannot be found", "file", e.Location, "error", err)
		s.backoff.RecordFailure(e.Place(), l.Ended, 0, s.cfg.Delay)
	}
	if s.once.IsOver() {
		for _, c := range work.Candidates {
			log.Info("a file is left for a later run", "file", c.Path, "why", c.Why)
		}
	}
	if len(s.queue.Files()) == 0 && !s.queue.IsRunning() {
		s.deps.Board.Clear(health.Ended)
	}
	s.poll.backlog = discover.NewBacklog(l, work, s.queue.Files(), s.runs.Arrived())
	s.deps.Board.SetBacklog(s.poll.backlog.Report(len(s.queue.Files())))
}

// busyFiles returns the files that are being delivered, or were when the listing was made.
func (s *session) busyFiles() (names []wire.Path) {
	if s.cfg.Batch == nil {
		return nil
	}
	for _, file := range s.queue.Running() {
		if file != nil {
			names = append(names, file.Path)
		}
	}
	for place := range s.poll.stale {
		if e := s.entries.Get(place); e != nil && e.State == checkpoint.Reading {
			names = append(names, e.Path)
		} else if s.surveyor.IsArriving(place) && !s.queue.IsLocked(place) {
			// Its job may have ended with nothing delivered, and only the next listing can tell.
			names = append(names, wire.Path(place))
			s.polls.Request(s.deps.Now())
		}
	}
	return names
}

// rememberAll gives the files of the very first poll entries, so that they are not delivered. The poll runs until then.
func (s *session) rememberAll(l *discover.Listing) {
	var old []*checkpoint.File
	for file := range l.Files() {
		if s.entries.Get(string(file.Path)) == nil && s.selector.File(file, l.Began) == "" {
			old = append(old, state.Remember(file))
		}
	}
	ctx, journal := s.ctx, s.journal
	s.start(func() report { return remembered{old, journal.SaveAll(ctx, old)} })
}

type remembered struct {
	entries []*checkpoint.File
	err     error
}

func (r remembered) apply(s *session) error {
	s.poll.running = false
	if r.err != nil {
		return r.err
	}
	for _, e := range r.entries {
		s.entries.Set(e.Place(), e)
	}
	s.record.markPolled()
	s.deps.Logger.Info("the files that are there are remembered and not delivered, since startFrom is now", "files", len(r.entries))
	return nil
}
