//go:build unix

package rig

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// FreeAddr returns a loopback address for another process to listen on, which stays the test's while that process is down.
// Its port is below those that the kernel hands out, and a UDP socket on it keeps other tests away, in any package.
func FreeAddr(t testing.TB) string {
	t.Helper()
	var err error
	for range 1000 {
		addr := fmt.Sprint("127.0.0.1:", 12000+rand.IntN(20000))
		var claim net.PacketConn
		if claim, err = net.ListenPacket("udp", addr); err != nil {
			continue
		}
		t.Cleanup(func() { check(t, claim.Close()) })
		var listener net.Listener
		if listener, err = net.Listen("tcp", addr); err == nil {
			check(t, listener.Close())
			return addr
		}
	}
	t.Fatalf("no free port: %v", err)
	return ""
}
