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

// mismatchError is a connection failure that dialling again cannot fix: the two sides share no algorithm.
type mismatchError struct{ *ssh.AlgorithmNegotiationError }

func (e *mismatchError) Unwrap() error { return remote.ErrConnection }

func (e *mismatchError) Error() string {
	offers := terminal.Line(strings.Join(e.RequestedAlgorithms, ", "))
	text := fmt.Sprintf("%v: no common algorithm for %s: the server offers %s", remote.ErrConnection, e.What, offers)
	if option := algorithmOption(e.AlgorithmNegotiationError); option != "" {
		text += "; name one of them in " + option
	}
	return text
}

// dial makes one attempt to connect.
func (s *Server) dial(ctx context.Context) (*Conn, error) {
	var c *Conn
	var hostKey ssh.PublicKey
	err := s.logIn(ctx, func(client *ssh.Client, offered ssh.PublicKey) (err error) {
		hostKey = offered
		c, err = newConn(client, s.options, &s.habits)
		return err
	})
	if err == nil {
		c.hostKey = ssh.FingerprintSHA256(plainKey(hostKey))
		return c, nil
	}
	if c != nil { // the time ran out at the last moment
		c.close()
	}
	return nil, err
}

// logIn connects, checks the host key and logs in. It then calls use, still within connectTimeout.
func (s *Server) logIn(ctx context.Context, use func(client *ssh.Client, hostKey ssh.PublicKey) error) error {
	read, err := s.options.readCredentials()
	if err != nil {
		return unusable(err)
	}
	signers, err := s.options.signers(read, s.algorithms.PublicKeyAuths)
	if err != nil {
		return unusable(err)
	}
	trusted, err := s.trust.load(ctx)
	if err != nil {
		return err
	}
	return eachKeyType(trusted, s.algorithms.HostKeys, func(h *handshake) error {
		return s.overRoute(ctx, func(ctx context.Context, conn net.Conn) error {
			config := s.config(h, func(key ssh.PublicKey) error { return trusted.check(ctx, key) })
			attempt := login{user: s.options.Username, password: read.password, signers: signers}
			attempt.configure(config)
			client, channels, requests, err := ssh.NewClientConn(conn, s.options.Addr, config)
			if err == nil {
				offered, _ := h.hostKey()
				return use(ssh.NewClient(client, channels, requests), offered)
			}
			if _, refused := h.hostKey(); refused != nil {
				return refused
			}
			if refused := attempt.refusal(err); refused != nil {
				return refused
			}
			return handshakeError(err)
		})
	})
}

// fetchHostKey returns the server's trusted key, or else the first that it offers, and leaves before logging in.
func (s *Server) fetchHostKey(ctx context.Context, trusted *trustedKeys) (ssh.PublicKey, error) {
	var found ssh.PublicKey
	err := eachKeyType(trusted, s.algorithms.HostKeys, func(h *handshake) error {
		err := s.overRoute(ctx, func(_ context.Context, conn net.Conn) error {
			config := s.config(h, func(ssh.PublicKey) error { return errors.New("no login is wanted") })
			_, _, _, err := ssh.NewClientConn(conn, s.options.Addr, config)
			return handshakeError(err)
		})
		offered, _ := h.hostKey()
		if offered == nil {
			return err
		}
		refused := trusted.refusal(offered)
		if refused == nil || found == nil {
			found = offered
		}
		if refused != nil {
			return refused
		}
		return nil
	})
	if found != nil {
		return found, nil
	}
	return nil, err
}

// handshake is one SSH handshake. It carries the outcome of the host key check out of the library's goroutine.
type handshake struct {
	hostKeyAlgorithms []string
	checked           chan struct{} // closed once offered and refused are set
	offered           ssh.PublicKey
	refused           error
}

// hostKey returns the key that the server offered, if the handshake got that far, and why it was refused.
func (h *handshake) hostKey() (offered ssh.PublicKey, refused error) {
	if !isClosed(h.checked) {
		return nil, nil
	}
	return h.offered, h.refused
}

// eachKeyType calls try until a host key is accepted. A fingerprint does not tell its key's type, so with one
// configured each of the server's keys must be seen before the server is refused.
func eachKeyType(trusted *trustedKeys, allowed []string, try func(*handshake) error) error {
	var first error
	for algorithms := trusted.algorithms(allowed); len(algorithms) > 0; {
		h := &handshake{hostKeyAlgorithms: algorithms, checked: make(chan struct{})}
		err := try(h)
		if _, exhausted := errors.AsType[*mismatchError](err); exhausted && first != nil {
			break
		}
		offered, _ := h.hostKey()
		_, refused := errors.AsType[*remote.HostKeyError](err)
		if !refused || offered == nil || len(trusted.fingerprints) == 0 {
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

func (s *Server) config(h *handshake, check func(ssh.PublicKey) error) *ssh.ClientConfig {
	o := s.options
	return &ssh.ClientConfig{
		Config:            ssh.Config{Ciphers: s.algorithms.Ciphers, KeyExchanges: s.algorithms.KeyExchanges, MACs: s.algorithms.MACs},
		ClientVersion:     "SSH-2.0-sftpipe",
		HostKeyAlgorithms: h.hostKeyAlgorithms,
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			err := check(key)
			if !isClosed(h.checked) { // else this is a later key exchange on the same connection
				h.offered = key
				h.refused = err
				close(h.checked)
			}
			return err
		},
		BannerCallback: func(banner string) error {
			text := terminal.Line(strings.TrimSpace(banner))
			o.Logger.Log(context.Background(), o.BannerLevel, "server banner", "server", o.Addr, "text", text)
			return nil
		},
	}
}

func handshakeError(err error) error {
	if mismatch, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok {
		return &mismatchError{mismatch}
	}
	return connectionError(err)
}
