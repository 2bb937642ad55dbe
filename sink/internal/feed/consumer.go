// Package feed reads a stream in order, through a consumer that belongs to one run of one sink.
//
// Its invariants: events come in stream order with none left out, or the Feed fails; nothing is delivered twice or
// acknowledged unasked; and the bytes on their way are bounded. Since each run replaces the consumer with one of a new
// name, the pulls and acknowledgements of a deposed run reach nothing.
package feed

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/broker"
)

// Options say what to read.
type Options struct {
	Stream  *broker.Stream
	Subject string
	// After is the sequence after which to begin. A work queue begins at its first event whatever this says.
	After uint64
	// Prefix begins the names of all this sink's consumers, and Run, which has no underscore, ends the new one's.
	Prefix, Run string
	// Check returns an error unless this run still leads.
	Check func() error
	// Sinks is how many sinks share the process's memory.
	Sinks int
}

// never is an AckWait that does not run out: a file may stay open for any time, and a redelivery would be out of order.
const never = 50 * 365 * 24 * time.Hour

func (o Options) config() jetstream.ConsumerConfig {
	c := jetstream.ConsumerConfig{
		Durable: o.Prefix + o.Run, Description: "sftpipe sink", FilterSubject: o.Subject,
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: o.After + 1,
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: never, MaxAckPending: -1,
	}
	switch o.Stream.Info.Config.Retention {
	case jetstream.LimitsPolicy:
		// The checkpoint alone says where the sink is, so the broker need not track, store or replicate anything.
		c.AckPolicy, c.AckWait, c.MaxAckPending, c.MemoryStorage, c.Replicas = jetstream.AckNonePolicy, 0, 0, true, 1
	case jetstream.WorkQueuePolicy:
		c.DeliverPolicy, c.OptStartSeq = jetstream.DeliverAllPolicy, 0
	case jetstream.InterestPolicy:
	}
	return c
}

// replaceConsumer creates this run's consumer and deletes those of earlier runs.
func replaceConsumer(ctx context.Context, stream jetstream.Stream, o Options) (jetstream.Consumer, error) {
	// An interest stream destroys what no consumer wants, and a work queue refuses two consumers of one subject.
	if o.Stream.Info.Config.Retention == jetstream.InterestPolicy {
		consumer, err := stream.CreateConsumer(ctx, o.config())
		if err != nil {
			return nil, err
		}
		return consumer, deleteOthers(ctx, stream, o)
	}
	if err := deleteOthers(ctx, stream, o); err != nil {
		return nil, err
	}
	consumer, err := stream.CreateConsumer(ctx, o.config())
	const secondUnfiltered, notUnique = 10099, 10100
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && (refusal.ErrorCode == secondUnfiltered || refusal.ErrorCode == notUnique) {
		err = fmt.Errorf("a work queue allows one consumer for %s and has another: delete that one, or change subject", o.Subject)
	}
	return consumer, err
}

func deleteOthers(ctx context.Context, stream jetstream.Stream, o Options) error {
	names, err := consumersOf(ctx, stream, o.Prefix)
	// If the lease holds after the listing, no successor's consumer is on the list.
	if err := errors.Join(err, o.Check()); err != nil {
		return err
	}
	for _, name := range names {
		if name == o.Prefix+o.Run {
			continue
		}
		err := stream.DeleteConsumer(ctx, name)
		// On a limits stream an old consumer harms nothing, and its one server may be down.
		if err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) && o.Stream.Info.Config.Retention != jetstream.LimitsPolicy {
			return fmt.Errorf("delete the consumer %s: %w", name, err)
		}
	}
	return nil
}

// Sweep deletes any consumer that a deposed run has created late. It would make an interest stream keep every event.
func (f *Feed) Sweep(ctx context.Context) error { return deleteOthers(ctx, f.stream, f.options) }

func consumersOf(ctx context.Context, stream jetstream.Stream, prefix string) ([]string, error) {
	var found []string
	names := stream.ConsumerNames(ctx)
	for name := range names.Name() {
		if run, ok := strings.CutPrefix(name, prefix); ok && !strings.Contains(run, "_") {
			found = append(found, name)
		}
	}
	return found, names.Err()
}

// Waiting counts the events that the last run's consumer has yet to deliver, for a sink that cannot begin to read.
func Waiting(ctx context.Context, js jetstream.JetStream, streamName, prefix string) (uint64, error) {
	stream, err := js.Stream(ctx, streamName)
	if err != nil {
		return 0, err
	}
	names, err := consumersOf(ctx, stream, prefix)
	if err != nil || len(names) == 0 {
		return 0, err
	}
	consumer, err := stream.Consumer(ctx, names[0])
	if err != nil {
		return 0, err
	}
	return consumer.CachedInfo().NumPending, nil
}
