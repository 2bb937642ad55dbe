package main

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/status"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/wire"
)

func newStatus() *cobra.Command {
	var asJSON, all bool
	cmd := &cobra.Command{
		Use:   "status [WORKFLOW ... | URL [option=value ...]]",
		Short: "Show the workflows, their files, and what fixes each failure",
		Long: `Shows each workflow's health and leader; its files waiting, in progress, done and failed;
its rejects, its batch and its lag; and the broker's storage. Workflows in trouble come
first. It asks only the broker, and changes nothing.

It exits with 0 whatever it finds, and with 1 if the broker cannot be read.`,
		Example: `  sftpipe status
  sftpipe status --json --all | jq -r '.workflows[].failed.items[].path'`,
		ValidArgsFunction: completeWorkflow(config.KindSource, config.KindSink),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, partial, err := operatingConfig(cmd, args)
			if err != nil {
				return err
			}
			s, err := readStatus(cmd.Context(), newLogger(cmd.ErrOrStderr(), cfg), status.Options{
				Config: cfg, Shell: status.Shell{ConfigFile: cmd.Flag("config").Value.String(), FromURL: isURL(args)},
			})
			if partial {
				s.Retired = []string{} // they may be in a file that cannot be read
			}
			switch {
			case asJSON:
				if !all {
					s = s.Cut(status.Shown)
				}
				out := json.NewEncoder(cmd.OutOrStdout())
				out.SetIndent("", "  ")
				out.SetEscapeHTML(false)
				return cmp.Or(out.Encode(s), err)
			case s.Broker == "":
				return err // a table of zeros would say that nothing is wrong
			}
			return cmp.Or(s.Print(cmd.OutOrStdout(), all), err)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object, as /api/status does")
	cmd.Flags().BoolVar(&all, "all", false, "show every workflow's details, and every failed file, not only the latest")
	return cmd
}

// readStatus returns as much as it could read, even with an error.
func readStatus(ctx context.Context, log *slog.Logger, o status.Options) (status.Status, error) {
	client, err := sftpipe.Visit(ctx, o.Config, sftpipe.Options{Logger: log})
	if err != nil {
		s, _ := status.NewReader(o).Read(ctx, nil) // err says more than its error does
		s.Error = wire.Line(err.Error())
		return s, err
	}
	defer client.Close()
	return status.NewReader(o).Read(ctx, client)
}
