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
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/app"
	"github.com/sftpipe/sftpipe/internal/sftpserver"
)

var (
	//go:embed samples
	samples embed.FS
	//go:embed demo.yaml
	configuration string
)

// Run shows the samples going there and back. Unless once is set, it then shows the user's own files until ctx ends.
func Run(ctx context.Context, out io.Writer, once bool) (err error) {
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
	cfg, err := configure(server.Addr(), password, filepath.Join(root, "broker"))
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "An SFTP server is up on %s, and a NATS broker beside it. Three files lie in its inbox.\n", server.Addr())

	a := app.New(cfg, slog.New(slog.DiscardHandler))
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return a.Run(ctx) })
	group.Go(func() error {
		defer stop()
		return follow(ctx, &show{out: out, app: a, files: files}, once)
	})
	return group.Wait()
}

func dropSamples(files string) error {
	inbox, err := fs.Sub(samples, "samples")
	if err != nil {
		return err
	}
	return errors.Join(os.CopyFS(filepath.Join(files, "inbox"), inbox), os.Mkdir(filepath.Join(files, "outbox"), 0o700))
}

func configure(addr, password, dataDir string) (*config.Config, error) {
	environ := []string{"SFTPIPE_NATS_DATADIR=" + dataDir}
	for _, workflow := range []string{"SOURCES_INBOX", "SINKS_FROMCSV", "SINKS_FROMJSON", "SINKS_FROMXML"} {
		environ = append(environ, "SFTPIPE_"+workflow+"_PASSWORD="+password)
	}
	return config.Parse([]byte(strings.ReplaceAll(configuration, "SERVER", addr)), environ)
}

func follow(ctx context.Context, s *show, once bool) error {
	giveUp, invited := time.Now().Add(time.Minute), false
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(100 * time.Millisecond):
		}
		if err := s.news(ctx); err != nil && ctx.Err() == nil {
			return err
		}
		switch {
		case invited:
		case s.read == 3 && s.written == s.events:
			if s.invite(once); once {
				return nil
			}
			invited = true
		case time.Now().After(giveUp):
			return fmt.Errorf("the samples did not get through: %s", s.problems())
		}
	}
}
