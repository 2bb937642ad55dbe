package deliver

import (
	"context"
	"sync"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/source/internal/journal"
)

// duplicateError ends a delivery whose bytes have been delivered before.
type duplicateError struct{ of checkpoint.Delivered }

func (e *duplicateError) Error() string { return "it has the same bytes as " + e.of.Path.String() }

// sumLocks makes a file wait for the outcome of one in progress that has the same bytes.
type sumLocks struct {
	mu   sync.Mutex
	held map[string]chan struct{} // each is closed when its lock is released
}

// lock calls waiting before it waits.
func (l *sumLocks) lock(ctx context.Context, sum string, waiting func()) (unlock func(), err error) {
	released := make(chan struct{})
	for {
		l.mu.Lock()
		other := l.held[sum]
		if other == nil {
			if l.held == nil {
				l.held = map[string]chan struct{}{}
			}
			l.held[sum] = released
		}
		l.mu.Unlock()
		if other == nil {
			return func() {
				l.mu.Lock()
				defer l.mu.Unlock()
				delete(l.held, sum)
				close(released)
			}, nil
		}
		waiting()
		if journal.Await(ctx, other) != nil {
			return nil, ErrStopped
		}
	}
}

// checkDuplicate fetches the file, and returns a *duplicateError if skipDuplicates says to skip it.
func (d *delivery) checkDuplicate() error {
	within, file := d.shared.Config.SkipDuplicates, d.job.File
	if within == 0 || file.MarkerTravels && file.MarkerName == file.Path {
		return nil
	}
	if err := d.input.keep(); err != nil {
		return err
	}
	if held := d.hold(nil); held != nil {
		return held
	}
	unlock, err := d.shared.sums.lock(d.reading, d.input.sum, d.shared.Journal.Hurry)
	if err != nil {
		return err
	}
	d.unlockSum = unlock
	return d.findDuplicate()
}

// findDuplicate looks the bytes up, unless the delivery has begun or is a replay.
func (d *delivery) findDuplicate() error {
	if d.unlockSum == nil || d.claimed.Stored.Last() > 0 || d.claimed.Replayed {
		return nil
	}
	earlier, err := d.shared.Journal.Delivered(d.ctx, d.input.sum)
	if err == nil && earlier.Delivery != d.claimed.Delivery && d.shared.Now().Sub(earlier.Time) < d.shared.Config.SkipDuplicates {
		return &duplicateError{earlier}
	}
	return err
}

// rememberBytes notes a completed file for skipDuplicates.
func (d *delivery) rememberBytes() error {
	if d.unlockSum == nil || d.summary.Unselected {
		return nil
	}
	delivered := checkpoint.Delivered{Path: d.claimed.Path, Delivery: d.claimed.Delivery, Time: d.shared.Now()}
	return d.shared.Journal.SaveDelivered(d.ctx, d.input.sum, delivered)
}
