package feed

import (
	"context"
	"encoding/binary"
	"fmt"
	"strconv"
)

// ackBatch is how many acknowledgements are sent before one is awaited, so that they do not pile up in the broker.
const ackBatch = 1000

// Acks are events that are yet to be acknowledged, in about a byte each. The zero value is empty.
type Acks struct {
	steps []byte // from each sequence to the next, as varints
	last  uint64
	count int
}

// Len counts the events.
func (a *Acks) Len() int { return a.count }

// Add takes an event that comes after all those in a, unless its stream needs no acknowledgements.
func (a *Acks) Add(e Event) {
	if e.needsAck {
		a.steps = binary.AppendUvarint(a.steps, e.Sequence-a.last)
		a.last = e.Sequence
		a.count++
	}
}

// Ack lets the stream remove events.
func (f *Feed) Ack(ctx context.Context, a Acks) error {
	var sequence uint64
	for n := 1; n <= a.count; n++ {
		step, size := binary.Uvarint(a.steps)
		sequence += step
		a.steps = a.steps[size:]
		// Of the numbers, the broker needs only the stream's sequence, and looks up the consumer's own.
		subject := f.puller.ackPrefix + "1." + strconv.FormatUint(sequence, 10) + ".1.0.0"
		if err := f.sendAck(ctx, subject, n%ackBatch == 0 || n == a.count); err != nil {
			return fmt.Errorf("acknowledge events: %w", err)
		}
	}
	return nil
}

func (f *Feed) sendAck(ctx context.Context, subject string, wait bool) error {
	if !wait {
		return f.puller.conn.Publish(subject, nil)
	}
	ctx, done := f.broker.Request(ctx)
	defer done()
	_, err := f.puller.conn.RequestWithContext(ctx, subject, nil)
	return err
}
