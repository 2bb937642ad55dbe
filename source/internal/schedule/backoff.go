package schedule

import (
	"time"

	"github.com/sftpipe/sftpipe/internal/backoff"
)

// minBackoff keeps a delay of 0 from making retries spin.
const minBackoff = 10 * time.Millisecond

// Backoff keeps the files that give trouble out of the way for a while. It goes by their places.
type Backoff map[string]trouble

type trouble struct {
	failures int
	last     time.Time
	until    time.Time
}

// RecordFailure counts a failure, and reports whether the file now waits. It does after the first free failures, for
// twice as long each time, up to five minutes.
func (b Backoff) RecordFailure(place string, now time.Time, free int, first time.Duration) (waits bool) {
	next := trouble{failures: b[place].failures + 1, last: now}
	if next.failures > free {
		policy := backoff.Policy{First: max(first, minBackoff), Max: 5 * time.Minute}
		next.until = now.Add(policy.Delay(next.failures - free))
	}
	b[place] = next
	return next.failures > free
}

// Clear forgets a file's failures.
func (b Backoff) Clear(place string) { delete(b, place) }

// HasFailed reports whether the last try on a file failed.
func (b Backoff) HasFailed(place string) bool { return b[place].failures > 0 }

// Until returns the end of a file's last wait, or the zero time if it has had none.
func (b Backoff) Until(place string) time.Time { return b[place].until }

// Prune forgets the files that have not failed for an hour and are no longer known.
func (b Backoff) Prune(now time.Time, known func(place string) bool) {
	for place, t := range b {
		if now.Sub(t.last) > time.Hour && !known(place) {
			delete(b, place)
		}
	}
}
