package schedule

import (
	"time"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/backoff"
)

// Polls says when to poll.
type Polls struct {
	cfg *config.Source
	// next is when the delay is over. early is when a poll is wanted before that, if one is.
	next, early time.Time
	failures    int
	// starting is set while the last poll's files are being started. The delay runs from the last of them.
	starting bool
}

// NewPolls returns a timetable whose first poll is at the given time.
func NewPolls(cfg *config.Source, first time.Time) *Polls { return &Polls{cfg: cfg, next: first} }

// Earliest returns the earliest of the times that are not zero, or the zero time.
func Earliest(times ...time.Time) (earliest time.Time) {
	for _, at := range times {
		if earliest.IsZero() || !at.IsZero() && at.Before(earliest) {
			earliest = at
		}
	}
	return earliest
}

// Request asks for a poll by a time, even if the delay is not over then. The zero time asks for nothing.
func (p *Polls) Request(at time.Time) { p.early = Earliest(p.early, at) }

// RequestReconnect asks for a poll soon, since the connection has been lost.
func (p *Polls) RequestReconnect(now time.Time) { p.Request(p.reconnectAt(now)) }

func (p *Polls) reconnectAt(now time.Time) time.Time {
	return now.Add(min(p.cfg.Delay, p.cfg.ReconnectDelay))
}

// Due returns the time of the next poll. Call it once the last poll's files have all been started.
func (p *Polls) Due(now time.Time) time.Time {
	if p.starting {
		p.starting = false
		p.next = now.Add(p.cfg.Delay)
	}
	if p.failures > 0 {
		return p.next
	}
	return Earliest(p.next, p.early)
}

// Begin notes that a poll has begun, which answers all requests.
func (p *Polls) Begin() { p.early = time.Time{} }

// IsEarly reports whether a poll that began at a time came before the delay was over.
func (p *Polls) IsEarly(began time.Time) bool { return began.Before(p.next) }

// Succeeded notes a good poll that found files to start, or none. It starts the delay afresh.
func (p *Polls) Succeeded(now time.Time, foundFiles bool) {
	p.failures = 0
	p.next = now.Add(p.cfg.Delay)
	p.starting = foundFiles
}

// SucceededWithoutTaking notes a good poll that was not allowed to take files. The delay runs on.
func (p *Polls) SucceededWithoutTaking() { p.failures = 0 }

// Failure is the way in which a poll has failed.
type Failure int

// The ways in which a poll fails.
const (
	NotConnected Failure = iota
	ConnectionLost
	ListingRefused
)

// Failed notes a failed poll, and reports whether to tell of it. A lost connection is no news until its replacements fail too.
func (p *Polls) Failed(now time.Time, how Failure) (report bool) {
	p.failures++
	switch {
	case how == ConnectionLost && p.failures <= max(2, p.cfg.MaximumReconnectAttempts):
		p.next = p.reconnectAt(now)
		return false
	case how == NotConnected:
		policy := backoff.Policy{First: max(p.cfg.ReconnectDelay, minBackoff), Max: time.Minute}
		p.next = now.Add(policy.Delay(p.failures))
	default:
		p.next = now.Add(p.cfg.Delay)
	}
	return true
}
