package source

import (
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/wire"
)

const (
	// serverTopic is the problem of a server that cannot be reached or listed.
	serverTopic = "server"
	longestWait = time.Minute
	// shownWaiting is how many waiting files are named in a status.
	shownWaiting = 20
)

// polls is the state of polling.
type polls struct {
	running bool
	// next is when the delay is over. early is when a poll is wanted before that, if one is.
	next, early time.Time
	failures    int
	// touched holds the places whose jobs ended while the poll ran, so that its listing may be out of date for them.
	touched map[string]bool
	// working is set while the last poll's files are being started. The delay runs from the last of them.
	working bool
	// arriving is set if the last poll found a file that needs only time to be ready.
	arriving bool
	// revisit is when the files that lie outside the listing are next looked for.
	revisit time.Time
}

func (p *polls) touch(place string) {
	if p.running {
		p.touched[place] = true
	}
}

// polled is the outcome of one poll.
type polled struct {
	conn    remote.Conn
	listing *listing
	err     error
}

func (s *session) pollBy(at time.Time) {
	if s.polls.early.IsZero() || at.Before(s.polls.early) {
		s.polls.early = at
	}
}

// afterBreak is when to poll again, now that the connection has been lost.
func (s *session) afterBreak() time.Time {
	return time.Now().Add(min(s.cfg.Delay, s.cfg.ReconnectDelay))
}

// awake reports whether there is a reason to poll.
func (s *session) awake() bool {
	if s.planner == nil || s.planner.Awake() || len(s.jobs.untidy) > 0 {
		return true
	}
	for _, e := range s.entries {
		if e.State == checkpoint.Reading || e.Ask != "" {
			return true
		}
	}
	return false
}

// pollIfDue starts a poll, or returns when one will be due. That is the zero time if only a report can change it.
func (s *session) pollIfDue(now time.Time) time.Time {
	p, j := &s.polls, &s.jobs
	halted := j.convoy != nil && j.convoy.halted.Load()
	if p.running || len(j.queue)+len(j.chores) > 0 || j.ahead >= s.cfg.Concurrency || halted ||
		s.sweep != nil && (s.sweep.over || len(j.busy) > 0) {
		return time.Time{}
	}
	if !s.awake() {
		s.Board.Clear(health.Ended) // there is nothing to do, and no poll will say so before the next run
		return time.Time{}
	}
	if p.working {
		p.working, p.next = false, now.Add(s.cfg.Delay)
	}
	due := p.next
	if !p.early.IsZero() && p.early.Before(due) && p.failures == 0 {
		due = p.early
	}
	if now.Before(due) {
		return due
	}
	p.running, p.early, p.touched = true, time.Time{}, map[string]bool{}
	go func() {
		var r polled
		if r.conn, r.err = s.Server.Connect(s.reading); r.err == nil {
			r.listing, r.err = s.lister.list(s.reading, r.conn)
		}
		s.reports <- report{polled: &r}
	}()
	return time.Time{}
}

func (s *session) takePoll(r *polled) error {
	p, j := &s.polls, &s.jobs
	p.running = false
	if s.reading.Err() != nil {
		return nil
	}
	if r.err != nil {
		return s.pollFailed(r)
	}
	if s.Board.Clear(serverTopic) {
		s.Logger.Info("the server can be listed again")
	}
	l, early := r.listing, r.listing.began.Before(p.next)
	paced := early && s.cfg.MaxMessagesPerPoll > 0 && s.sweep == nil
	j.conn, p.failures = r.conn, 0
	if !paced {
		p.next = time.Now().Add(s.cfg.Delay)
	}
	stale := p.touched
	for place := range j.busy {
		stale[place] = true
	}
	settling := s.triggers(s.reading, r.conn, l)
	found := s.survey(l, stale)
	if !s.record.Polled {
		if err := s.firstPoll(l, found); err != nil {
			return err
		}
	}
	if s.sweep != nil {
		found.candidates = s.sweep.narrow(found.candidates, l.ended.Add(2*s.cfg.ReadLockCheckInterval))
	}
	again := s.planner != nil && s.plan(l.began, found.candidates, s.busyInRuns(stale))
	if again {
		s.pollBy(time.Now())
	}
	j.queue = s.order(append(s.lookElsewhere(l.began), found.candidates...), l.began)
	if limit := s.cfg.MaxMessagesPerPoll; paced {
		j.queue = nil
	} else if limit > 0 {
		j.queue = j.queue[:min(len(j.queue), limit)]
	}
	p.working = len(j.queue) > 0
	p.arriving = slices.ContainsFunc(found.candidates, func(c *candidate) bool { return !c.readyAt.IsZero() })
	if p.arriving && !early && s.sweep == nil && s.cfg.MaxMessagesPerPoll == 0 && s.cfg.ReadLock == config.ReadLockChanged {
		// One more look, so that a whole file does not wait out a long delay, and one that keeps growing does not shorten it.
		s.pollBy(l.ended.Add(s.cfg.ReadLockCheckInterval))
	}
	s.queueChores(l, found, stale)
	if s.sweep != nil {
		s.continueSweep(found.candidates, settling, again)
	}
	if len(j.queue)+len(j.busy) == 0 {
		s.Board.Clear(health.Ended)
	}
	s.Board.SetBacklog(backlog(l, found.candidates))
	return nil
}

