package sftp

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// maxHandshakes is how many connections to one address may be logging in at once. OpenSSH begins to drop connections
// at 10 (MaxStartups), and other clients count too.
const maxHandshakes = 5

// handshakeLimiters has a *handshakeLimiter for each address. All workflows of the process share it.
var handshakeLimiters sync.Map

type handshakeLimiter struct {
	slots    chan struct{}
	answered atomic.Int64 // handshakes that ended in any way but a timeout
}

func handshakeLimiterFor(addr string) *handshakeLimiter {
	limiter, _ := handshakeLimiters.LoadOrStore(strings.ToLower(addr), &handshakeLimiter{slots: make(chan struct{}, maxHandshakes)})
	return limiter.(*handshakeLimiter)
}

// acquire waits for a slot. It gives up if no handshake ahead of it gets an answer within the timeout, so that many
// workflows need no longer than one to find a server dead.
func (l *handshakeLimiter) acquire(ctx context.Context, timeout time.Duration) bool {
	for {
		answered := l.answered.Load()
		select {
		case l.slots <- struct{}{}:
			return true
		case <-ctx.Done():
			return false
		case <-time.After(timeout):
		}
		if l.answered.Load() == answered {
			return false
		}
	}
}

func (l *handshakeLimiter) release(answered bool) {
	if answered {
		l.answered.Add(1)
	}
	<-l.slots
}
