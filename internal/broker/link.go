package broker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

// ErrDisconnected is the cause with which the context of a connection ends.
var ErrDisconnected = errors.New("no connection to the broker")

// link dials for the NATS client and follows the state of its connection.
type link struct {
	created    time.Time
	lastRead   atomic.Int64 // nanoseconds since created
	reconnects atomic.Int64
	// uploading counts the bytes of large messages that are sent and not yet acknowledged.
	uploading atomic.Int64

	mu      sync.Mutex // guards all below
	socket  net.Conn
	dialErr error
	ctx     context.Context
	cancel  context.CancelCauseFunc
	partner *link // the other connection to the same broker, which is dropped with this one
}

func newLink() *link {
	l := &link{created: time.Now()}
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	return l
}

// Dial implements nats.CustomDialer.
func (l *link) Dial(network, address string) (net.Conn, error) {
	conn, err := net.DialTimeout(network, address, RequestTimeout)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dialErr = err
	if err != nil {
		return nil, err
	}
	l.socket = conn
	// Unsent bytes must be discarded with the socket. After a cut, the kernel would keep sending them for minutes.
	setLinger(conn, 0)
	return watchedConn{conn, l}, nil
}

func setLinger(conn net.Conn, seconds int) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(seconds) // fails only on a socket that is closed
	}
}

// expectClose lets the socket end in the ordinary way, so that the server does not log a reset. It also ends a write
// that is blocked, which would keep the client from closing.
func (l *link) expectClose() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.socket != nil {
		setLinger(l.socket, -1)
		_ = l.socket.SetWriteDeadline(time.Now().Add(time.Second)) // fails only on a socket that is closed
	}
}

func (l *link) dialError() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.dialErr
}

// follow takes the state from a connection that the caller has dialled.
func (l *link) follow(ctx context.Context, changes <-chan nats.Status) {
	for {
		select {
		case <-ctx.Done():
			return
		case status, open := <-changes:
			if status == nats.CONNECTED {
				l.reconnected()
			} else {
				l.down(nil)
			}
			if !open {
				return
			}
		}
	}
}

func (l *link) reconnected() {
	l.reconnects.Add(1)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		l.ctx, l.cancel = context.WithCancelCause(context.Background())
	}
}

func (l *link) down(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if cause == nil {
		l.cancel(ErrDisconnected)
	} else {
		l.cancel(fmt.Errorf("%w: %w", ErrDisconnected, cause))
	}
}

func (l *link) context() context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ctx
}

func (l *link) setPartner(partner *link) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.partner = partner
}

// drop closes the socket under the client, which needs no lock that a blocked write could hold. What has silenced this
// connection has most likely silenced its partner too.
func (l *link) drop() {
	if partner := l.closeSocket(); partner != nil {
		partner.closeSocket()
	}
}

func (l *link) closeSocket() (partner *link) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.socket != nil {
		_ = l.socket.Close() // it may be closed already
	}
	return l.partner
}

func (l *link) sinceLastRead() time.Duration {
	return time.Since(l.created) - time.Duration(l.lastRead.Load())
}

// uploadTime is how long the large messages in flight may take to reach the server.
func (l *link) uploadTime() time.Duration {
	return time.Duration(l.uploading.Load()) * (time.Second / slowestUpload)
}

// watchedConn notes when bytes arrive.
type watchedConn struct {
	net.Conn
	link *link
}

func (c watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.link.lastRead.Store(int64(time.Since(c.link.created)))
	return n, err
}

// Write closes the socket if it fails. The client could keep writing, and the server would take those bytes for the
// rest of the message that was cut.
func (c watchedConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if err != nil {
		_ = c.Close() // the write's error is the one to report
	}
	return n, err
}
