package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/wire"
)

// ErrNoStream means that no stream takes a subject, and none was created.
var ErrNoStream = errors.New("no stream")

// StreamConfigError means that the configuration cannot work with the streams that exist. Waiting does not mend it.
type StreamConfigError struct{ Reason string }

func (e *StreamConfigError) Error() string { return e.Reason }

// FindStream returns the one stream that covers all of a subject, which may hold wildcards.
func (b *Broker) FindStream(ctx context.Context, subject string) (*Stream, error) {
	found, err := b.Overlapping(ctx, subject)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%w takes the subject %s", ErrNoStream, subject)
	}
	for _, s := range found {
		if slices.ContainsFunc(s.Info.Config.Subjects, func(wide string) bool { return Covers(wide, subject) }) {
			return s, nil
		}
	}
	config := found[0].Info.Config
	return nil, &StreamConfigError{fmt.Sprintf(
		"the stream %s takes %q, which overlaps only a part of the subject %s: one stream must cover it all, so widen the stream or change the subject",
		config.Name, config.Subjects, subject)}
}

// Overlapping returns the streams that take any part of a subject.
func (b *Broker) Overlapping(ctx context.Context, subject string) ([]*Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	var found []*Stream
	// The list of names comes from the cluster's metadata, so a stream that has no leader is not taken for missing.
	names := b.js.StreamNames(ctx, jetstream.WithStreamListSubject(subject))
	for _, name := range slices.Collect(drain(names.Name())) {
		s, err := b.Stream(ctx, name)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(s.Info.Config.Subjects, func(taken string) bool { return overlaps(taken, subject) }) {
			found = append(found, s)
		}
	}
	if err := names.Err(); err != nil {
		return nil, fmt.Errorf("look for the stream of %s: %w", subject, err)
	}
	return found, nil
}

func drain[T any](c <-chan T) func(yield func(T) bool) {
	return func(yield func(T) bool) {
		for v := range c {
			if !yield(v) {
				return
			}
		}
	}
}

// EventStream returns the stream that covers a source's subject, and creates it under name if there is none.
func (b *Broker) EventStream(ctx context.Context, subject, name string, workQueue bool) (*Stream, error) {
	config := jetstream.StreamConfig{Name: name, Subjects: []string{subject}, MaxAge: b.opts.MaxAge}
	if workQueue {
		config.Retention = jetstream.WorkQueuePolicy
	}
	return b.ensure(ctx, subject, config)
}

// RejectStream returns the stream for a workflow's rejects.
func (b *Broker) RejectStream(ctx context.Context, workflow string) (*Stream, error) {
	return b.ensure(ctx, wire.RejectSubject(workflow), jetstream.StreamConfig{
		Name: wire.RejectStream, Subjects: []string{wire.RejectSubjects},
	})
}

// NoticeStream returns the stream for a workflow's notices.
func (b *Broker) NoticeStream(ctx context.Context, workflow string) (*Stream, error) {
	return b.ensure(ctx, wire.NoticeSubject(workflow, wire.AnyKind), jetstream.StreamConfig{
		Name: wire.NoticeStream, Subjects: []string{wire.NoticeSubjects}, MaxAge: 30 * 24 * time.Hour,
	})
}

func (b *Broker) ensure(ctx context.Context, subject string, config jetstream.StreamConfig) (*Stream, error) {
	s, err := b.FindStream(ctx, subject)
	if !errors.Is(err, ErrNoStream) {
		return s, err
	}
	if !b.opts.AutoProvision {
		return nil, fmt.Errorf("%w: create one, or turn nats.autoProvision on", err)
	}
	config.Replicas, config.Discard, config.AllowBatchPublish = b.opts.Replicas, jetstream.DiscardNew, b.AtLeast(2, 14)
	// The broker holds each message id for the whole window, and without fast ingest every event has one.
	config.Duplicates = 10 * time.Second
	if config.AllowBatchPublish {
		config.Duplicates = 2 * time.Minute
	}
	if config.MaxAge > 0 {
		config.Duplicates = min(config.Duplicates, config.MaxAge)
	}
	_, createErr := b.js.CreateStream(ctx, config)
	// Another workflow or instance may have been quicker, so what counts is what exists now.
	if s, err = b.FindStream(ctx, subject); !errors.Is(err, ErrNoStream) || createErr == nil {
		return s, err
	}
	if errors.Is(createErr, jetstream.ErrStreamNameAlreadyInUse) {
		return nil, &StreamConfigError{fmt.Sprintf(
			"the stream %s exists but does not take the subject %s: add the subject to it, or set stream to a new name", config.Name, subject)}
	}
	return nil, fmt.Errorf("create the stream %s: %w", config.Name, createErr)
}

// Bucket returns a key-value bucket. It creates a missing one if create is set and provisioning is on.
func (b *Broker) Bucket(ctx context.Context, name string, create bool) (jetstream.KeyValue, error) {
	kv, err := b.js.KeyValue(ctx, name)
	if errors.Is(err, jetstream.ErrBucketNotFound) && create {
		if !b.opts.AutoProvision {
			return nil, fmt.Errorf("the checkpoint bucket %s: %w: create it, or turn nats.autoProvision on", name, err)
		}
		kv, err = b.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{
			Bucket: name, Description: "sftpipe checkpoints", Replicas: b.opts.Replicas,
		})
	}
	if err != nil {
		return nil, fmt.Errorf("the checkpoint bucket %s: %w", name, err)
	}
	return kv, nil
}
