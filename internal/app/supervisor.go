package app

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/sink"
	"github.com/sftpipe/sftpipe/source"
)

// The pauses after errors double from the first to the longest.
const (
	firstPause   = 50 * time.Millisecond
	longestPause = 8 * time.Second
	// longestOncePause keeps a single run from sleeping far past its patience.
	longestOncePause = 500 * time.Millisecond
)

// supervisor keeps one workflow going.
type supervisor struct {
	Workflow
	client *Client
	server remote.Server
	log    *slog.Logger
	work   func(stop context.Context, lease *checkpoint.Lease) error
	shared bool
	once   bool
	// stoodBy is set from when another instance is found leading until this one does.
	stoodBy bool
}

// supervisor prepares a workflow. sourcesDone is nil unless there is to be a single run.
func (c *Client) supervisor(ctx context.Context, w Workflow, sourcesDone <-chan struct{}) (*supervisor, error) {
	s := &supervisor{Workflow: w, client: c, log: c.log.With("workflow", w.Name), once: sourcesDone != nil}
	if w.Kind == Source {
		src, err := c.Source(w.Name, w.Board, false)
		if err != nil {
			return nil, err
		}
		// Any other error will come again when the source runs, and is dealt with there.
		if misconfigured, ok := errors.AsType[*broker.StreamConfigError](src.Prepare(ctx)); ok {
			return nil, misconfigured
		}
		s.server, s.work, s.shared = src.Server, src.Run, c.Config.Sources[w.Name].Distribute
		if s.once {
			s.work = src.Once
		}
	} else {
		server, err := c.Server(w.Name, false)
		if err != nil {
			return nil, err
		}
		snk, err := sink.New(c.Config.Sinks[w.Name], sink.Deps{
			Broker: c.Broker, Store: c.Store, Server: server, Board: w.Board, Logger: s.log, Sinks: len(c.Config.Sinks),
		})
		if err != nil {
			return nil, err
		}
		s.server, s.work = server, func(stop context.Context, lease *checkpoint.Lease) error { return snk.Run(stop, lease, sourcesDone) }
	}
	w.Board.CountReconnects(s.server.Reconnects)
	return s, nil
}

// supervise works until stop ends, or a single run is over. force takes the lease away from work that does not stop.
func (s *supervisor) supervise(stop, force context.Context) error {
	defer s.server.Disconnect()
	failed := false
	defer func() {
		if failed {
			s.client.Store.Resign(s.Name)
		}
	}()
	pause, failingSince := firstPause, time.Time{}
	for first := true; ; first = false {
		before, began := s.Board.Report().Counts, time.Now()
		err := s.lead(stop, force)
		if errors.Is(err, checkpoint.ErrLed) {
			s.log.Info("left to the instance that runs it already", "reason", err)
			return nil
		}
		if err == nil || stop.Err() != nil {
			return nil
		}
		if failed = true; failingSince.IsZero() || s.Board.Report().Counts != before || time.Since(began) > time.Minute {
			pause, failingSince = firstPause, time.Now()
		}
		// Once others are at work, a configuration error that turns up later must not end them.
		_, misconfigured := errors.AsType[*broker.StreamConfigError](err)
		if misconfigured && (s.once || first && time.Since(began) < broker.RequestTimeout) || s.once && s.hopeless(stop, err, failingSince) {
			return err
		}
		if s.Board.Stuck(health.Ended, wire.Line(err.Error())) {
			s.log.Warn("interrupted, and trying again", "error", err)
		}
		if errors.Is(err, checkpoint.ErrLeaseLost) || errors.Is(err, context.DeadlineExceeded) {
			s.client.Broker.ProbeConnection(stop)
		}
		if s.client.Broker.Connected().Err() != nil {
			pause = min(pause, 250*time.Millisecond) // asking costs nothing until the client has reconnected
		}
		if s.once {
			pause = min(pause, longestOncePause)
		}
		sleep(stop, pause)
		pause = min(2*pause, longestPause)
	}
}

// hopeless reports whether a single run should give up after an error.
func (s *supervisor) hopeless(stop context.Context, err error, failingSince time.Time) bool {
	_, incomplete := errors.AsType[*source.IncompleteError](err)
	_, stranger := errors.AsType[*remote.HostKeyError](err)
	_, held := errors.AsType[*sink.HeldError](err)
	_, dialled := errors.AsType[*remote.DialError](err) // as often as the options allow
	patience := oncePatience
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, broker.ErrNoStream) {
		patience = refusalPatience
	}
	if incomplete || held || dialled || stranger || errors.Is(err, remote.ErrLogin) || time.Since(failingSince) > patience {
		return true
	}
	if errors.Is(err, remote.ErrConnection) {
		_, err = s.server.Connect(stop)
		return err != nil
	}
	return false
}

// lead waits for the lease and works under it.
func (s *supervisor) lead(stop, force context.Context) (err error) {
	lease, err := s.client.Store.Acquire(stop, checkpoint.Candidate{
		Workflow: s.Name, Shared: s.shared, Timeout: s.client.Config.Checkpoint.LeaseTimeout, Board: s.Board, Yield: s.once,
		Standby: func(leader checkpoint.Holder) {
			s.server.Disconnect()
			s.Board.StandBy()
			if !s.stoodBy {
				s.log.Info("standing by until the lease is free", "host", leader.Host, "pid", leader.PID)
			}
			s.stoodBy = true
		},
	})
	if err != nil {
		return err
	}
	defer func() {
		if stop.Err() != nil {
			lease.Release()
		} else {
			lease.ReleaseAfter(err)
		}
	}()
	defer context.AfterFunc(force, func() {
		lease.Abandon(context.Canceled)
		s.server.Disconnect()
	})()
	if s.stoodBy {
		s.log.Info("leading")
	}
	s.stoodBy = false
	s.Board.SetLeading(true)
	defer s.Board.SetLeading(false)
	if err = s.work(stop, lease); err != nil && lease.Check() != nil {
		return lease.Check() // whatever failed, this is why
	}
	return err
}
