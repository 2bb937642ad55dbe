package sftp

import (
	"fmt"
	"time"
)

// watch returns once the oldest request has been the oldest for the whole timeout. The clock does not run while a
// request queues behind others, so a slow link that keeps answering is no timeout, and one forgotten request is.
func (c *Conn) watch(timeout time.Duration) error {
	// Ticks are counted rather than time, so that a process that was paused does not blame the server.
	const ticks = 8
	ticker := time.NewTicker(max(timeout/ticks, time.Millisecond))
	defer ticker.Stop()
	var watched *call
	for waited := 0; waited < ticks; {
		select {
		case <-ticker.C:
		case <-c.done:
			return c.Err()
		}
		if oldest := c.oldest(); oldest != nil && oldest == watched {
			waited++
		} else {
			watched, waited = oldest, 0
		}
	}
	return fmt.Errorf("timed out with no answer for %v (soTimeout)", timeout)
}

func (c *Conn) oldest() (oldest *call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var greatest uint32
	for id, waiting := range c.pending {
		if age := c.lastID - id; age >= greatest { // right also when ids wrap around
			oldest, greatest = waiting, age
		}
	}
	return oldest
}

// keepAlive asks for a sign of life at each interval, and returns when countMax intervals in a row brought none.
func (c *Conn) keepAlive(interval time.Duration, countMax int) error {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	asking := make(chan struct{}, 1) // the library allows one such request at a time
	for silent := 0; ; silent++ {
		select {
		case <-ticker.C:
		case <-c.done:
			return c.Err()
		}
		if c.heard.Swap(false) {
			silent = 0
		}
		if silent == countMax {
			return fmt.Errorf("no answer to keep-alives for %d intervals of %v (serverAliveCountMax)", countMax, interval)
		}
		select {
		case asking <- struct{}{}:
			c.spawn(func() {
				defer release(asking)
				// A refusal is an answer too.
				if _, _, err := c.client.SendRequest("keepalive@openssh.com", true, nil); err == nil {
					c.heard.Store(true)
				}
			})
		default:
		}
	}
}
