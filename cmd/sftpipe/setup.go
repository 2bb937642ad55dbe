package main

import (
	"errors"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/app"
	"github.com/sftpipe/sftpipe/internal/broker"
)

// loadConfig reads the configuration that -c and the environment give.
func loadConfig(cmd *cobra.Command) (*config.Config, error) {
	cfg, err := config.Load(cmd.Flag("config").Value.String(), os.Environ())
	if err != nil {
		return nil, usageError{err}
	}
	return cfg, nil
}

// newLogger returns the configured logger, having logged the configuration's warnings.
func newLogger(out io.Writer, cfg *config.Config) *slog.Logger {
	options := &slog.HandlerOptions{Level: cfg.Log.Level}
	log := slog.New(slog.NewTextHandler(out, options))
	if cfg.Log.Format == config.LogJSON {
		log = slog.New(slog.NewJSONHandler(out, options))
	}
	for _, warning := range cfg.Warnings {
		log.Warn(warning)
	}
	return log
}

// isMisuse reports whether an error lies in the command line or the configuration.
func isMisuse(err error) bool {
	_, usage := errors.AsType[usageError](err)
	_, misfit := errors.AsType[*broker.MisfitError](err)
	_, unknown := errors.AsType[*app.UnknownWorkflowError](err)
	return usage || misfit || unknown
}
