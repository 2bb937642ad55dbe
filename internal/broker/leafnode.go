package broker

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// directGetHeaders is room for the headers that a direct get adds to a message.
const directGetHeaders = 512

// remote reports whether the stream is in another cluster than the server that we are connected to, as behind a leaf node.
func (s *Stream) remote() bool {
	cluster, conn := s.Info.Cluster, s.broker.conn
	switch {
	case cluster == nil || !conn.IsConnected():
		return false
	case cluster.Name != "":
		return cluster.Name != conn.ConnectedClusterName()
	}
	return cluster.Leader != "" && cluster.Leader != conn.ConnectedServerName()
}

// nextUnencoded is Next by a way that does not enlarge the message. The leader's answer to a get is base64, a third larger,
// and a leaf node ends its connection over one that passes max_payload. It returns nil if there is no such way, or if
// the replica that answers has no such message.
func (s *Stream) nextUnencoded(ctx context.Context, subject string, after uint64) (next *Stored, err error) {
	if s.Info.Config.AllowDirect && (s.removesMessages() || s.isBucket()) {
		return s.directGet(ctx, getRequest{Sequence: after + 1, NextFor: subject})
	}
	if s.removesMessages() {
		return nil, nil
	}
	c, err := s.openCursor(ctx, subject, after)
	if isRefusal(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer c.close(ctx)
	_, err = c.pull(ctx, pullRequest{Batch: 1}, func(m *Stored) { next = m })
	return next, err
}

func (s *Stream) directGet(ctx context.Context, request getRequest) (*Stored, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	ctx, done := s.broker.Request(ctx)
	defer done()
	reply, err := s.broker.conn.RequestWithContext(ctx, s.apiSubject("DIRECT.GET"), body)
	if err != nil {
		return nil, fmt.Errorf("ask the stream %s: %w", s.Name(), s.broker.Explain(err))
	}
	// The message may have headers of these names itself, and the server adds its own after those.
	take := func(name string) string {
		values := reply.Header.Values(name)
		reply.Header.Del(name)
		if len(values) == 0 {
			return ""
		}
		return values[len(values)-1]
	}
	m := &Stored{Subject: take(jetstream.SubjectHeader), Header: reply.Header, Data: reply.Data}
	m.Sequence, err = strconv.ParseUint(take(jetstream.SequenceHeader), 10, 64)
	if err != nil {
		return nil, nil // the reply is a status, such as "not found"
	}
	take(jetstream.StreamHeader)
	m.Time, err = time.Parse(time.RFC3339Nano, take(jetstream.TimeStampHeaer))
	return m, err
}
