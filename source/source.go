// Package source turns files on a server into events.
//
// This package is the wiring and the event loop. The work is done by the parts below internal/: discover finds files,
// schedule says which starts when, deliver reads one, journal stores what it gives, and dispose moves or deletes it.
// state is the state machine of a file, and runs connects a batch.
//
// One goroutine, the loop, decides, and does no network I/O. It gives each file to a job, which owns that file's entry
// until it reports back. docs/architecture.md has the protocol.
package source

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/source/internal/deliver"
	"github.com/sftpipe/sftpipe/source/internal/discover"
	"github.com/sftpipe/sftpipe/source/internal/journal"
	"github.com/sftpipe/sftpipe/source/internal/schedule"
	"github.com/sftpipe/sftpipe/splitter"
)

// Budget bounds the memory of the sources that share it. The zero value is ready.
type Budget = schedule.Budget

// Deps are what a source works with.
type Deps struct {
	Broker *broker.Broker
	Store  *checkpoint.Store
	Server remote.Server
	Board  *health.Board
	Logger *slog.Logger
	// Budget is by default one of the source's own.
	Budget *Budget
	// Now is by default time.Now.
	Now func() time.Time
}

// Source is one workflow. Its methods are not for concurrent use.
type Source struct {
	Deps
	cfg      *config.Source
	selector *discover.Selector

	// These outlast a session, so that a break does not start every wait afresh.
	lister   *discover.Lister
	surveyor *discover.Surveyor
	backoff  schedule.Backoff
	once     *schedule.Once // nil unless only the files that are there are wanted
	started  bool
}

// New returns a source that has done nothing yet.
func New(cfg *config.Source, deps Deps) (*Source, error) {
	if _, err := deliver.NewFormat(cfg, splitter.DefaultMaxEventSize, splitter.DefaultMaxEventSize); err != nil {
		return nil, err
	}
	if deps.Budget == nil {
		deps.Budget = &Budget{}
	}
	if deps.Now == nil {
		deps.Now = time.Now
	}
	selector := discover.NewSelector(cfg)
	return &Source{
		Deps: deps, cfg: cfg, selector: selector, backoff: schedule.Backoff{},
		lister: discover.NewLister(selector, deps.Logger, deps.Now), surveyor: discover.NewSurveyor(selector),
	}, nil
}

// Run polls and delivers until stop ends, and then finishes cleanly. After an error, call it again under a new lease.
func (s *Source) Run(stop context.Context, lease *checkpoint.Lease) error {
	for {
		if err := s.runSession(stop, lease); !errors.Is(err, journal.ErrStale) {
			return err
		}
	}
}

// Once is Run for the files that are there now. It returns an *IncompleteError if it had to leave work undone.
func (s *Source) Once(stop context.Context, lease *checkpoint.Lease) error {
	if s.once == nil {
		s.once = &schedule.Once{}
		s.surveyor.CheckOnce = true
	}
	return s.Run(stop, lease)
}

// IncompleteError is work that Once had to leave undone. Calling it again at once would not help.
type IncompleteError struct{ Err error }

func (e *IncompleteError) Error() string { return e.Err.Error() }

func (e *IncompleteError) Unwrap() error { return e.Err }

// Prepare finds or creates the source's stream, so that a sink that starts beside it finds one.
func (s *Source) Prepare(ctx context.Context) error { return journal.Prepare(ctx, s.Broker, s.cfg) }
