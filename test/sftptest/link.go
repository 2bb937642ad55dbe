package sftptest

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Link stands between a client and a TCP server on loopback, as a network does: with a delay, and with faults on
// demand. Faults strike the connections that are open; later ones work. Any protocol can pass, NATS too.
type Link struct {
	Addr string // where clients connect

	delay          time.Duration // each way
	sent, received atomic.Int64
	cutAt          atomic.Int64
	perByte        atomic.Int64 // nanoseconds

	mu      sync.Mutex // guards flows and their fields
	changed *sync.Cond // a flow was released or ended
	flows   map[*flow]struct{}
}

// flow is one connection through a link.
type flow struct {
	end          context.CancelFunc
	frozen, held bool
}

// StartLink starts a link to target that adds rtt to each round trip.
func StartLink(t testing.TB, target string, rtt time.Duration) *Link {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	l := &Link{Addr: listener.Addr().String(), delay: rtt / 2, flows: map[*flow]struct{}{}}
	l.changed = sync.NewCond(&l.mu)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { l.carry(ctx, client, target) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		cancel()
		running.Wait()
	})
	return l
}

// Cut closes the open connections at both ends, and loses what was on its way.
func (l *Link) Cut() { l.alter(func(f *flow) { f.end() }) }

// CutAfter has the link cut once, when the server has sent n more bytes.
func (l *Link) CutAfter(n int64) { l.cutAt.Store(l.received.Load() + n) }

// Freeze makes the open connections lose everything from now on, without telling either end.
func (l *Link) Freeze() { l.alter(func(f *flow) { f.frozen = true }) }

// Hold delays all that clients send on the open connections, until it is called with false. The bytes arrive then even
// if their sender has gone.
func (l *Link) Hold(on bool) { l.alter(func(f *flow) { f.held = on }) }

// Throttle limits each direction of each connection to so many bytes a second.
func (l *Link) Throttle(rate int) { l.perByte.Store(int64(time.Second) / int64(rate)) }

// Open counts the open connections.
func (l *Link) Open() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.flows)
}

// Sent counts the bytes that clients have sent.
func (l *Link) Sent() int64 { return l.sent.Load() }

// Received counts the bytes that the server has sent.
func (l *Link) Received() int64 { return l.received.Load() }

func (l *Link) alter(change func(*flow)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for f := range l.flows {
		change(f)
	}
	l.changed.Broadcast()
}

func (l *Link) carry(ctx context.Context, client net.Conn, target string) {
	defer client.Close()
	ctx, end := context.WithCancel(ctx)
	defer end()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	f := &flow{end: end}
	l.mu.Lock()
	l.flows[f] = struct{}{}
	l.mu.Unlock()
	context.AfterFunc(ctx, func() {
		_, _ = client.Close(), server.Close()
		l.alter(func(*flow) {})
	})

	type parcel struct {
		data    []byte
		arrival time.Time
	}
	var pumps sync.WaitGroup
	pump := func(from, to net.Conn, count *atomic.Int64) {
		transit := make(chan parcel, 1024)
		pumps.Go(func() {
			defer close(transit)
			for buffer := make([]byte, 64<<10); ; {
				n, err := from.Read(buffer)
				if err != nil {
					return
				}
				total := count.Add(int64(n))
				if at := l.cutAt.Load(); from == server && at > 0 && total >= at && l.cutAt.CompareAndSwap(at, 0) {
					l.Cut()
				}
				transit <- parcel{bytes.Clone(buffer[:n]), time.Now().Add(l.delay)}
			}
		})
		pumps.Go(func() {
			for p := range transit {
				if ctx.Err() == nil {
					time.Sleep(time.Until(p.arrival))
					time.Sleep(time.Duration(l.perByte.Load() * int64(len(p.data))))
				}
				if l.passes(ctx, f, to == server) {
					_, _ = to.Write(p.data) // the pump that reads from there sees the same failure
				}
			}
			if l.passes(ctx, f, to == server) {
				_ = to.Close()
			}
		})
	}
	pump(client, server, &l.sent)
	pump(server, client, &l.received)
	pumps.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.flows, f)
}

// passes waits out a hold, and reports whether the flow still carries anything.
func (l *Link) passes(ctx context.Context, f *flow, toServer bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for toServer && f.held && ctx.Err() == nil {
		l.changed.Wait()
	}
	return !f.frozen && ctx.Err() == nil
}
