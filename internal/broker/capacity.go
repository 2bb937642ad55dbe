package broker

import (
	"context"
	"errors"
	"math"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// capacity stops a Publisher short of two limits that the server handles badly.
//
// One is the disk of an embedded broker: a write that fails there shuts JetStream down.
//
// The other is the limit of a replicated stream before NATS 2.14. Each replica decides by itself whether a stream with
// limits retention is full, and they learn at different times that room was made. One that alone refuses a message
// refuses every guarded one after it. It still counts as current, so all those messages are lost if it is elected.
type capacity struct {
	stream          *Stream
	replicasDiverge bool
	// messages and bytes are what may be sent before the limits must be looked at again.
	messages, bytes int64
}

func newCapacity(s *Stream) capacity {
	return capacity{stream: s, replicasDiverge: s.replicated() && !s.removesMessages() && !s.serverAtLeast2x(14)}
}

// take returns an error unless a message fits after the bytes in flight, which it may have the method commit.
func (c *capacity) take(ctx context.Context, m *nats.Msg, inFlight int, method method) (err error) {
	host := c.stream.broker.host
	if host == nil && !c.replicasDiverge {
		return nil
	}
	size := int64(len(m.Subject) + Size(m))
	switch {
	case c.messages >= 1 && c.bytes >= size:
	case host != nil:
		err = c.checkDisk(host, size, int64(inFlight))
	default:
		err = method.commit(ctx)
		if err == nil {
			err = c.checkStream(ctx, size)
		}
	}
	c.messages--
	c.bytes -= size
	return err
}

// reset has the limits looked at again, since others may have used up the room or changed them.
func (c *capacity) reset() { c.messages = 0 }

func (c *capacity) checkDisk(host Host, size, inFlight int64) error {
	const checkEvery = 256 << 10 // other publishers share the disk
	if err := host.CheckSpace(inFlight + size); err != nil {
		return err
	}
	c.messages = math.MaxInt64
	c.bytes = max(size, checkEvery)
	return nil
}

func (c *capacity) checkStream(ctx context.Context, size int64) error {
	now, err := c.stream.Refresh(ctx)
	if err != nil {
		return err
	}
	c.messages, c.bytes = math.MaxInt64, math.MaxInt64
	if config := now.Info.Config; config.Discard == jetstream.DiscardNew {
		c.messages = roomBelow(config.MaxMsgs, now.Info.State.Msgs)
		c.bytes = roomBelow(config.MaxBytes, now.Info.State.Bytes)
	}
	if c.messages < 1 || c.bytes < size {
		return errors.New("it is nine tenths full, and before NATS 2.14 the replicas of a full stream can lose events: " +
			"raise its limit, make room, or upgrade NATS")
	}
	return nil
}

func roomBelow(limit int64, used uint64) int64 {
	if limit <= 0 {
		return math.MaxInt64
	}
	return limit - limit/10 - int64(used)
}
