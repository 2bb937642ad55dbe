// Package sink writes the events of a stream to files. It wires its parts together and runs their loop:
//
//   - feed reads the stream, and knows every position in it.
//   - rotate puts events into text files, which format encodes. relay puts binary files together. naming names both.
//   - commit puts files on the server, and is the only writer of the checkpoint.
//   - reject publishes the events that fit no file.
//
// Its invariants, which docs/architecture.md explains:
//
//   - A name is in the checkpoint before anything exists under it, and a temporary name is used by one run only.
//   - Files are sealed by one compare-and-set write, once they are whole and the rejects among their events are stored.
//     What is not sealed is removed and written again; what is sealed is finished and never written again.
//   - An event is acknowledged only after its file has its final name.
//   - Nothing is retried here. Any error ends the run, and the next run begins by recovering.
package sink

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/codec"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/sink/internal/commit"
	"github.com/sftpipe/sftpipe/sink/internal/format"
	"github.com/sftpipe/sftpipe/sink/internal/naming"
	"github.com/sftpipe/sftpipe/sink/internal/reject"
	"github.com/sftpipe/sftpipe/sink/internal/relay"
)

// stopGrace is how long open files have to be finished after the signal to stop.
const stopGrace = 3500 * time.Millisecond

// HeldError means that a drained sink has left a batch in the stream. Running it again at once would not help.
type HeldError = relay.HeldError

// Deps are the parts that a Sink works with.
type Deps struct {
	Broker *broker.Broker
	Store  *checkpoint.Store
	Server remote.Server
	Board  *health.Board
	// Logger already carries the workflow's name.
	Logger *slog.Logger
	// Sinks is how many the process runs. They share the memory for events that are read ahead.
	Sinks int
	// PollInterval is the time between two polls of the stream, and between two checkpoints of open files. The default
	// is 2 seconds.
	PollInterval time.Duration
}

// Sink is one workflow from a stream to files. It does one Run at a time.
type Sink struct {
	cfg    *config.Sink
	deps   Deps
	format *format.Format
	sealer codec.Sealer
	// These outlast a run, to keep a failure that repeats from being costly or noisy.
	memory  commit.Memory
	counted reject.Counted
}

// New prepares a sink, and reaches no server.
func New(cfg *config.Sink, deps Deps) (*Sink, error) {
	deps.PollInterval = cmp.Or(deps.PollInterval, 2*time.Second)
	sealer, err := cfg.Sealer()
	if err != nil {
		return nil, err
	}
	fileFormat, err := format.New(cfg, warnOfKeys(deps.Logger))
	if err != nil {
		return nil, err
	}
	return &Sink{cfg: cfg, deps: deps, format: fileFormat, sealer: sealer}, nil
}

// warnOfKeys returns a function that logs a key that paramNames leaves out, once.
func warnOfKeys(log *slog.Logger) func(key []byte) {
	const maxWarnings = 100
	warned := map[string]bool{}
	return func(key []byte) {
		key = key[:min(len(key), wire.MaxLine)]
		if !warned[string(key)] && len(warned) < maxWarnings {
			warned[string(key)] = true
			log.Warn("events have a key that is not in paramNames, and its values are left out", "key", wire.Line(string(key)))
		}
	}
}

// runLease is the workflow's lease under the id of one run, since a lease may see several runs.
type runLease struct {
	id    string
	lease *checkpoint.Lease
}

func (l runLease) ID() string   { return l.id }
func (l runLease) Check() error { return l.lease.Check() }

// Run recovers what the last run left, and then writes files until something fails or the lease ends.
//
// It returns nil within five seconds of the end of stop. If drain is not nil, then once that is closed it writes what
// the stream holds, finishes its files and returns. Trying again does not fix an error of type *broker.StreamConfigError.
func (s *Sink) Run(stop context.Context, lease *checkpoint.Lease, drain <-chan struct{}) error {
	ctx, cancel := context.WithCancel(lease.Context())
	defer cancel()
	defer context.AfterFunc(stop, func() { time.AfterFunc(stopGrace, cancel) })()
	for {
		run := runLease{id: wire.NewID(), lease: lease}
		names, err := naming.New(s.cfg, run.id)
		if err != nil {
			return err
		}
		err = s.run(ctx, signals{stop: stop, drain: drain}, run, names)
		switch {
		case err == nil:
			return nil
		case stop.Err() != nil:
			s.deps.Logger.Debug("stopped with work left for the next start", "error", err)
			return nil
		case lease.Context().Err() != nil:
			return context.Cause(lease.Context())
		case !errors.Is(err, commit.ErrReadAgain):
			return names.Untagged(err)
		}
	}
}
