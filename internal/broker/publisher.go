package broker

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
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
// After any error it is spent: how far it came is found out by Fence and Scan. It is not safe for concurrent use.
//
// A message is identified by its Nats-Msg-Id or, without one, by its delivery and record headers.
type Publisher struct {
	tail   *tail
	method method
	room   room
	err    error
}

// method is a way to publish a prefix.
type method interface {
	publish(ctx context.Context, m *nats.Msg) error
	commit(ctx context.Context) error
}

// Publisher starts publishing on a subject, which may hold wildcards, after the point at which the stream was looked up.
//
// late, if not nil, recognises the messages of a predecessor whose work was recovered up to that point. Should one of
// them still land, the Publisher fails, since the recovery has missed it.
func (s *Stream) Publisher(subject string, tenure Lease, late func(*Stored) bool) (*Publisher, error) {
	if s.Info.Config.NoAck {
		return nil, &StreamConfigError{fmt.Sprintf("the stream %s acknowledges nothing (no_ack), so no file could ever be called stored", s.Name())}
	}
	inbox, err := s.broker.newInbox()
	if err != nil {
		return nil, err
	}
	t := &tail{stream: s, subject: subject, tenure: tenure, inbox: inbox, late: late, known: s.Info.State.LastSeq}
	if s.Info.Config.AllowBatchPublish {
		return &Publisher{tail: t, method: &fastIngest{tail: t}}, nil
	}
	return &Publisher{tail: t, method: newChain(t), room: s.room()}, nil
}

// Publish sends a message, and may return before it is stored. The caller may then reuse all of m.
func (p *Publisher) Publish(ctx context.Context, m *nats.Msg) error {
	if p.err == nil {
		p.fail(ctx, p.room.take(ctx, m))
	}
	if p.err == nil {
		p.fail(ctx, p.method.publish(ctx, m))
	}
	return p.err
}

// Commit waits until all that was published is stored. It returns a sequence at or after the last of those messages,
// and before any that will follow.
func (p *Publisher) Commit(ctx context.Context) (uint64, error) {
	if p.err == nil {
		p.fail(ctx, p.method.commit(ctx))
	}
	p.room.forget()
	return p.tail.known, p.err
}

func (p *Publisher) fail(ctx context.Context, err error) {
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		p.err = fmt.Errorf("publish to the stream %s: %w", p.tail.stream.Name(), err)
	}
}

// Close frees the Publisher. It commits nothing.
func (p *Publisher) Close() { p.tail.inbox.close() }

const (
	// guardTries is how often a guarded message may lose the race against other publishers before it goes unguarded.
	guardTries = 6
	// crowdedFor is how long the guard is then left off.
	crowdedFor = time.Second
)

// tail follows the end of a stream, so that a message can be guarded: stored only if nothing else was stored since its
// sender last knew that it held the lease. That is what makes a message harmless if it lies in a socket for an hour.
type tail struct {
	stream  *Stream
	subject string
	tenure  Lease
	inbox   *inbox
	late    func(*Stored) bool

	known   uint64 // the stream's last sequence, as last learnt
	misses  int    // guarded tries in a row that were refused
	crowded time.Time
}

// guard prepares the first message of a batch or chain.
func (t *tail) guard(header nats.Header) error {
	if t.misses >= guardTries {
		t.misses, t.crowded = 0, time.Now().Add(crowdedFor)
	}
	delete(header, jetstream.ExpectedLastSeqHeader)
	// On a stream that others keep busy no guard ever holds. There the message id and the duplicate window stand in.
	if time.Now().After(t.crowded) {
		header[jetstream.ExpectedLastSeqHeader] = []string{strconv.FormatUint(t.known, 10)}
	}
	return t.tenure.Check()
}

// missed learns where the stream ends, after a refusal that says that it was somewhere else.
func (t *tail) missed(ctx context.Context, refusal error) error {
	t.misses++
	// The refusal mostly names the sequence, and each round trip saved is a better chance for the next try. A replicated
	// stream names one that cannot be read yet.
	_, named, _ := strings.Cut(refusal.Error(), "wrong last sequence: ")
	last, err := strconv.ParseUint(named, 10, 64)
	if err != nil || last <= t.known || t.misses == 1 || t.late != nil && t.stream.replicated() {
		now, err := t.stream.Refresh(ctx)
		if err != nil {
			return err
		}
		if last = now.Info.State.LastSeq; !now.Info.Created.Equal(t.stream.Info.Created) || last < t.known {
			return errors.New("the stream was recreated or went backwards")
		}
	}
	if t.late != nil && last > t.known {
		// A predecessor's message is guarded or chained too, so the very next place is the only one that it can take.
		m, err := t.stream.get(ctx, getRequest{Sequence: t.known + 1})
		if err != nil {
			return err
		}
		if m != nil && t.late(m) {
			return errors.New("a message of the last leader has arrived late")
		}
	}
	t.known = last
	return nil
}

func messageID(header nats.Header) string {
	if id := header.Get(jetstream.MsgIDHeader); id != "" {
		return id
	}
	return header.Get(wire.FileDelivery) + "-" + header.Get(wire.FileRecord)
}
