package broker

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"

	"github.com/sftpipe/sftpipe/internal/backoff"
)

// UpdateKey writes a value under a key's subject if the key's revision is the given one, which is 0 for a new key. It
// returns the new revision. It sends what jetstream.KeyValue.Update does, at a lower cost: see docs/architecture.md.
func (b *Broker) UpdateKey(ctx context.Context, subject string, value []byte, revision uint64) (uint64, error) {
	if prefix := b.APIPrefix(); prefix != jetstream.DefaultAPIPrefix {
		subject = prefix + subject
	}
	ctx, done := b.Request(ctx)
	defer done()
	reply, err := b.askLeader(ctx, &nats.Msg{
		Subject: subject,
		Header:  nats.Header{jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(revision, 10)}},
		Data:    value,
	})
	if err != nil {
		return 0, b.Explain(err)
	}
	stored := gjson.GetBytes(reply.Data, "seq").Uint()
	if stored > 0 && !gjson.GetBytes(reply.Data, "error").Exists() {
		return stored, nil
	}
	return 0, b.Explain(cmp.Or(refusalIn(reply.Data), error(jetstream.ErrInvalidJSAck)))
}

// askLeader sends a message to a stream. It asks again if nobody listens, as during a change of the leader.
func (b *Broker) askLeader(ctx context.Context, m *nats.Msg) (*nats.Msg, error) {
	for attempt := 0; ; attempt++ {
		reply, err := b.conn.RequestMsgWithContext(ctx, m)
		if !errors.Is(err, nats.ErrNoResponders) {
			return reply, err
		}
		if attempt == jetstream.DefaultPubRetryAttempts {
			return nil, jetstream.ErrNoStreamResponse
		}
		if err := backoff.Sleep(ctx, jetstream.DefaultPubRetryWait); err != nil {
			return nil, err
		}
	}
}
