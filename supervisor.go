package sftpipe

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/backoff"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/sink"
	"github.com/sftpipe/sftpipe/source"
)

const (
	// onceTimeout is how long a single run retries without making progress.
	onceTimeout = 8 * time.Second
	// refusalTimeout takes its place where a server has refused, as some do for a moment while they scan a file.
	refusalTimeout = time.Second
)

// supervisor keeps one workflow running.
type supervisor struct {
	config.Workflow
	client *Client
	board  *health.Board
	log    *slog.Logger
	// sourcesDone is nil unless there is to be a single run.
	sourcesDone <-chan struct{}
	// onConfigError, if set, is told when the workflow's first attempt shows that its configuration cannot work.
	onConfigError func(error)
	// recordChanged signals that the workflow may have been paused or resumed.
	recordChanged chan struct{}

	server  remote.Server // nil until prepare succeeds
	work    func(stop context.Context, lease *checkpoint.Lease) error
	standby bool
}

func newSupervisor(client *Client, w config.Workflow, board *health.Board, sourcesDone <-chan struct{}) *supervisor {
	return &supervisor{
		Workflow: w, client: client, board: board, log: client.log.With("workflow", w.Name),
		sourcesDone: sourcesDone, recordChanged: make(chan struct{}, 1),
	}
}

func (s *supervisor) once() bool { return s.sourcesDone != nil }

// prepare builds the workflow and creates a source's stream, so that a sink which starts beside it finds one.
func (s *supervisor) prepare(ctx context.Context) error {
	s.board.Clear(brokerTopic)
	if _, err := s.client.register(ctx, s.Workflow); err != nil {
		return err
	}
	if s.Kind == config.KindSink {
		return s.prepareSink()
	}
	src, err := s.client.Source(s.Name, s.board, false)
	if err != nil {
		return err
	}
	if err := src.Prepare(ctx); isConfigError(err) {
		return err
	}
	s.server, s.work = src.Server, src.Run
	if s.once() {
		s.work = src.Once
	}
	return nil
}

func (s *supervisor) prepareSink() error {
	c := s.client
	server, err := c.Server(s.Name, false)
	if err != nil {
		return err
	}
	snk, err := sink.New(c.Config.Sinks[s.Name], sink.Deps{
		Broker: c.Broker, Store: c.Store, Server: server, Board: s.board, Logger: s.log, Sinks: len(c.Config.Sinks),
	})
	if err != nil {
		return err
	}
	s.server = server
	s.work = func(stop context.Context, lease *checkpoint.Lease) error { return snk.Run(stop, lease, s.sourcesDone) }
	return nil
}

// supervise works until ctx ends, or a single run is over. Only a single run returns an error.
func (s *supervisor) supervise(ctx context.Context) error {
	defer s.disconnect()
	var failures int
	var failingSince time.Time
	defer func() {
		if failures > 0 {
			s.client.Store.Resign(s.Name)
		}
	}()
	for first := true; ctx.Err() == nil; first = false {
		before, began := s.board.Report().Counts, time.Now()
		err := s.attempt(ctx)
		switch {
		case errors.Is(err, errPaused):
			continue
		case errors.Is(err, checkpoint.ErrLed):
			s.log.Info("left to the instance that runs it already", "reason", err)
			return nil
		case err == nil || ctx.Err() != nil:
			return nil
		}
		progressed := s.board.Report().Counts != before || time.Since(began) > time.Minute
		if failures == 0 || progressed {
			failures, failingSince = 0, time.Now()
		}
		failures++
		if s.once() && s.givesUp(ctx, err, failingSince) {
			return err
		}
		// A configuration error that turns up later must not end the run, to which a reload may have added workflows.
		if s.onConfigError != nil && isConfigError(err) && first && time.Since(began) < broker.RequestTimeout {
			s.onConfigError(fmt.Errorf("%s: %w", s.Name, err))
			return nil
		}
		s.backOff(ctx, err, failures)
	}
	return nil
}

// backOff reports an error and waits until the next attempt.
func (s *supervisor) backOff(ctx context.Context, err error, failures int) {
	if s.board.Stuck(health.Ended, wire.Line(err.Error())) {
		s.log.Warn("interrupted, and trying again", "error", err)
	}
	if errors.Is(err, checkpoint.ErrLeaseLost) || errors.Is(err, context.DeadlineExceeded) {
		s.client.Broker.ProbeConnection(ctx)
	}
	policy := backoff.Policy{First: 50 * time.Millisecond, Max: 8 * time.Second}
	if s.client.Broker.Connected().Err() != nil {
		policy.Max = 250 * time.Millisecond // an attempt costs nothing until the client has reconnected
	} else if s.once() {
		policy.Max = 500 * time.Millisecond // so that it does not sleep far past onceTimeout
	}
	select {
	case <-ctx.Done():
	case <-s.recordChanged:
	case <-time.After(policy.Delay(failures)):
	}
}

