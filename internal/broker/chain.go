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
	chainBytes   = 4 << 20
)

// chain publishes on a stream that has no fast ingest. Each message names the one before it as the stream's last, so
// after a refusal none is stored. Another publisher's message breaks the chain too: then the rest is sent again in
// shorter chains, down to one message in flight.
//
// No successor can close a chain, and it stores the same ids again. So a link must be right wherever its id for the last
// message is met: a chain holds one unbroken run of each delivery, and the first link of a run also names its sequence.
type chain struct {
	*tail

	// longest is 1 on a replicated stream, which does not check the last id before it replicates a message.
	longest, length int
	links           []chainLink // not yet known to be stored
	sent            int         // how many of them are on their way
	bytes           int
	header          nats.Header
	deliveries      map[string]bool // those that have links
}

// chainLink is a copy of a message. Its buffers are used again.
type chainLink struct {
	subject, id, delivery string
	fields                []string // names and values in turn
	data                  []byte
	// spoiled counts the ids that the server has taken for duplicates without having stored the message.
	spoiled int
}

// errUnstored is a duplicate of nothing. Before 2.12 a replicated stream notes an id before it checks the guard or its
// limits, and keeps it after a refusal.
var errUnstored = errors.New("the broker knows the id of a message that it has not stored")

// retryMark parts a message's id from the number that made it new to such a stream.
const retryMark = "~"

func newChain(t *tail) *chain {
	c := &chain{tail: t, longest: longestChain, length: longestChain, header: nats.Header{}, deliveries: map[string]bool{}}
	if t.stream.replicated() {
		c.longest, c.length = 1, 1
	}
	return c
}

func (c *chain) publish(ctx context.Context, m *nats.Msg) error {
	delivery := m.Header.Get(wire.FileDelivery)
	if n := len(c.links); n == 0 || c.links[n-1].delivery != delivery {
		if c.deliveries[delivery] {
			if err := c.commit(ctx); err != nil {
				return err
			}
		}
		c.deliveries[delivery] = true
	}
	if len(c.links) == cap(c.links) {
		c.links = append(c.links, chainLink{})
	} else {
		c.links = c.links[:len(c.links)+1]
	}
	l := &c.links[len(c.links)-1]
	*l = chainLink{subject: m.Subject, id: messageID(m.Header), delivery: delivery, fields: l.fields[:0], data: append(l.data[:0], m.Data...)}
	for name, values := range m.Header {
		for _, value := range values {
			l.fields = append(l.fields, name, value)
		}
	}
	c.bytes += len(m.Data)
	if err := c.send(ctx, c.links); err != nil {
		return err
	}
	if len(c.links) >= c.length || c.bytes >= chainBytes {
		return c.commit(ctx)
	}
	return nil
}

// send sends those links that are not yet on their way.
func (c *chain) send(ctx context.Context, links []chainLink) error {
	for ; c.sent < len(links); c.sent++ {
		l := &links[c.sent]
		clear(c.header)
		for i := 0; i < len(l.fields); i += 2 {
			if name := l.fields[i]; c.header[name] == nil {
				c.header[name] = l.fields[i+1 : i+2 : i+2]
			} else {
				c.header.Add(name, l.fields[i+1])
			}
		}
		if c.header.Set(jetstream.MsgIDHeader, l.id); l.spoiled > 0 {
			c.header.Set(jetstream.MsgIDHeader, l.id+retryMark+strconv.Itoa(l.spoiled))
		}
		if c.sent > 0 {
			before := &links[c.sent-1]
			if c.header.Set(jetstream.ExpectedLastMsgIDHeader, before.id); before.delivery != l.delivery {
				c.header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(c.known+uint64(c.sent), 10))
			}
		} else if err := errors.Join(c.stream.Keeps(ctx, c.subject), c.guard(c.header)); err != nil {
			return err
		}
		m := nats.Msg{Subject: l.subject, Reply: c.inbox.prefix + strconv.Itoa(c.sent), Header: c.header, Data: l.data}
		if err := c.stream.broker.conn.PublishMsg(&m); err != nil {
			return err
		}
	}
	return nil
}

func (c *chain) commit(ctx context.Context) error {
	for rest := c.links; len(rest) > 0; {
		if err := c.send(ctx, rest[:min(len(rest), c.length)]); err != nil {
			return err
		}
		stored, refusal, err := c.await(ctx)
		if err != nil {
			return err
		}
		if rest = rest[stored:]; stored > 0 {
			c.misses = 0
		}
		if refusal == nil {
			c.length = min(2*c.length, c.longest)
			continue
		}
		if errors.Is(refusal, errUnstored) {
			rest[0].spoiled++ // only a replicated stream says so, and there no other link names this id
		} else if !IsMismatch(refusal) {
			return refusal
		}
		c.length = max(1, stored)
		if err := c.missed(ctx, refusal); err != nil {
			return err
		}
	}
	for i := range c.links {
		if cap(c.links[i].data) > chainBytes/longestChain {
			c.links[i].data = nil // or in time every link would hold a buffer for the largest message
		}
	}
	c.links, c.bytes = c.links[:0], 0
	clear(c.deliveries)
	return nil
}

// await reads the answers to all that is on its way. It returns how many are stored, and the refusal of the next one.
func (c *chain) await(ctx context.Context) (stored int, refusal, err error) {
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
			refusal = errUnstored
		case a.Error != nil && refusal == nil:
			refusal = a.Error
		case a.Error == nil && refusal == nil:
			stored++
			c.known = max(c.known, a.Sequence)
		case a.Error == nil && !a.Duplicate:
			return 0, nil, errors.New("another instance publishes the same events")
		}
	}
	c.sent = 0
	return stored, refusal, nil
}
