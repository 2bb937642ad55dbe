package sftp

import (
	"context"
	"fmt"
	"net"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sftpipe/sftpipe/internal/remote"
)

// overRoute connects directly, or through the proxy or the jump host, and runs handshake within connectTimeout. The
// connection stays open only if that succeeds.
func (s *Server) overRoute(ctx context.Context, handshake func(context.Context, net.Conn) error) error {
	limiter := handshakeLimiterFor(s.options.route())
	if !limiter.acquire(ctx, s.options.ConnectTimeout) {
		return s.timeoutError(ctx)
	}
	answered := true
	defer func() { limiter.release(answered) }()

	dial := s.dialTCP
	if s.jump != nil {
		client, err := s.jump.logInAsJumpHost(ctx)
		if err != nil {
			return fmt.Errorf("jump host %s: %w", s.jump.options.Addr, err)
		}
		dial = func(ctx context.Context) (net.Conn, error) { return dialThrough(ctx, client, s.options.Addr) }
	}

	limited, cancel := context.WithTimeout(ctx, s.options.ConnectTimeout)
	defer cancel()
	conn, err := dial(limited)
	if err != nil {
		// A dialer may notice the deadline before the context does.
		deadline, _ := limited.Deadline()
		answered = limited.Err() == nil && time.Now().Before(deadline)
		err = connectionError(err)
	} else {
		// Only closing the connection interrupts a handshake.
		stop := context.AfterFunc(limited, func() { _ = conn.Close() })
		err = handshake(limited, conn)
		answered = stop()
		if err != nil {
			_ = conn.Close()
		}
	}
	if !answered {
		return s.timeoutError(ctx)
	}
	return err
}

func (s *Server) timeoutError(ctx context.Context) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("%w: timed out with no session after %v (connectTimeout)", remote.ErrConnection, s.options.ConnectTimeout)
}

func (s *Server) dialTCP(ctx context.Context) (net.Conn, error) {
	if s.proxy != nil {
		return dialProxy(ctx, s.proxy, s.options.Addr)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", s.options.Addr)
}

func (s *Server) logInAsJumpHost(ctx context.Context) (*ssh.Client, error) {
	var client *ssh.Client
	err := s.logIn(ctx, func(c *ssh.Client, _ ssh.PublicKey) error {
		client = c
		return nil
	})
	return client, err
}

// dialThrough has a jump host connect to addr. It owns the jump host's client, also if it fails.
func dialThrough(ctx context.Context, jump *ssh.Client, addr string) (net.Conn, error) {
	conn, err := jump.DialContext(ctx, "tcp", addr)
	if err != nil {
		_ = jump.Close()
		return nil, fmt.Errorf("the jump host did not forward the connection: %w", err)
	}
	return forwarded{Conn: conn, jump: jump}, nil
}

// forwarded is a connection through a jump host.
type forwarded struct {
	net.Conn
	jump *ssh.Client
}

// Close closes the socket to the jump host. Closing only the channel would wait for an answer over a dead link.
func (f forwarded) Close() error { return f.jump.Close() }