// givesUp reports whether a single run should end after an error.
func (s *supervisor) givesUp(ctx context.Context, err error, failingSince time.Time) bool {
	timeout := onceTimeout
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, broker.ErrNoStream) {
		timeout = refusalTimeout
	}
	if isPermanent(err) || time.Since(failingSince) > timeout {
		return true
	}
	if errors.Is(err, remote.ErrConnection) {
		_, err = s.server.Connect(ctx)
		return err != nil
	}
	return false
}

// isPermanent reports whether trying again within a single run cannot help.
func isPermanent(err error) bool {
	_, incomplete := errors.AsType[*source.IncompleteError](err)
	_, untrusted := errors.AsType[*remote.HostKeyError](err)
	_, held := errors.AsType[*sink.HeldError](err)
	_, unreachable := errors.AsType[*remote.DialError](err) // it was dialled as often as the options allow
	return incomplete || untrusted || held || unreachable || isConfigError(err) || errors.Is(err, remote.ErrLogin)
}

// attempt runs the workflow until it fails, is stopped or is paused.
func (s *supervisor) attempt(ctx context.Context) error {
	if s.work == nil {
		if err := s.prepare(ctx); err != nil {
			s.reportFailure(ctx, err)
			return err
		}
	}
	s.board.CountReconnects(s.server.Reconnects)
	record, err := s.client.register(ctx, s.Workflow)
	if err != nil {
		return err
	}
	if record.Halted() {
		return s.awaitResume(ctx, record)
	}
	if s.board.Report().Paused {
		s.log.Info("resumed")
		s.board.SetPaused(false)
	}
	return s.untilPaused(ctx, s.lead)
}

// reportFailure leaves the reason why the workflow cannot start in its lease, where the status finds it.
func (s *supervisor) reportFailure(ctx context.Context, failure error) {
	if s.once() {
		return
	}
	record, err := s.client.Store.Workflow(ctx, s.Name)
	if err != nil || record.Feed == "" || record.Halted() {
		return // a lease would make a workflow that is not registered count as one that has run
	}
	lease, err := s.client.Store.Acquire(ctx, checkpoint.Candidate{
		Workflow: s.Name, Timeout: s.client.Config.Checkpoint.LeaseTimeout, Board: s.board, Yield: true,
	})
	if err == nil {
		lease.ReleaseAfter(failure)
	}
}

// lead waits for the lease and works under it.
func (s *supervisor) lead(stop context.Context) (err error) {
	cfg := s.client.Config
	lease, err := s.client.Store.Acquire(stop, checkpoint.Candidate{
		Workflow: s.Name, Shared: s.Kind == config.KindSource && cfg.Sources[s.Name].Distribute,
		Timeout: cfg.Checkpoint.LeaseTimeout, Board: s.board, Yield: s.once(), Standby: s.standBy,
	})
	if err != nil {
		return err
	}
	defer func() {
		if stop.Err() != nil || errors.Is(err, errPaused) {
			lease.Release()
		} else {
			lease.ReleaseAfter(err)
		}
	}()
	// A command writes the record and then looks for leases. So it either sees this lease, or is seen here.
	record, err := s.client.Store.Workflow(stop, s.Name)
	if err != nil {
		return err
	}
	if record.Halted() {
		return errPaused
	}
	defer s.limitStop(stop, lease)()
	if s.standby {
		s.log.Info("leading")
	}
	s.standby = false
	s.board.SetLeading(true)
	defer s.board.SetLeading(false)
	err = s.work(stop, lease)
	if err != nil && lease.Check() != nil {
		return lease.Check() // whatever failed, this is why
	}
	return err
}

// limitStop takes the lease and the connection away from work that has not ended cleanStop after stop.
// Call the returned function when the work has ended.
func (s *supervisor) limitStop(stop context.Context, lease *checkpoint.Lease) (workEnded func()) {
	working, ended := context.WithCancel(context.Background())
	cancel := context.AfterFunc(stop, func() {
		if backoff.Sleep(working, cleanStop) == nil {
			lease.Abandon(context.Canceled)
			s.server.Disconnect()
		}
	})
	return func() {
		cancel()
		ended()
	}
}

func (s *supervisor) standBy(leader checkpoint.Holder) {
	s.server.Disconnect()
	s.board.Reset()
	if !s.standby {
		s.log.Info("standing by until the lease is free", "host", leader.Host, "pid", leader.PID)
	}
	s.standby = true
}

func (s *supervisor) disconnect() {
	if s.server != nil {
		s.server.Disconnect()
	}
}
