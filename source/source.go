// Package source turns files on an SFTP server into events: list, select, settle, plan, read, publish, clean up.
//
// Its invariants:
//
//   - A file's entry is stored before the file is opened, and names the lease whose publisher may have events in flight.
//   - Events are stored in order, then the rejects among them, then notices, and only then the progress.
//   - After any break, how far a file came is read from the streams, and never guessed.
//   - A file is deleted only under a name of our own, after a check that it is the version that was stored.
//
// One goroutine, the session, decides. It gives each file to a job, which owns that file's entry until it reports back.
package source

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/splitter"
)

// Deps are what a source works with.
type Deps struct {
	Broker *broker.Broker
	Store  *checkpoint.Store
	Server remote.Server
	Board  *health.Board
	Logger *slog.Logger
}

// Source is one workflow. Its methods are not for concurrent use.
type Source struct {
	Deps
	cfg       *config.Source
	splitting splitter.Options
	subject   string // with wildcards for its placeholders
	selector  *selector

	// These outlast a session, so that a break does not start every wait afresh.
	lister            lister
	arrival, manifest arrivals
	rests             rests
	sweep             *sweep // nil unless only the files that are there are wanted
	started           bool
}

// New returns a source that has done nothing yet.
func New(cfg *config.Source, deps Deps) (*Source, error) {
	splitting, err := cfg.Splitter()
	if err != nil {
		return nil, err
	}
	s := &Source{
		Deps: deps, cfg: cfg, splitting: splitting, subject: cfg.Subject.SubjectPattern(cfg.Name),
		selector: newSelector(cfg), arrival: arrivals{}, rests: rests{},
	}
	s.lister = lister{dir: cfg.Dir(), selector: s.selector, log: deps.Logger}
	return s, nil
}

// errRegroup ends a session so that another can start from the stored entries.
var errRegroup = errors.New("the entries have been changed from outside")

// Run polls and delivers until stop ends, and then finishes cleanly. After an error, call it again under a new lease.
func (s *Source) Run(stop context.Context, lease *checkpoint.Lease) error {
	for {
		if err := s.session(stop, lease); !errors.Is(err, errRegroup) {
			return err
		}
	}
}

// Once is Run for the files that are there now. It returns an *IncompleteError if it had to leave work undone.
func (s *Source) Once(stop context.Context, lease *checkpoint.Lease) error {
	if s.sweep == nil {
		s.sweep = &sweep{}
	}
	return s.Run(stop, lease)
}

// Prepare finds or creates the source's stream, so that a sink that starts beside it finds one.
func (s *Source) Prepare(ctx context.Context) error {
	_, err := s.eventStream(ctx)
	return err
}

func (s *Source) eventStream(ctx context.Context) (*broker.Stream, error) {
	return s.Broker.SourceStream(ctx, s.cfg.Events())
}

func (s *Source) binary() bool { return s.splitting.FileType == splitter.Binary }

// newSplitter returns the splitter for a stream that takes messages of a given size, and a fingerprint of all options
// that decide what becomes of a file.
func (s *Source) newSplitter(maxMessage int) (*splitter.Splitter, string, error) {
	o := s.splitting
	if o.MaxEventSize == 0 || o.MaxEventSize > maxMessage {
		o.MaxEventSize = maxMessage
	}
	o.ChunkSize = min(splitter.DefaultChunkSize, maxMessage/2) // the other half is room for any headers
	split, err := splitter.New(o)
	if err != nil {
		return nil, "", err
	}
	return split, short(fmt.Sprint(split.Fingerprint(), o.Validate, o.StopOnException, s.cfg.MaxFileSize, s.cfg.AllowEmpty)), nil
}

func short(text string) string { return fmt.Sprintf("%016x", xxhash.Sum64String(text)) }

// where returns a file's path on the server.
func (s *Source) where(f *checkpoint.File) string {
	if f.Location != "" {
		return string(f.Location)
	}
	return path.Join(s.cfg.Dir(), string(f.Path))
}

func envOf(cfg *config.Source, file checkpoint.Seen, now time.Time) expr.Env {
	return expr.Env{
		Workflow: cfg.Name, Dir: cfg.Dir(), Name: string(file.Path), Size: file.Size,
		Modified: time.Unix(file.Modified, 0), Now: now, Location: cfg.Location(),
	}
}

func versionOf(e remote.Entry) checkpoint.Version {
	return checkpoint.Version{Size: e.Size, Modified: e.ModTime.Unix()}
}

func seenAt(dir string, e remote.Entry) checkpoint.Seen {
	if dir == "." {
		return checkpoint.Seen{Path: wire.Path(e.Name), Version: versionOf(e)}
	}
	return checkpoint.Seen{Path: wire.Path(dir + "/" + e.Name), Version: versionOf(e)}
}
