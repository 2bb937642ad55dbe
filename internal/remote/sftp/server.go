package sftp

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sftpipe/sftpipe/internal/backoff"
	"github.com/sftpipe/sftpipe/internal/remote"
)

// loginBackoff is long because servers lock an account after a few refused logins.
var loginBackoff = backoff.Policy{First: 2 * time.Minute, Max: 32 * time.Minute}

// Server implements remote.Server for one SFTP server.
type Server struct {
	options    Options
	algorithms ssh.Algorithms
	trust      *trust
	proxy      *url.URL // nil if there is none
	jump       *Server  // likewise; it only ever logs in

	reconnects atomic.Int64
	habits     habits

	dialling chan struct{} // a lock that a context can give up on; it guards refusal
	refusal  loginRefusal

	mu   sync.Mutex // guards conn
	conn *Conn
}

// loginRefusal is the latest of some refused logins in a row.
type loginRefusal struct {
	count       int
	err         error
	until       time.Time
	credentials []credentials
}

// New checks the options as [Options.Validate] does. It does not dial.
func New(o Options) (*Server, error) {
	var f findings
	s := o.server(&f)
	if len(f.errs) > 0 {
		return nil, errors.Join(f.errs...)
	}
	return s, nil
}

// Connect implements remote.Server.
//
// A dial that ends in remote.ErrConnection is repeated MaximumReconnectAttempts times. A refused host key or login is
// not. After a refused login Connect fails at once for some minutes, unless a key or password file changes.
func (s *Server) Connect(ctx context.Context) (remote.Conn, error) {
	if c := s.live(); c != nil {
		return c, nil
	}
	select {
	case s.dialling <- struct{}{}:
		defer func() { <-s.dialling }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if c := s.live(); c != nil {
		return c, nil
	}
	current := s.currentCredentials()
	if time.Now().Before(s.refusal.until) && slices.Equal(current, s.refusal.credentials) {
		return nil, s.refusal.err
	}
	c, err := s.redial(ctx)
	if err != nil {
		return nil, s.failed(err, current)
	}
	s.refusal = loginRefusal{}
	if lost := s.swap(c); lost != nil {
		s.reconnects.Add(1)
		lost.close()
	}
	return c, nil
}

// currentCredentials returns those for the server and for its jump host.
func (s *Server) currentCredentials() []credentials {
	var all []credentials
	for hop := s; hop != nil; hop = hop.jump {
		read, _ := hop.options.readCredentials() // the login reports a file that cannot be read
		all = append(all, read)
	}
	return all
}

func (s *Server) redial(ctx context.Context) (*Conn, error) {
	for attempt := 0; ; attempt++ {
		c, err := s.dial(ctx)
		_, permanent := errors.AsType[*mismatchError](err)
		if !errors.Is(err, remote.ErrConnection) || permanent || attempt == s.options.MaximumReconnectAttempts {
			return c, err
		}
		s.options.Logger.Debug("dialling again", "server", s.options.Addr, "error", err)
		if err := backoff.Sleep(ctx, s.options.ReconnectDelay); err != nil {
			return nil, err
		}
	}
}

// failed returns the error for Connect, and starts the pause after a refused login.
func (s *Server) failed(err error, presented []credentials) error {
	if errors.Is(err, remote.ErrConnection) {
		err = &remote.DialError{Err: err}
	}
	err = fmt.Errorf("connect to %s: %w", s.options.Addr, err)
	if !errors.Is(err, remote.ErrLogin) {
		return err
	}
	count := s.refusal.count + 1
	pause := loginBackoff.Delay(count)
	err = fmt.Errorf("%w; a running workflow waits %.0f minutes before it tries again, so that the account is not locked", err, pause.Minutes())
	s.refusal = loginRefusal{count: count, err: err, until: time.Now().Add(pause), credentials: presented}
	return err
}

// Disconnect implements remote.Server. It waits for the connection's goroutines.
func (s *Server) Disconnect() {
	if c := s.swap(nil); c != nil {
		c.close()
	}
}

// Reconnects implements remote.Server. Dialling after Disconnect does not count.
func (s *Server) Reconnects() int64 { return s.reconnects.Load() }

// MaxOpenFiles implements remote.Server.
func (s *Server) MaxOpenFiles() int { return int(s.habits.openLimit.Load()) }

func (s *Server) live() *Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn == nil || s.conn.Err() != nil {
		return nil
	}
	return s.conn
}

func (s *Server) swap(c *Conn) *Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.conn
	s.conn = c
	return old
}
