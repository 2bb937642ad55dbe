package rotate

import (
	"fmt"
	"time"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/schedule"
)

// limits say when a file has had enough. 0 is no limit.
type limits struct{ events, bytes int64 }

// exceeded reports whether a size is too large for a file.
func (l limits) exceeded(size int64) bool { return l.bytes > 0 && size > l.bytes }

// full reports whether a file can take no further event, however small.
func (l limits) full(events, size int64) bool {
	return l.events > 0 && events >= l.events || l.exceeded(size+1)
}

// window is the time from one firing of a schedule until just before the next. After the last firing it has no end.
type window struct{ start, end time.Time }

// windowAt returns the window that holds t. Before a schedule's first firing, it starts at t.
func windowAt(s schedule.Schedule, t time.Time) window {
	w := window{start: t, end: s.Next(t)}
	firesWithin := func(back time.Duration) bool {
		next := s.Next(t.Add(-back))
		return !next.IsZero() && !next.After(t)
	}
	// A schedule only looks ahead, so this searches for the shortest way back from which it fires by t.
	const longest = 16 * 365 * 24 * time.Hour
	near, far := time.Duration(0), time.Second
	for ; !firesWithin(far); near, far = far, 2*far {
		if far > longest {
			return w
		}
	}
	for far-near > time.Second {
		if middle := (near + far) / 2; firesWithin(middle) {
			far = middle
		} else {
			near = middle
		}
	}
	w.start = s.Next(t.Add(-far))
	return w
}

// endedBy reports whether t lies after the window.
func (w window) endedBy(t time.Time) bool { return !w.end.IsZero() && !t.Before(w.end) }

// mayCloseEarly reports whether files can be closed before their time without cutting a window that has one name.
func mayCloseEarly(cfg *config.Sink) bool {
	return cfg.HasIndex() || cfg.RotateSchedule.IsZero() && (cfg.RotateEvents > 0 || cfg.RotateSize > 0)
}

// safeAge is how long a file may stay open on a stream that keeps events for maxAge. The rest is left for committing
// the file, or for writing it again after a restart.
func safeAge(maxAge time.Duration) time.Duration {
	return maxAge - max(maxAge/10, min(maxAge/2, time.Minute))
}

// CheckMaxAge fails if events would expire while they are only in an unfinished file that cannot be closed early.
func CheckMaxAge(cfg *config.Sink, maxAge time.Duration, now time.Time) error {
	if maxAge == 0 || mayCloseEarly(cfg) || cfg.FileType == config.FileTypeBinary {
		return nil
	}
	longest := cfg.RotateInterval
	if !cfg.RotateSchedule.IsZero() {
		const windows = 400 // more than a year of daily ones
		w := windowAt(cfg.RotateSchedule, now)
		for i := 0; i < windows && !w.end.IsZero(); i++ {
			longest = max(longest, w.end.Sub(w.start))
			w = window{start: w.end, end: cfg.RotateSchedule.Next(w.end)}
		}
	}
	if longest <= safeAge(maxAge) {
		return nil
	}
	return fmt.Errorf("keeps events for %s (max_age) and a file stays open for up to %s, so a restart would lose events: "+
		"keep them longer, rotate more often, or set numbered: true, which lets a file close early", maxAge, longest.Round(time.Second))
}
