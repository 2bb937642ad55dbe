package broker

import (
	"context"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/wire"
)

const (
	longestChain = 4000
	// chainBytes bounds the copies that are kept for sending again.
	chainBytes = 4 << 20
)

// chain publishes on a stream that has no fast ingest. Each message names the one before it as the stream's last, so
// after a refusal none is stored. Another publisher's message breaks the chain too: then the rest is sent again in
// shorter chains, down to one message in flight.
//
// No successor can close a chain, and it stores the same ids again. So a message must be right wherever the id that it
// names is met: a chain holds one unbroken run of each delivery, and the first message of a run also names its sequence.
type chain struct {
	guard *guard
	inbox *inbox

	// length is how many messages may be in flight. On a replicated stream each replica checks the last id by itself,
	// and one that has restarted does not know it. So there the limit is 1, unless atomic batches take the place of chains.
	length, maxLength int
	atomic            bool

	pending    []chainMessage  // not yet known to be stored
	sent       int             // how many of them are in flight
	bytes      int             // of pending
	deliveries map[string]bool // those that have pending messages
	header     nats.Header     // is reused for every publish
}

// chainMessage is a copy of a message. Its buffers are reused.
type chainMessage struct {
	subject, id, delivery string
	fields                []string // names and values in turn
	data                  []byte
	// usedIDs counts the ids that the server has reported as duplicates without having stored the message.
	usedIDs int
}

// errDuplicateNotStored means that the server reported a duplicate id but never stored that message. Before 2.12 a
// replicated stream notes an id before it checks the message's conditions or its own limits, and keeps it after a refusal.
var errDuplicateNotStored = errors.New("the broker knows the id of a message that it has not stored")

// retryMark separates a message's id from the number that made it new to such a stream.
const retryMark = "~"

func newChain(g *guard, in *inbox) *chain {
	c := &chain{guard: g, inbox: in, maxLength: longestChain, header: nats.Header{}, deliveries: map[string]bool{}}
	if g.stream.usesAtomicBatches() {
		c.atomic = true
		c.maxLength = longestAtomicBatch
	} else if g.stream.replicated() {
		c.maxLength = 1
	}
	c.length = c.maxLength
	return c
}

func (c *chain) publish(ctx context.Context, m *nats.Msg) error {
	delivery := m.Header.Get(wire.FileDelivery)
	if n := len(c.pending); n == 0 || c.pending[n-1].delivery != delivery {
		if c.deliveries[delivery] {
			if err := c.commit(ctx); err != nil {
				return err
			}
		}
		c.deliveries[delivery] = true
	}
	added := c.add(m)
	added.data = append(added.data[:0], m.Data...)
	c.bytes += len(m.Data)
	if !c.atomic {
		if err := c.send(c.pending); err != nil {
			return err
		}
	}
	if len(c.pending) >= c.length || c.bytes >= chainBytes {
		return c.commit(ctx)
	}
	return nil
}

func (c *chain) publishAlone(ctx context.Context, m *nats.Msg) error {
	added := c.add(m)
	added.data = m.Data
	defer func() { added.data = nil }() // the buffer is the caller's
	return c.commit(ctx)
}

// add appends a message to those that are pending, without its data.
func (c *chain) add(m *nats.Msg) *chainMessage {
	if len(c.pending) == cap(c.pending) {
		c.pending = append(c.pending, chainMessage{})
	} else {
		c.pending = c.pending[:len(c.pending)+1]
	}
	added := &c.pending[len(c.pending)-1]
	*added = chainMessage{
		subject:  m.Subject,
		id:       messageID(m.Header),
		delivery: m.Header.Get(wire.FileDelivery),
		fields:   added.fields[:0],
		data:     added.data[:0],
	}
	for name, values := range m.Header {
		for _, value := range values {
			added.fields = append(added.fields, name, value)
		}
	}
	return added
}

