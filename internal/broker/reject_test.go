package broker_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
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
