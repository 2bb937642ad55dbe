package broker

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
)

// Scan visits, in order, the messages on a subject that were stored after a sequence and before the stream was looked up.
// It consumes nothing.
func (s *Stream) Scan(ctx context.Context, subject string, after uint64, visit func(*Stored)) error {
	const fewMessages = 16
	end := s.Info.State.LastSeq
	after = max(after+1, s.Info.State.FirstSeq) - 1
	// A work queue refuses a second consumer, and on an interest stream one would count as interest.
	byConsumer := !s.removesMessages()
	for after < end {
		// The leader says where the next message is, which also proves that a replica's answer lacked none.
		m, err := s.Next(ctx, subject, after)
		if err != nil || m == nil || m.Sequence > end {
			return err
		}
		visit(m)
		after = m.Sequence
		switch {
		case end-after < fewMessages:
		case byConsumer:
			after, err = s.scanByConsumer(ctx, subject, after, visit)
			if isRefusal(err) {
				byConsumer, err = false, nil
			}
		case !s.remote():
			after, err = s.scanByGets(ctx, subject, after, visit)
		}
		if err != nil {
			return fmt.Errorf("read the end of the stream %s: %w", s.Name(), err)
		}
	}
	return nil
}

// scanBytes is how much is asked for at once. A server drops a client that takes over 10 s to accept what it is sent.
const scanBytes = 1 << 20

// scanByGets reads a few sequences concurrently, and returns the last.
func (s *Stream) scanByGets(ctx context.Context, subject string, after uint64, visit func(*Stored)) (uint64, error) {
	const mostGets = 32
	state := s.Info.State
	fitting := max(1, scanBytes*state.Msgs/max(1, state.Bytes))
	messages := make([]*Stored, min(mostGets, fitting, state.LastSeq-after))
	group, ctx := errgroup.WithContext(ctx)
	for i := range messages {
		group.Go(func() (err error) {
			messages[i], err = s.get(ctx, getRequest{Sequence: after + 1 + uint64(i)})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return after, err
	}
	for _, m := range messages {
		if m != nil && Covers(subject, m.Subject) {
			visit(m)
		}
	}
	return after + uint64(len(messages)), nil
}

// scanByConsumer reads as far as one consumer goes, and returns the sequence up to which all is visited.
func (s *Stream) scanByConsumer(ctx context.Context, subject string, after uint64, visit func(*Stored)) (uint64, error) {
	c, err := s.openCursor(ctx, subject, after)
	if err != nil {
		return after, err
	}
	defer c.close(ctx)
	end := s.Info.State.LastSeq
	visitBeforeEnd := func(m *Stored) {
		after = min(m.Sequence, end)
		if m.Sequence <= end {
			visit(m)
		}
	}
	for after < end && c.delivered < c.pending {
		count, err := c.pull(ctx, pullRequest{Batch: inboxLength / 2, MaxBytes: scanBytes}, visitBeforeEnd)
		if err == nil && count == 0 {
			// The next message may be larger than scanBytes, or the server may limit the size of a batch.
			count, err = c.pull(ctx, pullRequest{Batch: 1}, visitBeforeEnd)
		}
		if err != nil || count == 0 {
			return after, err
		}
	}
	return after, nil
}
