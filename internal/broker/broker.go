// Package broker connects to NATS JetStream or embeds it, provisions streams, and publishes in order.
//
// Its invariants: a Publisher never leaves a message in a stream without those that it was given earlier; nothing is
// buffered across a reconnect; and whatever decides a recovery is read from a stream's leader, never from a replica.
package broker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// RequestTimeout is how long any one answer of the broker is awaited.
const RequestTimeout = 5 * time.Second

// Options say how to reach the broker. With no URL it is embedded.
type Options struct {
	URL                    string
	User, Password, Token  string
	CredsFile, NKeyFile    string
	TLSCA, TLSCert, TLSKey string
	Domain                 string
	// DataDir holds the embedded broker's data.
	DataDir string
	// Listen is the embedded broker's address.
	Listen string
	// Guest marks a short command. It joins the process that hosts the embedded broker, and where there is none it
	// opens the data without listening.
	Guest bool
	// AutoProvision allows missing streams and the bucket to be created, with Replicas copies.
	AutoProvision bool
	Replicas      int
	// MaxAge is for the streams of events that are created.
	MaxAge time.Duration
	Logger *slog.Logger
}

// Broker is one connection, which is dialled again whenever it breaks. It is safe for concurrent use.
type Broker struct {
	opts     Options
	conn     *nats.Conn
	js       jetstream.JetStream
	link     *link
	embedded *embedded

	reconnects atomic.Int64
}

// Connect makes one attempt to reach the broker.
func Connect(ctx context.Context, opts Options) (*Broker, error) {
	b := &Broker{opts: opts, link: newLink()}
	if err := b.connect(ctx); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func (b *Broker) connect(ctx context.Context) error {
	options, err := b.clientOptions()
	if err != nil {
		return err
	}
	url := b.opts.URL
	if url == "" {
		if b.embedded, url, err = embed(ctx, b.opts); err != nil {
			return fmt.Errorf("embedded broker: %w", err)
		}
		if url == "" {
			options = append(options, nats.InProcessServer(b.embedded.server))
		}
	}
	if b.conn, err = nats.Connect(url, options...); err != nil {
		if errors.Is(err, nats.ErrNoServers) && b.link.dialError() != nil {
			err = b.link.dialError()
		}
		return fmt.Errorf("connect to the broker: %w", err)
	}
	b.link.up()
	if b.opts.Domain != "" {
		b.js, err = jetstream.NewWithDomain(b.conn, b.opts.Domain, jetstream.WithDefaultTimeout(RequestTimeout))
	} else {
		b.js, err = jetstream.New(b.conn, jetstream.WithDefaultTimeout(RequestTimeout))
	}
	return err
}

func (b *Broker) clientOptions() ([]nats.Option, error) {
	o := b.opts
	options := []nats.Option{
		nats.Name("sftpipe"),
		nats.SetCustomDialer(b.link),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(250 * time.Millisecond),
		// What was buffered during an outage would arrive after recovery has decided that it never did.
		nats.ReconnectBufSize(-1),
		nats.SyncQueueLen(inboxLength),
		nats.PingInterval(2 * RequestTimeout),
		nats.FlusherTimeout(2 * RequestTimeout),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { b.link.down(err) }),
		nats.ReconnectHandler(func(*nats.Conn) { b.reconnects.Add(1); b.link.up() }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if !errors.Is(err, nats.ErrSlowConsumer) { // the reader of that subscription deals with it
				o.Logger.Warn("the broker reports", "error", err)
			}
		}),
	}
	if o.User != "" || o.Password != "" {
		options = append(options, nats.UserInfo(o.User, o.Password))
	}
	if o.Token != "" {
		options = append(options, nats.Token(o.Token))
	}
	if o.CredsFile != "" {
		options = append(options, nats.UserCredentials(o.CredsFile))
	}
	if o.TLSCA != "" {
		options = append(options, nats.RootCAs(o.TLSCA))
	}
	if o.TLSCert != "" {
		options = append(options, nats.ClientCert(o.TLSCert, o.TLSKey))
	}
	if o.NKeyFile != "" {
		nkey, err := nats.NkeyOptionFromSeed(o.NKeyFile)
		if err != nil {
			return nil, fmt.Errorf("nats.nkeyFile: %w", err)
		}
		options = append(options, nkey)
	}
	return options, nil
}

// Close ends the connection, and the embedded broker if this process hosts it.
func (b *Broker) Close() {
	if b.conn != nil {
		b.link.expectClose()
		b.conn.Close()
	}
	b.link.down(nats.ErrConnectionClosed)
	if b.embedded != nil {
		b.embedded.close()
	}
}

// Conn returns the core connection.
func (b *Broker) Conn() *nats.Conn { return b.conn }

// JetStream returns the JetStream client.
func (b *Broker) JetStream() jetstream.JetStream { return b.js }

// Hosted reports whether the broker runs inside this process.
func (b *Broker) Hosted() bool { return b.embedded != nil }

// Connected returns a context that ends when the present connection does. While there is none it has ended already.
func (b *Broker) Connected() context.Context { return b.link.context() }

// Reconnects counts the connections that replaced a lost one. Unlike the client's own count, it never waits for a write.
func (b *Broker) Reconnects() int64 { return b.reconnects.Load() }

// AtLeast reports whether the server is of a given version or later.
func (b *Broker) AtLeast(major, minor int) bool {
	var haveMajor, haveMinor int
	_, err := fmt.Sscanf(strings.TrimPrefix(b.conn.ConnectedServerVersion(), "v"), "%d.%d", &haveMajor, &haveMinor)
	return err == nil && (haveMajor > major || haveMajor == major && haveMinor >= minor)
}

// Sync puts all that a hosted broker has acknowledged on disk. An external broker's durability is its operator's choice.
func (b *Broker) Sync() error {
	if b.embedded == nil {
		return nil
	}
	if err := b.embedded.sync(); err != nil {
		return fmt.Errorf("sync the embedded broker's data: %w", err)
	}
	return nil
}

// ProbeConnection is told of a request that got no answer. If the server does not answer a ping either, the connection is
// dropped, so that one which a firewall has forgotten is replaced now and not after several missed keep-alives.
func (b *Broker) ProbeConnection(ctx context.Context) {
	ping, cancel := context.WithTimeout(ctx, RequestTimeout/2)
	defer cancel()
	stop := context.AfterFunc(ping, func() {
		if ctx.Err() == nil {
			b.link.drop()
		}
	})
	if b.conn.FlushWithContext(ping) == nil {
		stop()
	}
}
