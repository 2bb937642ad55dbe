package sftp

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"sync"

	"github.com/sftpipe/sftpipe/internal/remote"
)

const (
	// maxHandles is below the 100 that several servers allow.
	maxHandles = 99
	// A limit that was lowered is doubled again after this many opens, and after twice as many each further time.
	firstProbeInterval = 32
	lastProbeInterval  = 4096
)

// handleLimiter bounds the open files and directories of a connection, and learns the server's own limit.
//
// No status says "too many open files". So an open that is refused while other handles are held is tried again with
// fewer. If that works, the refusal was a limit. If it fails with no other handle held, it concerns the file.
type handleLimiter struct {
	habits *habits
	most   int
	// evict is signalled while somebody waits for a handle. A Reader that holds one without using it then closes it.
	evict chan struct{}

	mu            sync.Mutex // guards the rest, and the claims
	queue         []*claim
	held          int  // claims that are granted
	open          int  // those of them that the server has confirmed
	mostOpen      int  // the largest that open has been
	exclusive     bool // an open is being tried with no other handle held
	grants        int
	untilProbe    int
	probeInterval int
}

// claim is one caller's place in the queue, and then its handle.
type claim struct {
	// wanted is nil unless the file is opened ahead, and is closed when it is needed. Until then others go first.
	wanted <-chan struct{}
	noWait bool

	granted chan struct{}
	ceiling int // after a refusal, fewer handles than this must be held; else 0
	others  int // the handles that were held when it was granted
	grant   int // the number of that grant
}

func (w *claim) urgent() bool { return w.wanted == nil || isClosed(w.wanted) }

func newHandleLimiter(habits *habits, most int) *handleLimiter {
	return &handleLimiter{
		habits:        habits,
		most:          most,
		evict:         make(chan struct{}, 1),
		untilProbe:    firstProbeInterval,
		probeInterval: firstProbeInterval,
	}
}

// withHandle calls open once there is room for a handle, and again if its failure may be due to a limit. Unless
// withHandle returns an error, release must follow when the handle is closed.
func (c *Conn) withHandle(ctx context.Context, w *claim, open func() error) error {
	for {
		if err := c.awaitHandle(ctx, w); err != nil {
			return err
		}
		err := open()
		if err == nil {
			c.handles.opened(w)
			return nil
		}
		if !c.handles.failed(w, err) {
			return err
		}
		if w.noWait {
			return fmt.Errorf("%w: %s", remote.ErrOpenLimit, err.Error())
		}
	}
}

func (c *Conn) awaitHandle(ctx context.Context, w *claim) error {
	h := c.handles
	w.granted = make(chan struct{})
	h.update(func() { h.queue = append(h.queue, w) })
	wanted := w.wanted
	var err error
	if w.noWait {
		err = remote.ErrOpenLimit
	}
	for err == nil && !isClosed(w.granted) {
		select {
		case <-w.granted:
		case <-wanted:
			wanted = nil
			h.update(func() {})
		case <-c.done:
			err = c.Err()
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if isClosed(w.granted) {
		return nil
	}
	h.update(func() { h.queue = slices.DeleteFunc(h.queue, func(other *claim) bool { return other == w }) })
	if isClosed(w.granted) {
		return nil // if the context or the connection has ended, the open reports it
	}
	return err
}

// update changes the state, and then grants the claims that fit.
func (h *handleLimiter) update(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
	limit := int(h.habits.openLimit.Load())
	h.queue = slices.DeleteFunc(h.queue, func(w *claim) bool { return w.urgent() && h.tryGrant(w, limit) })
	if slices.ContainsFunc(h.queue, (*claim).urgent) {
		signal(h.evict)
		return
	}
	unsignal(h.evict)
	if !h.habits.keepsFiles.Load() {
		return
	}
	reserved := max(1, limit/32) // for listings, and for the files that are needed first
	h.queue = slices.DeleteFunc(h.queue, func(w *claim) bool { return h.tryGrant(w, limit-reserved) })
}

func (h *handleLimiter) tryGrant(w *claim, limit int) bool {
	if h.exclusive || h.held >= limit || w.ceiling > 0 && h.held >= w.ceiling {
		return false
	}
	h.exclusive = w.ceiling == 1
	h.grants++
	w.grant = h.grants
	w.others = h.held
	h.held++
	close(w.granted)
	return true
}

// opened records that the server has given a handle.
func (h *handleLimiter) opened(w *claim) {
	h.update(func() {
		h.endAttempt(w)
		h.open++
		h.mostOpen = max(h.mostOpen, h.open)
		h.untilProbe--
		limit := int(h.habits.openLimit.Load())
		switch {
		case w.ceiling > 0 && w.ceiling < limit:
			h.lower(w.ceiling)
		case h.untilProbe <= 0:
			// The refusal may have had another cause, or the limit may be shared with other connections.
			h.habits.openLimit.Store(int64(min(2*limit, h.most)))
			h.untilProbe = h.probeInterval
		}
	})
}

func (h *handleLimiter) lower(limit int) {
	h.habits.openLimit.Store(int64(limit))
	h.untilProbe = h.probeInterval
	h.probeInterval = min(2*h.probeInterval, lastProbeInterval)
	for _, waiting := range h.queue {
		waiting.ceiling = 0 // the new limit explains its refusal too
	}
}

// failed records that an open has failed, and reports whether to try it again with fewer handles held.
func (h *handleLimiter) failed(w *claim, err error) (retry bool) {
	h.update(func() {
		h.endAttempt(w)
		h.held--
		retry = h.mayBeLimit(w, err)
		previous := math.MaxInt
		if w.ceiling > 0 {
			previous = w.ceiling
		}
		w.ceiling = max(1, min(h.open, previous/2))
	})
	return retry
}

func (h *handleLimiter) mayBeLimit(w *claim, err error) bool {
	alone := w.others == 0 && w.grant == h.grants
	if alone || !isRefusal(err) || errors.Is(err, fs.ErrNotExist) {
		return false
	}
	// A file that is forbidden twice, with fewer handles held than have been open before, need not wait to be alone.
	return !isForbidden(err) || w.ceiling == 0 || w.others >= h.mostOpen
}

func (h *handleLimiter) endAttempt(w *claim) {
	if w.ceiling == 1 {
		h.exclusive = false
	}
}

// release records that a handle is closed.
func (h *handleLimiter) release() {
	h.update(func() {
		h.open--
		h.held--
	})
}
