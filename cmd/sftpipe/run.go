package main

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/status"
	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/web"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/health"
)

// heapBallast is allocated and never touched. It makes the garbage collector run less often while the heap is small,
// which a higher GOGC would do at the price of more memory for large records. docs/performance.md has the gain.
const heapBallast = 16 << 20

func newRun() *cobra.Command {
	var once bool
	cmd := &cobra.Command{
		Use:   "run [WORKFLOW ... | URL [option=value ...]]",
		Short: "Run every workflow",
		Long: `Runs the named workflows or all, and waits for servers that are not up yet.
It reloads the configuration when its files change and on SIGHUP. SIGTERM or SIGINT stops
it cleanly within 10 seconds. The status page, the health checks and the metrics
are at http.listen, by default http://127.0.0.1:9474/.

With a URL it runs one source and needs no configuration file.`,
		Example: `  sftpipe run
  sftpipe run --once -c nightly.yaml
  sftpipe run sftp://shop@partner.example/outbox/ privateKeyFile=id_ed25519 ignoreHeaderLine=true`,
		ValidArgsFunction: completeWorkflow(config.KindSource, config.KindSink),
		RunE: func(cmd *cobra.Command, args []string) error {
			return runWorkflows(cmd, args, once)
		},
	}
	cmd.Flags().BoolVar(&once, "once", false, "take the files that are there, let the sinks drain, and exit; ignores schedules")
	return cmd
}

func runWorkflows(cmd *cobra.Command, args []string, once bool) (err error) {
	defer runtime.KeepAlive(make([]byte, heapBallast))
	load := func() (*config.Config, error) { return runConfig(cmd, args) }
	var reloads *reloader
	if !once {
		reloads = newReloader(configPath(cmd, args), load)
		defer reloads.close()
	}
	cfg, err := load()
	if err != nil {
		return err
	}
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
	connector := sftpipe.New(cfg, sftpipe.Options{Logger: log})
	if !cfg.HTTP.Off() {
		options := web.Options{Connector: connector, Log: log, Version: versionName(), Shell: status.Shell{FromURL: isURL(args)}}
		if cfg.File != "" {
			options.Shell.ConfigFile, _ = filepath.Abs(cfg.File) // without it, the page's commands lack only -c
		}
		server, err := web.Start(options)
		if err != nil {
			return usageError{err}
		}
		defer server.Close()
	}
	if !once {
		return reloads.runBeside(cmd.Context(), connector, log)
	}
	display.watch(func() (all []transfer) {
		for _, w := range connector.Status() {
			for _, t := range w.Transfers {
				all = append(all, transfer{w.Name, t})
			}
		}
		return all
	}, func(t transfer) { logProgress(log.With("workflow", t.workflow), t.Transfer) })
	return connector.Once(cmd.Context())
}

func logProgress(log *slog.Logger, t health.Transfer) {
	if t.Size > 0 {
		log = log.With("size", t.Size)
	}
	log.Info("in progress", "file", t.Path, "bytes", t.Bytes, "records", t.Records)
}
