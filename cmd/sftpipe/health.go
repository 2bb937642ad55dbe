package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/status"
	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/web"
	"github.com/sftpipe/sftpipe/config"
)

func newHealth() *cobra.Command {
	return &cobra.Command{
		Use:   "health [WORKFLOW ... | URL [option=value ...]]",
		Short: "Exit with 0 if the running process is ready",
		Long: `Asks /readyz of the process at http.listen, and exits with 0 if it is ready. Otherwise
it prints the reasons and exits with 1. A failed file alone leaves a process ready.

Where http.listen is off, or is held by another program, it asks the broker instead
whether every workflow has a live and healthy leader.`,
		Example:           "  sftpipe health\n  HEALTHCHECK CMD [\"sftpipe\", \"health\"]",
		ValidArgsFunction: completeWorkflow(config.KindSource, config.KindSink),
		RunE: func(cmd *cobra.Command, args []string) error {
			reasons, err := notReady(cmd, args)
			if err != nil {
				return err
			}
			if len(reasons) > 0 {
				fmt.Fprintf(cmd.OutOrStdout(), "not ready\n%s\n", strings.Join(reasons, "\n"))
				return errReported
			}
			fmt.Fprintln(cmd.OutOrStdout(), "ready")
			return nil
		},
	}
}

func notReady(cmd *cobra.Command, args []string) (reasons []string, err error) {
	cfg, err := runConfig(cmd, args)
	if fault, ok := errors.AsType[*config.Error](err); ok && fault.NoWorkflow() && !cmd.Flag("config").Changed {
		// A container's health check does not know the URL or -c that run was given, only the environment's settings.
		standIns := []string{"password=any", "nats.embedded=false", "nats.url=nats://localhost"}
		if cfg, urlErr := config.FromURL("sftp://any@localhost/", standIns, os.Environ()); urlErr == nil {
			return web.Probe(cmd.Context(), &config.Config{HTTP: cfg.HTTP})
		}
	}
	if err != nil {
		return nil, err
	}
	reasons, err = web.Probe(cmd.Context(), cfg)
	if errors.Is(err, web.ErrNotServed) {
		return unhealthyWorkflows(cmd.Context(), cfg, newLogger(cmd.ErrOrStderr(), cfg))
	}
	return reasons, err
}

func unhealthyWorkflows(ctx context.Context, cfg *config.Config, log *slog.Logger) (reasons []string, err error) {
	s, err := readStatus(ctx, log, status.Options{Config: cfg, LeasesOnly: true})
	for _, w := range s.Workflows {
		if w.State == status.Stopped {
			reasons = append(reasons, w.Name+": no process runs it")
		}
		for _, problem := range w.Problems {
			reasons = append(reasons, w.Name+": "+problem)
		}
	}
	return reasons, err
}
