package embedded_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/broker/embedded"
	"github.com/sftpipe/sftpipe/test/natstest"
)

var client = broker.Options{AutoProvision: true, Token: "secret", Logger: slog.New(slog.DiscardHandler)}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("the error is %v, want one with %q", err, text)
	}
}

func connect(t *testing.T, o embedded.Options) *broker.Broker {
	t.Helper()
	b, err := embedded.Connect(t.Context(), o, client)
	must(t, err)
	t.Cleanup(b.Close)
	return b
}

func TestItServesGuestsWithAndWithoutItsHost(t *testing.T) {
	o := embedded.Options{DataDir: t.TempDir(), Listen: "127.0.0.1:0"}
	host := connect(t, o)
	_, err := host.SourceStream(t.Context(), broker.Events{Subject: "a", Stream: "A"})
	must(t, err)
	_, err = host.JetStream().Publish(t.Context(), "a", make([]byte, 2<<20))
	must(t, err)
	must(t, host.Sync())
	_, err = broker.Connect(t.Context(), broker.Options{URL: host.Conn().ConnectedUrl(), Logger: client.Logger})
	wantError(t, err, "Authorization Violation")

	o.Guest = true
	for _, hosted := range []bool{false, true} {
		guest := connect(t, o)
		stream, err := guest.Stream(t.Context(), "A")
		must(t, err)
		if guest.Hosted() != hosted || stream.Info.State.Msgs != 1 || stream.MaxPayload() != 32<<20 {
			t.Errorf("hosted: %t, with %d messages of up to %d bytes", guest.Hosted(), stream.Info.State.Msgs, stream.MaxPayload())
		}
		storage, err := guest.Storage(t.Context())
		if err != nil || storage.Used < 2<<20 || storage.Limit <= storage.Used || storage.Limit > 1<<50 {
			t.Errorf("the storage is %+v, %v", storage, err)
		}
		guest.Close()
		host.Close()
	}
}

func TestItSharesNeitherDataNorPort(t *testing.T) {
	o := embedded.Options{DataDir: t.TempDir(), Listen: natstest.Start(t).Addr}
	_, err := embedded.Connect(t.Context(), o, client)
	wantError(t, err, "set nats.url to use a broker that runs already")
	o.Listen = "127.0.0.1:0"
	connect(t, o)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err = embedded.Connect(ctx, o, client)
	wantError(t, err, "deadline exceeded")
}

func TestTheLargestMessageFitsTheFileStore(t *testing.T) {
	b := connect(t, embedded.Options{DataDir: t.TempDir(), Listen: "127.0.0.1:0"})
	subject := strings.Repeat("s", 1000)
	stream, err := b.SourceStream(t.Context(), broker.Events{Subject: subject, Stream: "A"})
	must(t, err)
	_, err = b.JetStream().Publish(t.Context(), subject, make([]byte, stream.MaxMessage()))
	must(t, err)
}
