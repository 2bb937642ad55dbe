package broker_test

import (
	"bytes"
	"context"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/natstest"
)

func TestARejectStaysWithinItsLimit(t *testing.T) {
	const limit = 2000
	reject := broker.Reject{
		Workflow: "w",
		Reason:   "bad",
		Origin:   nats.Header{wire.FileRecord: {"7"}},
		Header:   nats.Header{"Huge": {strings.Repeat("x", limit)}},
		Data:     bytes.Repeat([]byte("0123456789"), 500),
	}
	m, cut := reject.Truncated(limit)
	if !cut || broker.Size(m) != limit || m.Header.Get(wire.FileRecord) != "7" || m.Header.Get("Huge") != "" {
		t.Errorf("cut: %t, to %d bytes with %.200v", cut, broker.Size(m), m.Header)
	}
	var joined []byte
	parts := reject.Parts(limit)
	for _, part := range parts {
		joined = append(joined, part.Data...)
		if broker.Size(part) > limit {
			t.Errorf("a part has %d bytes", broker.Size(part))
		}
	}
	if last := parts[len(parts)-1].Header.Get(wire.RejectPart); !bytes.Equal(joined, reject.Data) || last != "3/3" {
		t.Errorf("the parts hold %d bytes, and the last is %s", len(joined), last)
	}
}

func TestARejectKeepsNoConditionOfItsEvent(t *testing.T) {
	reject := broker.Reject{Workflow: "w", Reason: "bad", Header: nats.Header{
		"Tenant": {"a", "b"}, jetstream.ExpectedLastSeqHeader: {"4"}, jetstream.MsgIDHeader: {"x"}, wire.RejectPart: {"1/2"},
	}}
	want := nats.Header{"Tenant": {"a", "b"}, wire.RejectReason: {"bad"}}
	if diff := cmp.Diff(want, reject.Parts(1 << 20)[0].Header); diff != "" {
		t.Error(diff)
	}
}

func TestAStoredMessageCanBePublishedAgain(t *testing.T) {
	eachMethod(t, jetstream.StreamConfig{}, func(t *testing.T, l *fixture) {
		must(t, store(t.Context(), l.publisher(l.Connect(), &lease{id: "L"}, nil), "A1", "A2"))
		for _, m := range l.Messages("ours") {
			_, err := l.JS.PublishMsg(t.Context(), &nats.Msg{Subject: "ours", Header: broker.WithoutServerHeaders(m.Header), Data: m.Data})
			must(t, err)
		}
		l.want("A1", "A2", "A1", "A2")
	})
}

func publishRejects(ctx context.Context, p *broker.Publisher, events ...string) error {
	for _, event := range events {
		m := message(event)
		m.Header.Set(wire.RejectReason, "bad")
		if err := p.Publish(ctx, m); err != nil {
			return err
		}
	}
	_, err := p.Commit(ctx)
	return err
}

func TestARejectIsStoredWithoutACondition(t *testing.T) {
	t.Parallel()
	for name, replicas := range map[string]int{"one replica": 1, "three replicas": 3} {
		t.Run(name, func(t *testing.T) {
			l := newFixture(t, natstest.StartCluster(t), jetstream.StreamConfig{AllowBatchPublish: true, Replicas: replicas, Duplicates: forgetful})
			p := l.publisher(l.Connect(), &lease{id: "L"}, nil)
			must(t, publishRejects(t.Context(), p, "A1"))
			must(t, publishRejects(t.Context(), p, "A2", "A3"))
			l.forget()
			must(t, publishRejects(t.Context(), p, records(4, 9)...))
			l.want(records(1, 9)...)
			for _, m := range l.Messages("ours") {
				for name := range m.Header {
					if strings.HasPrefix(name, "Nats-Expected-") {
						t.Errorf("%s has the header %s", m.Data, name)
					}
				}
			}
		})
	}
}

func TestALateRejectIsRefused(t *testing.T) {
	l := newFixture(t, natstest.Start(t), jetstream.StreamConfig{AllowBatchPublish: true, Duplicates: forgetful})
	old := l.straggler()
	stopped, stop := context.WithCancel(t.Context())
	// The lease is checked once the batch is open, and just before the reject is sent.
	old.lease.onCheck = func() {
		old.link.Hold(true)
		stop()
	}
	wantError(t, publishRejects(stopped, old.Publisher, "A1"), "canceled")
	must(t, publishRejects(t.Context(), old.takeOver(), "A1", "A2"))
	l.forget()
	old.arrive()
	l.want("A1", "A2")
}
