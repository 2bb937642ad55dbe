package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// cursor is a temporary consumer that reads a limits stream. It may be on a replica that lags, and it may expire.
type cursor struct {
	stream *Stream
	name   string
	inbox  *inbox
	// pending is how many messages the consumer had to deliver when it was created.
	pending uint64

	pulls     int
	delivered uint64
}

// pullRequest asks a consumer for messages.
type pullRequest struct {
	Batch    int  `json:"batch"`
	MaxBytes int  `json:"max_bytes,omitempty"`
	NoWait   bool `json:"no_wait"`
}

func (s *Stream) openCursor(ctx context.Context, subject string, after uint64) (*cursor, error) {
	ctx, done := s.broker.Request(ctx)
	defer done()
	consumer, err := s.broker.js.CreateConsumer(ctx, s.Name(), jetstream.ConsumerConfig{
		FilterSubject:     subject,
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       after + 1,
		AckPolicy:         jetstream.AckNonePolicy,
		MemoryStorage:     true,
		Replicas:          1,
		InactiveThreshold: s.InactiveThreshold(30 * time.Second),
	})
	if err != nil {
		return nil, fmt.Errorf("read the stream %s: %w", s.Name(), s.broker.Explain(err))
	}
	info := consumer.CachedInfo()
	inbox, err := s.broker.newInbox()
	return &cursor{stream: s, name: info.Name, inbox: inbox, pending: info.NumPending}, err
}

func (c *cursor) close(ctx context.Context) {
	c.inbox.close()
	_ = c.stream.broker.js.DeleteConsumer(ctx, c.stream.Name(), c.name) // it also expires by itself
}

// pull visits the next messages that the consumer has at hand, and returns their number. That is 0 if it has none, has
// expired, or has only one that is larger than the request's MaxBytes.
func (c *cursor) pull(ctx context.Context, request pullRequest, visit func(*Stored)) (count int, err error) {
	request.NoWait = true
	body, err := json.Marshal(request)
	if err != nil {
		return 0, err
	}
	c.pulls++
	reply := c.inbox.prefix + strconv.Itoa(c.pulls)
	if err := c.stream.broker.conn.PublishRequest(c.stream.apiSubject("CONSUMER.MSG.NEXT")+"."+c.name, reply, body); err != nil {
		return 0, err
	}
	for count < request.Batch {
		m, err := c.inbox.receive(ctx)
		if ctx.Err() == nil && (errors.Is(err, nats.ErrNoResponders) || errors.Is(err, context.DeadlineExceeded)) {
			return count, nil
		}
		if err != nil {
			return count, err
		}
		if m.Subject == reply {
			return count, nil // a status ends the pull
		}
		if m.Reply == "" {
			continue // the status of an earlier pull
		}
		meta, err := m.Metadata()
		if err != nil {
			return count, err
		}
		c.delivered++
		if meta.Sequence.Consumer != c.delivered {
			return count, errors.New("a message was lost on the way")
		}
		visit(&Stored{Sequence: meta.Sequence.Stream, Subject: m.Subject, Time: meta.Timestamp, Header: m.Header, Data: m.Data})
		count++
		if meta.NumPending == 0 {
			break
		}
	}
	return count, nil
}

// isRefusal reports whether the server has answered a request with an error, such as a limit on consumers.
func isRefusal(err error) bool {
	_, refused := errors.AsType[*jetstream.APIError](err)
	return refused
}
