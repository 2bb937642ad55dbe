package broker

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Keeps returns an error if the stream would acknowledge a message on subject and discard it.
func (s *Stream) Keeps(ctx context.Context, subject string) error {
	if s.Info.Config.Retention != jetstream.InterestPolicy {
		return nil
	}
	stream, err := s.broker.js.Stream(ctx, s.Name())
	if err != nil {
		return fmt.Errorf("the stream %s: %w", s.Name(), err)
	}
	consumers, wanted := stream.ListConsumers(ctx), false
	for c := range consumers.Info() {
		filters := c.Config.FilterSubjects
		if c.Config.FilterSubject != "" {
			filters = []string{c.Config.FilterSubject}
		}
		// With placeholders in the subject, consumers that each take a part are as much as can be asked.
		wanted = wanted || len(filters) == 0 || slices.ContainsFunc(filters, func(f string) bool { return overlaps(f, subject) })
	}
	if err := consumers.Err(); err != nil {
		return fmt.Errorf("list the consumers of %s: %w", s.Name(), err)
	}
	if !wanted {
		return fmt.Errorf("the interest stream %s has no consumer for %s, and would discard the events", s.Name(), subject)
	}
	return nil
}

// room keeps a Publisher a tenth short of the limits of a stream whose replicas would drift apart there.
//
// Before NATS 2.14 each replica decides by itself whether a stream with limits retention is full, and they learn at
// different times that room was made. One that alone refuses a message goes on to refuse every guarded one after it. It
// still counts as current, so all those messages are lost if it is elected.
type room struct {
	stream *Stream // nil where there is no such danger
	// messages and bytes are what may be sent before the stream must be looked at again.
	messages, bytes int64
}

func (s *Stream) room() room {
	if s.replicated() && !s.removesMessages() && !s.broker.AtLeast(2, 14) {
		return room{stream: s}
	}
	return room{}
}

// take returns an error unless a message fits. All earlier ones must be stored, as they are on a replicated chain.
func (r *room) take(ctx context.Context, m *nats.Msg) error {
	if r.stream == nil {
		return nil
	}
	size := int64(len(m.Subject) + Size(m))
	if r.messages < 1 || r.bytes < size {
		now, err := r.stream.Refresh(ctx)
		if err != nil {
			return err
		}
		r.messages, r.bytes = math.MaxInt64, math.MaxInt64
		if config, state := now.Info.Config, now.Info.State; config.Discard == jetstream.DiscardNew {
			r.messages, r.bytes = roomBelow(config.MaxMsgs, state.Msgs), roomBelow(config.MaxBytes, state.Bytes)
		}
	}
	if r.messages < 1 || r.bytes < size {
		return errors.New("it is nine tenths full, and before NATS 2.14 the replicas of a full stream can lose events: " +
			"raise its limit, make room, or upgrade NATS")
	}
	r.messages, r.bytes = r.messages-1, r.bytes-size
	return nil
}

// forget has the stream looked at again, since others may have filled it or changed its limits.
func (r *room) forget() { r.messages = 0 }

func roomBelow(limit int64, used uint64) int64 {
	if limit <= 0 {
		return math.MaxInt64
	}
	return limit - limit/10 - int64(used)
}
