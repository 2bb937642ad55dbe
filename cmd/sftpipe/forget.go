package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/config"
)

func newForget() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "forget WORKFLOW",
		Short: "Remove a workflow's checkpoints, once confirmed",
		Long: `Removes the checkpoints of a workflow that does not run, and a sink's consumer. Its events,
rejects and notices stay. If the workflow runs again, it starts from nothing: a source
delivers every file that it finds, and a sink numbers its files from 1. A paused workflow
that is still in the configuration stays paused.`,
		Example:           "  sftpipe forget old-partner\n  sftpipe forget old-partner --yes",
		Args:              needs("WORKFLOW"),
		ValidArgsFunction: completeWorkflow(config.KindSource, config.KindSink),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, workflow, err := soleWorkflow(cmd, args)
			_, undeclared := errors.AsType[*config.UnknownWorkflowError](err)
			if err != nil && !undeclared {
				return err
			}
			ctx, out := cmd.Context(), cmd.OutOrStdout()
			client, err := sftpipe.Provision(ctx, cfg, clientOptions(cmd, cfg))
			if err != nil {
				return err
			}
			defer client.Close()
			retired, err := client.Abandoned(ctx)
			if err != nil {
				return err
			}
			if undeclared && !slices.Contains(retired, workflow) {
				known := strings.Join(append(cfg.Names(), retired...), ", ")
				return usageError{fmt.Errorf("%q is neither configured nor has checkpoints; there are %s", workflow, known)}
			}
			question := fmt.Sprintf("If %s runs again, it delivers everything again. Forget its progress?", workflow)
			if !yes && !confirm(cmd, question) {
				return errors.New("not confirmed, so nothing is changed; a script can give --yes")
			}
			if err := client.Forget(ctx, workflow); err != nil {
				return err
			}
			fmt.Fprintf(out, "%s is forgotten.\n", workflow)
			return nil
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}
