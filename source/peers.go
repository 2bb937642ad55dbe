package source

import (
	"time"

	"github.com/sftpipe/sftpipe/source/internal/journal"
)

// peerState follows the other instances that share a source.
type peerState struct {
	alive  map[string]bool // their leases
	next   time.Time
	asking bool
}

// watchPeers asks now and then which leases are alive, and returns when it next will.
func (s *session) watchPeers(now time.Time) time.Time {
	if s.peers.asking || !s.cfg.Distribute && len(s.peers.alive) == 0 {
		return time.Time{}
	}
	if now.Before(s.peers.next) {
		return s.peers.next
	}
	s.peers.asking = true
	ctx, lease := s.ctx, s.lease
	s.start(func() report {
		alive, err := lease.Peers(ctx)
		return peersListed{alive, err}
	})
	return time.Time{}
}

type peersListed struct {
	alive map[string]bool
	err   error
}

// apply starts a recovery if a lease has ended, since it may have left files unfinished.
func (r peersListed) apply(s *session) error {
	for id := range s.peers.alive {
		if !r.alive[id] {
			s.endWith(journal.ErrStale)
		}
	}
	s.peers = peerState{alive: r.alive, next: s.deps.Now().Add(s.lease.Timeout() / 5)}
	return r.err
}
