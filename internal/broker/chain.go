package broker

import (
	"context"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	longestChain = 4000
	chainBytes   = 4 << 20
)

// chain publishes on a stream that has no fast ingest. Each message names the one before it as the stream's last, so
// after a refusal none is stored. Another publisher's message breaks the chain too: then the rest is sent again in
// shorter chains, down to one message in flight.
type chain struct {
	*tail

	// longest is 1 on a replicated stream, which does not check the last id before it replicates a message.
	longest, length int
	links           []chainLink // not yet known to be stored
	sent            int         // how many of them are on their way
	bytes           int
	header          nats.Header
}

// chainLink is a copy of a message. Its buffers are used again.
type chainLink struct {
	subject, id string
	fields      []string // names and values in turn
	data        []byte
}

func newChain(t *tail) *chain {
	c := &chain{tail: t, longest: longestChain, length: longestChain, header: nats.Header{}}
	if t.stream.Info.Config.Replicas > 1 {
		c.longest, c.length = 1, 1
	}
	return c
}

func (c *chain) publish(ctx context.Context, m *nats.Msg) error {
	if len(c.links) == cap(c.links) {
		c.links = append(c.links, chainLink{})
	} else {
		c.links = c.links[:len(c.links)+1]
	}
	l := &c.links[len(c.links)-1]
	l.subject, l.id, l.fields, l.data = m.Subject, messageID(m.Header), l.fields[:0], append(l.data[:0], m.Data...)
	for name, values := range m.Header {
		l.fields = append(l.fields, name, values[0])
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
			c.header[l.fields[i]] = l.fields[i+1 : i+2]
		}
		c.header.Set(jetstream.MsgIDHeader, l.id)
		if c.sent > 0 {
			c.header.Set(jetstream.ExpectedLastMsgIDHeader, links[c.sent-1].id)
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
		if !IsMismatch(refusal) {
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
	return nil
}

// await reads the answers to all that is on its way. It returns how many are stored, and the refusal of the next one.
func (c *chain) await(ctx context.Context) (stored int, refusal, err error) {
	for i := range c.sent {
		a, err := c.inbox.next(ctx)
		switch {
		case err != nil:
			return 0, nil, err
		case a.to != strconv.Itoa(i) && a.Error != nil:
			return 0, nil, a.Error // as when the server's queue is full, which it says out of turn
		case a.to != strconv.Itoa(i):
			return 0, nil, errors.New("the broker missed a message")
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
