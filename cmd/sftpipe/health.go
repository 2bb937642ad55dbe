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
		if http, ok := httpOfEnvironment(); ok {
			return web.Probe(cmd.Context(), &config.Config{HTTP: http})
		}
	}
	if isMistakeInFiles(cmd, args, err) {
		return notReadyDespite(cmd, args, err)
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

// notReadyDespite is notReady for a process that may be running an older configuration, since this one has a mistake.
func notReadyDespite(cmd *cobra.Command, args []string, mistake error) (reasons []string, err error) {
	http, known := httpOfEnvironment()
	if valid := validPart(cmd, args, mistake); valid != nil {
		http = valid.HTTP
		known = true
	}
	if known && len(args) == 0 {
		reasons, err = web.Probe(cmd.Context(), &config.Config{HTTP: http})
		if !errors.Is(err, web.ErrNotServed) {
			fmt.Fprintf(cmd.ErrOrStderr(), "warning: the configuration has a mistake:\n%v\n", mistake)
			return reasons, err
		}
	}
	cfg, _, err := operatingConfig(cmd, args)
	if err != nil {
		return nil, err
	}
	return unhealthyWorkflows(cmd.Context(), cfg, newLogger(cmd.ErrOrStderr(), cfg))
}

// httpOfEnvironment returns the HTTP options that hold without a file.
func httpOfEnvironment() (http config.HTTP, ok bool) {
	standIns := []string{"password=any", "nats.embedded=false", "nats.url=nats://localhost"}
	cfg, err := config.FromURL("sftp://any@localhost/", standIns, os.Environ())
	if err != nil {
		return config.HTTP{}, false
	}
	return cfg.HTTP, true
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
