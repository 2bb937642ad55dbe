package source

import (
	"context"
	"errors"
	"sync/atomic"
)

// errHalted is the end of a file that was opened ahead of one whose reading broke off.
var errHalted = errors.New("an earlier file has to go first")

// convoy lets files publish in the order in which they joined it, a given number at a time, while those behind them
// are claimed and fetched.
type convoy struct {
	slots  chan struct{}
	last   chan struct{} // closed when the last to join has had its turn; only the session uses it
	halted atomic.Bool
}

func newConvoy(abreast int) *convoy {
	c := &convoy{slots: make(chan struct{}, abreast), last: make(chan struct{})}
	close(c.last)
	return c
}

// turn is one file's place in a convoy. It must be taken, even by a file that has nothing to publish.
type turn struct {
	convoy        *convoy
	ahead, served chan struct{}
	holding       bool
}

func (c *convoy) join() *turn {
	t := &turn{convoy: c, ahead: c.last, served: make(chan struct{})}
	c.last = t.served
	return t
}

// take waits for the turn. leave must follow, also after an error.
func (t *turn) take(ctx context.Context) error {
	defer close(t.served)
	if await(ctx, t.ahead) != nil {
		return errStopped
	}
	select {
	case t.convoy.slots <- struct{}{}:
		t.holding = true
	case <-ctx.Done():
		return errStopped
	}
	if t.convoy.halted.Load() {
		return errHalted
	}
	return nil
}

// leave ends the turn. With halt, no later file gets one, so that none overtakes this.
func (t *turn) leave(halt bool) {
	if halt {
		t.convoy.halted.Store(true)
	}
	if t.holding {
		<-t.convoy.slots
	}
}
