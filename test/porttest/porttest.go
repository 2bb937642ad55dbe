// Package porttest gives tests loopback addresses at which a server can stop and start again.
package porttest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
	"time"
)

// Reserve returns a free address that stays the test's while nothing listens there. Its port is below those that the
// kernel hands out, and a UDP socket on it keeps other tests away, in any process.
func Reserve(t testing.TB) string {
	t.Helper()
	var err error
	for range 1000 {
		addr := fmt.Sprint("127.0.0.1:", 12000+rand.IntN(20000))
		var claim net.PacketConn
		if claim, err = net.ListenPacket("udp", addr); err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		var listener net.Listener
		if listener, err = net.Listen("tcp", addr); err == nil {
			_ = listener.Close()
			AwaitClosed(t, addr)
			return addr
		}
	}
	t.Fatalf("no free port: %v", err)
	return ""
}

// AwaitClosed returns once a listener that was closed is gone. A process that another test is starting holds a copy of
// it for a moment, and until then the address is in use.
func AwaitClosed(t testing.TB, addr string) {
	t.Helper()
	for began := time.Now(); time.Since(began) < time.Minute; time.Sleep(time.Millisecond) {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return
		}
		_ = conn.Close()
	}
	t.Fatalf("something still listens at %s", addr)
}
