package sftpipe

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/broker/embedded"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/source"
)

// Client is a configuration's broker and checkpoints, for tools that inspect or change them.
type Client struct {
	Config *config.Config
	Broker *broker.Broker
	// Store is nil where no workflow has run yet, until Provision.
	Store *checkpoint.Store

	log          *slog.Logger
	sourceBudget *source.Budget // shared by all sources
	guest        bool           // it runs no workflows
	scratch      string         // stands in for an embedded broker's data that does not exist yet
}

// Visit connects for a command other than run, whether or not that is up, and creates nothing.
func Visit(ctx context.Context, cfg *config.Config, o Options) (*Client, error) {
	if _, err := os.Stat(cfg.NATS.DataDir); !cfg.NATS.Embedded || !errors.Is(err, fs.ErrNotExist) {
		return connect(ctx, cfg, o, true)
	}
	scratch, err := os.MkdirTemp("", "sftpipe-")
	if err != nil {
		return nil, err
	}
	elsewhere := *cfg
	elsewhere.NATS.DataDir = scratch
	c, err := connect(ctx, &elsewhere, o, true)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(scratch))
	}
	c.Config, c.scratch = cfg, scratch
	return c, nil
}

// Provision is Visit for a command that stores something, and so creates the bucket if there is none.
func Provision(ctx context.Context, cfg *config.Config, o Options) (*Client, error) {
	c, err := connect(ctx, cfg, o, true)
	if err != nil || c.Store != nil {
		return c, err
	}
	c.Store, err = checkpoint.Open(ctx, c.Broker, cfg.Checkpoint.Bucket)
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func connectBroker(ctx context.Context, n config.NATS, o Options, guest bool) (*broker.Broker, error) {
	options := n.Broker(o.logger())
	switch {
	case o.Conn != nil:
		return broker.FromConn(o.Conn, options)
	case n.Embedded:
		return embedded.Connect(ctx, embedded.Options{DataDir: n.DataDir, Listen: n.Listen, Guest: guest}, options)
	}
	return broker.Connect(ctx, options)
}

func connect(ctx context.Context, cfg *config.Config, o Options, guest bool) (*Client, error) {
	b, err := connectBroker(ctx, cfg.NATS, o, guest)
	if err != nil {
		return nil, err
	}
	c := &Client{Config: cfg, Broker: b, log: o.logger(), guest: guest, sourceBudget: &source.Budget{}}
	if guest {
		c.Store, err = checkpoint.Find(ctx, b, cfg.Checkpoint.Bucket)
		if errors.Is(err, checkpoint.ErrNoBucket) {
			err = nil
		}
	} else {
		c.Store, err = checkpoint.Open(ctx, b, cfg.Checkpoint.Bucket)
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	return c, nil
}

// withConfig returns a Client that shares this one's connection.
func (c *Client) withConfig(cfg *config.Config) *Client {
	shared := *c
	shared.Config = cfg
	return &shared
}

// Close ends the connection, and the embedded broker if this process hosts it.
func (c *Client) Close() {
	c.Broker.Close()
	if c.scratch != "" {
		_ = os.RemoveAll(c.scratch) // it is in the folder for temporary files
	}
}

// Address says where the broker is, without any secret.
func (c *Client) Address() string {
	if c.Config.NATS.Embedded && !c.Broker.Borrowed() {
		return "embedded in " + c.Config.NATS.DataDir
	}
	return c.Broker.Conn().ConnectedAddr()
}

// Server returns a workflow's way to its SFTP server or local folder. With readOnly, a host key that is met for the first time is
// accepted as it would be, and recorded nowhere.
func (c *Client) Server(workflow string, readOnly bool) (remote.Server, error) {
	connection, err := c.Config.Connection(workflow)
	if err != nil {
		return nil, err
	}
	deps := config.ServerDeps{Logger: c.log.With("workflow", workflow), RecordNothing: readOnly}
	if c.Store != nil {
		deps.Pins = c.Store
	}
	return connection.NewServer(deps)
}

// Source returns a source that reports to board. The caller disconnects its Server.
func (c *Client) Source(name string, board *health.Board, readOnly bool) (*source.Source, error) {
	cfg, err := c.Config.Source(name)
	if err != nil {
		return nil, err
	}
	server, err := c.Server(name, readOnly)
	if err != nil {
		return nil, err
	}
	return source.New(cfg, source.Deps{Broker: c.Broker, Store: c.Store, Server: server, Board: board, Logger: c.log.With("workflow", name), Budget: c.sourceBudget})
}

// Offline returns a Client with neither Broker nor Store, through which the SFTP servers can still be looked at.
func Offline(cfg *config.Config, o Options) *Client { return &Client{Config: cfg, log: o.logger()} }
