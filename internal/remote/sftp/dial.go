package sftp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/terminal"
)

// mismatchError is a connection failure that dialling again cannot mend: the two sides share no algorithm.
type mismatchError struct{ *ssh.AlgorithmNegotiationError }

func (e *mismatchError) Unwrap() error { return remote.ErrConnection }

func (e *mismatchError) Error() string {
	text := fmt.Sprintf("%v: no common algorithm for %s: the server offers %s",
		remote.ErrConnection, e.What, terminal.Line(strings.Join(e.RequestedAlgorithms, ", ")))
	if option := algorithmOption(e.AlgorithmNegotiationError); option != "" {
		text += "; name one of them in " + option
	}
	return text
}

// dial makes one attempt to connect.
func (s *Server) dial(ctx context.Context) (*Conn, error) {
	e, err := s.trust.expect(ctx)
	if err != nil {
		return nil, err
	}
	var c *Conn
	err = eachKeyType(e, s.algorithms.HostKeys, func(algorithms []string) (offered ssh.PublicKey, err error) {
		c, offered, err = s.logIn(ctx, e, algorithms)
		return offered, err
	})
	return c, err
}

// eachKeyType calls try until a host key is accepted. A fingerprint does not tell its key's type, so with one
// configured each of the server's keys must be seen before the server is refused.
func eachKeyType(e *expectation, allowed []string, try func(algorithms []string) (ssh.PublicKey, error)) error {
	var first error
	for algorithms := e.algorithms(allowed); len(algorithms) > 0; {
		offered, err := try(algorithms)
		if _, exhausted := errors.AsType[*mismatchError](err); exhausted && first != nil {
			break
		}
		if _, refused := errors.AsType[*remote.HostKeyError](err); !refused || len(e.fingerprints) == 0 {
			return err
		}
		if first == nil {
			first = err
		}
		algorithms = slices.DeleteFunc(algorithms, func(name string) bool {
			return keyType(name) == offered.Type() || isCertificate(name)
		})
	}
	return first
}

func (s *Server) logIn(ctx context.Context, e *expectation, algorithms []string) (c *Conn, offered ssh.PublicKey, err error) {
	err = s.overTCP(ctx, func(ctx context.Context, tcp net.Conn) error {
		verdict := make(chan hostKeyVerdict, 1)
		config := s.config(algorithms, verdict, func(key ssh.PublicKey) error { return e.check(ctx, key) })
		attempt := login{user: s.options.Username}
		attempt.configure(config, s.signer, s.options.Password)
		client, channels, requests, err := ssh.NewClientConn(tcp, s.options.Addr, config)
		if err == nil {
			c, err = newConn(ssh.NewClient(client, channels, requests), s.options, &s.openLimit)
			return err
		}
		select {
		case v := <-verdict:
			if offered = v.key; v.err != nil {
				return v.err
			}
		default:
		}
		if refused := attempt.refusal(err); refused != nil {
			return refused
		}
		return handshakeError(err)
	})
	if err != nil && c != nil { // the time ran out at the last moment
		c.close()
		c = nil
	}
	return c, offered, err
}

// peek returns the server's trusted key, or else the first that it offers, and leaves before logging in.
func (s *Server) peek(ctx context.Context, e *expectation) (ssh.PublicKey, error) {
	var found ssh.PublicKey
	err := eachKeyType(e, s.algorithms.HostKeys, func(algorithms []string) (offered ssh.PublicKey, err error) {
		verdict := make(chan hostKeyVerdict, 1)
		err = s.overTCP(ctx, func(_ context.Context, tcp net.Conn) error {
			config := s.config(algorithms, verdict, func(ssh.PublicKey) error { return errors.New("only looking") })
			_, _, _, err := ssh.NewClientConn(tcp, s.options.Addr, config)
			return handshakeError(err)
		})
		if len(verdict) == 0 {
			return nil, err
		}
		offered = (<-verdict).key
		refused := e.refusal(offered)
		if refused == nil || found == nil {
			found = offered
		}
		if refused != nil {
			return offered, refused
		}
		return offered, nil
	})
	if found != nil {
		return found, nil
	}
	return nil, err
}

// hostKeyVerdict carries the outcome of the host key check out of the library's goroutine.
type hostKeyVerdict struct {
	key ssh.PublicKey
	err error
}

func (s *Server) config(algorithms []string, verdict chan<- hostKeyVerdict, check func(ssh.PublicKey) error) *ssh.ClientConfig {
	o := s.options
	return &ssh.ClientConfig{
		Config:            ssh.Config{Ciphers: s.algorithms.Ciphers, KeyExchanges: s.algorithms.KeyExchanges, MACs: s.algorithms.MACs},
		ClientVersion:     "SSH-2.0-sftpipe",
		HostKeyAlgorithms: algorithms,
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			err := check(key)
			select {
			case verdict <- hostKeyVerdict{key, err}:
			default: // a later key exchange on the same connection
			}
			return err
		},
		BannerCallback: func(banner string) error {
			o.Logger.Log(context.Background(), o.BannerLevel, "server banner", "server", o.Addr, "text", terminal.Line(strings.TrimSpace(banner)))
			return nil
		},
	}
}

// overTCP dials and runs handshake, all within connectTimeout. The socket stays open only if it succeeds.
func (s *Server) overTCP(ctx context.Context, handshake func(context.Context, net.Conn) error) error {
	limiter := handshakeLimiterFor(s.options.Addr)
	if !limiter.acquire(ctx, s.options.ConnectTimeout) {
		return s.timeoutError(ctx)
	}
	limited, cancel := context.WithTimeout(ctx, s.options.ConnectTimeout)
	defer cancel()
	defer func() { limiter.release(limited.Err() == nil) }()
	tcp, err := new(net.Dialer).DialContext(limited, "tcp", s.options.Addr)
	if err != nil {
		timeout, ok := errors.AsType[net.Error](err)
		if !ok || !timeout.Timeout() {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return connectionError(err)
		}
	} else {
		// Only closing the socket interrupts a handshake.
		inTime := context.AfterFunc(limited, func() { _ = tcp.Close() })
		if err = handshake(limited, tcp); err != nil {
			_ = tcp.Close()
		}
		if inTime() {
			return err
		}
	}
	return s.timeoutError(ctx)
}

func (s *Server) timeoutError(ctx context.Context) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("%w: timed out with no session after %v (connectTimeout)", remote.ErrConnection, s.options.ConnectTimeout)
}

func handshakeError(err error) error {
	if mismatch, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok {
		return &mismatchError{mismatch}
	}
	return connectionError(err)
}
