// Package natstest runs a real nats-server inside a test.
package natstest

import (
	"log/slog"
	"net/netip"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/porttest"
)

// Server is a nats-server with JetStream on disk, and a plain client of it. It ends with its test.
type Server struct {
	Addr string
	JS   jetstream.JetStream
	// Peers are the other servers of the one that StartCluster returns.
	Peers []*Server

	t       testing.TB
	options server.Options
	server  *server.Server
}

// Start starts an empty server on loopback. Each change alters its options first.
func Start(t testing.TB, changes ...func(*server.Options)) *Server {
	t.Helper()
	s := &Server{Addr: porttest.Reserve(t), t: t}
	s.options = server.Options{Host: "127.0.0.1", Port: port(s.Addr), JetStream: true, StoreDir: t.TempDir(), NoSigs: true, NoLog: true}
	for _, change := range changes {
		change(&s.options)
	}
	s.Resume()
	t.Cleanup(s.Stop)
	conn, err := nats.Connect(s.URL(), nats.MaxReconnects(-1), nats.ReconnectWait(10*time.Millisecond))
	s.check(err)
	t.Cleanup(conn.Close)
	s.JS, err = jetstream.New(conn)
	s.check(err)
	return s
}

func port(addr string) int { return int(netip.MustParseAddrPort(addr).Port()) }

// StartWithConfig is Start with the lines of a configuration file. Its plain client logs in as no_auth_user, if there are users.
func StartWithConfig(t testing.TB, config string) *Server {
	t.Helper()
	return Start(t, func(o *server.Options) {
		if err := o.ProcessConfigString(config); err != nil {
			t.Fatal(err)
		}
	})
}

// URL is the server's address as clients take it.
func (s *Server) URL() string { return "nats://" + s.Addr }

// Stop shuts the server down and keeps its data.
func (s *Server) Stop() {
	s.server.Shutdown()
	s.server.WaitForShutdown()
}

// Resume starts a stopped server again at the same address.
func (s *Server) Resume() {
	s.t.Helper()
	porttest.AwaitClosed(s.t, s.Addr)
	var err error
	s.server, err = server.NewServer(s.options.Clone())
	s.check(err)
	s.server.Start()
	if !s.server.ReadyForConnections(time.Minute) {
		s.t.Fatal("nats-server did not start")
	}
}

// Connect returns the product's own client, which ends with the test.
func (s *Server) Connect() *broker.Broker { return Connect(s.t, s.URL()) }

// Connect returns the product's own client of the server at a URL, which ends with the test.
func Connect(t testing.TB, url string) *broker.Broker {
	t.Helper()
	b, err := broker.Connect(t.Context(), broker.Options{URL: url, AutoProvision: true, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return b
}

// Create adds or updates a stream, as an operator would.
func (s *Server) Create(config jetstream.StreamConfig) {
	s.t.Helper()
	_, err := s.JS.CreateOrUpdateStream(s.t.Context(), config)
	s.check(err)
}

// AwaitForgottenIDs waits until the stream that takes a subject has forgotten all message ids so far. It learns that
// by storing two messages of one id there.
func (s *Server) AwaitForgottenIDs(subject string) {
	s.t.Helper()
	id := wire.NewID()
	for stored := 0; stored < 2; time.Sleep(25 * time.Millisecond) {
		ack, err := s.JS.Publish(s.t.Context(), subject, nil, jetstream.WithMsgID(id))
		s.check(err)
		if !ack.Duplicate {
			stored++
		}
	}
}

// Messages returns all that is stored on a subject, in order, and consumes nothing.
func (s *Server) Messages(subject string) []*broker.Stored {
	s.t.Helper()
	b, err := broker.Connect(s.t.Context(), broker.Options{URL: s.URL(), Logger: slog.New(slog.DiscardHandler)})
	s.check(err)
	defer b.Close()
	streams, err := b.Overlapping(s.t.Context(), subject)
	s.check(err)
	var messages []*broker.Stored
	for _, stream := range streams {
		s.check(stream.Scan(s.t.Context(), subject, 0, func(m *broker.Stored) { messages = append(messages, m) }))
	}
	return messages
}

// Payloads returns the data of Messages.
func (s *Server) Payloads(subject string) []string {
	s.t.Helper()
	var payloads []string
	for _, m := range s.Messages(subject) {
		payloads = append(payloads, string(m.Data))
	}
	return payloads
}

func (s *Server) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}
