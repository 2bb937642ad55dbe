package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// observation is when a revision of another's lease was first seen.
type observation struct {
	revision uint64
	at       time.Time
}

// remaining returns how much longer a lease must stay as it is to count as dead. It also reports whether it has been
// renewed since it was last seen.
func (s *Store) remaining(key string, h Holder, revision uint64) (left time.Duration, renewed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A process releases or abandons one lease on a workflow before it asks for the next.
	if h.ID == "" || h.Instance == s.instance {
		delete(s.seen, key)
		return 0, false
	}
	seen, known := s.seen[key]
	if seen.revision != revision {
		s.seen[key] = observation{revision, time.Now()}
		return h.Timeout, known
	}
	return h.Timeout - time.Since(seen.at), false
}

// awaitExpiry waits until a lease is released or dead, and returns its revision.
func (s *Store) awaitExpiry(ctx context.Context, key string, c Candidate) (uint64, error) {
	var changes jetstream.KeyWatcher
	connected := s.broker.Connected()
	for {
		holder, revision, err := read[Holder](ctx, s, key)
		if err != nil {
			return 0, err
		}
		left, renewed := s.remaining(key, holder, revision)
		switch {
		case left <= 0:
			return revision, nil
		case renewed && c.Yield:
			return 0, fmt.Errorf("%w: process %d on %s", ErrLed, holder.PID, holder.Host)
		case changes == nil:
			changes, err = s.kv.Watch(ctx, key, jetstream.MetaOnly())
			if err != nil {
				return 0, fmt.Errorf("watch the lease: %w", err)
			}
			defer stopWatching(changes)
			if c.Standby != nil {
				c.Standby(holder)
			}
		}
		select {
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		case <-connected.Done():
			return 0, context.Cause(connected)
		case _, open := <-changes.Updates():
			if !open {
				return 0, errors.New("the watch on the lease has ended")
			}
		case <-time.After(min(left, holder.Timeout/5)): // a watch may go quiet for a while when a cluster loses a node
		}
	}
}

// stopWatching also empties the watcher's channel, on which its goroutine would otherwise block for ever.
func stopWatching(w jetstream.KeyWatcher) {
	if w.Stop() != nil {
		return
	}
	for range w.Updates() {
		continue
	}
}

// Peers returns the IDs of the workflow's other leases that may be alive. It removes those that are dead, so the holder
// of an ID that was stored before this call and is not returned will never work again.
func (l *Lease) Peers(ctx context.Context) (map[string]bool, error) {
	s, alive := l.store, map[string]bool{}
	keys, err := s.leaseKeys(ctx, l.candidate.Workflow)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		if key == l.key {
			continue
		}
		holder, revision, err := read[Holder](ctx, s, key)
		if err != nil {
			return nil, err
		}
		if left, _ := s.remaining(key, holder, revision); left > 0 {
			alive[holder.ID] = true
		} else if err := s.remove(ctx, key, revision); errors.Is(err, ErrConflict) {
			alive[holder.ID] = true
		} else if err != nil {
			return nil, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.seen, func(key string, _ observation) bool {
		return strings.HasPrefix(key, leaseKey(l.candidate.Workflow, "")) && !slices.Contains(keys, key)
	})
	return alive, nil
}

// Holders returns a workflow's leases for people to read. Some may be dead, and one with no ID was released after a failure.
func (s *Store) Holders(ctx context.Context, workflow string) ([]Holder, error) {
	keys, err := s.leaseKeys(ctx, workflow)
	if err != nil {
		return nil, err
	}
	var holders []Holder
	for _, key := range keys {
		holder, _, err := read[Holder](ctx, s, key)
		if err != nil {
			return nil, err
		}
		if holder.ID != "" || len(holder.Report.Problems) > 0 {
			holders = append(holders, holder)
		}
	}
	return holders, nil
}

func (s *Store) leaseKeys(ctx context.Context, workflow string) ([]string, error) {
	subjects, err := s.stream.Subjects(ctx, s.subject(leaseKey(workflow, "*")))
	keys := slices.Sorted(maps.Keys(subjects))
	for i, subject := range keys {
		keys[i] = strings.TrimPrefix(subject, s.subject(""))
	}
	return keys, err
}
