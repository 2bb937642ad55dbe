package broker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sftpipe/sftpipe/internal/backoff"
)

// Fence closes the batch of the publisher that worked under a lease, and waits until all that the batch will ever store
// is stored. Whatever that publisher still has in flight is then refused. The subject may hold wildcards.
func (s *Stream) Fence(ctx context.Context, subject, leaseID string) error {
	if !s.Info.Config.AllowBatchPublish {
		return nil // each message of a chain is guarded by the one before
	}
	if err := s.closeBatch(ctx, anySubjectOf(subject), leaseID); err != nil {
		return fmt.Errorf("close the last leader's batch on the stream %s: %w", s.Name(), s.broker.Explain(err))
	}
	return nil
}

func (s *Stream) closeBatch(ctx context.Context, subject, id string) error {
	in, err := s.broker.newInbox()
	if err != nil {
		return err
	}
	defer in.close()
	send := func(position, op string) error {
		return s.broker.conn.PublishRequest(subject, batchPrefix(in, id, failOnGap)+position+op, nil)
	}
	// A ping for a position that the batch has not reached is a gap, and a gap ends the batch.
	if err := send(unreachable, opPing); err != nil {
		return err
	}
	for deadline := time.Now().Add(2 * RequestTimeout); time.Now().Before(deadline); {
		a, err := in.next(ctx)
		switch {
		case err != nil:
			return err
		case a.Type == "" && (a.Error == nil || a.Error.ErrorCode == unknownBatch):
			return nil
		case a.Type == "":
			return a.Error
		case a.Type == "ack":
			// The batch is still being stored, or it allows gaps. Then the ping has moved it on, and a step back ends it.
			if err := errors.Join(backoff.Sleep(ctx, 10*time.Millisecond), send("2", opCommit), send(unreachable, opPing)); err != nil {
				return err
			}
		}
	}
	return errors.New("it does not end")
}
