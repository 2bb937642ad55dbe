// Package demo shows the product at work, with a real broker and a real SFTP server inside the process.
//
// It runs an ordinary configuration, and shows only what it reads back from the broker and from the server's folder.
package demo

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/status"
	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/web"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/sftpserver"
)

var (
	//go:embed samples
	samples embed.FS
	//go:embed demo.yaml
	configuration string
)

const sampleCount = 5

// Options say how the demo runs.
type Options struct {
	Out io.Writer
	// Once ends the demo after the samples.
	Once bool
	// Page is the address of the status page. If it is taken, a free one is used.
	Page    string
	Version string
}

// Run shows the samples going there and back, and then the user's own files until ctx ends.
func Run(ctx context.Context, o Options) (err error) {
	root, err := os.MkdirTemp("", "sftpipe-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(root)) }()
	files, password := filepath.Join(root, "sftp"), rand.Text()
	if err := dropSamples(files); err != nil {
		return err
	}
	server, err := sftpserver.Start(sftpserver.Options{Root: files, User: "demo", Password: password})
	if err != nil {
		return err
	}
	defer server.Close()
	listener, err := net.Listen("tcp", o.Page)
	if err != nil {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
	}
	defer listener.Close()
	cfg, err := configure(root, server.Addr(), password, listener.Addr().String())
	if err != nil {
		return err
	}
	quiet := slog.New(slog.DiscardHandler)
	a := sftpipe.New(cfg, sftpipe.Options{Logger: quiet})
	page, err := web.Start(web.Options{Connector: a, Log: quiet, Listener: listener, Version: o.Version, Shell: status.Shell{ConfigFile: cfg.File}})
	if err != nil {
		return err
	}
	defer page.Close()
	fmt.Fprintf(o.Out, "An SFTP server is up on %s, and a NATS broker beside it. It holds five sample files.\n", server.Addr())

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return a.Run(ctx) })
	group.Go(func() error {
		defer stop()
		return follow(ctx, &show{out: o.Out, app: a, files: files}, o.Once)
	})
	return group.Wait()
}

func dropSamples(files string) error {
	folders, err := fs.Sub(samples, "samples")
	if err != nil {
		return err
	}
	return errors.Join(os.CopyFS(files, folders), os.Mkdir(filepath.Join(files, "outbox"), 0o700))
}

// configure stores the configuration as a file, so that the other commands can be tried on the demo.
func configure(root, server, password, page string) (*config.Config, error) {
	file := filepath.Join(root, config.DefaultFile)
	text := strings.NewReplacer(
		"SERVER", server, "PASSWORD", strconv.Quote(password), "PAGE", page, "DATA", strconv.Quote(filepath.Join(root, "broker")),
	).Replace(configuration)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		return nil, err
	}
	return config.Load(file, nil)
}

func follow(ctx context.Context, s *show, once bool) error {
	deadline, invited := time.Now().Add(time.Minute), false
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(100 * time.Millisecond):
		}
		if err := s.printNew(ctx); err != nil && ctx.Err() == nil {
			return err
		}
		switch {
		case invited:
		case s.ended >= sampleCount && s.written == s.toWrite:
			if s.invite(once); once {
				return nil
			}
			invited = true
		case time.Now().After(deadline):
			return fmt.Errorf("the samples did not get through: %s", strings.Join(s.app.Problems(), "; "))
		}
	}
}
