package broker_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/natstest"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("the error is %v, want one with %q", err, text)
	}
}

// lease is a Lease that a test can end, or watch.
type lease struct {
	id      string
	lost    atomic.Bool
	onCheck func()
}

func (l *lease) ID() string { return l.id }

func (l *lease) Check() error {
	if l.onCheck != nil {
		l.onCheck()
	}
	if l.lost.Load() {
		return errors.New("the lease is lost")
	}
	return nil
}

// fixture is a stream that takes "ours" and "theirs".
type fixture struct {
	*natstest.Server
	t      testing.TB
	config jetstream.StreamConfig
}

// forgetful is the shortest duplicate window.
const forgetful = 100 * time.Millisecond

func newFixture(t testing.TB, s *natstest.Server, config jetstream.StreamConfig) *fixture {
	config.Name, config.Subjects = "S", []string{"ours", "theirs"}
	s.Create(config)
	return &fixture{s, t, config}
}

// eachMethod runs a test with fast ingest and with chains.
func eachMethod(t *testing.T, config jetstream.StreamConfig, test func(*testing.T, *fixture)) {
	for name, fast := range map[string]bool{"fast ingest": true, "chain": false} {
		t.Run(name, func(t *testing.T) {
			config.AllowBatchPublish = fast
			test(t, newFixture(t, natstest.Start(t), config))
		})
	}
}

func (l *fixture) stream(b *broker.Broker) *broker.Stream {
	s, err := b.Stream(l.t.Context(), "S")
	must(l.t, err)
	return s
}

func (l *fixture) publisher(b *broker.Broker, holder *lease, late func(*broker.Stored) bool) *broker.Publisher {
	p, err := l.stream(b).Publisher(holder, late)
	must(l.t, err)
	l.t.Cleanup(p.Close)
	return p
}

// intrude stores another publisher's message.
func (l *fixture) intrude() {
	_, err := l.JS.Publish(l.t.Context(), "theirs", nil)
	must(l.t, err)
}

func (l *fixture) want(events ...string) {
	l.t.Helper()
	if got, want := strings.Join(l.Payloads("ours"), " "), strings.Join(events, " "); got != want {
		l.t.Fatalf("the stream holds\n%.300s\nwant\n%.300s", got, want)
	}
}

// forget waits until the stream has forgotten all ids so far.
func (l *fixture) forget() { l.AwaitForgottenIDs("theirs") }

// straggler is a publisher whose bytes can be held up on their way.
type straggler struct {
	*broker.Publisher
	fixture *fixture
	lease   *lease
	link    *sftptest.Link
	broker  *broker.Broker
}

func (l *fixture) straggler() *straggler {
	s := &straggler{fixture: l, lease: &lease{id: "OLD"}, link: sftptest.StartLink(l.t, l.Addr, 0)}
	s.broker = natstest.Connect(l.t, "nats://"+s.link.Addr)
	s.Publisher = l.publisher(s.broker, s.lease, nil)
	return s
}

// stall sends events into the held link, and gives up waiting for answers.
func (s *straggler) stall(events ...string) {
	s.link.Hold(true)
	ctx, cancel := context.WithCancel(s.fixture.t.Context())
	cancel()
	_ = publish(ctx, s.Publisher, events...)
}

// arrive lets the held bytes go, and waits until the stream has dealt with them.
func (s *straggler) arrive() {
	s.link.Hold(false)
	_, err := s.broker.JetStream().Publish(s.fixture.t.Context(), "theirs", nil, jetstream.WithExpectStream("another"))
	wantError(s.fixture.t, err, "does not match")
}

// message makes "A12" the record 12 of the delivery A.
func message(event string) *nats.Msg {
	return &nats.Msg{Subject: "ours", Data: []byte(event), Header: nats.Header{wire.FileDelivery: {event[:1]}, wire.FileRecord: {event[1:]}}}
}

// records returns events of the delivery A.
func records(first, last int) (events []string) {
	for n := first; n <= last; n++ {
		events = append(events, "A"+strconv.Itoa(n))
	}
	return events
}

func publish(ctx context.Context, p *broker.Publisher, events ...string) error {
	for _, event := range events {
		m := message(event)
		if err := p.Publish(ctx, m); err != nil {
			return fmt.Errorf("%s: %w", event, err)
		}
		clear(m.Data) // as the caller may
		clear(m.Header)
	}
	return nil
}

func store(ctx context.Context, p *broker.Publisher, events ...string) error {
	if err := publish(ctx, p, events...); err != nil {
		return err
	}
	_, err := p.Commit(ctx)
	return err
}
