// Package broker connects to NATS JetStream, provisions streams, and publishes in order.
//
// Its invariants: a Publisher never leaves a message in a stream without those that it was given earlier; whatever
// decides a recovery is confirmed by a stream's leader; and no request times out while its bytes wait on a slow link.
package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Options say how to reach the broker, and what may be changed on it.
type Options struct {
	URL                    string
	User, Password, Token  string
	CredsFile, NKeyFile    string
	TLSCA, TLSCert, TLSKey string
	// TLSFirst starts the TLS handshake before the server has sent its greeting.
	TLSFirst bool
	// InboxPrefix replaces _INBOX in the subjects of replies.
	InboxPrefix string
	// Domain and APIPrefix are two ways to address another JetStream than the server's own.
	Domain, APIPrefix string

	// AutoProvision allows missing streams and the bucket to be created, and their limits to be updated.
	AutoProvision bool
	// EnableFastIngest allows allow_batched to be turned on in any stream that is published to.
	EnableFastIngest bool
	// AllowVolatileStreams allows files to be deleted although their stream does not write to disk before it acknowledges.
	AllowVolatileStreams bool
	// Replicas and MaxBytes are for all that sftpipe creates, and HistoryAge for its notices. 0 means not configured.
	Replicas   int
	MaxBytes   int64
	HistoryAge time.Duration

	// FreeSpace, if not nil, returns the free bytes on the server's disk.
	FreeSpace func() (int64, error)
	Logger    *slog.Logger
}

// Host is a server inside this process.
type Host interface {
	// Sync puts all that the server has acknowledged on disk.
	Sync() error
	// CheckSpace returns an error that names the disk unless it has room for so many more bytes.
	CheckSpace(bytes int64) error
	Close()
}

// Broker is a connection to JetStream, which is dialled again whenever it breaks. It is safe for concurrent use.
type Broker struct {
	opts Options
	conn *nats.Conn
	js   jetstream.JetStream
	link *link
	host Host // nil unless the server is embedded
	// borrowed is set if conn belongs to the caller.
	borrowed bool

	stop       context.CancelFunc // ends background
	background sync.WaitGroup

	secondOnce sync.Once
	second     atomic.Pointer[Broker]

	creating sync.Mutex // makes the creators of streams take turns
	updates  streamUpdates
	// permitted has the subjects that a check has found to be allowed.
	permitted sync.Map
}

// Connect makes one attempt to reach the broker at opts.URL.
func Connect(_ context.Context, opts Options) (*Broker, error) { return ConnectHosted(opts, nil) }

// ConnectHosted is Connect for a server inside this process, which the Broker closes with itself.
func ConnectHosted(opts Options, host Host, extra ...nats.Option) (*Broker, error) {
	b := &Broker{opts: opts, link: newLink(), host: host}
	if err := b.dial(extra); err != nil {
		b.Close()
		return nil, err
	}
	b.runInBackground(b.keepAlive)
	return b, nil
}

// FromConn returns a Broker on the caller's connection, which it neither reconfigures nor closes. It ignores the
// options that say how to reach the server.
func FromConn(conn *nats.Conn, opts Options) (*Broker, error) {
	if conn.IsClosed() {
		return nil, nats.ErrConnectionClosed
	}
	b := &Broker{opts: opts, conn: conn, link: newLink(), borrowed: true}
	if err := b.openJetStream(); err != nil {
		return nil, err
	}
	changes := conn.StatusChanged()
	if !conn.IsConnected() {
		b.link.down(nil)
	}
	b.runInBackground(func(ctx context.Context) {
		defer conn.RemoveStatusListener(changes)
		b.link.follow(ctx, changes)
	})
	return b, nil
}

func (b *Broker) runInBackground(task func(context.Context)) {
	ctx, stop := context.WithCancel(context.Background())
	b.stop = stop
	b.background.Go(func() { task(ctx) })
}

func (b *Broker) dial(extra []nats.Option) error {
	options, err := b.clientOptions()
	if err != nil {
		return err
	}
	b.conn, err = nats.Connect(b.opts.URL, append(options, extra...)...)
	if errors.Is(err, nats.ErrNoServers) && b.link.dialError() != nil {
		err = b.link.dialError()
	}
	if err != nil {
		return fmt.Errorf("connect to the broker: %w", err)
	}
	return b.openJetStream()
}

