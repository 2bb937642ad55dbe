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

// inboxPrefix begins the subjects of replies. It ends with a dot.
func (b *Broker) inboxPrefix() string {
	if own := b.conn.Opts.InboxPrefix; own != "" {
		return own + "."
	}
	return nats.InboxPrefix
}

// NewInbox returns a unique subject for replies.
func (b *Broker) NewInbox() string { return b.conn.NewInbox() }

func (b *Broker) newInbox() (*inbox, error) {
	// It is short because the broker handles it once for every event.
	prefix := b.inboxPrefix() + wire.NewID()[:10] + "."
	sub, err := b.conn.SubscribeSync(prefix + ">")
	return &inbox{broker: b, prefix: prefix, sub: sub}, err
}

func (in *inbox) close() { _ = in.sub.Unsubscribe() } // fails only with the connection, which ends it anyway

// receive waits for the next message, as long as a request would.
func (in *inbox) receive(ctx context.Context) (*nats.Msg, error) {
	if waiting, _, _ := in.sub.Pending(); waiting == 0 {
		var done context.CancelFunc
		ctx, done = in.broker.Request(ctx)
		defer done()
	}
	return in.sub.NextMsgWithContext(ctx)
}

// next returns the stream's next answer to a publish.
func (in *inbox) next(ctx context.Context) (answer, error) {
	m, err := in.receive(ctx)
	// Only a broken batch overflows the inbox, with a refusal for each message. The first has the cause, and is still there.
	for errors.Is(err, nats.ErrSlowConsumer) {
		m, err = in.receive(ctx)
	}
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return answer{}, errors.New("the stream is gone, or has no leader")
	case errors.Is(err, context.DeadlineExceeded):
		return answer{}, fmt.Errorf("no answer for %s: %w", RequestTimeout, err)
	case err != nil:
		return answer{}, err
	}
	a := answer{to: m.Subject[len(in.prefix):]}
	if err := json.Unmarshal(m.Data, &a); err != nil {
		return answer{}, fmt.Errorf("an answer that is not JetStream's: %w", err)
	}
	return a, nil
}
