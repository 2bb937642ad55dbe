package broker_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/natstest"
)

func TestScanVisitsJustWhatWasThere(t *testing.T) {
	for _, retention := range []jetstream.RetentionPolicy{jetstream.LimitsPolicy, jetstream.WorkQueuePolicy} {
		t.Run(retention.String(), func(t *testing.T) {
			l, random := newFixture(t, natstest.Start(t), jetstream.StreamConfig{Retention: retention}), rand.New(rand.NewPCG(1, 2))
			raw, err := l.JS.Stream(t.Context(), "S")
			must(t, err)
			var ours []uint64
			for range 300 {
				subject := []string{"ours", "theirs"}[random.IntN(2)]
				ack, err := l.JS.Publish(t.Context(), subject, nil)
				if must(t, err); ack.Sequence < 5 || random.IntN(5) == 0 {
					must(t, raw.DeleteMsg(t.Context(), ack.Sequence))
				} else if subject == "ours" {
					ours = append(ours, ack.Sequence)
				}
			}
			stream := l.stream(l.Connect())
			_, err = l.JS.Publish(t.Context(), "ours", []byte("after the look-up"))
			must(t, err)
			for _, after := range []uint64{0, 2, ours[0], 150, 290, 300, 999} {
				var got []uint64
				must(t, stream.Scan(t.Context(), "ours", after, func(m *broker.Stored) { got = append(got, m.Sequence) }))
				if first, _ := slices.BinarySearch(ours, after+1); !slices.Equal(got, ours[first:]) {
					t.Errorf("after %d: %v, want %v", after, got, ours[first:])
				}
			}
			if state := l.stream(l.Connect()).Info.State; state.Consumers != 0 || state.Msgs != stream.Info.State.Msgs+1 {
				t.Errorf("scanning has changed the stream: %+v", state)
			}
		})
	}
}

func TestScanEndsThoughPromisedMessagesNeverCome(t *testing.T) {
	l := newFixture(t, natstest.Start(t), jetstream.StreamConfig{})
	// They are more than are fetched ahead.
	for range 40 {
		_, err := l.JS.Publish(t.Context(), "ours", make([]byte, 512<<10))
		must(t, err)
	}
	stream, visited := l.stream(l.Connect()), uint64(0)
	must(t, stream.Scan(t.Context(), "ours", 0, func(m *broker.Stored) {
		if visited++; m.Sequence != visited {
			t.Errorf("message %d has the sequence %d", visited, m.Sequence)
		} else if visited == 2 {
			_, err := stream.Purge(t.Context(), "ours", 40)
			must(t, err)
		}
	}))
	if visited < 2 || visited == 40 {
		t.Errorf("%d were visited", visited)
	}
}

func (l *fixture) wantScan(b *broker.Broker, count int, visit func(*broker.Stored)) {
	l.t.Helper()
	visited := 0
	must(l.t, l.stream(b).Scan(l.t.Context(), "ours", 0, func(m *broker.Stored) {
		visited++
		if m.Sequence != uint64(visited) {
			l.t.Errorf("message %d has the sequence %d", visited, m.Sequence)
		}
		visit(m)
	}))
	if visited != count {
		l.t.Errorf("%d of %d messages were visited", visited, count)
	}
}

func TestScanOutlastsItsConsumer(t *testing.T) {
	l := newFixture(t, natstest.Start(t), jetstream.StreamConfig{
		ConsumerLimits: jetstream.StreamConsumerLimits{InactiveThreshold: 100 * time.Millisecond},
	})
	for range 40 {
		_, err := l.JS.Publish(t.Context(), "ours", make([]byte, 100<<10))
		must(t, err)
	}
	b := l.Connect()
	l.wantScan(b, 40, func(m *broker.Stored) {
		if m.Sequence == 5 {
			l.Await("the consumer to expire", func(context.Context) error {
				if l.stream(b).Info.State.Consumers > 0 {
					return errors.New("it is still there")
				}
				return nil
			})
		}
	})
}

func TestScanNeedsNoRoomForAConsumer(t *testing.T) {
	l := newFixture(t, natstest.Start(t), jetstream.StreamConfig{MaxConsumers: 1})
	_, err := l.JS.CreateConsumer(t.Context(), "S", jetstream.ConsumerConfig{Durable: "only"})
	must(t, err)
	must(t, store(t.Context(), l.publisher(l.Connect(), &lease{id: "L"}, nil), records(1, 100)...))
	l.wantScan(l.Connect(), 100, func(*broker.Stored) {})
}

func TestTheLargestEventsAreReadBackThroughALeafNode(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]jetstream.StreamConfig{
		"limits":     {AllowBatchPublish: true},
		"work queue": {Retention: jetstream.WorkQueuePolicy, AllowDirect: true},
	} {
		t.Run(name, func(t *testing.T) {
			hub, leaf := natstest.StartLeaf(t)
			l := newFixture(t, hub, config)
			b := connect(t, broker.Options{URL: leaf.URL(), Domain: "hub"})
			p, limit := l.publisher(b, &lease{id: "L"}, nil), l.stream(b).MaxMessage()
			for _, event := range records(1, 20) {
				m := message(event)
				m.Data = nil
				m.Data = make([]byte, limit-broker.Size(m))
				must(t, p.Publish(t.Context(), m))
			}
			must(t, store(t.Context(), p))
			l.wantScan(b, 20, func(m *broker.Stored) {
				if m.Subject != "ours" || m.Header.Get(wire.FileDelivery) != "A" || len(m.Data) < 1_000_000 || m.Time.IsZero() {
					t.Errorf("read %d bytes on %s at %s with %v", len(m.Data), m.Subject, m.Time, m.Header)
				}
			})
			if latest, err := l.stream(b).Latest(t.Context(), "ours", 0, 2); err != nil || len(latest) != 2 {
				t.Errorf("the latest are %d, %v", len(latest), err)
			}
		})
	}
}