// send sends those messages that are not yet in flight.
func (c *chain) send(messages []chainMessage) error {
	for ; c.sent < len(messages); c.sent++ {
		m := &messages[c.sent]
		c.setHeader(m)
		if c.sent > 0 {
			before := &messages[c.sent-1]
			c.header.Set(jetstream.ExpectedLastMsgIDHeader, before.id)
			if before.delivery != m.delivery {
				c.header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(c.guard.lastSequence+uint64(c.sent), 10))
			}
		} else if err := c.guard.apply(c.header); err != nil {
			return err
		}
		out := nats.Msg{Subject: m.subject, Reply: c.inbox.prefix + strconv.Itoa(c.sent), Header: c.header, Data: m.data}
		if err := c.inbox.broker.conn.PublishMsg(&out); err != nil {
			return err
		}
	}
	return nil
}

func (c *chain) setHeader(m *chainMessage) {
	clear(c.header)
	for i := 0; i < len(m.fields); i += 2 {
		name := m.fields[i]
		if c.header[name] == nil {
			c.header[name] = m.fields[i+1 : i+2 : i+2]
		} else {
			c.header.Add(name, m.fields[i+1])
		}
	}
	id := m.id
	if m.usedIDs > 0 {
		id += retryMark + strconv.Itoa(m.usedIDs)
	}
	c.header.Set(jetstream.MsgIDHeader, id)
}

func (c *chain) commit(ctx context.Context) error {
	for rest := c.pending; len(rest) > 0; {
		some := rest[:min(len(rest), c.length)]
		stored, refusal, err := c.store(ctx, some)
		if err != nil {
			return err
		}
		rest = rest[stored:]
		if stored > 0 {
			c.guard.mismatches = 0
		}
		if refusal == nil {
			c.length = min(2*c.length, c.maxLength)
			continue
		}
		if c.atomic && len(some) > 1 && !IsMismatch(refusal) {
			if hasCode(refusal, atomicDisabled, atomicUnsupportedHeader) {
				c.maxLength = 1
			}
			c.length = 1 // alone, a duplicate is skipped and any other message gets an answer of its own
			continue
		}
		if errors.Is(refusal, errDuplicateNotStored) {
			rest[0].usedIDs++ // only a replicated stream says so, and there no other message names this id
		} else if !IsMismatch(refusal) {
			return refusal
		}
		if !c.atomic {
			c.length = max(1, stored)
		}
		if err := c.guard.mismatched(ctx, refusal); err != nil {
			return err
		}
	}
	for i := range c.pending {
		if cap(c.pending[i].data) > chainBytes/longestChain {
			c.pending[i].data = nil // or in time every slot would hold a buffer for the largest message
		}
	}
	c.pending = c.pending[:0]
	c.bytes = 0
	clear(c.deliveries)
	return nil
}

// store returns how many of the messages it has stored, and the refusal of the next one.
func (c *chain) store(ctx context.Context, messages []chainMessage) (stored int, refusal, err error) {
	if c.atomic && len(messages) > 1 {
		return c.storeAtomically(ctx, messages)
	}
	if err := c.send(messages); err != nil {
		return 0, nil, err
	}
	return c.awaitAnswers(ctx)
}

// awaitAnswers reads the answers to all that is in flight.
func (c *chain) awaitAnswers(ctx context.Context) (stored int, refusal, err error) {
	const idInProcess = 10158
	for i := range c.sent {
		a, err := c.inbox.next(ctx)
		switch {
		case err != nil:
			return 0, nil, err
		case a.to != strconv.Itoa(i) && a.Error != nil:
			return 0, nil, a.Error // as when the server's queue is full, which it says out of turn
		case a.to != strconv.Itoa(i):
			return 0, nil, errors.New("the broker missed a message")
		case refusal == nil && (a.Duplicate && a.Sequence == 0 || a.Error != nil && a.Error.ErrorCode == idInProcess):
			refusal = errDuplicateNotStored
		case a.Error != nil && refusal == nil:
			refusal = a.Error
		case a.Error == nil && refusal == nil:
			stored++
			c.guard.stored(a.Sequence)
		case a.Error == nil && !a.Duplicate:
			return 0, nil, errors.New("another instance publishes the same events")
		}
	}
	c.sent = 0
	return stored, refusal, nil
}
