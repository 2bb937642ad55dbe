package broker_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/natstest"
)

func TestScanVisitsJustWhatWasThere(t *testing.T) {
	for _, retention := range []jetstream.RetentionPolicy{jetstream.LimitsPolicy, jetstream.WorkQueuePolicy} {
		t.Run(retention.String(), func(t *testing.T) {
			l, random := newLane(t, natstest.Start(t), jetstream.StreamConfig{Retention: retention}), rand.New(rand.NewPCG(1, 2))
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
	l := newLane(t, natstest.Start(t), jetstream.StreamConfig{})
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
