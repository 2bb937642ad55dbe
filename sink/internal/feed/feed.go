// Package feed reads a stream in order, through a consumer that belongs to one run of one sink. It knows every
// position in the stream: where to resume, how far the sink has read, and which events left the stream unread.
//
// Its invariants: events come in stream order with none left out, or the Feed fails; nothing is delivered twice or
// acknowledged unasked; and the bytes on their way are bounded. Since each run replaces the consumer with one of a new
// name, the pulls and acknowledgements of a former leader reach nothing.
package feed

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
)

const (
	// maxSilence is how long a consumer may deliver none of the events that it has.
	maxSilence = 3 * broker.RequestTimeout
	// jumpCheckInterval is the least time between two requests that only check a jump in the sequences.
	jumpCheckInterval = 100 * time.Millisecond
)

// Options say what to read.
type Options struct {
	Broker *broker.Broker
	Stream *broker.Stream
	// Record is the checkpoint, with a position that Locate has returned.
	Record checkpoint.Sink
	// Leftovers are the files that the last run had open.
	Leftovers []checkpoint.SinkFile
	// Prefix begins the names of all this sink's consumers. The id of Lease, which has no underscore, ends the new one's.
	Prefix string
	Lease  broker.Lease
	// Sinks is how many sinks share the process's memory.
	Sinks   int
	Notices *broker.NoticeWriter
	// SaveGaps stores the gaps that have been announced.
	SaveGaps func([]wire.Gap) error
	Logger   *slog.Logger
}

// Event is a message of the stream.
type Event struct {
	*nats.Msg
	Sequence uint64
	// Stored is when the broker stored it.
	Stored time.Time
	// Repeated marks an event that the checkpoint has passed already.
	Repeated bool

	needsAck bool
}

// Place returns the point of the stream just after the event.
func (e Event) Place() checkpoint.Place {
	return checkpoint.Place{Sequence: e.Sequence, Time: e.Stored}
}

// Status is what one poll of the stream has shown.
type Status struct {
	// Through is the place up to which every event has been taken.
	Through checkpoint.Place
	// CaughtUp says that every event that was stored before Now has been taken.
	CaughtUp bool
	// Now is by the broker's clock.
	Now time.Time
	// FirstSequence is that of the oldest message in the stream, and MaxAge how long it keeps one, or 0.
	FirstSequence uint64
	MaxAge        time.Duration
}

// Feed is one consumer's events. It is for one goroutine, which receives from C and passes each message to Take.
// Only Ack may be called from another.
type Feed struct {
	C <-chan *nats.Msg

	broker    *broker.Broker
	stream    *broker.Stream
	refreshed time.Time
	filter    string
	consumers consumers
	puller    *puller
	gaps      gaps

	// floor and resumed are the checkpoint's floor and sequence at the start.
	floor, resumed uint64
	// seen is the last sequence that the consumer is known to have passed. through is the same, but never before resumed.
	seen          uint64
	through       checkpoint.Place
	silentSince   time.Time
	consumerCount int // of the stream, at the last poll
}

// Open replaces the sink's consumer and begins to read.
func Open(ctx context.Context, o Options) (*Feed, error) {
	record, name := o.Record, o.Stream.Name()
	f := &Feed{
		broker:  o.Broker,
		stream:  o.Stream,
		filter:  o.Stream.SinkFilter(record.Stream.Subject),
		floor:   record.Stream.Floor,
		resumed: record.Through.Sequence,
		seen:    record.ReadAfter(),
		through: record.Through,
	}
	f.gaps = gaps{
		epoch: record.Stream.Epoch, filter: f.filter, announced: record.Gaps, leftovers: o.Leftovers,
		notices: o.Notices, save: o.SaveGaps, logger: o.Logger,
	}
	if err := f.gaps.checkHead(ctx, f.stream.Info, f.resumed); err != nil {
		return nil, err
	}
	retention := o.Stream.Info.Config.Retention
	if retention == jetstream.WorkQueuePolicy {
		f.seen = 0 // its consumers begin at its first event
	}
	request, done := o.Broker.Request(ctx)
	defer done()
	stream, err := o.Broker.JetStream().Stream(request, name)
	if err != nil {
		return nil, fmt.Errorf("the stream %s: %w", name, err)
	}
	f.consumers = consumers{
		broker: o.Broker, stream: stream, retention: retention, prefix: o.Prefix, own: o.Prefix + o.Lease.ID(), check: o.Lease.Check,
	}
	consumer, err := f.consumers.replace(ctx, f.filter, f.seen)
	if err != nil {
		return nil, fmt.Errorf("read the stream %s: %w", name, err)
	}
	f.puller, err = startPuller(ctx, o.Broker, consumer, o.Sinks)
	if err != nil {
		return nil, err
	}
	f.C = f.puller.messages
	return f, nil
}

// Close stops reading. The consumer stays, since it is what makes an interest stream keep events.
func (f *Feed) Close() { f.puller.close() }

// Waiting counts the events that are yet to be taken, as last heard.
func (f *Feed) Waiting() uint64 { return f.puller.waiting }

// Passed reports whether every event up to a sequence has been taken.
func (f *Feed) Passed(sequence uint64) bool { return f.seen >= sequence }

