// Package sink writes the events of a stream to files on an SFTP server.
package sink

import (
	"context"
	"errors"
	"log/slog"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/remote"
)

// Deps are the parts that a Sink works with.
type Deps struct {
	Broker *broker.Broker
	Store  *checkpoint.Store
	Server *remote.Server
	Board  *health.Board
	// Logger already carries the workflow's name.
	Logger *slog.Logger
}

// Sink is one workflow from a stream to files.
type Sink struct {
	Deps
	cfg *config.Sink
}

// New prepares a sink, and reaches no server.
func New(cfg *config.Sink, deps Deps) (*Sink, error) { return &Sink{Deps: deps, cfg: cfg}, nil }

// Run recovers and then writes files until stop ends, the stream is drained or anything fails.
func (s *Sink) Run(stop context.Context, lease *checkpoint.Lease, drain <-chan struct{}) error {
	return errors.ErrUnsupported
}
