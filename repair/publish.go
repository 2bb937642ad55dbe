package repair

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// Events calls send for each event of a repair, with rising numbers. An event is not used after send has returned.
type Events func(send func(number int64, m *nats.Msg) error) error

// Publish stores the events of a repair that come after r.Stored, and then closes its rejects. subject covers theirs.
// It ends only with the lease, so that a signal leaves nothing in doubt.
func (s *Session) Publish(r *checkpoint.Repair, stream *broker.Stream, subject string, events Events) error {
	ctx := s.lease.Context()
	stream, err := stream.Refresh(ctx)
	if err != nil {
		return err
	}
	var late func(*broker.Stored) bool
	if s.recovered != "" {
		late = func(m *broker.Stored) bool { return m.Header.Get(wire.FileDelivery) == s.recovered }
	}
	publisher, err := stream.Publisher(s.lease, late)
	if err != nil {
		return err
	}
	defer publisher.Close()

	r.Owner = s.lease.ID()
	r.Floor = checkpoint.Floor{Stream: stream.Name(), Created: stream.Info.Created, Subject: subject, Events: stream.Info.State.LastSeq}
	if r.Last > 0 {
		r.Notice.Stream = stream.Name()
		r.Notice.Subject = subject
		r.Notice.FirstSequence = cmp.Or(r.Notice.FirstSequence, r.Floor.Events+1)
	}
	if err := s.save(ctx, r); err != nil {
		return err
	}
	sent := r.Stored
	sendErr := events(func(number int64, m *nats.Msg) error {
		if number <= sent {
			return nil
		}
		m.Header.Set(nats.MsgIdHdr, wire.EventID(r.ID, number))
		defer m.Header.Del(nats.MsgIdHdr)
		if err := publisher.Publish(ctx, m); err != nil {
			return err
		}
		sent = number
		return nil
	})
	last, err := publisher.Commit(ctx)
	if err != nil {
		return err
	}
	r.Stored = sent
	r.Notice.LastSequence = last
	return errors.Join(sendErr, s.settle(ctx, r))
}

// recover finds out how far an interrupted repair came, and ends it if it can.
func (s *Session) recover(ctx context.Context) error {
	r, found, err := s.cell.Load(ctx)
	if err != nil || !found {
		return err
	}
	s.recovered = r.ID
	if r.Owner != "" {
		certain, err := s.readBack(ctx, &r)
		if err != nil {
			return err
		}
		if !certain && !s.opts.Force {
			s.unfinished = &r
			return nil
		}
	}
	s.opts.Logger.Info("finishing a repair that was interrupted", "file", r.Notice.Path)
	return s.settle(ctx, &r)
}

// readBack raises r.Stored to the last event in the stream. It reports false if later ones may have left the stream.
func (s *Session) readBack(ctx context.Context, r *checkpoint.Repair) (certain bool, err error) {
	stream, err := s.opts.Broker.StreamIfAny(ctx, r.Floor.Stream)
	if stream == nil {
		return r.Stored == r.Last, err
	}
	if err := stream.Fence(ctx, r.Floor.Subject, r.Owner); err != nil {
		return false, err
	}
	stream, err = stream.Refresh(ctx)
	if err != nil {
		return false, err
	}
	after := r.Floor.Events
	sameStream := stream.Info.Created.Equal(r.Floor.Created) && stream.Info.State.LastSeq >= after
	err = stream.Scan(ctx, stream.StoredAs(r.Floor.Subject), after, func(m *broker.Stored) {
		number, err := strconv.ParseInt(m.Header.Get(wire.FileRecord), 10, 64)
		if err == nil && m.Header.Get(wire.FileDelivery) == r.ID {
			r.Stored = max(r.Stored, number)
			r.Notice.LastSequence = m.Sequence
			after = m.Sequence
			sameStream = true
		}
	})
	if err != nil {
		return false, err
	}
	// Messages may have left while they were read.
	now, err := stream.Refresh(ctx)
	if err != nil {
		return false, err
	}
	state := now.Info.State
	noneLeft := stream.Info.State.LastSeq == after || state.FirstSeq <= after+1 && state.NumDeleted == 0
	return r.Stored == r.Last || sameStream && noneLeft, nil
}
