package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/wire"
)

// inboxLength has room for the answers to a chain. The client's default would cost half a megabyte for each inbox.
const inboxLength = 2 * longestChain

// inbox receives a stream's answers to publishes.
type inbox struct {
	broker *Broker
	prefix string // of the reply subjects, with its dot
	sub    *nats.Subscription
}

// answer is any of a stream's answers: to a plain publish, or within a fast-ingest batch.
type answer struct {
	// Type is "ack", "gap" or "err" within a batch, and empty for a publish, a commit, or a refusal that ends a batch.
	Type      string              `json:"type"`
	Sequence  uint64              `json:"seq"`
	Count     uint64              `json:"count"`
	Every     uint64              `json:"msgs"` // the number of messages to an acknowledgement
	Duplicate bool                `json:"duplicate"`
	Error     *jetstream.APIError `json:"error"`

	to string // the reply subject, less the inbox's prefix
}

func (b *Broker) newInbox() (*inbox, error) {
	// It is short because the broker handles it once for every event.
	prefix := nats.InboxPrefix + wire.NewID()[:10] + "."
	sub, err := b.conn.SubscribeSync(prefix + ">")
	return &inbox{broker: b, prefix: prefix, sub: sub}, err
}

func (in *inbox) close() { _ = in.sub.Unsubscribe() } // fails only with the connection, which ends it anyway

func (in *inbox) next(ctx context.Context) (answer, error) {
	wait := ctx
	if waiting, _, _ := in.sub.Pending(); waiting == 0 {
		var cancel context.CancelFunc
		wait, cancel = context.WithTimeout(ctx, RequestTimeout)
		defer cancel()
	}
	m, err := in.sub.NextMsgWithContext(wait)
	// Only a broken batch overflows the inbox, with a refusal for each message. The first has the cause, and is still there.
	for errors.Is(err, nats.ErrSlowConsumer) {
		m, err = in.sub.NextMsgWithContext(wait)
	}
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return answer{}, errors.New("the stream is gone, or has no leader")
	case err != nil && ctx.Err() == nil && wait.Err() != nil:
		in.broker.ProbeConnection(ctx)
		return answer{}, fmt.Errorf("no answer for %s", RequestTimeout)
	case err != nil:
		return answer{}, err
	}
	a := answer{to: m.Subject[len(in.prefix):]}
	if err := json.Unmarshal(m.Data, &a); err != nil {
		return answer{}, fmt.Errorf("an answer that is not JetStream's: %w", err)
	}
	return a, nil
}
