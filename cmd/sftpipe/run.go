package main

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/app"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/web"
)

func newRun() *cobra.Command {
	var once bool
	cmd := &cobra.Command{
		Use:   "run [URL [option=value ...]]",
		Short: "Run every workflow",
		Long: `Runs every workflow of the configuration, and waits for servers that are not up yet.
SIGTERM or SIGINT stops it cleanly within 10 seconds. The status page, the health
checks and the metrics are at http.listen, by default http://127.0.0.1:9474/.

With a URL it runs one source and needs no configuration file.`,
		Example: `  sftpipe run
  sftpipe run --once -c nightly.yaml
  sftpipe run sftp://shop@partner.example/outbox/ privateKeyFile=id_ed25519 ignoreHeaderLine=true`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := runConfig(cmd, args)
			if err != nil {
				return err
			}
			return runWorkflows(cmd, cfg, len(args) > 0, once)
		},
	}
	cmd.Flags().BoolVar(&once, "once", false, "take the files that are there, let the sinks drain, and exit; ignores schedules")
	return cmd
}

func runWorkflows(cmd *cobra.Command, cfg *config.Config, fromURL, once bool) (err error) {
	display := &progress{out: os.Stderr}
	if once {
		display = newProgress(os.Stderr)
	}
	defer display.close()
	log := newLogger(display, cfg)
	defer func() {
		if err != nil && cfg.Log.Format == config.LogJSON { // whatever reads the log expects no other lines
			log.Error("ended", "error", err)
			err = errors.Join(err, errReported)
		}
	}()
	a := app.New(cfg, log)
	if !cfg.HTTP.Off() {
		options := web.Options{App: a, Log: log, Version: versionName(), FromURL: fromURL}
		if cfg.File != "" {
			options.ConfigFile, _ = filepath.Abs(cfg.File) // without it, the page's commands lack only -c
		}
		server, err := web.Start(options)
		if err != nil {
			return usageError{err}
		}
		defer server.Close()
	}
	if !once {
		return a.Run(cmd.Context())
	}
	display.watch(func() (all []transfer) {
		for _, w := range a.Workflows {
			for _, t := range w.Board.Report().Transfers {
				all = append(all, transfer{w.Name, t})
			}
		}
		return all
	}, func(t transfer) { logProgress(log.With("workflow", t.workflow), t.Transfer) })
	return a.Once(cmd.Context())
}

func logProgress(log *slog.Logger, t health.Transfer) {
	if t.Size > 0 {
		log = log.With("size", t.Size)
	}
	log.Info("in progress", "file", t.Path, "bytes", t.Bytes, "records", t.Records)
}
