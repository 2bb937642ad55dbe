package status

import (
	"context"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
)

// Streams returns the streams that hold a subject's messages: the named one, or else all that take a part of it.
func Streams(ctx context.Context, b *broker.Broker, subject, name string) ([]*broker.Stream, error) {
	if name == "" {
		return b.Overlapping(ctx, subject)
	}
	stream, err := b.StreamIfAny(ctx, name)
	if stream == nil {
		return nil, err
	}
	return []*broker.Stream{stream}, nil
}

// sinkLag counts the events that are in no finished file, from the checkpoint and the stream alone.
func sinkLag(ctx context.Context, client *sftpipe.Client, sink *config.Sink) (lag uint64, err error) {
	streams, err := Streams(ctx, client.Broker, sink.Subject, sink.Stream)
	if err != nil || len(streams) == 0 {
		return 0, err
	}
	var record checkpoint.Sink
	if client.Store != nil {
		record, _, err = client.Store.Sink(sink.Name).Load(ctx)
		if err != nil {
			return 0, err
		}
	}
	stream := streams[0]
	if record.Stream.Name != stream.Name() && sink.Deliver == config.DeliverNew {
		return 0, nil
	}
	filter := stream.SinkFilter(sink.Subject)
	if stream.Info.Config.Retention != jetstream.LimitsPolicy {
		return unacknowledged(ctx, client, stream, sink.Name, filter)
	}
	var after uint64
	if record.Stream.Name == stream.Name() && record.Stream.Created.Equal(stream.Info.Created) {
		after = record.ReadAfter()
	}
	lag, err = stream.Count(ctx, filter, after)
	for _, f := range record.Sealed.Files {
		lag += uint64(f.Events)
	}
	return lag, err
}

// unacknowledged is the lag on a stream where an event is acknowledged once its file is finished.
func unacknowledged(ctx context.Context, client *sftpipe.Client, stream *broker.Stream, sink, filter string) (lag uint64, err error) {
	// An interest stream also holds what only others have yet to read, so the sink's own consumer is asked.
	if stream.Info.Config.Retention == jetstream.InterestPolicy && client.Store != nil {
		ctx, done := client.Broker.Request(ctx)
		defer done()
		js, err := client.Broker.JetStream().Stream(ctx, stream.Name())
		if err != nil {
			return 0, err
		}
		consumers, found := js.ListConsumers(ctx), false
		for c := range consumers.Info() {
			if strings.HasPrefix(c.Name, client.Store.ConsumerPrefix(sink)) {
				lag = c.NumPending + uint64(c.NumAckPending)
				found = true
			}
		}
		if found || consumers.Err() != nil {
			return lag, consumers.Err()
		}
	}
	counts, err := stream.Subjects(ctx, filter)
	for _, n := range counts {
		lag += n
	}
	return lag, err
}
