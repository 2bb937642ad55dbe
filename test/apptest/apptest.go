//go:build unix

// Package apptest runs whole configurations inside a test, on a real broker and a real SFTP server.
// Everything that it starts ends with the test.
package apptest

import (
	"context"
	"log/slog"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/test/natstest"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

// World is the two servers.
type World struct {
	SFTP *sftptest.Server
	NATS *natstest.Server

	t testing.TB
}

// New starts empty servers.
func New(t testing.TB) *World {
	return &World{SFTP: sftptest.Start(t, sftptest.Options{}), NATS: natstest.Start(t), t: t}
}

// URL is the SFTP server's, with its login.
func (w *World) URL() string {
	return "sftp://" + url.UserPassword(w.SFTP.User, w.SFTP.Password).String() + "@" + w.SFTP.Addr
}

// Expand replaces SFTP/ with the server's URL, and QUICK with the options of a source that waits for nothing.
func (w *World) Expand(yaml string) string {
	return strings.NewReplacer(
		"SFTP/", w.URL()+"/", "QUICK", "ignoreHeaderLine: true, initialDelay: 0, delay: 50, readLock: none, reconnectDelay: 20",
	).Replace(yaml)
}

// Config expands some workflows and makes them a configuration. Each setting is a variable of the environment.
func (w *World) Config(workflows string, settings ...string) *config.Config {
	w.t.Helper()
	cfg, err := config.Parse([]byte("nats: {url: '"+w.NATS.URL()+"'}\nhttp: {listen: '127.0.0.1:0'}\n"+w.Expand(workflows)), settings)
	if err != nil {
		w.t.Fatal(err)
	}
	return cfg
}

// Log writes to the test's output.
func (w *World) Log() *slog.Logger { return slog.New(slog.NewTextHandler(w.t.Output(), nil)) }

// Run runs a configuration until stop is called, which waits for its end.
func (w *World) Run(cfg *config.Config) (a *sftpipe.Connector, stop func()) {
	a = sftpipe.New(cfg, sftpipe.Options{Logger: w.Log()})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := a.Run(ctx); err != nil {
			w.t.Errorf("run: %v", err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	w.t.Cleanup(stop)
	return a, stop
}

// Hold makes the reading of a file stop at an offset, until release is called.
func Hold(t testing.TB, server *sftptest.Server, path string, offset int64) (release func()) {
	held, release := context.WithCancel(t.Context())
	server.OnRequest(func(r sftptest.Request) error {
		if r.Op == sftptest.Read && r.Path == path && r.Offset >= offset {
			select {
			case <-held.Done():
			case <-r.Done:
			}
		}
		return nil
	})
	return release
}
