package sftpipe

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/backoff"
	"github.com/sftpipe/sftpipe/internal/plural"
	"github.com/sftpipe/sftpipe/internal/wire"
)

const (
	// A workflow that is stopped has cleanStop to finish, and forcedStop more once its lease is taken away.
	cleanStop  = 6 * time.Second
	forcedStop = 1500 * time.Millisecond

	brokerTopic = "broker"
)

var connectBackoff = backoff.Policy{First: 100 * time.Millisecond, Max: time.Second}

// Run runs every workflow until ctx ends, and then stops them within 10 seconds. It waits for servers that are not up.
// It fails only at the start, with a *StreamConfigError: if all checkpoints are missing, or its only workflow cannot work.
func (c *Connector) Run(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	var outages sync.WaitGroup
	defer outages.Wait()
	defer fail(nil)
	outages.Go(func() { c.reportOutages(ctx) })
	client, err := c.connect(ctx, false)
	if client == nil {
		return err
	}
	defer client.Close()

	var tasks sync.WaitGroup
	workers := newWorkers(&tasks)
	supervisors, err := c.prepare(ctx, nil)
	if err != nil {
		return err
	}
	running := c.Config()
	stopNotifying := c.startNotifying(ctx, running)
	for _, s := range supervisors {
		if len(supervisors) == 1 {
			s.onConfigError = fail
		}
		workers.start(ctx, s)
	}
	changed := make(chan string)
	tasks.Go(func() { client.Store.WatchWorkflows(ctx, changed) })
	for ctx.Err() == nil {
		select {
		case <-c.applied:
			cfg, boards := c.current()
			if !cfg.SameSection(running, "notify") {
				stopNotifying()
				stopNotifying = c.startNotifying(ctx, cfg)
			}
			workers.apply(ctx, client.withConfig(cfg), boards)
			running = cfg
		case name := <-changed:
			workers.recheck(name)
		case <-ctx.Done():
		}
	}
	tasks.Go(stopNotifying)
	c.await(ctx, &tasks)
	if isConfigError(context.Cause(ctx)) {
		return context.Cause(ctx)
	}
	return nil
}

// Once takes the files that are there, lets the sinks drain their streams, and returns all that went wrong.
// A failed file and a rejected record are errors too.
func (c *Connector) Once(ctx context.Context) error {
	err := c.once(ctx)
	for _, w := range c.Status() {
		if w.Failed > 0 {
			err = errors.Join(err, fmt.Errorf("%s: %s failed", w.Name, plural.Count(w.Failed, "file")))
		}
		if w.Rejects > 0 {
			err = errors.Join(err, fmt.Errorf("%s: %s rejected", w.Name, plural.Count(w.Rejects, "record")))
		}
	}
	return err
}

func (c *Connector) once(ctx context.Context) error {
	client, err := c.connect(ctx, true)
	if client == nil {
		return err
	}
	defer client.Close()
	sourcesDone := make(chan struct{})
	supervisors, err := c.prepare(ctx, sourcesDone)
	if err != nil {
		return err
	}
	defer sendOnce(ctx, c.prepareSenders(ctx, c.Config()))

	var tasks, sources sync.WaitGroup
	failures := make(chan error, len(supervisors))
	for _, s := range supervisors {
		group := &tasks
		if s.Kind == config.KindSource {
			group = &sources
		}
		group.Go(func() {
			if err := s.supervise(ctx); err != nil {
				failures <- fmt.Errorf("%s: %w", s.Name, err)
			}
		})
	}
	tasks.Go(func() {
		sources.Wait()
		close(sourcesDone)
	})
	c.await(ctx, &tasks)
	for range len(failures) {
		err = errors.Join(err, <-failures)
	}
	return err
}

// prepare returns a supervisor for each workflow. It fails if the bucket is unused and a workflow's checkpoints are missing.
// sourcesDone is nil unless there is to be a single run.
func (c *Connector) prepare(ctx context.Context, sourcesDone <-chan struct{}) ([]*supervisor, error) {
	cfg, boards := c.current()
	client := c.client.Load().withConfig(cfg)
	workflows := cfg.Workflows()
	supervisors := make([]*supervisor, len(workflows))
	faults := make([]error, len(workflows))
	var group errgroup.Group
	group.SetLimit(16)
	for i, w := range workflows {
		supervisors[i] = newSupervisor(client, w, boards[w.Name], sourcesDone)
		group.Go(func() error {
			// Any other error will come again when the workflow runs, and is retried there.
			err := supervisors[i].prepare(ctx)
			if errors.As(err, new(missingCheckpointsError)) {
				faults[i] = fmt.Errorf("%s: %w", w.Name, err)
			}
			return nil
		})
	}
	_ = group.Wait() // the errors are in faults
	if missing := errors.Join(faults...); missing != nil {
		// Some signs of missing checkpoints count only while the bucket is unused, so no other workflow may begin to use it.
		used, err := client.bucketIsUsed(ctx)
		if err != nil || !used {
			return nil, missing
		}
	}
	c.log.Info("started", "sources", len(cfg.Sources), "sinks", len(cfg.Sinks), "broker", client.Address())
	return supervisors, nil
}

// await waits for the tasks, but after ctx ends no longer than is promised. What is cut short is recovered later.
func (c *Connector) await(ctx context.Context, tasks *sync.WaitGroup) {
	done := make(chan struct{})
	go func() {
		tasks.Wait()
		close(done)
	}()
	select {
	case <-done:
		return
	case <-ctx.Done():
	}
	select {
	case <-done:
	case <-time.After(cleanStop + forcedStop):
		c.log.Warn("a server does not answer, so the next start will finish what was left")
	}
}

// connect waits for the broker. It returns neither a client nor an error if ctx ends.
func (c *Connector) connect(ctx context.Context, once bool) (*Client, error) {
	began := time.Now()
	for failures := 1; ; failures++ {
		cfg, boards := c.current()
		client, err := connect(ctx, cfg, c.options, false)
		switch {
		case err == nil:
			c.client.Store(client)
			return client, nil
		case ctx.Err() != nil:
			return nil, nil
		case isConfigError(err), once && time.Since(began) > onceTimeout/2:
			return nil, err
		}
		isNew := false
		for _, board := range boards {
			isNew = board.Stuck(brokerTopic, wire.Line(err.Error()))
		}
		if isNew {
			c.log.Warn("waiting for the broker", "error", err)
		}
		_ = backoff.Sleep(ctx, connectBackoff.Delay(failures)) // the next attempt sees that ctx has ended
	}
}

func isConfigError(err error) bool {
	_, is := errors.AsType[*StreamConfigError](err)
	return is
}
