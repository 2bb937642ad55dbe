package web

import (
	"context"
	"time"
)

// freshFor is how long one reading serves all who ask, so that the broker's load does not grow with their number.
const freshFor = 250 * time.Millisecond

// sharedReading reads a value from the broker when it is asked for, and never otherwise. A reading outlasts a request
// that gives up.
type sharedReading[T any] struct {
	read     func(context.Context) T // only run calls it
	requests chan chan T
	stopped  chan struct{}
}

func newSharedReading[T any](read func(context.Context) T) *sharedReading[T] {
	return &sharedReading[T]{read: read, requests: make(chan chan T), stopped: make(chan struct{})}
}

func (s *sharedReading[T]) run(ctx context.Context) {
	defer close(s.stopped)
	var latest T
	var readAt time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case answer := <-s.requests:
			if time.Since(readAt) > freshFor {
				latest = s.read(ctx)
				readAt = time.Now()
			}
			answer <- latest
		}
	}
}

// get reports false if ctx or the server ends first. Others have the same value, so the caller must not change it.
func (s *sharedReading[T]) get(ctx context.Context) (value T, ok bool) {
	answer := make(chan T, 1)
	select {
	case s.requests <- answer:
	case <-ctx.Done():
		return value, false
	case <-s.stopped:
		return value, false
	}
	select {
	case value = <-answer:
		return value, true
	case <-ctx.Done():
		return value, false
	}
}
