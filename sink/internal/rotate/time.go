package rotate

import (
	"time"

	"github.com/sftpipe/sftpipe/sink/internal/feed"
)

const (
	// windowGrace lets events that were stamped just before the end of a window be stored.
	windowGrace = 100 * time.Millisecond
	// catchUpGrace lets a file whose time ran out during a break catch up, and not close at its first events.
	catchUpGrace = time.Second
)

func (w *Writer) scheduled() bool { return !w.opts.Config.RotateSchedule.IsZero() }

// enterWindow closes the windows that have ended by t.
func (w *Writer) enterWindow(t time.Time) error {
	open := len(w.group.files) > 0
	if !w.window.start.IsZero() && !w.window.endedBy(t) && (open || !t.Before(w.window.start)) {
		return nil
	}
	if open {
		if err := w.rotate(); err != nil {
			return err
		}
	}
	cfg := w.opts.Config
	for cfg.WriteEmpty && !w.progress.Window.IsZero() {
		w.window = windowAt(cfg.RotateSchedule, w.progress.Window)
		if !w.window.endedBy(t) {
			break
		}
		if err := w.writeEmpty(); err != nil {
			return err
		}
	}
	w.window = windowAt(cfg.RotateSchedule, t)
	if cfg.WriteEmpty && w.progress.Window.IsZero() {
		w.progress.Window = w.window.start
		w.uncommitted = true
		return w.rotate()
	}
	return nil
}

func (w *Writer) writeEmpty() error {
	w.nameNextGroup()
	info, err := w.opts.Names.Resolve(w.env)
	if err != nil {
		return err
	}
	if _, err := w.open(info, w.newFormat(info, nil)); err != nil {
		return err
	}
	return w.rotate()
}

// local converts a time of the broker's clock to this machine's.
func (w *Writer) local(t time.Time) time.Time { return w.polled.Add(t.Sub(w.status.Now)) }

// deadline returns when the open files must be closed whatever their window, or the zero time.
func (w *Writer) deadline() time.Time {
	g, cfg := &w.group, w.opts.Config
	if len(g.files) == 0 {
		return time.Time{}
	}
	var deadline time.Time
	grace := catchUpGrace
	if cfg.RotateInterval > 0 {
		deadline = g.opened.Add(cfg.RotateInterval)
		grace = min(grace, cfg.RotateInterval)
	}
	// Once events have left the stream, a restart would destroy their only copy.
	if w.status.MaxAge > 0 && mayCloseEarly(w.opts.Config) {
		deadline = earliest(deadline, w.local(g.first.Time.Add(safeAge(w.status.MaxAge))))
	}
	if least := g.began.Add(grace); !deadline.IsZero() && deadline.Before(least) {
		return least
	}
	return deadline
}

// onlyCopy reports whether the open files hold events that the stream no longer has.
func (w *Writer) onlyCopy() bool {
	return len(w.group.files) > 0 && w.group.first.Sequence < w.status.FirstSequence
}

// earliest returns the earlier of two times, of which a zero one does not count.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Due returns when Advance has something to do, or the zero time.
func (w *Writer) Due() time.Time {
	due := w.deadline()
	if !w.window.end.IsZero() && (len(w.group.files) > 0 || w.opts.Config.WriteEmpty) {
		due = earliest(due, w.local(w.window.end.Add(windowGrace)))
	}
	return due
}

func (w *Writer) observe(status feed.Status) {
	w.status = status
	w.polled = w.opts.Now()
	if status.Through.Sequence > w.progress.Through.Sequence {
		w.progress.Through = status.Through
		w.uncommitted = true
	}
}

// Advance does what time has made due.
func (w *Writer) Advance(status feed.Status) error {
	w.observe(status)
	now := status.Now.Add(-windowGrace)
	if w.scheduled() && status.CaughtUp && (w.window.start.IsZero() || w.window.endedBy(now)) {
		if err := w.enterWindow(now); err != nil {
			return err
		}
	}
	deadline := w.deadline()
	overdue := !deadline.IsZero() && !w.polled.Before(deadline)
	if len(w.group.files) == 0 || overdue || w.onlyCopy() && mayCloseEarly(w.opts.Config) {
		return w.rotate()
	}
	return nil
}

// Finish commits what can be committed, since the stream is drained or the process stops.
func (w *Writer) Finish(status feed.Status, drained bool) error {
	w.observe(status)
	// A restart does not cut a window's file in two: it is written again, if it can be.
	if w.scheduled() && !drained && len(w.group.files) > 0 && !w.onlyCopy() {
		return nil
	}
	if w.scheduled() && drained && w.opts.Config.WriteEmpty {
		if err := w.enterWindow(status.Now.Add(-windowGrace)); err != nil {
			return err
		}
	}
	return w.rotate()
}
