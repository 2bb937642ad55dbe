package sftptest

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func linked(t *testing.T, rtt time.Duration) (l *Link, client, server net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	l = StartLink(t, listener.Addr().String(), rtt)
	client, err = net.Dial("tcp", l.Addr)
	check(t, err)
	server, err = listener.Accept()
	check(t, err)
	t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	check(t, pass(client, server, time.Minute))
	return l, client, server
}

func pass(from, to net.Conn, timeout time.Duration) error {
	_, _ = from.Write([]byte("x"))
	_ = to.SetReadDeadline(time.Now().Add(timeout))
	_, err := to.Read(make([]byte, 1))
	return err
}

func TestLinkDelaysAndCounts(t *testing.T) {
	began := time.Now()
	l, client, server := linked(t, 40*time.Millisecond)
	check(t, pass(server, client, time.Minute))
	if took := time.Since(began); took < 40*time.Millisecond || l.Sent() != 1 || l.Received() != 1 || l.Open() != 1 {
		t.Errorf("took %v, sent %d, received %d, %d open", took, l.Sent(), l.Received(), l.Open())
	}
}

func TestHeldBytesOutliveTheirSender(t *testing.T) {
	l, client, server := linked(t, 0)
	l.Hold(true)
	if err := pass(client, server, 20*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("held read: %v", err)
	}
	check(t, client.Close())
	l.Hold(false)
	check(t, server.SetReadDeadline(time.Time{}))
	if late, err := io.ReadAll(server); string(late) != "x" {
		t.Errorf("got %q, %v", late, err)
	}
}

func TestFreezeIsSilentAndCutIsNot(t *testing.T) {
	l, client, server := linked(t, 0)
	l.Freeze()
	if err := pass(server, client, 20*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("frozen read: %v", err)
	}
	l.Cut()
	if err := pass(server, client, time.Minute); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("cut read: %v", err)
	}
}
