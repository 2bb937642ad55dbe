package broker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sftpipe/sftpipe/internal/backoff"
)

const (
	// RequestTimeout is how long any one answer of the broker is awaited, not counting time that it is queued on the link.
	RequestTimeout = 5 * time.Second
	// longestWait ends a wait whatever the link does.
	longestWait = time.Hour
	// slowestUpload, in bytes a second, gives a large message its time to arrive. Nothing is heard from the server meanwhile.
	slowestUpload = 100_000
	// pingInterval is the time between two checks of an idle connection.
	pingInterval = 10 * time.Second
)

// Request returns the context for one request. It expires like one with RequestTimeout, but not while the request or
// its answer may be waiting behind other bytes on a slow link. If the link is dead, the connection is dropped.
func (b *Broker) Request(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, expire := context.WithCancelCause(parent)
	const firstWait = RequestTimeout / 5
	timer := time.AfterFunc(firstWait, func() {
		// After the first ping the server has the request, and after the second we have whatever it has answered.
		for _, wait := range []time.Duration{RequestTimeout - firstWait, 50 * time.Millisecond} {
			if b.RoundTrip(ctx) != nil || backoff.Sleep(ctx, wait) != nil {
				break
			}
		}
		expire(context.DeadlineExceeded)
	})
	return requestContext{ctx}, func() {
		timer.Stop()
		expire(nil)
	}
}

// requestContext reports its expiry as a timeout.
type requestContext struct{ context.Context }

// Deadline keeps the client library from adding one of its own.
func (c requestContext) Deadline() (time.Time, bool) {
	if deadline, ok := c.Context.Deadline(); ok {
		return deadline, true
	}
	return time.Now().Add(2 * longestWait), true // each of the two pings ends within longestWait
}

func (c requestContext) Err() error {
	err := c.Context.Err()
	if err != nil && errors.Is(context.Cause(c.Context), context.DeadlineExceeded) {
		return context.DeadlineExceeded
	}
	return err
}

// RoundTrip pings the server. Once it succeeds, the server has all that was sent before, and all that the server had
// queued for us has arrived. It waits as long as bytes arrive, and drops a connection that stays silent.
func (b *Broker) RoundTrip(ctx context.Context) error { return b.ping(ctx, RequestTimeout) }

// ProbeConnection is for a caller whose request got no answer. It replaces a connection that a firewall has forgotten now,
// and not at the next keep-alive.
func (b *Broker) ProbeConnection(ctx context.Context) {
	var pings sync.WaitGroup
	for _, connection := range []*Broker{b, b.second.Load()} {
		if connection != nil {
			pings.Go(func() { _ = connection.ping(ctx, RequestTimeout/2) }) // Connected tells the outcome
		}
	}
	pings.Wait()
}

func (b *Broker) ping(ctx context.Context, silenceLimit time.Duration) error {
	connected, began := b.Connected(), time.Now()
	ctx, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	// The client's lock is held during a write, so the ping may block until the socket is closed.
	pong := make(chan error, 1)
	go func() { pong <- b.conn.FlushWithContext(ctx) }()
	check := time.NewTicker(silenceLimit / 10)
	defer check.Stop()
	for {
		select {
		case err := <-pong:
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-connected.Done():
			return context.Cause(connected)
		case <-check.C:
		}
		silence := min(time.Since(began), b.link.sinceLastRead())
		if silence > silenceLimit+b.link.uploadTime() {
			b.link.drop()
			return fmt.Errorf("the broker has been silent for %s", silence.Round(time.Second))
		}
	}
}

func (b *Broker) keepAlive(ctx context.Context) {
	for backoff.Sleep(ctx, pingInterval) == nil {
		_ = b.ping(ctx, 2*pingInterval) // a failure ends the connection, and the client dials again
	}
}
