package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/wire"
)

var (
	// ErrLeaseLost ends the work of an instance that could not renew its lease in time.
	ErrLeaseLost = errors.New("the lease was not renewed in time")
	// ErrLed means that a live instance leads the workflow.
	ErrLed = errors.New("another instance leads the workflow")
)

// Holder is the stored form of a lease.
type Holder struct {
	// ID is new for every lease. It is empty once the lease is released.
	ID string `json:"id"`
	// Instance is the same for all leases of one process.
	Instance string        `json:"instance"`
	Host     string        `json:"host"`
	PID      int           `json:"pid"`
	Since    time.Time     `json:"since"`
	Timeout  time.Duration `json:"timeout"`
	// Renewed is by the holder's clock, so it is shown to people and decides nothing.
	Renewed time.Time     `json:"renewed"`
	Report  health.Report `json:"report"`
	// Resigned means that the process which released the lease after a failure will not try again.
	Resigned bool `json:"resigned,omitempty"`
}

// Candidate asks for a lease.
type Candidate struct {
	Workflow string
	// Shared asks for one lease among those of other instances, in place of the only one.
	Shared  bool
	Timeout time.Duration
	// Board is reported with every renewal, for the status of other processes.
	Board *health.Board
	// Yield gives up with ErrLed on seeing that the leader lives.
	Yield bool
	// Standby, if not nil, is called when another holds the lease, before waiting.
	Standby func(Holder)
}

// Lease is the right to work on a workflow. It renews itself until it is released or lost.
//
// Others take a lease only after watching it go unrenewed for its timeout by their own clocks. The holder counts from
// before it sent the last renewal, so it stops first. No clock is compared with another.
type Lease struct {
	store     *Store
	candidate Candidate
	key       string
	id        string
	ctx       context.Context
	cancel    context.CancelCauseFunc
	done      chan struct{}

	// These belong to the renewing goroutine until done is closed.
	holder   Holder
	revision uint64

	mu    sync.Mutex // guards until
	until time.Time
}

func leaseKey(workflow, holder string) string { return "lease." + workflow + "." + holder }

// leaderKey ends the key of a workflow's only lease. That of a shared one ends in its ID.
const leaderKey = "leader"

// Acquire waits for a lease. The lease outlasts ctx, so that its holder can finish cleanly, and ends with the broker's connection.
func (s *Store) Acquire(ctx context.Context, c Candidate) (*Lease, error) {
	host, _ := os.Hostname() // only for people to read
	l := &Lease{store: s, candidate: c, id: wire.NewID(), key: leaseKey(c.Workflow, leaderKey), done: make(chan struct{})}
	l.holder = Holder{ID: l.id, Instance: s.instance, Host: host, PID: os.Getpid(), Timeout: c.Timeout}
	if c.Shared {
		l.key = leaseKey(c.Workflow, l.id)
	}
	for {
		connected := s.broker.Connected()
		if connected.Err() != nil {
			return nil, context.Cause(connected)
		}
		revision, err := s.awaitExpiry(ctx, l.key, c)
		if err != nil {
			return nil, err
		}
		l.revision = revision
		l.holder.Since = time.Now()
		err = l.renew(ctx)
		if errors.Is(err, ErrConflict) {
			continue
		}
		if err != nil {
			return nil, err
		}
		l.ctx, l.cancel = context.WithCancelCause(s.broker.Connected())
		go l.renewUntilDone()
		return l, nil
	}
}

// ID is unique to this lease.
func (l *Lease) ID() string { return l.id }

// Context ends when the lease does, and its cause says why.
func (l *Lease) Context() context.Context { return l.ctx }

// Check returns an error unless the lease holds at this moment, even if the process has only just been woken.
func (l *Lease) Check() error {
	l.mu.Lock()
	until := l.until
	l.mu.Unlock()
	// The monotonic clock may stand still while a machine is suspended, so the wall clock is asked too.
	if now := time.Now(); now.After(until) || now.Round(0).After(until.Round(0)) {
		l.cancel(ErrLeaseLost)
	}
	return context.Cause(l.ctx)
}

// Abandon ends the lease's context, and with it all work under the lease.
func (l *Lease) Abandon(cause error) { l.cancel(cause) }

// releaseTimeout bounds the two requests of a release, on a broker that is busy or does not answer.
const releaseTimeout = 3 * time.Second

// Release lets another instance take over at once. Work under the lease must have ended.
func (l *Lease) Release() { l.ReleaseAfter(nil) }

// ReleaseAfter is Release, and leaves the error that ended the work, if any, for the status to show until the next lease.
func (l *Lease) ReleaseAfter(failure error) {
	l.cancel(context.Canceled)
	<-l.done
	ctx, cancel := context.WithTimeout(l.store.broker.Connected(), releaseTimeout)
	defer cancel()
	// Should any of this fail, the lease expires by itself.
	store := l.store.forLeases(ctx)
	now, revision, err := read[Holder](ctx, store, l.key)
	switch {
	case err != nil || now.ID != l.id:
	case failure != nil:
		now.ID = ""
		now.Renewed = time.Now()
		now.Report = health.Report{Problems: []string{wire.Line(failure.Error())}}
		_, _ = write(ctx, store, l.key, now, revision)
	case l.candidate.Shared:
		_ = store.remove(ctx, l.key, revision)
	default:
		_, _ = write(ctx, store, l.key, Holder{}, revision) // a write, unlike a purge, wakes those who watch
	}
}

// Resign tells the status that this process no longer tries a workflow whose lease it released after a failure.
func (s *Store) Resign(workflow string) {
	ctx, cancel := context.WithTimeout(s.broker.Connected(), time.Second)
	defer cancel()
	// Should any of this fail, the status learns it from the silence.
	keys, _ := s.leaseKeys(ctx, workflow)
	for _, key := range keys {
		if h, revision, err := read[Holder](ctx, s, key); err == nil && h.ID == "" && h.Instance == s.instance {
			h.Resigned = true
			_, _ = write(ctx, s, key, h, revision)
		}
	}
}

func (l *Lease) renewUntilDone() {
	defer close(l.done)
	ticker := time.NewTicker(l.candidate.Timeout / 5)
	defer ticker.Stop()
	for {
		select {
		case <-l.ctx.Done():
			return
		case <-ticker.C:
		}
		if l.Check() != nil {
			return
		}
		ctx, cancel := context.WithTimeout(l.ctx, l.candidate.Timeout/2)
		if err := l.renew(ctx); errors.Is(err, ErrConflict) {
			l.resolveConflict(ctx)
		}
		cancel()
	}
}

func (l *Lease) renew(ctx context.Context) (err error) {
	sent := time.Now()
	l.holder.Renewed = sent
	l.holder.Report = l.candidate.Board.Report()
	l.holder.Report.Leading = true
	l.revision, err = write(ctx, l.store.forLeases(ctx), l.key, l.holder, l.revision)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.until = sent.Add(l.candidate.Timeout * 19 / 20) // clocks do not all run at one rate
	return nil
}

// resolveConflict tells a successor from a renewal of our own whose answer was lost.
func (l *Lease) resolveConflict(ctx context.Context) {
	now, revision, err := read[Holder](ctx, l.store.forLeases(ctx), l.key)
	switch {
	case err != nil:
	case now.ID == l.id:
		l.revision = revision
		_ = l.renew(ctx) // the next tick tries again
	default:
		l.cancel(fmt.Errorf("%w, and another instance has taken over", ErrLeaseLost))
	}
}

// Timeout is how long the lease outlives its last renewal.
func (l *Lease) Timeout() time.Duration { return l.candidate.Timeout }
