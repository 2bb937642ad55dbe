package source

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/splitter"
)

const (
	// commitEvery bounds what a recovery has to read back.
	commitEvery = 250 * time.Millisecond
	// commitAfter is how many ended files bring a commit forward.
	commitAfter = 256
	// rejectBytes is how much of rejects may wait for a commit.
	rejectBytes = 1 << 20
)

// outbox is where all of a session's jobs publish. One commit serves every file that is in progress or has ended since
// the last, which is what makes small files cheap.
type outbox struct {
	*Source
	files   checkpoint.Files
	floor   atomic.Pointer[checkpoint.Floor] // below all that will be published from now on
	wake    chan struct{}                    // something has been sent since the last commit
	hurried chan struct{}                    // commit now
	// wary holds from a recovery until an event is stored. Till then a predecessor's may land, and the floor must stay below it.
	wary atomic.Bool

	// Only the committing goroutine uses these.
	rejects, notices *broker.Publisher

	mu      sync.Mutex // guards all below, and is held while events are committed
	events  *broker.Publisher
	sent    uint64 // events so far
	counts  health.Counts
	moved   []*track // those that have sent or ended since the last commit
	ended   int
	waiting []*nats.Msg // rejects, which are published only after the events before them are stored
	bytes   int         // of waiting
	emptied chan struct{}
}

// track follows one delivery through the outbox. Its entry belongs to the outbox until end returns.
type track struct {
	entry *checkpoint.File
	meter *health.Meter

	// These are guarded by the outbox's mutex.
	sent      checkpoint.Progress
	position  splitter.Position
	seekable  bool
	truncated bool
	lastEvent uint64 // the outbox's count at this delivery's last event, if that is not yet committed
	listed    bool   // in moved
	begun     bool   // it has sent an event
	ending    *ending
}

// ending is how a delivery ends, or pauses.
type ending struct {
	kind   wire.Kind // of the notice, or empty for a pause
	reason string
	notes  []string
	done   chan struct{}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (o *outbox) list(t *track) {
	if !t.listed {
		t.listed, o.moved = true, append(o.moved, t)
		signal(o.wake)
	}
}

// send publishes an event or keeps a reject. reader stands right after the record.
func (o *outbox) send(ctx context.Context, t *track, r *record, reader *splitter.Reader) error {
	o.mu.Lock()
	if r.reject {
		o.keepReject(t, r)
	} else {
		if err := o.publish(ctx, t, r); err != nil {
			o.mu.Unlock()
			return err
		}
		o.sent++
		o.counts.Events++
		o.counts.Bytes += int64(len(r.message.Data))
		t.sent.Events.Add(r.number, r.message.Data)
		t.lastEvent = o.sent
	}
	t.position, t.seekable = reader.Position()
	o.list(t)
	return o.unlock(ctx)
}

// publish gives an id to the first event of a track. It is the one that a predecessor may have on its way without a guard.
func (o *outbox) publish(ctx context.Context, t *track, r *record) error {
	if header := r.message.Header; !t.begun {
		t.begun = true
		header.Set(nats.MsgIdHdr, wire.EventID(header.Get(wire.FileDelivery), r.number))
		defer header.Del(nats.MsgIdHdr)
	}
	return o.events.Publish(ctx, r.message)
}

// sendOwed keeps rejects that lie among stored events. They go into one commit, since no progress describes a part of them.
func (o *outbox) sendOwed(ctx context.Context, t *track, rejects []record) error {
	o.mu.Lock()
	for i := range rejects {
		o.keepReject(t, &rejects[i])
		o.list(t)
	}
	return o.unlock(ctx)
}

func (o *outbox) keepReject(t *track, r *record) {
	o.waiting, o.bytes = append(o.waiting, r.message), o.bytes+broker.Size(r.message)
	o.counts.Rejects++
	t.sent.Rejects.Add(r.number, r.message.Data)
	t.truncated = t.truncated || r.truncated
}

// unlock also waits for a commit if too many rejects do.
func (o *outbox) unlock(ctx context.Context) error {
	full, emptied := o.bytes >= rejectBytes, o.emptied
	o.mu.Unlock()
	if !full {
		return nil
	}
	signal(o.hurried)
	return await(ctx, emptied)
}

// sendAside publishes a message that is no record of the file.
func (o *outbox) sendAside(ctx context.Context, m *nats.Msg) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sent++
	return o.events.Publish(ctx, m)
}

