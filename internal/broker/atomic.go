package broker

import (
	"context"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"

	"github.com/sftpipe/sftpipe/internal/wire"
)

// longestAtomicBatch is the server's default limit.
const longestAtomicBatch = 1000

// The codes of a stream that will take no batch: its operator has turned them off, or NATS 2.12.0 refuses message ids in them.
const (
	atomicDisabled          = 10174
	atomicUnsupportedHeader = 10177
)

// usesAtomicBatches reports whether a chain on this stream sends atomic batches (NATS ADR-50), which NATS 2.12 has and
// which the leader alone checks.
func (s *Stream) usesAtomicBatches() bool {
	return s.Info.Config.AllowAtomicPublish && s.replicated()
}

// storeAtomically stores all of the messages or, with a refusal, none. The server checks the first one's guard when the
// last has arrived, so a batch that is late is refused as a whole.
func (c *chain) storeAtomically(ctx context.Context, messages []chainMessage) (stored int, refusal, err error) {
	id := wire.NewID()
	for i := range messages {
		m := &messages[i]
		c.setHeader(m)
		c.header.Set("Nats-Batch-Id", id)
		c.header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
		out := nats.Msg{Subject: m.subject, Header: c.header, Data: m.data}
		if i == 0 {
			if err := c.guard.apply(c.header); err != nil {
				return 0, nil, err
			}
		}
		if i == len(messages)-1 {
			c.header.Set("Nats-Batch-Commit", "1")
			out.Reply = c.inbox.prefix + id
		}
		if err := c.inbox.broker.conn.PublishMsg(&out); err != nil {
			return 0, nil, err
		}
	}
	a, err := c.inbox.next(ctx)
	switch {
	case err != nil:
		return 0, nil, err
	case a.Error != nil:
		return 0, a.Error, nil
	case a.to != id || a.Count != uint64(len(messages)):
		return 0, nil, fmt.Errorf("the broker stored %d of a batch of %d", a.Count, len(messages))
	}
	c.guard.stored(a.Sequence)
	return len(messages), nil, nil
}
