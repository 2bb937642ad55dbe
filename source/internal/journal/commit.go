package journal

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/wire"
)

const (
	// commitEvery bounds what a recovery has to read back.
	commitEvery = 250 * time.Millisecond
	// commitAfterFiles is how many ended files bring a commit forward.
	commitAfterFiles = 256
	// MaxRejectBytes is how much of rejects may wait for a commit.
	MaxRejectBytes = 1 << 20
)

// round is what one commit covers. It serves every file that is in progress or has ended, which makes small files cheap.
type round struct {
	after  uint64 // a sequence before the first of its events
	events uint64
	counts health.Counts
	tracks []*Track
	ended  int
	// rejects are published only after the events before them are stored.
	rejects       []*nats.Msg
	rejectBytes   int
	rejectsStored chan struct{}

	// These are set once its events are stored.
	running, ending []*Track
	floor           checkpoint.Floor
}

func newRound(after uint64) *round { return &round{after: after, rejectsStored: make(chan struct{})} }

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Await waits until a channel is closed or delivers, or returns the cause of the context's end.
func Await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Hurry makes the next commit come at once.
func (j *Journal) Hurry() { signal(j.hurry) }

// unlockAndThrottle releases the mutex, and then waits for a commit if too many rejects do.
func (j *Journal) unlockAndThrottle(ctx context.Context) error {
	r := j.pending
	full := r.rejectBytes >= MaxRejectBytes
	j.mu.Unlock()
	if !full {
		return nil
	}
	j.Hurry()
	return j.broken(Await(ctx, r.rejectsStored))
}

// Run commits until ctx ends or a commit fails.
func (j *Journal) Run(ctx context.Context) error {
	for {
		if err := Await(ctx, j.wake); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-j.hurry:
		case <-time.After(commitEvery):
		}
		if err := j.commit(ctx); err != nil {
			return err
		}
	}
}

func (j *Journal) commit(ctx context.Context) error {
	r, err := j.commitEvents(ctx)
	if err != nil {
		return err
	}
	if err := j.commitRejects(ctx, r); err != nil {
		return err
	}
	if err := j.commitNotices(ctx, r); err != nil {
		return err
	}
	floor := r.floor
	j.floor.Store(&floor)
	j.lastActive.Store(j.deps.Now().UnixNano())
	j.deps.Board.Add(r.counts)
	if r.counts != (health.Counts{}) {
		j.deps.Board.Clear(health.Ended)
	}
	for _, t := range r.ending {
		t.entry.Floor = &floor
		close(t.ended)
	}
	saves, ctx := errgroup.WithContext(ctx)
	for _, t := range r.running {
		t.entry.Floor = &floor
		t.meter.Records.Store(t.entry.Stored.Last())
		saves.Go(func() error { return j.files.Save(ctx, t.entry) })
	}
	return saves.Wait()
}

// commitEvents waits until all events are stored, writes that progress into the entries, and begins the next round.
func (j *Journal) commitEvents(ctx context.Context) (*round, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	last, err := j.events.Commit(ctx)
	if err != nil {
		return nil, err
	}
	r := j.pending
	if r.events > 0 {
		j.recovering.Store(false)
	}
	r.floor = *j.floor.Load()
	r.floor.Events = max(r.floor.Events, last)
	for _, t := range r.tracks {
		t.writeProgress(r, last)
		if t.ended != nil {
			r.ending = append(r.ending, t)
		} else {
			r.running = append(r.running, t)
		}
	}
	j.pending = newRound(r.floor.Events)
	return r, nil
}

func (j *Journal) commitRejects(ctx context.Context, r *round) (err error) {
	for _, m := range r.rejects {
		if err := j.rejects.Publish(ctx, m); err != nil {
			return err
		}
	}
	if r.floor.Rejects, err = j.rejects.Commit(ctx); err != nil {
		return err
	}
	close(r.rejectsStored)
	return nil
}

// commitNotices stores the notices of the deliveries that have ended.
func (j *Journal) commitNotices(ctx context.Context, r *round) (err error) {
	if len(r.ending) == 0 {
		return nil
	}
	// After a power cut, no notice or entry may speak of events that are gone.
	if err := j.deps.Broker.Sync(); err != nil {
		return err
	}
	for _, t := range r.ending {
		if t.notice == nil {
			continue
		}
		id, notice := t.notice(t.entry)
		if id == "" || id == t.entry.Announced {
			continue
		}
		if err := j.publishNotice(ctx, id, notice); err != nil {
			return err
		}
		t.entry.Announced = id
	}
	r.floor.Notices, err = j.notices.Commit(ctx)
	return err
}

func (j *Journal) publishNotice(ctx context.Context, id string, notice wire.Notice) error {
	notice.Workflow = j.deps.Config.Name
	notice.Stream = j.streams.events.stream.Name()
	m, err := broker.NoticeMessage(id, notice)
	if err != nil {
		return err
	}
	return j.notices.Publish(ctx, m)
}