func (s *session) pollFailed(r *polled) error {
	if _, broken := errors.AsType[*checkpoint.Error](r.err); broken {
		return r.err // the host key's pin could not be read
	}
	p := &s.polls
	p.failures++
	// A connection that is found dead is no news until the one that replaces it fails too.
	if lost := r.conn != nil && errors.Is(r.err, remote.ErrConnection); lost && p.failures <= max(2, s.cfg.MaximumReconnectAttempts) {
		p.next = s.afterBreak()
		return nil
	}
	if s.sweep != nil {
		return &IncompleteError{r.err}
	}
	if s.Board.Stuck(serverTopic, wire.Line(r.err.Error())) {
		s.Logger.Error("the server cannot be listed", "error", r.err)
	}
	wait := s.cfg.Delay // for a start directory that is missing or forbidden
	if r.conn == nil {
		wait = min(max(s.cfg.ReconnectDelay, 10*time.Millisecond)<<min(p.failures-1, 16), longestWait)
	}
	p.next = time.Now().Add(wait)
	return nil
}

// firstPoll remembers the files that are there, if they are not to be delivered.
func (s *session) firstPoll(l *listing, found *survey) error {
	if s.cfg.StartFrom == config.StartFromNow {
		var old []*checkpoint.File
		for dir, entries := range l.folders {
			for _, e := range entries {
				if file := seenAt(dir, e); !e.IsDir && s.entries[string(file.Path)] == nil && s.selector.file(file, l.began) == "" {
					old = append(old, &checkpoint.File{Seen: file, State: checkpoint.Done})
				}
			}
		}
		group, ctx := errgroup.WithContext(s.ctx)
		group.SetLimit(sideBySide)
		for _, f := range old {
			s.remember(f.Place(), f)
			group.Go(func() error { return s.files.Save(ctx, f) })
		}
		if err := group.Wait(); errors.Is(err, checkpoint.ErrConflict) {
			return errRegroup
		} else if err != nil {
			return err
		}
		*found = *s.survey(l, nil)
		s.Logger.Info("the files that are there are remembered and not delivered, since startFrom is now", "files", len(old))
	}
	s.record.Polled, s.record.changed = true, true
	return nil
}

// busyInRuns returns the files that are being delivered, or were when the listing was made.
func (s *session) busyInRuns(stale map[string]bool) (names []wire.Path) {
	for _, c := range s.jobs.busy {
		if c != nil {
			names = append(names, c.Path)
		}
	}
	for place := range stale {
		if e := s.entries[place]; e != nil && e.State == checkpoint.Reading {
			names = append(names, e.Path)
		} else if _, listed := s.arrival[wire.Path(place)]; listed && !s.jobs.owns(place) {
			// Its job may have ended with nothing delivered, and only the next listing can tell.
			names = append(names, wire.Path(place))
			s.pollBy(time.Now())
		}
	}
	return names
}

func backlog(l *listing, candidates []*candidate) health.Backlog {
	b := health.Backlog{Polled: l.ended}
	var waiting []*candidate
	for _, c := range candidates {
		if c.prior == nil || !c.prior.Unreadable {
			waiting = append(waiting, c)
		}
	}
	slices.SortFunc(waiting, func(x, y *candidate) int {
		if order := x.arrival.first.Compare(y.arrival.first); order != 0 {
			return order
		}
		return strings.Compare(string(x.Path), string(y.Path))
	})
	if b.Waiting = len(waiting); b.Waiting > 0 {
		b.Oldest = waiting[0].arrival.first
	}
	for _, c := range waiting[:min(len(waiting), shownWaiting)] {
		why := c.why
		if why == "" {
			why = "waits for its turn"
		}
		b.Files = append(b.Files, health.Waiting{Path: c.Path.String(), Why: why})
	}
	return b
}
