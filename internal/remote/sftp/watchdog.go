package sftp

import (
	"fmt"
	"time"
)

// watch returns once one call has been the oldest for the whole timeout. The clock does not run while a call queues
// behind others, so a slow link that keeps answering is no timeout, and one forgotten request is. A listing times out
// only if nothing arrives.
func (c *Conn) watch(timeout time.Duration) error {
	// Ticks are counted rather than time, so that a process that was paused does not blame the server.
	const ticks = 8
	ticker := time.NewTicker(max(timeout/ticks, time.Millisecond))
	defer ticker.Stop()
	var watched *call
	var receivedBefore int64
	for waited := 0; waited < ticks; waited++ {
		select {
		case <-ticker.C:
		case <-c.done:
			return c.Err()
		}
		oldest := c.oldest()
		received := c.pipe.received.Load()
		if oldest == nil || oldest != watched || oldest.isListing.Load() && received != receivedBefore {
			waited = -1
		}
		watched = oldest
		receivedBefore = received
	}
	return fmt.Errorf("timed out with no answer for %v (soTimeout)", timeout)
}

func (c *Conn) oldest() *call {
	c.mu.Lock()
	defer c.mu.Unlock()
	var oldest *call
	for k := range c.pending {
		if oldest == nil || k.number < oldest.number {
			oldest = k
		}
	}
	return oldest
}

// keepAlive sends a keep-alive at each interval, and returns when countMax intervals in a row brought no answer of any
// kind.
func (c *Conn) keepAlive(interval time.Duration, countMax int) error {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	answered := make(chan struct{}) // the library allows one keep-alive at a time
	close(answered)
	var receivedBefore int64
	for silent := 0; ; silent++ {
		select {
		case <-ticker.C:
		case <-c.done:
			return c.Err()
		}
		received := c.pipe.received.Load()
		if isClosed(answered) {
			answered = c.sendKeepAlive()
			silent = 0
		} else if received != receivedBefore {
			silent = 0
		}
		receivedBefore = received
		if silent == countMax {
			return fmt.Errorf("no answer to keep-alives for %d intervals of %v (serverAliveCountMax)", countMax, interval)
		}
	}
}

func (c *Conn) sendKeepAlive() (answered chan struct{}) {
	answered = make(chan struct{})
	c.spawn(func() {
		defer close(answered)
		_, _, _ = c.client.SendRequest("keepalive@openssh.com", true, nil) // a refusal is an answer too
	})
	return answered
}
