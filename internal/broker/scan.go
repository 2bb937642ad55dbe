package broker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

// Scan visits, in order, the messages on a subject that were stored after a sequence and before the stream was looked up.
// It consumes nothing.
func (s *Stream) Scan(ctx context.Context, subject string, after uint64, visit func(*Stored)) error {
	state := s.Info.State
	after = max(after+1, state.FirstSeq) - 1
	for after < state.LastSeq {
		// The leader says where the next message is, which also proves that a replica's answer lacked none.
		m, err := s.Next(ctx, subject, after)
		if err != nil || m == nil || m.Sequence > state.LastSeq {
			return err
		}
		visit(m)
		after = m.Sequence
		switch {
		case state.LastSeq-after < 16:
		case s.removesMessages():
			after, err = s.scanByGets(ctx, subject, after, visit)
		default:
			after, err = s.scanByConsumer(ctx, subject, after, visit)
		}
		if err != nil {
			return fmt.Errorf("read the end of the stream %s: %w", s.Name(), err)
		}
	}
	return nil
}

// scanByGets reads a few sequences side by side. A work queue refuses a second consumer, and on an interest stream
// one would count as interest.
func (s *Stream) scanByGets(ctx context.Context, subject string, after uint64, visit func(*Stored)) (uint64, error) {
	// They share one time limit, so large messages on a slow link must come fewer at a time.
	const mostMessages, mostBytes = 32, 512 << 10
	state := s.Info.State
	abreast := max(1, mostBytes*state.Msgs/max(1, state.Bytes))
	messages := make([]*Stored, min(mostMessages, abreast, state.LastSeq-after))
	group, ctx := errgroup.WithContext(ctx)
	for i := range messages {
		group.Go(func() (err error) {
			messages[i], err = s.get(ctx, getRequest{Sequence: after + 1 + uint64(i)})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return 0, err
	}
	for _, m := range messages {
		if m != nil && Covers(subject, m.Subject) {
			visit(m)
		}
	}
	return after + uint64(len(messages)), nil
}

func (s *Stream) scanByConsumer(ctx context.Context, subject string, after uint64, visit func(*Stored)) (uint64, error) {
	consumer, err := s.broker.js.CreateConsumer(ctx, s.Name(), jetstream.ConsumerConfig{
		FilterSubject: subject, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: 30 * time.Second,
	})
	if err != nil {
		return 0, err
	}
	info := consumer.CachedInfo()
	defer func() { _ = s.broker.js.DeleteConsumer(ctx, s.Name(), info.Name) }() // it also expires by itself
	if info.NumPending == 0 {
		return after, nil
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(max(4<<20, 2*s.MaxMessage())))
	if err != nil {
		return 0, err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for count := uint64(1); ; count++ {
		m, err := s.awaitMore(ctx, messages, subject, after)
		if m == nil {
			return after, err
		}
		meta, err := m.Metadata()
		if err != nil {
			return 0, err
		}
		if meta.Sequence.Consumer != count {
			return 0, errors.New("a message was lost on the way")
		}
		if meta.Sequence.Stream > s.Info.State.LastSeq {
			return s.Info.State.LastSeq, nil
		}
		visit(&Stored{Sequence: meta.Sequence.Stream, Subject: m.Subject(), Time: meta.Timestamp, Header: m.Headers(), Data: m.Data()})
		if after = meta.Sequence.Stream; meta.NumPending == 0 || after == s.Info.State.LastSeq {
			return after, nil
		}
	}
}

// awaitMore returns a consumer's next message, or nil if none is coming. Its count of what is pending cannot say so: that
// is too high once messages are removed, and may stay wrong after the server has been killed.
func (s *Stream) awaitMore(ctx context.Context, messages jetstream.MessagesContext, subject string, after uint64) (jetstream.Msg, error) {
	m, err := messages.Next(jetstream.NextMaxWait(RequestTimeout / 20))
	if !errors.Is(err, nats.ErrTimeout) {
		return m, err
	}
	if next, err := s.Next(ctx, subject, after); err != nil || next == nil || next.Sequence > s.Info.State.LastSeq {
		return nil, err
	}
	if m, err = messages.Next(jetstream.NextMaxWait(RequestTimeout)); errors.Is(err, nats.ErrTimeout) {
		return nil, nil // Scan goes on with another consumer
	}
	return m, err
}
