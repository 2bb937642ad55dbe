// Package sftpipe runs sources, which turn files into events on NATS JetStream, and sinks, which turn events into files.
//
// A program loads a configuration with package config, makes a [Connector] and calls [Connector.Run] or [Connector.Once].
// A [Client] acts on the stored state of workflows, whether or not they run.
//
// Each workflow has its own context and works under a lease. This package is the one place that retries: a workflow
// returns any error that it cannot handle, and is started again under a new lease, which makes it recover.
package sftpipe

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// Options are what the calling program provides. The zero value is valid.
type Options struct {
	// Conn is used in place of the broker that the configuration names, and is left open.
	// It must be made with nats.ReconnectBufSize(-1): a publish that was buffered during an outage would arrive after
	// recovery has sent it again.
	Conn *nats.Conn
	// Logger gets the log. Without one, nothing is logged.
	Logger *slog.Logger
}

func (o Options) logger() *slog.Logger {
	if o.Logger == nil {
		return slog.New(slog.DiscardHandler)
	}
	return o.Logger
}

type (
	// Report holds a workflow's counts, problems, waiting files and files in progress.
	Report = health.Report
	// StreamConfigError means that the configuration cannot work with the broker's streams or stored state.
	StreamConfigError = broker.StreamConfigError
)

// Status is what this process knows of one workflow.
type Status struct {
	config.Workflow
	Report
}

// Connector runs the workflows of a configuration. It is safe for concurrent use. Call Run or Once only once.
type Connector struct {
	options Options
	log     *slog.Logger
	client  atomic.Pointer[Client]
	applied chan struct{} // tells Run that there is a new configuration

	mu          sync.Mutex // guards all below
	config      *config.Config
	boards      map[string]*health.Board
	reloadError string
}

// New returns a Connector. It reaches no server.
func New(cfg *config.Config, options Options) *Connector {
	c := &Connector{options: options, log: options.logger(), applied: make(chan struct{}, 1)}
	c.setConfig(cfg)
	return c
}

// setConfig keeps the boards of the workflows that stay, so that their counts continue.
func (c *Connector) setConfig(cfg *config.Config) {
	boards := map[string]*health.Board{}
	for _, name := range cfg.Names() {
		boards[name] = c.boards[name]
		if boards[name] == nil {
			boards[name] = &health.Board{}
			boards[name].Stuck(brokerTopic, "not yet connected to the broker")
		}
	}
	c.config, c.boards = cfg, boards
}

// current returns the configuration and its workflows' boards. Neither is changed later.
func (c *Connector) current() (*config.Config, map[string]*health.Board) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.config, c.boards
}

// Config returns the configuration that is in force.
func (c *Connector) Config() *config.Config {
	cfg, _ := c.current()
	return cfg
}

// Client returns the Connector's connection to the broker, or nil while there has been none. Do not close it.
func (c *Connector) Client() *Client {
	client := c.client.Load()
	if client == nil {
		return nil
	}
	return client.withConfig(c.Config())
}

// Status returns the state of the sources and then of the sinks, each by name. It does not ask the broker.
func (c *Connector) Status() []Status {
	cfg, boards := c.current()
	var all []Status
	for _, w := range cfg.Workflows() {
		all = append(all, Status{w, boards[w.Name].Report()})
	}
	return all
}

// Problems says why this process is not ready, in a line for each reason that begins with the workflow's name.
func (c *Connector) Problems() (lines []string) {
	for _, w := range c.Status() {
		for _, problem := range w.Problems {
			lines = append(lines, w.Name+": "+problem)
		}
	}
	return lines
}

// Apply replaces the configuration. Run then starts the new workflows, stops those that are gone, and restarts those
// whose options changed. A change to a section that all workflows share is refused, and nothing is applied.
func (c *Connector) Apply(cfg *config.Config) error {
	return c.Reload(func() (*config.Config, error) { return cfg, nil })
}

// Reload applies the configuration that load returns. After an error the old one keeps running, and each workflow's
// Report holds the error until a later reload succeeds.
func (c *Connector) Reload(load func() (*config.Config, error)) error {
	cfg, err := load()
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		err = checkReloadable(c.config, cfg)
	}
	c.reloadError = ""
	if err != nil {
		c.reloadError = wire.Line(err.Error())
	} else {
		c.setConfig(cfg)
		wake(c.applied)
	}
	for _, board := range c.boards {
		board.SetReloadError(c.reloadError)
	}
	return err
}

// ReloadError says why the last reload was refused. It is empty if none was.
func (c *Connector) ReloadError() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.reloadError
}

func checkReloadable(old, next *config.Config) (err error) {
	for _, section := range []string{"nats", "checkpoint", "http", "log"} {
		if !next.SameSection(old, section) {
			err = errors.Join(err, fmt.Errorf("%s: a change to this section needs a restart", section))
		}
	}
	return err
}

// wake signals a channel that has room for one signal, and never waits.
func wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
