//go:build unix

package main

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"testing"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/test/rig"
)

func TestAChangeBeforeTheRunHasStartedIsReloaded(t *testing.T) {
	path := rig.Config(t, "sources: {old: {url: 'file:///in/'}}")
	load := func() (*config.Config, error) { return config.Load(path, nil) }
	reloads := newReloader(path, load)
	defer reloads.close()
	cfg, err := load()
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte("sources: {new: {url: 'file:///in/'}}"), 0o600); err != nil {
		t.Fatal(err)
	}

	connector := sftpipe.New(cfg, sftpipe.Options{})
	var reloading sync.WaitGroup
	defer reloading.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	reloading.Go(func() { reloads.run(ctx, connector, slog.New(slog.DiscardHandler)) })
	rig.Await(t, "the new configuration", func() bool { return connector.Config().Declares("new") })
}
