package broker

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/wire"
)

// NoticeMessage stamps a notice with the time and makes it a message. The id must be the same whenever the same notice is sent.
func NoticeMessage(id string, n wire.Notice) (*nats.Msg, error) {
	n.Time = time.Now().UTC()
	body, err := json.Marshal(n)
	return &nats.Msg{
		Subject: wire.NoticeSubject(n.Workflow, n.Kind), Header: nats.Header{jetstream.MsgIDHeader: {id}}, Data: body,
	}, err
}

// Notice is a notice with an id that is the same whenever it is sent again.
type Notice struct {
	ID   string
	Body wire.Notice
}

// NoticeWriter stores each of a workflow's notices once. It is not safe for concurrent use.
//
// A notice is published on the condition that the one before it on its subject is still the last, so one that a
// former leader has in flight is refused however late it arrives.
type NoticeWriter struct {
	broker   *Broker
	workflow string
	lease    Lease
	stream   *Stream // nil until the first notice
}

// NoticeWriter returns the writer of a workflow's notices. It asks nothing of the broker until there is one to send.
// The lease is nil for notices that any instance may send.
func (b *Broker) NoticeWriter(workflow string, lease Lease) *NoticeWriter {
	return &NoticeWriter{broker: b, workflow: workflow, lease: lease}
}

// lastNotice is the latest notice on a subject, or the zero value.
type lastNotice struct {
	sequence uint64
	id       string
	stored   time.Time
}

// Send stores notices in order, and returns the indexes of those that this call stored, also beside an error.
//
// It skips the beginning of the list that an interrupted call has stored. So the caller must repeat a call with the
// same list until its checkpoint records that the call succeeded, and only then send other notices of these kinds.
func (w *NoticeWriter) Send(ctx context.Context, notices ...Notice) (sent []int, err error) {
	lastOfKind := map[wire.Kind]lastNotice{}
	for i, n := range notices {
		kind := n.Body.Kind
		last, known := lastOfKind[kind]
		if !known {
			last, err = w.last(ctx, kind)
			if err != nil {
				return sent, err
			}
			lastOfKind[kind] = last
		}
		if slices.ContainsFunc(notices[i:], func(later Notice) bool { return later.ID == last.id }) {
			continue
		}
		sequence, err := w.publishAfter(ctx, last.sequence, n)
		if err != nil {
			return sent, fmt.Errorf("send the notice %s: %w", kind, err)
		}
		sent = append(sent, i)
		lastOfKind[kind] = lastNotice{sequence: sequence, id: n.ID}
		if w.stream.removesMessages() {
			delete(lastOfKind, kind) // it may have been consumed already
		}
	}
	return sent, nil
}

// SendFirstSince stores a notice, unless any writer has stored one of its kind after a time.
func (w *NoticeWriter) SendFirstSince(ctx context.Context, since time.Time, n Notice) error {
	last, err := w.last(ctx, n.Body.Kind)
	if err != nil || last.stored.After(since) {
		return err
	}
	_, err = w.publishAfter(ctx, last.sequence, n)
	if IsMismatch(err) {
		return nil // another writer was quicker
	}
	return err
}

func (w *NoticeWriter) last(ctx context.Context, kind wire.Kind) (lastNotice, error) {
	if w.stream == nil {
		stream, err := w.broker.NoticeStream(ctx, w.workflow)
		if err != nil {
			return lastNotice{}, err
		}
		w.stream = stream
	}
	m, err := w.stream.Last(ctx, w.stream.StoredAs(wire.NoticeSubject(w.workflow, kind)))
	if m == nil {
		return lastNotice{}, err
	}
	return lastNotice{sequence: m.Sequence, id: m.Header.Get(jetstream.MsgIDHeader), stored: m.Time}, nil
}

func (w *NoticeWriter) publishAfter(ctx context.Context, last uint64, n Notice) (sequence uint64, err error) {
	n.Body.Workflow = w.workflow
	m, err := NoticeMessage(n.ID, n.Body)
	if err != nil {
		return 0, err
	}
	if w.lease != nil {
		if err := w.lease.Check(); err != nil {
			return 0, err
		}
	}
	ctx, done := w.broker.Request(ctx)
	defer done()
	ack, err := w.broker.js.PublishMsg(ctx, m, jetstream.WithExpectLastSequencePerSubject(last))
	if err != nil {
		return 0, w.broker.Explain(err)
	}
	if ack.Sequence == 0 {
		return 0, errDuplicateNotStored
	}
	return ack.Sequence, nil
}
