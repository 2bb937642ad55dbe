package broker

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/wire"
)

// NoticeMessage stamps a notice with the time and makes it a message. The id must be the same whenever the same news is told.
func NoticeMessage(id string, n wire.Notice) (*nats.Msg, error) {
	n.Time = time.Now().UTC()
	body, err := json.Marshal(n)
	return &nats.Msg{
		Subject: wire.NoticeSubject(n.Workflow, n.Kind), Header: nats.Header{jetstream.MsgIDHeader: {id}}, Data: body,
	}, err
}

// Announce stores a notice unless it is the workflow's last of its kind already. A caller that announces, then notes in
// its checkpoint that it has, and only then announces the next, tells each piece of news once through any crash.
func (s *Stream) Announce(ctx context.Context, id string, n wire.Notice) error {
	m, err := NoticeMessage(id, n)
	if err != nil {
		return err
	}
	last, err := s.Last(ctx, m.Subject)
	if err != nil || last != nil && last.Header.Get(jetstream.MsgIDHeader) == id {
		return err
	}
	if _, err := s.broker.Store(ctx, m); err != nil {
		return fmt.Errorf("send the notice %s: %w", n.Kind, err)
	}
	return nil
}

// Store publishes one message, and returns its sequence once it is stored.
func (b *Broker) Store(ctx context.Context, m *nats.Msg, conditions ...jetstream.PublishOpt) (uint64, error) {
	ack, err := b.js.PublishMsg(ctx, m, conditions...)
	if err != nil {
		return 0, err
	}
	if ack.Sequence == 0 {
		return 0, errUnstored
	}
	return ack.Sequence, nil
}
