// Package backoff says how long to wait before trying again.
package backoff

import (
	"context"
	"time"
)

// Policy is a delay that doubles with each failure in a row.
type Policy struct {
	// First is the delay after one failure.
	First time.Duration
	// Max bounds every delay.
	Max time.Duration
}

// Delay returns the wait after a number of failures in a row, counted from 1.
func (p Policy) Delay(failures int) time.Duration {
	delay := p.First
	for i := 1; i < failures && 0 < delay && delay < p.Max; i++ {
		delay *= 2
	}
	return min(delay, p.Max)
}

// Sleep waits for d. It returns the context's error if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
