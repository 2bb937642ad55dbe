package sftpipe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/wire"
)

// sinkConsumer is a consumer that a sink of this bucket has made.
type sinkConsumer struct {
	workflow, stream, name string
}

// sinkConsumers lists the sinks' consumers on the streams that the configuration or a sink's checkpoint names.
func (c *Client) sinkConsumers(ctx context.Context) ([]sinkConsumer, error) {
	streams, err := c.usedStreams(ctx)
	if err != nil {
		return nil, err
	}
	var found []sinkConsumer
	for _, stream := range streams {
		names, err := c.consumerNames(ctx, stream)
		if err != nil {
			return nil, fmt.Errorf("list the consumers of %s: %w", stream, err)
		}
		for _, name := range names {
			// A name is the bucket, the workflow and a lease's id, joined by underscores.
			parts := strings.Split(strings.TrimPrefix(name, c.Config.Checkpoint.Bucket+"_"), "_")
			if len(parts) == 2 && strings.HasPrefix(name, c.Store.ConsumerPrefix(parts[0])) {
				found = append(found, sinkConsumer{workflow: parts[0], stream: stream, name: name})
			}
		}
	}
	return found, nil
}

func (c *Client) usedStreams(ctx context.Context) ([]string, error) {
	var names []string
	workflows, err := c.Store.Workflows(ctx)
	if err != nil {
		return nil, err
	}
	for _, workflow := range workflows {
		record, found, err := c.Store.Sink(workflow).Load(ctx)
		if err != nil {
			return nil, err
		}
		if found && record.Stream.Name != "" {
			names = append(names, record.Stream.Name)
		}
	}
	for _, subject := range c.eventSubjects() {
		streams, err := c.Broker.Overlapping(ctx, subject)
		if err != nil {
			return nil, err
		}
		for _, stream := range streams {
			if stream.Info.State.Consumers > 0 {
				names = append(names, stream.Name())
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (c *Client) consumerNames(ctx context.Context, streamName string) ([]string, error) {
	ctx, done := c.Broker.Request(ctx)
	defer done()
	stream, err := c.Broker.JetStream().Stream(ctx, streamName)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var names []string
	list := stream.ConsumerNames(ctx)
	for name := range list.Name() {
		names = append(names, name)
	}
	return names, list.Err()
}

// moveConsumers deletes a sink's consumers. With a new name for the sink, it first gives that one a consumer on an
// interest stream, which would otherwise discard the events that wait.
func (c *Client) moveConsumers(ctx context.Context, from, to string) error {
	consumers, err := c.sinkConsumers(ctx)
	if err != nil {
		return err
	}
	for _, consumer := range consumers {
		if consumer.workflow != from {
			continue
		}
		if err := c.moveConsumer(ctx, consumer, to); err != nil {
			return fmt.Errorf("remove the consumer %s of %s: %w", consumer.name, consumer.stream, err)
		}
	}
	return nil
}

func (c *Client) moveConsumer(ctx context.Context, old sinkConsumer, to string) error {
	ctx, done := c.Broker.Request(ctx)
	defer done()
	stream, err := c.Broker.JetStream().Stream(ctx, old.stream)
	if err != nil {
		return err
	}
	if to != "" && stream.CachedInfo().Config.Retention == jetstream.InterestPolicy {
		consumer, err := stream.Consumer(ctx, old.name)
		if err != nil {
			return err
		}
		config := consumer.CachedInfo().Config
		config.Name = c.Store.ConsumerPrefix(to) + wire.NewID()
		config.Durable = config.Name
		if _, err := stream.CreateConsumer(ctx, config); err != nil {
			return err
		}
	}
	return stream.DeleteConsumer(ctx, old.name)
}
