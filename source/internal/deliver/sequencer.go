package deliver

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/sftpipe/sftpipe/source/internal/journal"
)

// ErrHalted ends a file that was opened ahead of one whose reading broke off.
var ErrHalted = errors.New("an earlier file has to go first")

// Sequencer lets files publish in the order in which they joined it, a given number at a time, while those behind
// them are claimed and fetched.
type Sequencer struct {
	slots  chan struct{}
	last   chan struct{} // closed when the last to join has been given its turn
	halted atomic.Bool
}

// NewSequencer returns a Sequencer that nothing has joined.
func NewSequencer(concurrency int) *Sequencer {
	s := &Sequencer{slots: make(chan struct{}, concurrency), last: make(chan struct{})}
	close(s.last)
	return s
}

// Halted reports whether a file has broken off, so that no later one gets a turn.
func (s *Sequencer) Halted() bool { return s.halted.Load() }

// Turn is one file's place in the order. It must be taken, even by a file that has nothing to publish.
type Turn struct {
	sequencer      *Sequencer
	previous, done chan struct{}
	holdsSlot      bool
}

// Join returns the next place. It is for one goroutine.
func (s *Sequencer) Join() *Turn {
	t := &Turn{sequencer: s, previous: s.last, done: make(chan struct{})}
	s.last = t.done
	return t
}

// take waits for the turn. leave must follow, also after an error.
func (t *Turn) take(ctx context.Context) error {
	defer close(t.done)
	if journal.Await(ctx, t.previous) != nil {
		return ErrStopped
	}
	select {
	case t.sequencer.slots <- struct{}{}:
		t.holdsSlot = true
	case <-ctx.Done():
		return ErrStopped
	}
	if t.sequencer.Halted() {
		return ErrHalted
	}
	return nil
}

// leave ends the turn. With halt, no later file gets one, so that none overtakes this.
func (t *Turn) leave(halt bool) {
	if halt {
		t.sequencer.halted.Store(true)
	}
	if t.holdsSlot {
		<-t.sequencer.slots
	}
}
