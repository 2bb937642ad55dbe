// Package sink writes the events of a stream to files on an SFTP server: it consumes, encodes, rotates and commits.
//
// Its invariants, which docs/sink.md explains:
//
//   - A name is in the checkpoint before anything exists under it, and a temporary name is used by one run only.
//   - Files are sealed by one compare-and-set write, once they are whole and the rejects among their events are stored.
//     What is not sealed is removed and written again; what is sealed is finished and never written again.
//   - An event is acknowledged only after its file has its final name.
//   - Nothing is retried here. Any error ends the run, and the next run begins by recovering.
package sink

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/charset"
	"github.com/sftpipe/sftpipe/internal/codec"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/sink/internal/format"
)

// After the signal to stop, open files have stopGrace to be finished. What is left has tidyGrace to be removed.
const (
	stopGrace = 3500 * time.Millisecond
	tidyGrace = time.Second
)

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
}

// Sink is one workflow from a stream to files. It does one Run at a time.
type Sink struct {
	Deps

	cfg     *config.Sink
	names   names
	encoder *format.Encoder
	sealer  codec.Sealer
	// tick is the time between two looks at the stream, and between two checkpoints of open files.
	tick time.Duration
	// reached is told of each step of the protocol. Tests end a run there by returning an error.
	reached func(step) error

	// These outlast a run, to keep a failure that repeats from being costly or noisy.
	unlisted      map[string]struct{} // keys that were warned of
	interleaved   bool                // binary files overlap where only one may be open
	takenName     wire.Path           // the final name that was last found taken
	countedEpoch  string              // with countedReject, the last event that was counted as a reject
	countedReject uint64
}

// New prepares a sink, and reaches no server.
func New(cfg *config.Sink, deps Deps) (*Sink, error) {
	s := &Sink{
		Deps: deps, cfg: cfg, tick: 2 * time.Second, reached: func(step) error { return nil }, unlisted: map[string]struct{}{},
	}
	var err error
	if s.names, err = newNames(cfg); err != nil {
		return nil, err
	}
	if s.sealer, err = cfg.Sealer(); err != nil {
		return nil, err
	}
	set, err := charset.Lookup(cfg.Charset)
	if err != nil {
		return nil, err
	}
	s.encoder, err = format.New(format.Options{
		Kind: kindOf(cfg), Charset: set, LineEnd: cfg.EventDelimiter, Root: cfg.RootElement, Columns: cfg.ParamNames,
		Separator: cfg.ParamDelimiter, HeaderLine: cfg.WriteHeaderLine, EscapeFormulas: cfg.EscapeFormulas, Unlisted: s.warnOfKey,
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

func kindOf(cfg *config.Sink) format.Kind {
	switch {
	case cfg.FileType == config.FileTypeDelimited && cfg.PayloadFormat == config.PayloadText:
		return format.Rows
	case cfg.FileType == config.FileTypeDelimited:
		return format.Table
	case cfg.JSONLines:
		return format.JSONLines
	case cfg.FileType == config.FileTypeJSON:
		return format.JSONArray
	case cfg.FileType == config.FileTypeXML:
		return format.XML
	}
	return format.Text
}

func (s *Sink) warnOfKey(key []byte) {
	const mostWarnings = 100
	key = key[:min(len(key), wire.MaxLine)]
	if _, warned := s.unlisted[string(key)]; !warned && len(s.unlisted) < mostWarnings {
		s.unlisted[string(key)] = struct{}{}
		s.Logger.Warn("events have a key that is not in paramNames, and its values are left out", "key", wire.Line(string(key)))
	}
}

// Run recovers what the last run left, and then writes files until something fails or the lease ends.
//
// It returns nil within five seconds of the end of stop. If drain is not nil, then once that is closed it writes what
// the stream holds, finishes its files and returns. An error of type *broker.StreamConfigError is not mended by trying again.
func (s *Sink) Run(stop context.Context, lease *checkpoint.Lease, drain <-chan struct{}) error {
	ctx, cancel := context.WithCancel(lease.Context())
	defer cancel()
	defer context.AfterFunc(stop, func() { time.AfterFunc(stopGrace, cancel) })()
	for {
		r := s.newRun(ctx, stop, lease, drain)
		err := r.work()
		switch {
		case errors.Is(err, errReadAgain):
			continue
		case err != nil && stop.Err() != nil:
			s.Logger.Debug("stopped with work left for the next start", "error", err)
			return nil
		case err != nil && lease.Context().Err() != nil:
			return context.Cause(lease.Context())
		case err != nil:
			return untaggedError{err, r.tagStem()}
		}
		return nil
	}
}
