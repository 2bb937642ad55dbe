package sftp

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sftpipe/sftpipe/internal/remote"
)

// Servers lock an account after a few refused logins, so the pause after one doubles from the first to the last.
const (
	firstLoginPause = 2 * time.Minute
	lastLoginPause  = 32 * time.Minute
)

// Server is one workflow's way to one SFTP server. It holds at most one connection and is safe for concurrent use.
type Server struct {
	options    Options
	algorithms ssh.Algorithms
	signer     ssh.Signer
	trust      *trust
	now        func() time.Time
	reconnects atomic.Int64
	openLimit  atomic.Int64 // what its connections have learned

	// dialling is a lock that a context can give up on. It guards the fields below it.
	dialling   chan struct{}
	refused    error
	loginPause time.Duration
	nextLogin  time.Time

	mu   sync.Mutex // guards conn
	conn *Conn
}

// New checks the options as [Options.Validate] does. It does not dial.
func New(o Options) (*Server, error) {
	s, f := o.server()
	if len(f.errs) > 0 {
		return nil, errors.Join(f.errs...)
	}
	return s, nil
}

// Connect returns the live connection, and dials if there is none. The connection outlives ctx.
//
// A dial that ends in [remote.ErrConnection] is repeated MaximumReconnectAttempts times. A refused host key or login is not,
// and after a refused login Connect fails at once for some minutes.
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
	if s.now().Before(s.nextLogin) {
		return nil, s.refused
	}
	c, err := s.redial(ctx)
	if err != nil {
		if errors.Is(err, remote.ErrConnection) {
			err = &remote.DialError{Err: err}
		}
		err = fmt.Errorf("connect to %s: %w", s.options.Addr, err)
		if errors.Is(err, remote.ErrLogin) {
			s.loginPause = min(max(2*s.loginPause, firstLoginPause), lastLoginPause)
			s.nextLogin = s.now().Add(s.loginPause)
			s.refused = fmt.Errorf("%w; no new attempt for %.0f minutes, lest the account be locked", err, s.loginPause.Minutes())
			return nil, s.refused
		}
		return nil, err
	}
	s.loginPause = 0
	if lost := s.swap(c); lost != nil {
		s.reconnects.Add(1)
		lost.close()
	}
	return c, nil
}

func (s *Server) redial(ctx context.Context) (*Conn, error) {
	for attempt := 0; ; attempt++ {
		c, err := s.dial(ctx)
		_, hopeless := errors.AsType[*mismatchError](err)
		if !errors.Is(err, remote.ErrConnection) || hopeless || attempt == s.options.MaximumReconnectAttempts {
			return c, err
		}
		s.options.Logger.Debug("dialling again", "server", s.options.Addr, "error", err)
		select {
		case <-time.After(s.options.ReconnectDelay):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Disconnect closes the connection, if there is one, and waits for its goroutines. Calls still using it end with
// [remote.ErrConnection]. A later Connect dials anew.
func (s *Server) Disconnect() {
	if c := s.swap(nil); c != nil {
		c.close()
	}
}

// Reconnects counts the connections that replaced a lost one. Dialling after Disconnect does not count.
func (s *Server) Reconnects() int64 { return s.reconnects.Load() }

// MaxOpenFiles implements remote.Server.
func (s *Server) MaxOpenFiles() int { return int(s.openLimit.Load()) }

func (s *Server) live() *Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn == nil || s.conn.Err() != nil {
		return nil
	}
	return s.conn
}

func (s *Server) swap(c *Conn) (old *Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old, s.conn = s.conn, c
	return old
}
