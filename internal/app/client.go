package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/remote/sftp"
	"github.com/sftpipe/sftpipe/source"
)

// Client is a configuration's broker and checkpoints.
type Client struct {
	Config *config.Config
	Broker *broker.Broker
	// Store is nil where no workflow has run yet, until Provision.
	Store *checkpoint.Store

	log     *slog.Logger
	scratch string // stands in for an embedded broker's data that does not exist yet
}

// Visit connects for a command other than run, whether or not that is up, and creates nothing.
func Visit(ctx context.Context, cfg *config.Config, log *slog.Logger) (*Client, error) {
	if _, err := os.Stat(cfg.NATS.DataDir); !cfg.NATS.Embedded || !errors.Is(err, fs.ErrNotExist) {
		return connect(ctx, cfg, log, true)
	}
	scratch, err := os.MkdirTemp("", "sftpipe-")
	if err != nil {
		return nil, err
	}
	elsewhere := *cfg
	elsewhere.NATS.DataDir = scratch
	c, err := connect(ctx, &elsewhere, log, true)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(scratch))
	}
	c.Config, c.scratch = cfg, scratch
	return c, nil
}

// Provision is Visit for a command that stores something, and so creates the bucket if there is none.
func Provision(ctx context.Context, cfg *config.Config, log *slog.Logger) (*Client, error) {
	c, err := connect(ctx, cfg, log, true)
	if err != nil || c.Store != nil {
		return c, err
	}
	if c.Store, err = checkpoint.Open(ctx, c.Broker, cfg.Checkpoint.Bucket); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func connect(ctx context.Context, cfg *config.Config, log *slog.Logger, guest bool) (*Client, error) {
	n := cfg.NATS
	options := broker.Options{
		User: n.User, Password: n.Password.Reveal(), Token: n.Token.Reveal(), CredsFile: n.CredsFile, NKeyFile: n.NKeyFile,
		TLSCA: n.TLSCA, TLSCert: n.TLSCert, TLSKey: n.TLSKey, Domain: n.Domain, DataDir: n.DataDir, Listen: n.Listen,
		Guest: guest, AutoProvision: n.AutoProvision, Replicas: n.Replicas, MaxAge: n.MaxAge, Logger: log,
	}
	if !n.Embedded {
		options.URL = n.URL.Reveal()
	}
	b, err := broker.Connect(ctx, options)
	if err != nil {
		return nil, err
	}
	c := &Client{Config: cfg, Broker: b, log: log}
	if guest {
		if c.Store, err = checkpoint.Find(ctx, b, cfg.Checkpoint.Bucket); errors.Is(err, checkpoint.ErrNoBucket) {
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

// Close ends the connection, and the embedded broker if this process hosts it.
func (c *Client) Close() {
	c.Broker.Close()
	if c.scratch != "" {
		_ = os.RemoveAll(c.scratch) // it is in the folder for temporary files
	}
}

// Address says where the broker is, without any secret.
func (c *Client) Address() string {
	if c.Config.NATS.Embedded {
		return "embedded in " + c.Config.NATS.DataDir
	}
	return c.Broker.Conn().ConnectedAddr()
}

// UnknownWorkflowError names a workflow that the configuration lacks.
type UnknownWorkflowError struct {
	Name, Kind string
	Known      []string
}

func (e *UnknownWorkflowError) Error() string {
	if len(e.Known) == 0 {
		return fmt.Sprintf("%q is no %s: the configuration has none", e.Name, e.Kind)
	}
	return fmt.Sprintf("%q is no %s: the configuration has %s", e.Name, e.Kind, strings.Join(e.Known, ", "))
}

// Connection returns the connection options of a source or a sink.
func Connection(cfg *config.Config, workflow string) (*config.Connection, error) {
	if s := cfg.Sources[workflow]; s != nil {
		return &s.Connection, nil
	}
	if s := cfg.Sinks[workflow]; s != nil {
		return &s.Connection, nil
	}
	return nil, &UnknownWorkflowError{workflow, "workflow", append(slices.Sorted(maps.Keys(cfg.Sources)), slices.Sorted(maps.Keys(cfg.Sinks))...)}
}

// Server returns a workflow's way to its SFTP server. With readOnly, a host key that is met for the first time is
// accepted as it would be, and recorded nowhere.
func (c *Client) Server(workflow string, readOnly bool) (remote.Server, error) {
	connection, err := Connection(c.Config, workflow)
	if err != nil {
		return nil, err
	}
	options, err := connection.Remote()
	if err != nil {
		return nil, err
	}
	options.Logger, options.RecordNothing = c.log.With("workflow", workflow), readOnly
	if c.Store != nil {
		options.Pins = c.Store
	}
	return sftp.New(options)
}

// SourceConfig returns the options of a source.
func SourceConfig(cfg *config.Config, name string) (*config.Source, error) {
	if s := cfg.Sources[name]; s != nil {
		return s, nil
	}
	return nil, &UnknownWorkflowError{name, "source", slices.Sorted(maps.Keys(cfg.Sources))}
}

// Source returns a source that reports to board. The caller disconnects its Server.
func (c *Client) Source(name string, board *health.Board, readOnly bool) (*source.Source, error) {
	cfg, err := SourceConfig(c.Config, name)
	if err != nil {
		return nil, err
	}
	server, err := c.Server(name, readOnly)
	if err != nil {
		return nil, err
	}
	return source.New(cfg, source.Deps{Broker: c.Broker, Store: c.Store, Server: server, Board: board, Logger: c.log.With("workflow", name)})
}

// Offline returns a Client with neither Broker nor Store, through which the SFTP servers can still be looked at.
func Offline(cfg *config.Config, log *slog.Logger) *Client { return &Client{Config: cfg, log: log} }
