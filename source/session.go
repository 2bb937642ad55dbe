package source

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/source/batch"
	"github.com/sftpipe/sftpipe/splitter"
)

// errStopped is why reading ends when the session does.
var errStopped = errors.New("stopped")

// session is a source's work from one recovery until the broker fails it, or it is stopped.
type session struct {
	// Jobs may use these, and of the surveyor only the Source and the options.
	surveyor
	lease      *checkpoint.Lease
	files      checkpoint.Files
	outbox     *outbox
	splitter   *splitter.Splitter
	maxMessage int
	targets    targets
	reports    chan report
	// ctx is for the broker, and ends with the lease or the first failure. reading is for the SFTP server, and also ends on a stop.
	ctx, reading context.Context
	cancel       context.CancelCauseFunc

	// All below belongs to the goroutine that runs loop.
	lanes  *lanes
	record sourceRecord
	peers  peers
	// regrouping is set once the stored entries have changed from outside. Nothing new is started then.
	regrouping bool
	polls      polls
	jobs       jobs
}

// fail ends the session because of the broker. It returns an error that pauses a delivery, or nil for nil.
func (s *session) fail(err error) error {
	if err == nil {
		return nil
	}
	s.cancel(err)
	return errStopped
}

func (s *Source) session(stop context.Context, lease *checkpoint.Lease) error {
	n := &session{
		surveyor: surveyor{Source: s, entries: map[string]*checkpoint.File{}},
		lease:    lease, files: s.Store.Files(s.cfg.Name), reports: make(chan report, maxJobs),
		jobs: jobs{busy: map[string]*candidate{}, untidy: map[string]bool{}, elsewhere: map[string]bool{}},
	}
	n.ctx, n.cancel = context.WithCancelCause(lease.Context())
	defer n.cancel(nil)
	reading, stopReading := context.WithCancelCause(n.ctx)
	n.reading = reading
	defer stopReading(nil)
	defer context.AfterFunc(stop, func() { stopReading(errStopped) })()

	wakes, endWatch, err := n.files.Wakes(n.ctx)
	if err != nil {
		return err
	}
	defer endWatch()
	closePublishers, err := n.start()
	defer closePublishers()
	if err != nil {
		return err
	}
	var committer sync.WaitGroup
	committer.Go(func() { n.cancel(n.outbox.keep(n.ctx)) })
	defer committer.Wait()
	defer n.cancel(nil)

	err = n.loop(wakes)
	if _, incomplete := errors.AsType[*IncompleteError](err); err != nil && !incomplete && !errors.Is(err, errRegroup) {
		n.cancel(err)
	}
	stopReading(errStopped)
	n.drain()
	if n.ctx.Err() != nil {
		return context.Cause(n.ctx)
	}
	if stop.Err() != nil {
		return nil
	}
	return err
}

// start loads the entries, recovers what ended leases have left, and opens the outbox.
func (s *session) start() (closePublishers func(), err error) {
	var publishers []*broker.Publisher
	closePublishers = func() {
		for _, p := range publishers {
			p.Close()
		}
	}
	if s.lanes, err = s.Source.lanes(s.ctx); err != nil {
		return closePublishers, err
	}
	if err := s.load(); err != nil {
		return closePublishers, err
	}
	recovered, err := s.recover(s.lanes)
	if err == nil {
		err = s.adopt(recovered, s.lanes.floor())
	}
	if err != nil {
		return closePublishers, err
	}
	s.maxMessage = s.lanes.events.stream.MaxMessage()
	if s.splitter, s.options, err = s.newSplitter(s.lanes.events.stream.MaxPayload()); err != nil {
		return closePublishers, err
	}
	var late func(*broker.Stored) bool
	if len(recovered) > 0 {
		late = func(m *broker.Stored) bool { return recovered[deliveryOf(m)] != nil }
	}
	for _, l := range []lane{s.lanes.events, s.lanes.rejects, s.lanes.notices} {
		p, err := l.stream.Publisher(l.subject, s.lease, late)
		if err != nil {
			return closePublishers, err
		}
		publishers = append(publishers, p)
	}
	s.outbox = &outbox{
		Source: s.Source, files: s.files, events: publishers[0], rejects: publishers[1], notices: publishers[2],
		wake: make(chan struct{}, 1), hurried: make(chan struct{}, 1), emptied: make(chan struct{}),
	}
	s.outbox.floor.Store(s.lanes.floor())
	s.outbox.wary.Store(late != nil)
	return closePublishers, nil
}

