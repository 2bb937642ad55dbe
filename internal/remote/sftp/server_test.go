package sftp

import (
	"context"
	"io"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/pkg/sftp"

	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

func TestOneConnectionIsSharedAndReplaced(t *testing.T) {
	sftptest.Each(t, func(t *testing.T, s *sftptest.Server) {
		server := newServer(t, optionsFor(s))
		conns := make([]remote.Conn, 4)
		var callers sync.WaitGroup
		for i := range conns {
			callers.Go(func() { conns[i], _ = server.Connect(t.Context()) })
		}
		callers.Wait()
		wantEqual(t, "dials", s.Accepted(), 1)
		wantEqual(t, "connection", conns[0], conns[3])

		s.Restart()
		_, err := conns[0].Stat(t.Context(), ".")
		wantError(t, err, remote.ErrConnection)
		c, err := server.Connect(t.Context())
		check(t, err)
		wantEqual(t, "reconnects", server.Reconnects(), 1)

		server.Disconnect()
		_, err = c.List(t.Context(), ".")
		wantError(t, err, remote.ErrConnection)
		_, err = server.Connect(t.Context())
		check(t, err)
		wantEqual(t, "reconnects", server.Reconnects(), 1)
	})
}

func TestReconnectAttemptsAndDelay(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{})
	o := optionsFor(s)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	dials := make(chan time.Time, 10)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			dials <- time.Now()
			_ = conn.Close()
		}
	}()
	o.Addr, o.MaximumReconnectAttempts, o.ReconnectDelay = listener.Addr().String(), 2, 30*time.Millisecond
	wantError(t, tryLogin(t, o), remote.ErrConnection, o.Addr)
	wantEqual(t, "dials", len(dials), 3)
	if first, second := <-dials, <-dials; second.Sub(first) < o.ReconnectDelay {
		t.Errorf("dialled again after %v", second.Sub(first))
	}

	o.ReconnectDelay = time.Hour
	brief, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	defer cancel()
	_, err = newServer(t, o).Connect(brief)
	wantError(t, err, context.DeadlineExceeded)
}

func TestConnectTimeoutCoversTheHandshake(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer silent.Close()
	o := Options{Addr: silent.Addr().String(), Username: "u", ConnectTimeout: 30 * time.Millisecond}
	wantError(t, tryLogin(t, o), remote.ErrConnection, "connectTimeout")
}

func TestRefusedLoginIsNotTriedAgainSoon(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{})
	server := newServer(t, Options{Addr: s.Addr, Username: s.User, Password: "wrong", MaximumReconnectAttempts: 3})
	for _, step := range []struct{ minutes, dials int }{{0, 1}, {1, 1}, {1, 2}, {3, 2}, {1, 3}} {
		server.refusal.until = server.refusal.until.Add(-time.Duration(step.minutes) * time.Minute)
		_, err := server.Connect(t.Context())
		wantError(t, err, remote.ErrLogin, "minutes")
		wantEqual(t, "dials", s.Accepted(), step.dials)
	}
}

func TestGatewayThatLostItsServerEndsTheConnection(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{})
	s.OnRequest(func(sftptest.Request) error { return sftp.ErrSSHFxConnectionLost })
	wantError(t, tryLogin(t, optionsFor(s)), remote.ErrConnection)
}

func TestSoTimeout(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{})
	s.Put("a", noise(longFile))
	o := optionsFor(s)
	o.SoTimeout, o.ServerAliveInterval, o.ServerAliveCountMax = 200*time.Millisecond, 20*time.Millisecond, 1000
	c := connect(t, o)

	r := open(t, c, "a")
	_, err := r.Read(make([]byte, 1))
	check(t, err)
	eventually(t, "a stalled reader holds no slot", func() bool { return len(c.slots) == 0 })
	time.Sleep(2 * o.SoTimeout)
	_, err = io.Copy(io.Discard, r)
	check(t, err)

	stall(s, sftptest.Stat) // keep-alives are still answered
	_, err = c.Stat(t.Context(), "a")
	wantError(t, err, remote.ErrConnection, "stat a", "soTimeout")
}

func TestKeepAlivesFindADeadLink(t *testing.T) {
	sftptest.Each(t, func(t *testing.T, s *sftptest.Server) {
		t.Parallel()
		link := sftptest.StartLink(t, s.Addr, 0)
		o := optionsFor(s)
		o.Addr = link.Addr
		quiet := connect(t, o)
		o.ServerAliveInterval, o.ServerAliveCountMax = 25*time.Millisecond, 10
		c := connect(t, o)
		time.Sleep(14 * o.ServerAliveInterval)
		check(t, c.Err())
		link.Freeze()
		<-c.Done()
		wantError(t, c.Err(), remote.ErrConnection, "serverAliveCountMax")
		check(t, quiet.Err())
	})
}

func TestHandshakesToOneAddressAreLimited(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer silent.Close()
	ctx, cancel := context.WithCancel(t.Context())
	var workflows sync.WaitGroup
	defer workflows.Wait()
	defer cancel()
	o := Options{Addr: silent.Addr().String(), Username: "u", ConnectTimeout: time.Hour}
	for range maxHandshakes {
		server := newServer(t, o)
		workflows.Go(func() { _, _ = server.Connect(ctx) })
		conn, err := silent.Accept()
		check(t, err)
		defer conn.Close()
	}
	o.ConnectTimeout = 30 * time.Millisecond
	wantError(t, tryLogin(t, o), remote.ErrConnection, "connectTimeout")
	check(t, silent.(*net.TCPListener).SetDeadline(time.Now().Add(10*time.Millisecond)))
	_, err = silent.Accept()
	wantError(t, err, os.ErrDeadlineExceeded)
}
