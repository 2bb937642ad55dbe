package broker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
)

// ErrDisconnected is the cause with which the context of a connection ends.
var ErrDisconnected = errors.New("no connection to the broker")

// link dials for the NATS client and follows the life of its connection.
type link struct {
	mu      sync.Mutex // guards all below
	socket  net.Conn
	dialErr error
	ctx     context.Context
	cancel  context.CancelCauseFunc
}

func newLink() *link {
	l := &link{}
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	return l
}

// Dial implements nats.CustomDialer.
func (l *link) Dial(network, address string) (net.Conn, error) {
	conn, err := net.DialTimeout(network, address, RequestTimeout)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.dialErr = err; err != nil {
		return nil, err
	}
	l.socket = conn
	// What a cut network has kept back must die with the socket. The kernel would go on sending it for minutes.
	setLinger(conn, 0)
	return brittle{conn}, nil
}

func setLinger(conn net.Conn, seconds int) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(seconds) // fails only on a socket that is closed
	}
}

// expectClose lets the socket end in the ordinary way, so that the server does not note a reset.
func (l *link) expectClose() {
	l.mu.Lock()
	defer l.mu.Unlock()
	setLinger(l.socket, -1)
}

func (l *link) dialError() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.dialErr
}

func (l *link) up() {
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

// drop closes the socket under the client, which needs no lock that a blocked write could hold.
func (l *link) drop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.socket != nil {
		_ = l.socket.Close()
	}
}

// brittle closes a socket on which a write has failed. The client would go on writing after a timeout, and the server
// would take those bytes for the rest of the message that was cut.
type brittle struct{ net.Conn }

func (c brittle) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if err != nil {
		_ = c.Close()
	}
	return n, err
}
