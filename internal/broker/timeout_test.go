package broker_test

import (
	"context"
	"errors"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/test/natstest"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

// slowLink returns a stream, and a connection on which a message of largeOnSlowLink takes longer than any timeout.
func slowLink(t *testing.T, fast bool) (*fixture, *broker.Broker, *sftptest.Link) {
	s := natstest.Start(t, func(o *server.Options) {
		o.MaxPayload = 8 << 20
		o.JetStreamLimits.MaxBatchTimeout = broker.RequestTimeout
	})
	link := sftptest.StartLink(t, s.Addr, 0)
	link.Throttle(250_000)
	return newFixture(t, s, jetstream.StreamConfig{AllowBatchPublish: fast}), natstest.Connect(t, "nats://"+link.Addr), link
}

const largeOnSlowLink = 2 << 20

func TestASlowLinkCarriesALargeEventOnce(t *testing.T) {
	t.Parallel()
	l, b, link := slowLink(t, true)
	p, large := l.publisher(b, &lease{id: "L"}, nil), message("A2")
	large.Data = make([]byte, largeOnSlowLink)
	must(t, publish(t.Context(), p, "A1"))
	before := link.Sent()
	published := make(chan error, 1)
	go func() { published <- p.Publish(t.Context(), large) }()
	l.Await("the event to be on its way", func(context.Context) error {
		if link.Sent() < before+largeOnSlowLink/2 {
			return errors.New("it is not")
		}
		return nil
	})
	l.stream(b) // another workflow's request waits behind it
	must(t, <-published)
	must(t, store(t.Context(), p, "A3"))
	if stored := len(l.Messages("ours")); stored != 3 || link.Sent() > largeOnSlowLink*11/10 || b.Reconnects() != 0 {
		t.Errorf("%d events are stored, after %d bytes and %d reconnects", stored, link.Sent(), b.Reconnects())
	}
}

func TestASlowLinkCarriesALargeAnswer(t *testing.T) {
	t.Parallel()
	l, b, _ := slowLink(t, true)
	_, err := l.JS.Publish(t.Context(), "ours", make([]byte, largeOnSlowLink*3/4))
	must(t, err)
	m, err := l.stream(b).Last(t.Context(), "ours")
	if err != nil || m == nil || b.Reconnects() != 0 {
		t.Errorf("%v, after %d reconnects", err, b.Reconnects())
	}
}

func TestABacklogWaitsInTheSourceAndNotOnASlowLink(t *testing.T) {
	t.Parallel()
	l, b, link := slowLink(t, false)
	const size = 50 << 10
	p := l.publisher(b, &lease{id: "L"}, nil)
	for _, event := range records(1, 30) {
		m := message(event)
		m.Data = make([]byte, size)
		must(t, p.Publish(t.Context(), m))
		stream, err := l.JS.Stream(t.Context(), "S")
		must(t, err)
		if queued := link.Sent() - int64(stream.CachedInfo().State.Bytes); queued > 700_000 {
			t.Fatalf("%d bytes are queued on the link", queued)
		}
	}
	must(t, store(t.Context(), p))
}

func TestAnUnansweredRequestTimesOutAndKeepsALiveConnection(t *testing.T) {
	t.Parallel()
	s := natstest.Start(t)
	_, err := s.JS.Conn().SubscribeSync("deaf")
	must(t, errors.Join(err, s.JS.Conn().Flush()))
	b := s.Connect()
	ctx, done := b.Request(t.Context())
	defer done()
	if _, err := b.Conn().RequestWithContext(ctx, "deaf", nil); !errors.Is(err, context.DeadlineExceeded) || b.Connected().Err() != nil {
		t.Errorf("the error is %v, and that of the connection %v", err, b.Connected().Err())
	}
}

func TestARequestReplacesADeadConnection(t *testing.T) {
	t.Parallel()
	l, b, link := slowLink(t, true)
	connected := b.Connected()
	l.stream(b.ForLeases())
	link.Freeze()
	if _, err := b.ForLeases().Stream(t.Context(), "S"); err == nil {
		t.Fatal("a frozen link has answered")
	}
	<-connected.Done()
	l.Await("a new connection", func(context.Context) error { return b.Connected().Err() })
}

func TestTheCallersConnectionIsFollowedAndLeftOpen(t *testing.T) {
	l := newFixture(t, natstest.Start(t), jetstream.StreamConfig{AllowBatchPublish: true})
	conn, err := nats.Connect(l.URL(), nats.MaxReconnects(-1), nats.ReconnectWait(forgetful), nats.CustomInboxPrefix("mine"))
	must(t, err)
	defer conn.Close()
	b, err := broker.FromConn(conn, broker.Options{})
	must(t, err)
	p := l.publisher(b, &lease{id: "OLD"}, nil)
	must(t, store(t.Context(), p, "A1"))

	connected := b.Connected()
	l.Stop()
	<-connected.Done()
	l.Resume()
	l.Await("the connection", func(context.Context) error { return b.Connected().Err() })
	must(t, store(t.Context(), l.publisher(b, &lease{id: "NEW"}, nil), "A2"))
	l.want("A1", "A2")
	b.Close()
	must(t, conn.Flush())
}
