package broker_test

import (
	"errors"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/test/natstest"
)

func TestUpdateKeyAgreesWithTheLibrary(t *testing.T) {
	t.Parallel()
	for _, domain := range []string{"", "hub"} {
		s := natstest.Start(t, func(o *server.Options) { o.JetStreamDomain = domain })
		b := connect(t, broker.Options{URL: s.URL(), AutoProvision: true, Domain: domain})
		kv, err := b.Bucket(t.Context(), "kv", true)
		must(t, err)
		first, err := b.UpdateKey(t.Context(), "$KV.kv.a", []byte("1"), 0)
		must(t, err)
		second, err := kv.Update(t.Context(), "a", []byte("2"), first)
		must(t, err)
		for _, stale := range []uint64{0, first} {
			if _, err := b.UpdateKey(t.Context(), "$KV.kv.a", []byte("stale"), stale); !broker.IsMismatch(err) {
				t.Errorf("a write over the revision %d gives %v", stale, err)
			}
		}
		third, err := b.UpdateKey(t.Context(), "$KV.kv.a", []byte("3"), second)
		must(t, err)
		entry, err := kv.Get(t.Context(), "a")
		must(t, err)
		if string(entry.Value()) != "3" || entry.Revision() != third {
			t.Errorf("the key has %q at %d, want 3 at %d", entry.Value(), entry.Revision(), third)
		}
	}
}

func TestUpdateKeyWithoutABucket(t *testing.T) {
	t.Parallel()
	b := natstest.Start(t).Connect()
	if _, err := b.UpdateKey(t.Context(), "$KV.kv.a", nil, 0); !errors.Is(err, jetstream.ErrNoStreamResponse) {
		t.Errorf("the error is %v", err)
	}
}
