package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/backoff"
)

// OwnStreams returns the streams that sftpipe created, without its buckets.
func (b *Broker) OwnStreams(ctx context.Context) ([]*Stream, error) {
	ctx, done := b.Request(ctx)
	defer done()
	var own []*Stream
	lister := b.js.ListStreams(ctx)
	for info := range lister.Info() {
		if s := (&Stream{Info: info, broker: b}); s.Own() && !s.isBucket() {
			own = append(own, s)
		}
	}
	if err := lister.Err(); err != nil {
		return nil, fmt.Errorf("list the streams: %w", b.Explain(err))
	}
	return own, nil
}

// chunkSize is how much of a snapshot travels in one message. The server gives each 5 seconds.
func (b *Broker) chunkSize() int { return int(min(128<<10, b.conn.MaxPayload()/2)) }

// Snapshot writes the stream's messages and consumers in the server's own format.
func (s *Stream) Snapshot(ctx context.Context, w io.Writer) error {
	// The server waits 2 seconds for a subscriber to this very subject. One with a wildcard does not count.
	sub, err := s.broker.conn.SubscribeSync(s.broker.NewInbox())
	if err != nil {
		return err
	}
	in := &inbox{broker: s.broker, sub: sub}
	defer in.close()
	request := struct {
		DeliverSubject string `json:"deliver_subject"`
		ChunkSize      int    `json:"chunk_size"`
	}{sub.Subject, s.broker.chunkSize()}
	if err := call(ctx, s, "SNAPSHOT", request, &struct{}{}); err != nil {
		return err
	}
	for {
		m, err := in.receive(ctx)
		if err != nil {
			return fmt.Errorf("copy the stream %s: %w", s.Name(), s.broker.Explain(err))
		}
		if len(m.Data) == 0 {
			if status := m.Header.Get("Status"); status != "" && status != "204" {
				return fmt.Errorf("copy the stream %s: %s", s.Name(), m.Header.Get("Description"))
			}
			return nil
		}
		if _, err := w.Write(m.Data); err != nil {
			return err
		}
		if m.Reply != "" {
			if err := m.Respond(nil); err != nil {
				return err
			}
		}
	}
}

// RestoreStream creates the stream that info describes from its snapshot, with the replicas that the options give.
func (b *Broker) RestoreStream(ctx context.Context, info *jetstream.StreamInfo, snapshot io.Reader) (*Stream, error) {
	s := &Stream{Info: info, broker: b}
	request := struct {
		Config jetstream.StreamConfig `json:"config"`
		State  jetstream.StreamState  `json:"state"`
	}{b.restoredConfig(info), info.State}
	var answer struct {
		DeliverSubject string `json:"deliver_subject"`
	}
	if err := call(ctx, s, "RESTORE", request, &answer); err != nil {
		return nil, err
	}
	// An empty chunk ends the snapshot.
	chunk := make([]byte, b.chunkSize())
	for n := len(chunk); n > 0; {
		var err error
		n, err = io.ReadFull(snapshot, chunk)
		if err != nil && err != io.EOF && err != io.ErrUnexpectedEOF {
			return nil, err
		}
		if err := b.sendChunk(ctx, answer.DeliverSubject, chunk[:n]); err != nil {
			return nil, fmt.Errorf("restore the stream %s: %w", s.Name(), err)
		}
	}
	return b.awaitLeader(ctx, s.Name())
}

// restoredConfig fits a stream's configuration to this broker.
func (b *Broker) restoredConfig(info *jetstream.StreamInfo) jetstream.StreamConfig {
	config := info.Config
	config.Placement = nil
	config.AllowBatchPublish = b.AtLeast(2, 14)
	config.AllowAtomicPublish = config.AllowAtomicPublish && b.AtLeast(2, 12)
	config.Metadata = map[string]string{ownKey: "created"}
	maps.Copy(config.Metadata, info.Config.Metadata)
	maps.DeleteFunc(config.Metadata, func(key, _ string) bool { return strings.HasPrefix(key, "_nats.") })
	if b.opts.Replicas > 0 || b.conn.ConnectedClusterName() == "" {
		config.Replicas = max(b.opts.Replicas, 1)
	}
	if uint64(b.opts.MaxBytes) > info.State.Bytes {
		config.MaxBytes = b.opts.MaxBytes
		config.Discard = streamSpec{config: config}.discard(config.MaxBytes)
		config.Metadata[maxBytesKey] = fmt.Sprint(config.MaxBytes)
	}
	return config
}

func (b *Broker) sendChunk(ctx context.Context, subject string, chunk []byte) error {
	var done context.CancelFunc
	if len(chunk) > 0 {
		ctx, done = b.Request(ctx)
	} else {
		ctx, done = context.WithTimeout(ctx, longestWait) // an older server unpacks all of it only now
	}
	defer done()
	reply, err := b.conn.RequestWithContext(ctx, subject, chunk)
	// In a cluster, the answer that names the subject can arrive before our server knows who listens on it.
	for deadline := time.Now().Add(RequestTimeout); errors.Is(err, nats.ErrNoResponders) && time.Now().Before(deadline); {
		if err := backoff.Sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
		reply, err = b.conn.RequestWithContext(ctx, subject, chunk)
	}
	if err != nil {
		return b.Explain(err)
	}
	return refusalIn(reply.Data)
}

// awaitLeader looks up a stream that has just been made, and may still be electing its leader.
func (b *Broker) awaitLeader(ctx context.Context, name string) (*Stream, error) {
	deadline := time.Now().Add(time.Minute)
	for {
		s, err := b.Stream(ctx, name)
		if err == nil || time.Now().After(deadline) {
			return s, err
		}
		if err := backoff.Sleep(ctx, 100*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

// DeleteStream deletes a stream if it exists.
func (b *Broker) DeleteStream(ctx context.Context, name string) error {
	ctx, done := b.Request(ctx)
	defer done()
	if err := b.js.DeleteStream(ctx, name); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("delete the stream %s: %w", name, b.Explain(err))
	}
	return nil
}

// refusalIn returns the error in an answer of the JetStream API, or nil.
func refusalIn(answer []byte) error {
	var failure struct {
		Error *jetstream.APIError `json:"error"`
	}
	if err := json.Unmarshal(answer, &failure); err == nil && failure.Error != nil {
		return failure.Error
	}
	return nil
}
