package sink

import (
	"time"

	"github.com/sftpipe/sftpipe/internal/schedule"
)

// limits say when a file has had enough. 0 is no limit.
type limits struct{ events, bytes int64 }

// overflows reports whether a file of a size, its closing text included, cannot take more bytes.
func (l limits) overflows(size, more int64) bool { return l.bytes > 0 && size+more > l.bytes }

// full reports whether a file can take no further event, however small.
func (l limits) full(events, size int64) bool {
	return l.events > 0 && events >= l.events || l.overflows(size, 1)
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
