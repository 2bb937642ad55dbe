// Package app runs a configuration: it connects to the broker, and keeps each workflow going under a lease.
//
// This is the one place that retries. A workflow returns any error that it cannot deal with, and is started again
// under a new lease, which makes it recover.
package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/wire"
)

const (
	// After a stop, workflows have cleanStop to finish cleanly, and forcedStop more once their leases are taken away.
	cleanStop  = 6 * time.Second
	forcedStop = 1500 * time.Millisecond
	// oncePatience is how long a single run tries the broker without getting anywhere.
	oncePatience = 8 * time.Second
	// refusalPatience takes its place where a server has said no, as a few do for a moment while a file is scanned.
	refusalPatience = time.Second
	brokerTopic     = "broker"
)

// Kind tells sources from sinks.
type Kind string

// The kinds of workflow.
const (
	Source Kind = "source"
	Sink   Kind = "sink"
)

// Workflow is one source or sink of this process.
type Workflow struct {
	Name  string
	Kind  Kind
	Board *health.Board
}

// App is one process's workflows. Workflows and Client may be used while it runs.
type App struct {
	Config *config.Config
	// Workflows are the sources and then the sinks, each by name.
	Workflows []Workflow

	log    *slog.Logger
	client atomic.Pointer[Client]
}

// New reaches no server.
func New(cfg *config.Config, log *slog.Logger) *App {
	a := &App{Config: cfg, log: log}
	for _, name := range slices.Sorted(maps.Keys(cfg.Sources)) {
		a.Workflows = append(a.Workflows, Workflow{name, Source, &health.Board{}})
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Sinks)) {
		a.Workflows = append(a.Workflows, Workflow{name, Sink, &health.Board{}})
	}
	for _, w := range a.Workflows {
		w.Board.Stuck(brokerTopic, "not yet connected to the broker")
	}
	return a
}

// Client returns the connection to the broker, or nil while there has been none.
func (a *App) Client() *Client { return a.client.Load() }

// Problems says why this process is not ready, in a line for each reason that begins with the workflow's name.
func (a *App) Problems() (lines []string) {
	for _, w := range a.Workflows {
		for _, problem := range w.Board.Report().Problems {
			lines = append(lines, w.Name+": "+problem)
		}
	}
	return lines
}

// Run runs every workflow until stop ends. It fails only on a configuration that cannot work, with a *broker.StreamConfigError
// if that is for the streams that exist.
func (a *App) Run(stop context.Context) error { return a.run(stop, false) }

// Once takes the files that are there, lets the sinks drain their streams, and returns all that went wrong.
func (a *App) Once(stop context.Context) error {
	err := a.run(stop, true)
	for _, w := range a.Workflows {
		r := w.Board.Report()
		if r.Failed > 0 {
			err = errors.Join(err, fmt.Errorf("%s: %s failed", w.Name, Count(r.Failed, "file")))
		}
		if r.Rejects > 0 {
			err = errors.Join(err, fmt.Errorf("%s: %s rejected", w.Name, Count(r.Rejects, "record")))
		}
	}
	return err
}

// Count words a number of things, as "1 file" or "2 files".
func Count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func (a *App) run(signalled context.Context, once bool) error {
	stop, halt := context.WithCancel(signalled)
	defer halt()
	client, err := a.connect(stop, once)
	if client == nil {
		return err
	}
	defer client.Close()
	a.client.Store(client)

	var sourcesDone chan struct{}
	if once {
		sourcesDone = make(chan struct{})
	}
	supervisors := make([]*supervisor, len(a.Workflows))
	for i, w := range a.Workflows {
		if supervisors[i], err = client.supervisor(stop, w, sourcesDone); err != nil {
			return fmt.Errorf("%s: %w", w.Name, err)
		}
		w.Board.Clear(brokerTopic)
	}
	a.log.Info("started", "sources", len(a.Config.Sources), "sinks", len(a.Config.Sinks), "broker", client.Address())

	force, forceNow := context.WithCancel(context.Background())
	defer forceNow()
	var all, sources sync.WaitGroup
	results := make(chan error, len(supervisors))
	for _, s := range supervisors {
		if s.Kind == Source {
			sources.Add(1)
		}
		all.Go(func() {
			if s.Kind == Source {
				defer sources.Done()
			}
			if err := s.supervise(stop, force); err != nil {
				if results <- fmt.Errorf("%s: %w", s.Name, err); !once {
					halt()
				}
			}
		})
	}
	done := make(chan struct{})
	go func() {
		if sources.Wait(); once {
			close(sourcesDone)
		}
		all.Wait()
		close(done)
	}()
	a.await(stop, done, forceNow)
	for range len(results) {
		err = errors.Join(err, <-results)
	}
	return err
}

// await waits for the workflows, but after a stop no longer than is promised. What is cut short is recovered later.
func (a *App) await(stop context.Context, done <-chan struct{}, force func()) {
	select {
	case <-done:
		return
	case <-stop.Done():
	}
	for _, patience := range []time.Duration{cleanStop, forcedStop} {
		select {
		case <-done:
			return
		case <-time.After(patience):
			force()
		}
	}
	a.log.Warn("a server does not answer, so the next start will finish what was left")
}

// connect waits for the broker. It returns neither a client nor an error if it is stopped.
func (a *App) connect(stop context.Context, once bool) (*Client, error) {
	for began, wait := time.Now(), 100*time.Millisecond; ; wait = min(2*wait, time.Second) {
		client, err := connect(stop, a.Config, a.log, false)
		_, misconfigured := errors.AsType[*broker.StreamConfigError](err)
		switch {
		case err == nil:
			return client, nil
		case stop.Err() != nil:
			return nil, nil
		case misconfigured, once && time.Since(began) > oncePatience/2:
			return nil, err
		}
		isNew := false
		for _, w := range a.Workflows {
			isNew = w.Board.Stuck(brokerTopic, wire.Line(err.Error()))
		}
		if isNew {
			a.log.Warn("waiting for the broker", "error", err)
		}
		sleep(stop, wait)
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