func (b *Broker) openJetStream() (err error) {
	b.js, err = jetstream.NewWithAPIPrefix(b.conn, b.APIPrefix(), jetstream.WithDefaultTimeout(RequestTimeout))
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
		// The client's own pings and write timeout would take a slow link for a dead one. keepAlive replaces both.
		nats.PingInterval(0),
		nats.FlusherTimeout(0),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { b.link.down(err) }),
		nats.ReconnectHandler(func(*nats.Conn) { b.link.reconnected() }),
		nats.ErrorHandler(b.logAsyncError),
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
	if o.TLSFirst {
		options = append(options, nats.TLSHandshakeFirst())
	}
	if o.InboxPrefix != "" {
		options = append(options, nats.CustomInboxPrefix(o.InboxPrefix))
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

func (b *Broker) logAsyncError(_ *nats.Conn, _ *nats.Subscription, err error) {
	if errors.Is(err, nats.ErrSlowConsumer) {
		return // the reader of that subscription deals with it
	}
	b.opts.Logger.Warn("the broker reports", "error", err)
}

// ForLeases returns a second connection to the same broker, on which a renewal does not wait behind events on a slow
// link. It returns b itself where there is no such link or no second connection is to be had. b closes it.
func (b *Broker) ForLeases() *Broker {
	b.secondOnce.Do(func() {
		if b.borrowed || b.host != nil {
			return
		}
		second, err := ConnectHosted(b.opts, nil)
		if err != nil {
			b.opts.Logger.Warn("no second connection to the broker, so leases share the first with the events", "error", err)
			return
		}
		second.link.setPartner(b.link)
		b.link.setPartner(second.link)
		b.second.Store(second)
	})
	return cmp.Or(b.second.Load(), b)
}

// Close ends the connection, and the embedded broker if this process hosts it.
func (b *Broker) Close() {
	b.secondOnce.Do(func() {}) // none is dialled from now on
	if second := b.second.Load(); second != nil {
		second.Close()
	}
	if b.stop != nil {
		b.stop()
	}
	b.background.Wait()
	if b.conn != nil && !b.borrowed {
		b.link.expectClose()
		b.conn.Close()
	}
	b.link.down(nats.ErrConnectionClosed)
	if b.host != nil {
		b.host.Close()
	}
}

// Conn returns the core connection.
func (b *Broker) Conn() *nats.Conn { return b.conn }

// JetStream returns the JetStream client.
func (b *Broker) JetStream() jetstream.JetStream { return b.js }

// APIPrefix begins the subjects of the JetStream API. It ends with a dot.
func (b *Broker) APIPrefix() string {
	switch {
	case b.opts.APIPrefix != "":
		return strings.TrimSuffix(b.opts.APIPrefix, ".") + "."
	case b.opts.Domain != "":
		return "$JS." + b.opts.Domain + ".API."
	}
	return jetstream.DefaultAPIPrefix
}

// Hosted reports whether the broker runs inside this process.
func (b *Broker) Hosted() bool { return b.host != nil }

// Borrowed reports whether the connection belongs to the caller of FromConn.
func (b *Broker) Borrowed() bool { return b.borrowed }

// Connected returns a context that ends when the present connection does. While there is none it has ended already.
func (b *Broker) Connected() context.Context { return b.link.context() }

// Reconnects counts the connections that replaced a lost one. Unlike the client's own count, it never waits for a write.
func (b *Broker) Reconnects() int64 { return b.link.reconnects.Load() }

// AtLeast reports whether the server is of a given version or later.
func (b *Broker) AtLeast(major, minor int) bool {
	return versionAtLeast(b.conn.ConnectedServerVersion(), major, minor)
}

func versionAtLeast(version string, major, minor int) bool {
	var haveMajor, haveMinor int
	_, err := fmt.Sscanf(strings.TrimPrefix(version, "v"), "%d.%d", &haveMajor, &haveMinor)
	return err == nil && (haveMajor > major || haveMajor == major && haveMinor >= minor)
}

// Sync puts all that a hosted broker has acknowledged on disk. Calls that overlap share a flush.
// An external broker's durability is its operator's choice.
func (b *Broker) Sync() error {
	if b.host == nil {
		return nil
	}
	if err := b.host.Sync(); err != nil {
		return fmt.Errorf("sync the embedded broker's data: %w", err)
	}
	return nil
}

// Explain adds the likely cause to a failed request's error, which may be nil: a lost connection, a full disk or a
// missing permission.
func (b *Broker) Explain(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, nats.ErrReconnectBufExceeded) {
		return ErrDisconnected // the client has no buffer, so this is what it says of every request during an outage
	}
	if b.host != nil {
		if full := b.host.CheckSpace(0); full != nil && !errors.Is(err, full) {
			return fmt.Errorf("%w (%w)", full, err)
		}
	}
	if errors.Is(err, context.DeadlineExceeded) && b.conn.IsConnected() {
		if last := b.conn.LastError(); errors.Is(last, nats.ErrPermissionViolation) {
			return fmt.Errorf("%w (the broker's last refusal: %w)", err, explainViolation(last))
		}
	}
	return err
}
