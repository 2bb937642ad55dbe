package broker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/wire"
)

// HeaderReserve is the most bytes that a Publisher adds to a message's headers, with their frame.
const HeaderReserve = 192

// Size is how much of Stream.MaxMessage a message needs.
func Size(m *nats.Msg) int {
	n := HeaderReserve + len(m.Data)
	for name, values := range m.Header {
		for _, v := range values {
			n += len(name) + len(": \r\n") + len(v)
		}
	}
	return n
}

// Lease is the lease under which a Publisher works.
type Lease interface {
	// ID is unique to this lease. It is the id of the publisher's batches, so that a successor can close them.
	ID() string
	// Check returns an error unless the lease holds at this moment.
	Check() error
}

// Publisher stores messages in one stream so that, whatever fails, the stream holds a prefix of them.
// After any error but a *NoConsumerError it is unusable, and Fence and Scan find out how far it came.
// It is not safe for concurrent use.
//
// A message is identified by its Nats-Msg-Id or, without one, by its delivery and record headers.
type Publisher struct {
	guard    *guard
	inbox    *inbox
	method   method
	capacity capacity
	interest interest
	window   window
	err      error
}

// method is a way to publish a prefix.
type method interface {
	// publish may return before the message is stored.
	publish(ctx context.Context, m *nats.Msg) error
	// publishAlone follows a commit. It stores one message without copying it.
	publishAlone(ctx context.Context, m *nats.Msg) error
	commit(ctx context.Context) error
}

// Publisher starts publishing after the point at which the stream was looked up.
//
// late, if not nil, recognises the messages of a predecessor whose work was recovered up to that point. Should one of
// them still arrive, the Publisher fails, since the recovery has missed it.
func (s *Stream) Publisher(lease Lease, late func(*Stored) bool) (*Publisher, error) {
	if err := s.checkAcknowledges(); err != nil {
		return nil, err
	}
	inbox, err := s.broker.newInbox()
	if err != nil {
		return nil, err
	}
	g := &guard{stream: s, lease: lease, late: late, lastSequence: s.Info.State.LastSeq}
	p := &Publisher{guard: g, inbox: inbox, capacity: newCapacity(s), interest: interest{stream: s}, window: newWindow(s.broker)}
	if s.Info.Config.AllowBatchPublish {
		p.method = newFastIngest(g, inbox)
	} else {
		p.method = newChain(g, inbox)
	}
	return p, nil
}

func (s *Stream) checkAcknowledges() error {
	if s.Info.Config.NoAck {
		return &StreamConfigError{fmt.Sprintf("the stream %s acknowledges nothing (no_ack), so no file could ever be called stored", s.Name())}
	}
	return nil
}

// Publish sends a message, and may return before it is stored. The caller may then reuse all of m.
func (p *Publisher) Publish(ctx context.Context, m *nats.Msg) error {
	if p.err != nil {
		return p.err
	}
	err := p.publish(ctx, m)
	if _, discarded := errors.AsType[*NoConsumerError](err); discarded {
		return err
	}
	return p.fail(ctx, err)
}

func (p *Publisher) publish(ctx context.Context, m *nats.Msg) error {
	if err := p.interest.check(ctx, m.Subject); err != nil {
		return err
	}
	if err := p.capacity.take(ctx, m, p.window.used, p.method); err != nil {
		return err
	}
	size := len(m.Data) + usualHeaderBytes
	if p.window.used > 0 && p.window.used+size > p.window.limit {
		if err := p.method.commit(ctx); err != nil {
			return err
		}
		p.window.adapt()
	}
	p.window.add(size)
	if size <= min(p.window.limit, largeMessage) {
		return p.method.publish(ctx, m)
	}
	return p.publishLarge(ctx, m)
}

// publishLarge sends a message that may take long to arrive. The server would abandon an open batch meanwhile.
func (p *Publisher) publishLarge(ctx context.Context, m *nats.Msg) error {
	if err := p.method.commit(ctx); err != nil {
		return err
	}
	uploading := &p.guard.stream.broker.link.uploading
	uploading.Add(int64(len(m.Data)))
	defer uploading.Add(-int64(len(m.Data)))
	if err := p.method.publishAlone(ctx, m); err != nil {
		return err
	}
	p.window.adapt()
	return nil
}

// Commit waits until all that was published is stored. It returns a sequence at or after the last of those messages,
// and before any that will follow.
func (p *Publisher) Commit(ctx context.Context) (uint64, error) {
	if p.err != nil {
		return p.guard.lastSequence, p.err
	}
	err := p.fail(ctx, p.method.commit(ctx))
	p.window.reset()
	p.capacity.reset()
	p.interest.reset()
	return p.guard.lastSequence, err
}

// fail makes an error, if there is one, the result of all later calls.
func (p *Publisher) fail(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	stream := p.guard.stream
	p.err = fmt.Errorf("publish to the stream %s: %w", stream.Name(), stream.broker.Explain(err))
	return p.err
}

// Close frees the Publisher. It commits nothing.
func (p *Publisher) Close() { p.inbox.close() }

const (
	// windowTime is how long the bytes between two commits should take to arrive.
	windowTime       = 2 * time.Second
	leastWindowBytes = 128 << 10
	// mostWindowBytes keeps large messages from flooding the server's queue.
	mostWindowBytes = 16 << 20
	// hostedWindowBytes is lower, since that queue is our own memory, and the disk's reserve must hold all publishers' windows.
	hostedWindowBytes = 2 << 20
	// largeMessage is the size above which a message is sent by itself on any link, which saves a copy of it.
	largeMessage = 4 << 20
	// usualHeaderBytes stands for a message's subject and headers, which are not worth counting.
	usualHeaderBytes = 200
)

// window bounds the bytes in flight by the speed of the link, so that other requests do not wait long behind them.
type window struct {
	limit, maxLimit int
	used            int
	began           time.Time
}

func newWindow(b *Broker) window {
	if b.Hosted() {
		return window{limit: leastWindowBytes, maxLimit: hostedWindowBytes}
	}
	return window{limit: leastWindowBytes, maxLimit: mostWindowBytes}
}

func (w *window) add(size int) {
	if w.used == 0 {
		w.began = time.Now()
	}
	w.used += size
}

// adapt is called when all that was added is stored.
func (w *window) adapt() {
	fitting := float64(w.used) * float64(windowTime) / float64(max(time.Since(w.began), time.Millisecond))
	w.limit = int(max(leastWindowBytes, min(fitting, float64(w.maxLimit))))
	w.used = 0
}

// reset is adapt for a window that was not filled, and so tells the link's speed only if it took long.
func (w *window) reset() {
	if w.used > 0 && time.Since(w.began) > windowTime {
		w.adapt()
	}
	w.used = 0
}

func messageID(header nats.Header) string {
	if id := header.Get(jetstream.MsgIDHeader); id != "" {
		return id
	}
	return header.Get(wire.FileDelivery) + "-" + header.Get(wire.FileRecord)
}
