package broker_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/natstest"
)

func TestCommitStoresAllInOrder(t *testing.T) {
	eachMethod(t, jetstream.StreamConfig{}, func(t *testing.T, l *fixture) {
		p := l.publisher(l.Connect(), &lease{id: "L"}, nil)
		var all []string
		for _, events := range [][]string{nil, {"A1"}, records(2, 9000), {"B1", "C1", "B2", "C2", "B3"}} {
			must(t, publish(t.Context(), p, events...))
			last, err := p.Commit(t.Context())
			if all = append(all, events...); err != nil || last != uint64(len(all)) {
				t.Fatalf("after %d events the commit gives %d, %v", len(all), last, err)
			}
		}
		l.want(all...)
	})
}

func TestMessagesKeepTheirHeadersAndStayWithinTheirSize(t *testing.T) {
	big := message("B1")
	big.Header["Twice"], big.Data = []string{"1", "2"}, make([]byte, 1000)
	eachMethod(t, jetstream.StreamConfig{MaxMsgSize: int32(broker.Size(big))}, func(t *testing.T, l *fixture) {
		p := l.publisher(l.Connect(), &lease{id: wire.NewID()}, nil)
		must(t, errors.Join(publish(t.Context(), p, "A1"), p.Publish(t.Context(), big), store(t.Context(), p)))
		if got := l.Messages("ours")[1].Header; !slices.Equal(got["Twice"], big.Header["Twice"]) || len(big.Header) != 3 {
			t.Errorf("the stored headers are %v, and the caller's have become %v", got, big.Header)
		}
	})
}

func TestNothingIsStoredAfterARefusal(t *testing.T) {
	for name, config := range map[string]jetstream.StreamConfig{
		"too large": {MaxMsgSize: 500},
		"no room":   {MaxBytes: 1500, Discard: jetstream.DiscardNew},
	} {
		t.Run(name, func(t *testing.T) {
			eachMethod(t, config, func(t *testing.T, l *fixture) {
				p, large := l.publisher(l.Connect(), &lease{id: "L"}, nil), message("A3")
				large.Data = make([]byte, 1400)
				err := errors.Join(publish(t.Context(), p, "A1", "A2"), p.Publish(t.Context(), large), store(t.Context(), p, "A4", "A5"))
				wantError(t, err, "publish to the stream S")
				wantError(t, store(t.Context(), p, "A3"), "publish to the stream S")
				l.want("A1", "A2")
			})
		})
	}
}

func TestOtherPublishersDisturbNothing(t *testing.T) {
	eachMethod(t, jetstream.StreamConfig{}, func(t *testing.T, l *fixture) {
		// One message comes between every look at the stream and the next try, so no guard ever holds.
		p, events := l.publisher(l.Connect(), &lease{id: "L", onCheck: l.intrude}, nil), records(1, 200)
		for some := range slices.Chunk(events, 20) {
			must(t, publish(t.Context(), p, some[:10]...))
			l.intrude()
			must(t, store(t.Context(), p, some[10:]...))
		}
		l.want(events...)
	})
}

func TestNothingIsSentWithoutTheLease(t *testing.T) {
	eachMethod(t, jetstream.StreamConfig{}, func(t *testing.T, l *fixture) {
		holder := &lease{id: "L"}
		p := l.publisher(l.Connect(), holder, nil)
		must(t, store(t.Context(), p, "A1"))
		holder.lost.Store(true)
		wantError(t, store(t.Context(), p, "A2"), "the lease is lost")
		l.want("A1")
	})
}

func TestARecreatedStreamIsNoticed(t *testing.T) {
	eachMethod(t, jetstream.StreamConfig{}, func(t *testing.T, l *fixture) {
		p := l.publisher(l.Connect(), &lease{id: "L"}, nil)
		l.intrude()
		must(t, store(t.Context(), p, "A1"))
		must(t, l.JS.DeleteStream(t.Context(), "S"))
		l.Create(l.config)
		wantError(t, store(t.Context(), p, "A2"), "recreated")
		l.want()
	})
}

func TestAStreamThatWouldDiscardIsRefused(t *testing.T) {
	eachMethod(t, jetstream.StreamConfig{Retention: jetstream.InterestPolicy}, func(t *testing.T, l *fixture) {
		for _, subject := range []string{"theirs", "ours"} {
			wantError(t, store(t.Context(), l.publisher(l.Connect(), &lease{id: "L"}, nil), "A1"), "no consumer for ours")
			_, err := l.JS.CreateConsumer(t.Context(), "S", jetstream.ConsumerConfig{Durable: subject, FilterSubject: subject})
			must(t, err)
		}
		must(t, store(t.Context(), l.publisher(l.Connect(), &lease{id: "L"}, nil), "A1"))
		l.want("A1")
	})
	l := newFixture(t, natstest.Start(t), jetstream.StreamConfig{NoAck: true})
	_, err := l.stream(l.Connect()).Publisher(&lease{}, nil)
	wantError(t, err, "no_ack")
}

