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

// never is an AckWait that does not run out: a file may stay open for any time, and a redelivery would be out of order.
const never = 50 * 365 * 24 * time.Hour

// consumers manages the consumers of one sink on one stream.
type consumers struct {
	broker    *broker.Broker
	stream    jetstream.Stream
	retention jetstream.RetentionPolicy
	// prefix begins the names of all of them, and own is that of this run's.
	prefix, own string
	// check returns an error unless this run still leads.
	check func() error
}

func (c consumers) config(filter string, after uint64) jetstream.ConsumerConfig {
	config := jetstream.ConsumerConfig{
		Durable: c.own, Description: "sftpipe sink", FilterSubject: filter,
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1,
	}
	if c.retention == jetstream.LimitsPolicy {
		// The checkpoint alone says where the sink is, so the broker need not track, store or replicate anything.
		config.AckPolicy = jetstream.AckNonePolicy
		config.MemoryStorage = true
		config.Replicas = 1
		return config
	}
	config.AckPolicy = jetstream.AckExplicitPolicy
	config.AckWait = never
	config.MaxAckPending = -1
	if c.retention == jetstream.WorkQueuePolicy {
		config.DeliverPolicy = jetstream.DeliverAllPolicy
		config.OptStartSeq = 0
	}
	return config
}

// replace creates this run's consumer and deletes those of earlier runs.
func (c consumers) replace(ctx context.Context, filter string, after uint64) (jetstream.Consumer, error) {
	// An interest stream destroys what no consumer wants, and a work queue refuses two consumers of one subject.
	if c.retention == jetstream.InterestPolicy {
		consumer, err := c.create(ctx, filter, after)
		if err != nil {
			return nil, err
		}
		return consumer, c.deleteOthers(ctx)
	}
	if err := c.deleteOthers(ctx); err != nil {
		return nil, err
	}
	consumer, err := c.create(ctx, filter, after)
	const secondUnfiltered, notUnique = 10099, 10100
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && (refusal.ErrorCode == secondUnfiltered || refusal.ErrorCode == notUnique) {
		err = fmt.Errorf("a work queue allows one consumer for %s and has another: delete that one, or change subject", filter)
	}
	return consumer, err
}

func (c consumers) create(ctx context.Context, filter string, after uint64) (jetstream.Consumer, error) {
	ctx, done := c.broker.Request(ctx)
	defer done()
	return c.stream.CreateConsumer(ctx, c.config(filter, after))
}

func (c consumers) deleteOthers(ctx context.Context) error {
	names, err := c.names(ctx)
	// If the lease holds after the listing, no successor's consumer is on the list.
	if err := errors.Join(err, c.check()); err != nil {
		return err
	}
	for _, name := range names {
		if name == c.own {
			continue
		}
		request, done := c.broker.Request(ctx)
		err := c.stream.DeleteConsumer(request, name)
		done()
		// On a limits stream an old consumer harms nothing, and its one server may be down.
		if err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) && c.retention != jetstream.LimitsPolicy {
			return fmt.Errorf("delete the consumer %s: %w", name, err)
		}
	}
	return nil
}

func (c consumers) names(ctx context.Context) ([]string, error) {
	ctx, done := c.broker.Request(ctx)
	defer done()
	var found []string
	names := c.stream.ConsumerNames(ctx)
	for name := range names.Name() {
		if run, ok := strings.CutPrefix(name, c.prefix); ok && !strings.Contains(run, "_") {
			found = append(found, name)
		}
	}
	return found, names.Err()
}

// Waiting counts the events that the last run's consumer has yet to deliver, for a sink that cannot begin to read.
func Waiting(ctx context.Context, b *broker.Broker, streamName, prefix string) (uint64, error) {
	ctx, done := b.Request(ctx)
	defer done()
	stream, err := b.JetStream().Stream(ctx, streamName)
	if err != nil {
		return 0, err
	}
	names, err := consumers{broker: b, stream: stream, prefix: prefix}.names(ctx)
	if err != nil || len(names) == 0 {
		return 0, err
	}
	consumer, err := stream.Consumer(ctx, names[0])
	if err != nil {
		return 0, err
	}
	return consumer.CachedInfo().NumPending, nil
}
