package feed

import (
	"context"
	"encoding/binary"
	"fmt"
	"strconv"

	"github.com/sftpipe/sftpipe/internal/broker"
)

// ackBatch is how many acknowledgements are sent before one is awaited, so that they do not pile up in the broker.
const ackBatch = 1000

// Receipts are events that are yet to be acknowledged, in about a byte each. The zero value is empty.
type Receipts struct {
	steps []byte // from each sequence to the next, as varints
	last  uint64
	count int
}

// Len counts the events.
func (r *Receipts) Len() int { return r.count }

// Keep adds an event that comes after all those in r, unless the stream needs no acknowledgements.
func (f *Feed) Keep(r *Receipts, e Event) {
	if f.acks {
		r.steps = binary.AppendUvarint(r.steps, e.Sequence-r.last)
		r.last = e.Sequence
		r.count++
	}
}

// Ack lets the stream remove the events in r, and empties r.
func (f *Feed) Ack(ctx context.Context, r *Receipts) error {
	steps, subject := r.steps, []byte(f.ackPrefix+"1.")
	*r = Receipts{}
	for sequence, n, prefix := uint64(0), 1, len(subject); len(steps) > 0; n++ {
		step, size := binary.Uvarint(steps)
		sequence, steps = sequence+step, steps[size:]
		// Of the numbers, the broker needs only the stream's sequence, and looks up the consumer's own.
		subject = append(strconv.AppendUint(subject[:prefix], sequence, 10), ".1.0.0"...)
		var err error
		if n%ackBatch == 0 || len(steps) == 0 {
			wait, cancel := context.WithTimeout(ctx, 2*broker.RequestTimeout)
			_, err = f.conn.RequestWithContext(wait, string(subject), nil)
			cancel()
		} else {
			err = f.conn.Publish(string(subject), nil)
		}
		if err != nil {
			return fmt.Errorf("acknowledge events: %w", err)
		}
	}
	return nil
}
