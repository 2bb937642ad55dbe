package journal

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/transform"
)

// Track follows one delivery through the Journal. It is for one goroutine. From its first record until the channel
// that End returns is closed, the Journal writes to the delivery's entry, and nobody else may use that.
type Track struct {
	journal *Journal
	entry   *checkpoint.File
	meter   *health.Meter

	// The Journal's mutex guards writes to these, and the commit's reads.
	sent      checkpoint.Progress
	position  transform.Position
	seekable  bool
	truncated bool
	// firstEvent and lastEvent count the pending round's events up to this delivery's first and last in it, if it has any.
	firstEvent, lastEvent uint64
	pending               bool
	begun                 bool // it has sent an event
	notice                NoticeFunc
	ended                 chan struct{}
}

// NoticeFunc returns the notice for an entry whose records are all stored, and an id that begins with the delivery and
// is the same whenever it ends in the same way. An empty id means no notice.
type NoticeFunc func(*checkpoint.File) (id string, notice wire.Notice)

// Track begins to follow a claimed entry.
func (j *Journal) Track(e *checkpoint.File) *Track {
	return &Track{journal: j, entry: e, sent: e.Stored, truncated: e.Truncated}
}

// Sent is the delivery's progress once all that was sent is stored.
func (t *Track) Sent() checkpoint.Progress { return t.sent }

// Start says where reading stands: after the stored records, which were found to be seen. It also sends the rejects
// among them that a break kept from being stored. They go into one commit, since no progress describes a part of them.
func (t *Track) Start(ctx context.Context, seen checkpoint.Progress, truncated bool, missing []Message, meter *health.Meter) error {
	t.journal.mu.Lock()
	t.sent = seen
	t.truncated = truncated
	t.meter = meter
	for i := range missing {
		t.keepReject(&missing[i])
		t.markPending()
	}
	return t.journal.unlockAndThrottle(ctx)
}

// Send publishes an event, or keeps a reject for the next commit. If seekable, reading can resume at the position after it.
func (t *Track) Send(ctx context.Context, m *Message, after transform.Position, seekable bool) error {
	j := t.journal
	j.mu.Lock()
	if m.IsReject() {
		t.keepReject(m)
	} else if err := t.publish(ctx, m); err != nil {
		j.mu.Unlock()
		if IsRefusedForNow(err) {
			return err
		}
		return j.broken(err)
	}
	t.position = after
	t.seekable = seekable
	t.markPending()
	return j.unlockAndThrottle(ctx)
}

func (t *Track) publish(ctx context.Context, m *Message) error {
	if !t.begun {
		// The first event is the one that a predecessor may have in flight without a guard, so it needs an id.
		m.msg.Header.Set(nats.MsgIdHdr, wire.EventID(m.msg.Header.Get(wire.FileDelivery), m.Number))
		defer m.msg.Header.Del(nats.MsgIdHdr)
	}
	if err := t.journal.events.Publish(ctx, m.msg); err != nil {
		return err
	}
	r := t.journal.pending
	r.events++
	r.counts.Events++
	r.counts.Bytes += int64(len(m.msg.Data))
	t.begun = true
	t.sent.Events.Add(m.Number, m.msg.Data)
	t.lastEvent = r.events
	if t.sent.Events.Count == 1 {
		t.firstEvent = r.events
	}
	return nil
}

func (t *Track) keepReject(m *Message) {
	r := t.journal.pending
	r.rejects = append(r.rejects, m.msg)
	r.rejectBytes += broker.Size(m.msg)
	r.counts.Rejects++
	t.sent.Rejects.Add(m.Number, m.msg.Data)
	t.truncated = t.truncated || m.Truncated
}

func (t *Track) markPending() {
	if !t.pending {
		t.pending = true
		t.journal.pending.tracks = append(t.journal.pending.tracks, t)
		signal(t.journal.wake)
	}
}

// SendAbort publishes the chunk that tells a receiver to give a binary delivery up.
func (t *Track) SendAbort(ctx context.Context, c *Composer, reason string) error {
	j := t.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	j.pending.events++
	return j.broken(j.events.Publish(ctx, c.abort(t.sent.Last(), reason)))
}

// End closes the track. Once the channel is closed, all that the delivery sent is stored, and so is its notice.
// notice is nil for a pause.
func (t *Track) End(notice NoticeFunc) <-chan struct{} {
	j := t.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	t.notice = notice
	t.ended = make(chan struct{})
	t.markPending()
	j.pending.ended++
	if j.pending.ended >= commitAfterFiles {
		j.Hurry()
	}
	return t.ended
}

// writeProgress writes what a round has stored into the entry. last is the sequence at which the round's events ended.
func (t *Track) writeProgress(r *round, last uint64) {
	e := t.entry
	if e.Stored != t.sent {
		e.Stored = t.sent
		e.Uncounted = nil
		e.Unverified = false
		e.Bookmark = nil
		if t.seekable {
			e.Bookmark = &checkpoint.Bookmark{Position: checkpoint.Position(t.position.Position), Progress: t.sent, Filtered: t.position.Filtered}
		}
	}
	// Other publishers' messages may lie among these. Then the range is too wide, and never too narrow.
	if t.firstEvent != 0 {
		e.FirstSequence = r.after + t.firstEvent
	}
	if t.lastEvent != 0 {
		e.LastSequence = last - min(last, r.events-t.lastEvent)
		e.FirstSequence = min(e.FirstSequence, e.LastSequence)
	}
	e.Truncated = t.truncated
	t.firstEvent = 0
	t.lastEvent = 0
	t.pending = false
}

// IsTruncated reports whether a reject of the delivery could not be kept whole.
func (t *Track) IsTruncated() bool { return t.truncated }