// load reads the source's record and its entries, less those that live instances are working on.
func (s *session) load() (err error) {
	s.record.cell = s.Store.Source(s.cfg.Name)
	if s.record.Source, _, err = s.record.cell.Load(s.ctx); err != nil {
		return err
	}
	if s.cfg.Batch != nil {
		s.planner = batch.New(s.cfg, &s.record.Batch, s.sweep != nil)
	}
	if err := s.files.Load(s.ctx, func(f *checkpoint.File) { s.entries[f.Place()] = f }); err != nil {
		return err
	}
	// Asked after the entries are read, so that no owner among them can be too new to be listed.
	if s.peers.known, err = s.lease.Peers(s.ctx); err != nil {
		return err
	}
	for place, f := range s.entries {
		if s.peers.known[f.Owner] {
			delete(s.entries, place)
		} else {
			s.remember(place, f)
		}
	}
	return nil
}

// loop decides what happens next, until the session ends.
func (s *session) loop(wakes <-chan jetstream.KeyValueEntry) error {
	s.polls.next = time.Now()
	if !s.started && s.sweep == nil {
		s.polls.next = s.polls.next.Add(s.cfg.InitialDelay)
	}
	s.started = true
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		var err error
		select {
		case <-s.reading.Done():
			return nil
		case _, open := <-wakes:
			if s.regrouping = true; !open {
				wakes = nil
			}
		case r := <-s.reports:
			err = s.take(r)
			// Whatever else has come is taken first, so that it is all answered together.
			for n := len(s.reports); n > 0 && err == nil; n-- {
				err = s.take(<-s.reports)
			}
		case <-timer.C:
		}
		if err != nil {
			return err
		}
		due, done, err := s.step(time.Now())
		if done || err != nil {
			return err
		}
		// A timer follows the monotonic clock, and schedules the one on the wall.
		timer.Reset(min(time.Until(due), time.Minute))
	}
}

// step does all that is due. It returns when more will be, or that the session is over.
func (s *session) step(now time.Time) (due time.Time, done bool, err error) {
	if err := errors.Join(s.watchPeers(now), s.tend(now)); err != nil {
		return due, false, err
	}
	if s.regrouping {
		if s.idle() {
			return due, true, errRegroup
		}
		signal(s.outbox.hurried)
		return now.Add(time.Minute), false, nil
	}
	if err := s.dispatch(); err != nil {
		return due, false, err
	}
	if s.idle() && s.sweep != nil && s.sweep.over {
		return due, true, s.endSweep()
	}
	due = now.Add(time.Minute)
	for _, at := range []time.Time{s.pollIfDue(now), s.peers.next, s.recordDue(now)} {
		if !at.IsZero() && at.Before(due) {
			due = at
		}
	}
	if s.idle() && (s.cfg.Disconnect || !s.awake()) {
		s.Server.Disconnect()
	}
	return due, false, nil
}

func (s *session) idle() bool {
	return !s.polls.running && len(s.jobs.busy) == 0 && (s.regrouping || len(s.jobs.queue)+len(s.jobs.chores) == 0)
}

// drain waits for the jobs, which pause once reading has ended. What they leave undone is in their entries.
func (s *session) drain() {
	for s.polls.running || len(s.jobs.busy) > 0 {
		signal(s.outbox.hurried)
		switch r := <-s.reports; {
		case r.polled != nil:
			s.polls.running = false
		case r.left == nil:
			delete(s.jobs.busy, r.place)
		}
	}
}

// peers follows the other instances that share a source.
type peers struct {
	known map[string]bool // their leases
	next  time.Time
}

// watchPeers starts a recovery when a lease has ended that may have left files behind.
func (s *session) watchPeers(now time.Time) error {
	if !s.cfg.Distribute && len(s.peers.known) == 0 {
		s.peers.next = time.Time{}
		return nil
	}
	if now.Before(s.peers.next) {
		return nil
	}
	alive, err := s.lease.Peers(s.ctx)
	for id := range s.peers.known {
		s.regrouping = s.regrouping || !alive[id]
	}
	s.peers = peers{alive, now.Add(s.lease.Timeout() / 5)}
	return err
}

// connected reports whether a connection can be given to a job.
func connected(conn remote.Conn) bool { return conn != nil && conn.Err() == nil }