// Take reads a message from C. The Event has no Msg if that was nothing for the sink to handle.
func (f *Feed) Take(m *nats.Msg) (Event, error) {
	e, err := f.puller.take(m)
	if err != nil || e.Msg == nil {
		return Event{}, err
	}
	f.seen = max(f.seen, e.Sequence)
	f.silentSince = time.Time{}
	if e.Sequence > f.through.Sequence {
		f.gaps.noteJump(f.through.Sequence, e.Sequence)
		f.through = e.Place()
	}
	if e.Sequence <= f.floor {
		return Event{}, nil
	}
	e.Repeated = e.Sequence <= f.resumed
	return e, nil
}

// CheckJumps announces a gap if sequences that the consumer has skipped were a loss. It must be called with now set
// before the events after them are sealed. Otherwise it asks the broker only now and then.
func (f *Feed) CheckJumps(ctx context.Context, now bool) error {
	if !f.gaps.jumped() || !now && time.Since(f.refreshed) < jumpCheckInterval {
		return nil
	}
	return f.refresh(ctx)
}

// End returns the stream's last sequence at this moment.
func (f *Feed) End(ctx context.Context) (uint64, error) {
	err := f.refresh(ctx)
	return f.stream.Info.State.LastSeq, err
}

func (f *Feed) refresh(ctx context.Context) error {
	was := f.stream.Info
	stream, err := f.stream.Refresh(ctx)
	if err != nil {
		return err
	}
	now := stream.Info
	if !now.Created.Equal(was.Created) || now.Config.Retention != was.Config.Retention || now.State.LastSeq < f.seen {
		return errors.New("the stream was recreated, changed its retention or went backwards")
	}
	f.stream = stream
	f.refreshed = time.Now()
	return f.gaps.checkJump(ctx, now)
}

// Poll looks the stream up, and finds out whether the sink has caught up with it.
func (f *Feed) Poll(ctx context.Context) (Status, error) {
	if err := f.refresh(ctx); err != nil {
		return Status{}, err
	}
	caughtUp, err := f.catchUp(ctx)
	if err != nil {
		return Status{}, err
	}
	info := f.stream.Info
	// A consumer that a former leader has created late would make an interest stream keep every event.
	if info.State.Consumers > max(f.consumerCount, 1) {
		if err := f.consumers.deleteOthers(ctx); err != nil {
			return Status{}, err
		}
	}
	f.consumerCount = info.State.Consumers
	return Status{
		Through: f.through, CaughtUp: caughtUp, Now: info.TimeStamp, FirstSequence: info.State.FirstSeq, MaxAge: info.Config.MaxAge,
	}, nil
}

// catchUp reports whether the consumer has passed the end of the stream as last looked up. If so it moves the sink's
// place there, so that other subjects' messages are never taken for a gap.
func (f *Feed) catchUp(ctx context.Context) (bool, error) {
	state := f.stream.Info.State
	if f.seen >= state.LastSeq {
		return true, nil
	}
	if len(f.C) > 0 {
		return false, nil
	}
	request, done := f.broker.Request(ctx)
	consumer, err := f.puller.consumer.Info(request)
	done()
	if err != nil {
		return false, fmt.Errorf("the sink's consumer: %w", err)
	}
	if consumer.Delivered.Consumer != f.puller.taken {
		return false, f.checkSilence(ctx, errors.New("events were lost on their way from the broker"))
	}
	// The consumer's count of pending events is unreliable, so the stream is asked too. That fetches an event, which
	// may be large, so not while the consumer is likely to send it.
	if consumer.NumPending > 0 && f.silence() < broker.RequestTimeout/5 {
		return false, nil
	}
	next, err := f.stream.Next(ctx, f.filter, f.seen)
	if err != nil || len(f.C) > 0 {
		return false, err
	}
	if next != nil && next.Sequence <= state.LastSeq {
		if consumer.NumWaiting == 0 {
			if err := f.puller.pullAgain(); err != nil {
				return false, err
			}
		}
		return false, f.checkSilence(ctx, fmt.Errorf(
			"the stream %s has events and delivers none; a limit on unacknowledged events must allow a whole file", f.stream.Name()))
	}
	if err := f.gaps.checkHead(ctx, f.stream.Info, f.through.Sequence); err != nil {
		return false, err
	}
	f.seen = state.LastSeq
	f.silentSince = time.Time{}
	f.through.Sequence = max(f.through.Sequence, f.seen)
	if state.LastTime.After(f.through.Time) {
		f.through.Time = state.LastTime
	}
	return true, nil
}

// silence returns how long events have been awaited in vain.
func (f *Feed) silence() time.Duration {
	if f.silentSince.IsZero() {
		f.silentSince = time.Now()
	}
	return time.Since(f.silentSince)
}

// checkSilence returns failure if no event has come for a long time, and none is on the link either.
func (f *Feed) checkSilence(ctx context.Context, failure error) error {
	if f.silence() < maxSilence {
		return nil
	}
	if err := f.broker.RoundTrip(ctx); err != nil || len(f.C) > 0 {
		return err
	}
	return failure
}