func TestAWorkQueueKnowsWhatItHasHadAlready(t *testing.T) {
	eachMethod(t, jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy}, func(t *testing.T, l *fixture) {
		must(t, store(t.Context(), l.publisher(l.Connect(), &lease{id: "L"}, nil), records(1, 5)...))
		must(t, store(t.Context(), l.publisher(l.Connect(), &lease{id: "M"}, nil), records(3, 8)...))
		l.want(records(1, 8)...)
	})
}

func TestReplicasKnowThatABatchHasEnded(t *testing.T) {
	t.Parallel()
	l := newFixture(t, natstest.StartCluster(t), jetstream.StreamConfig{AllowBatchPublish: true, Replicas: 3})
	p, all := l.publisher(l.Connect(), &lease{id: "L"}, nil), []string(nil)
	for _, events := range [][]string{{"A1"}, records(2, 5), {"A6"}, records(7, 1500)} {
		must(t, store(t.Context(), p, events...))
		all = append(all, events...)
		l.Await("the leader to step down", func(ctx context.Context) error {
			answer, err := l.JS.Conn().RequestWithContext(ctx, "$JS.API.STREAM.LEADER.STEPDOWN.S", nil)
			if err == nil && !strings.Contains(string(answer.Data), `"success":true`) {
				err = errors.New(string(answer.Data))
			}
			return err
		})
		l.Await("a new leader", func(ctx context.Context) error {
			_, err := l.JS.Publish(ctx, "theirs", nil)
			return err
		})
	}
	l.want(all...)
}

func BenchmarkPublisher(b *testing.B) {
	for name, fast := range map[string]bool{"fast ingest": true, "chain": false} {
		b.Run(name, func(b *testing.B) {
			// The server is in this process, so its allocations are counted too.
			l := newFixture(b, natstest.Start(b), jetstream.StreamConfig{AllowBatchPublish: fast})
			p, number := l.publisher(l.Connect(), &lease{id: wire.NewID()}, nil), make([]string, 1)
			m := &nats.Msg{Subject: "ours", Data: fmt.Appendf(nil, "%200s", ""), Header: nats.Header{wire.FileDelivery: {wire.NewID()}, wire.FileRecord: number}}
			b.SetBytes(int64(len(m.Data)))
			b.ReportAllocs()
			b.ResetTimer()
			for n := range b.N {
				number[0] = strconv.Itoa(n + 1)
				must(b, p.Publish(b.Context(), m))
			}
			must(b, store(b.Context(), p))
		})
	}
}

func TestAtomicBatchesKeepTheOrderOnAReplicatedStream(t *testing.T) {
	t.Parallel()
	l := newFixture(t, natstest.StartCluster(t), jetstream.StreamConfig{Replicas: 3, AllowAtomicPublish: true, MaxMsgSize: 1000})
	checks := 0
	p := l.publisher(l.Connect(), &lease{id: "L", onCheck: func() { checks++ }}, nil)
	must(t, store(t.Context(), p, records(1, 2500)...))
	if checks > 20 {
		t.Errorf("2,500 events took %d round trips", checks)
	}
	l.intrude()
	must(t, store(t.Context(), p, records(2495, 2600)...)) // the first are duplicates
	large := message("A2603")
	large.Data = make([]byte, 2000)
	err := errors.Join(publish(t.Context(), p, "A2601", "A2602"), p.Publish(t.Context(), large), store(t.Context(), p, "A2604"))
	wantError(t, err, "exceeds maximum")
	l.want(records(1, 2602)...)
}

func TestTheLargestMessagesFitIntoAnAtomicBatch(t *testing.T) {
	t.Parallel()
	l := newFixture(t, natstest.StartCluster(t), jetstream.StreamConfig{Replicas: 3, AllowAtomicPublish: true, MaxMsgSize: 1000})
	p := l.publisher(l.Connect(), &lease{id: "L"}, nil)
	for i := range 3 {
		m := &nats.Msg{Subject: "ours", Header: nats.Header{wire.FileDelivery: {wire.NewID()}, wire.FileRecord: {strconv.Itoa(1e12 + i)}}}
		m.Data = make([]byte, 1000-broker.Size(m))
		must(t, p.Publish(t.Context(), m))
	}
	must(t, store(t.Context(), p))
	if stored := l.Messages("ours"); len(stored) != 3 || stored[2].Header.Get("Nats-Batch-Commit") == "" {
		t.Errorf("%d are stored, or not as one batch", len(stored))
	}
}