// end closes a track. Once the channel is closed, all that the delivery sent is stored, and so is its notice.
func (o *outbox) end(t *track, e ending) <-chan struct{} {
	e.done = make(chan struct{})
	o.mu.Lock()
	defer o.mu.Unlock()
	t.ending = &e
	o.list(t)
	if o.ended++; o.ended >= commitAfter {
		signal(o.hurried)
	}
	return e.done
}

func await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// keep commits until ctx ends or a commit fails.
func (o *outbox) keep(ctx context.Context) error {
	for {
		if err := await(ctx, o.wake); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-o.hurried:
		case <-time.After(commitEvery):
		}
		if err := o.commit(ctx); err != nil {
			return err
		}
	}
}

// round is what one commit covers.
type round struct {
	floor   checkpoint.Floor
	going   []*track
	ending  []*track
	rejects []*nats.Msg
	counts  health.Counts
	emptied chan struct{}
}

func (o *outbox) commit(ctx context.Context) error {
	r, err := o.commitEvents(ctx)
	if err != nil {
		return err
	}
	for _, m := range r.rejects {
		if err := o.rejects.Publish(ctx, m); err != nil {
			return err
		}
	}
	if r.floor.Rejects, err = o.rejects.Commit(ctx); err != nil {
		return err
	}
	close(r.emptied)
	if len(r.ending) > 0 {
		if err := o.announce(ctx, r); err != nil {
			return err
		}
	}
	o.floor.Store(&r.floor)
	o.Board.Add(r.counts)
	if r.counts != (health.Counts{}) {
		o.Board.Clear(health.Ended)
	}
	for _, t := range r.ending {
		t.entry.Floor = &r.floor
		close(t.ending.done)
	}
	saves, ctx := errgroup.WithContext(ctx)
	for _, t := range r.going {
		t.entry.Floor = &r.floor
		t.meter.Records.Store(t.entry.Stored.Last())
		saves.Go(func() error { return o.files.Save(ctx, t.entry) })
	}
	return saves.Wait()
}

// commitEvents waits until all events are stored, and writes that progress into the entries.
func (o *outbox) commitEvents(ctx context.Context) (*round, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	last, err := o.events.Commit(ctx)
	if err != nil {
		return nil, err
	}
	if o.sent > 0 {
		o.wary.Store(false)
	}
	r := &round{floor: *o.floor.Load(), rejects: o.waiting, counts: o.counts, emptied: o.emptied}
	r.floor.Events = max(r.floor.Events, last)
	for _, t := range o.moved {
		e := t.entry
		if e.Stored != t.sent {
			e.Stored, e.Unverified, e.Bookmark = t.sent, false, nil
			if t.seekable {
				e.Bookmark = &checkpoint.Bookmark{Position: t.position, Progress: t.sent}
			}
		}
		if t.lastEvent != 0 {
			e.LastSequence = last - min(last, o.sent-t.lastEvent)
		}
		e.Truncated, t.lastEvent, t.listed = t.truncated, 0, false
		if t.ending != nil {
			r.ending = append(r.ending, t)
		} else {
			r.going = append(r.going, t)
		}
	}
	o.moved, o.ended, o.waiting, o.bytes, o.counts, o.emptied = nil, 0, nil, 0, health.Counts{}, make(chan struct{})
	return r, nil
}

// announce stores the notices of the deliveries that have ended.
func (o *outbox) announce(ctx context.Context, r *round) (err error) {
	if err := o.Broker.Sync(); err != nil {
		return err
	}
	for _, t := range r.ending {
		e, end := t.entry, t.ending
		if end.kind == "" {
			continue
		}
		id := noticeID(e, end)
		if id == e.Announced {
			continue
		}
		m, err := broker.NoticeMessage(id, wire.Notice{
			Kind: end.kind, Workflow: o.cfg.Name, Batch: e.Batch, Error: end.reason,
			File: &wire.File{
				Path: e.Path, Delivery: e.Delivery, Size: e.Size, Records: e.Stored.Events.Count,
				Rejected: e.Stored.Rejects.Count, LastSequence: e.LastSequence, Notes: end.notes,
			},
		})
		if err == nil {
			err = o.notices.Publish(ctx, m)
		}
		if err != nil {
			return err
		}
		e.Announced = id
	}
	r.floor.Notices, err = o.notices.Commit(ctx)
	return err
}
