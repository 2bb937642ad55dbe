package broker_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/natstest"
)

func TestEmbeddedBrokerServesGuestsWithAndWithoutItsHost(t *testing.T) {
	o := broker.Options{DataDir: t.TempDir(), Listen: "127.0.0.1:0", AutoProvision: true, Token: "secret"}
	host := connect(t, o)
	_, err := host.EventStream(t.Context(), "a", "A", false)
	must(t, err)
	_, err = host.JetStream().Publish(t.Context(), "a", make([]byte, 2<<20))
	must(t, err)
	must(t, host.Sync())
	_, err = dial(t, broker.Options{URL: host.Conn().ConnectedUrl()})
	wantError(t, err, "Authorization Violation")

	o.Guest = true
	for _, hosted := range []bool{false, true} {
		guest := connect(t, o)
		stream, err := guest.Stream(t.Context(), "A")
		if must(t, err); guest.Hosted() != hosted || stream.Info.State.Msgs != 1 || stream.MaxMessage() < 31<<20 {
			t.Errorf("hosted: %t, with %d messages of up to %d bytes", guest.Hosted(), stream.Info.State.Msgs, stream.MaxMessage())
		}
		guest.Close()
		host.Close()
	}
}

func TestEmbeddedBrokerSharesNeitherDataNorPort(t *testing.T) {
	o := broker.Options{DataDir: t.TempDir(), Listen: natstest.Start(t).Addr, Logger: slog.New(slog.DiscardHandler)}
	_, err := dial(t, o)
	wantError(t, err, "set nats.url to use a broker that runs already")
	o.Listen = "127.0.0.1:0"
	connect(t, o)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err = broker.Connect(ctx, o)
	wantError(t, err, "deadline exceeded")
}

func TestTheLargestMessageFitsTheFileStore(t *testing.T) {
	b := connect(t, broker.Options{DataDir: t.TempDir(), Listen: "127.0.0.1:0", AutoProvision: true})
	subject := strings.Repeat("s", 1000)
	stream, err := b.EventStream(t.Context(), subject, "A", false)
	must(t, err)
	_, err = b.JetStream().Publish(t.Context(), subject, make([]byte, stream.MaxMessage()))
	must(t, err)
}
