package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/config"
)

func newRename() *cobra.Command {
	return &cobra.Command{
		Use:   "rename OLD NEW",
		Short: "Carry a workflow's progress and history over to a new name",
		Long: `Stops the workflow OLD on all instances, and gives its checkpoints and history to NEW.
Then change the name in the configuration. The default subject and stream hold the name,
so set subject if consumers are to notice nothing.`,
		Example:           "  sftpipe rename orders acme-orders",
		Args:              cobra.MatchAll(needs("OLD", "NEW"), cobra.MaximumNArgs(2)),
		ValidArgsFunction: completeWorkflow(config.KindSource, config.KindSink),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := loadConfig(cmd)
			if err != nil {
				return err
			}
			client, err := sftpipe.Provision(cmd.Context(), cfg, clientOptions(cmd, cfg))
			if err != nil {
				return err
			}
			defer client.Close()
			from, to := args[0], args[1]
			if err := client.Rename(cmd.Context(), from, to); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s has the progress and history of %s.\n", to, from)
			if !cfg.Declares(to) {
				fmt.Fprintln(cmd.OutOrStdout(), "It runs once the configuration has the new name.")
			}
			return nil
		},
	}
}
