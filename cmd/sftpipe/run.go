package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/app"
)

func newRun() *cobra.Command {
	var once bool
	cmd := &cobra.Command{
		Use:   "run [URL [option=value ...]]",
		Short: "Run every workflow",
		Long: `Runs every workflow of the configuration, and waits for servers that are not up yet.
SIGTERM or SIGINT stops it cleanly within 10 seconds.

With a URL it runs one source and needs no configuration file.`,
		Example: `  sftpipe run
  sftpipe run --once -c nightly.yaml
  sftpipe run sftp://shop@partner.example/outbox/ privateKeyFile=id_ed25519 ignoreHeaderLine=true`,
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := runConfig(cmd, args)
			if err != nil {
				return err
			}
			a := app.New(cfg, newLogger(cmd.ErrOrStderr(), cfg))
			if once {
				return a.Once(cmd.Context())
			}
			return a.Run(cmd.Context())
		},
	}
	cmd.Flags().BoolVar(&once, "once", false, "take the files that are there, let the sinks drain, and exit; ignores schedules")
	return cmd
}

func runConfig(cmd *cobra.Command, args []string) (*config.Config, error) {
	if len(args) == 0 {
		return loadConfig(cmd)
	}
	if cmd.Flag("config").Changed {
		return nil, usageError{errors.New("give a URL or -c, not both")}
	}
	cfg, err := config.FromURL(args[0], args[1:], os.Environ())
	if err != nil {
		return nil, usageError{err}
	}
	return cfg, nil
}
