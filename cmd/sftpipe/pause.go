package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/config"
)

func newPause() *cobra.Command {
	return &cobra.Command{
		Use:   "pause WORKFLOW",
		Short: "Stop one workflow until it is resumed",
		Long: `Stops a workflow on all instances, also across restarts, and returns once none works on it.
A file in progress continues after its last stored record when the workflow is resumed.`,
		Example:           "  sftpipe pause orders",
		Args:              needs("WORKFLOW"),
		ValidArgsFunction: completeWorkflow(config.KindSource, config.KindSink),
		RunE: func(cmd *cobra.Command, args []string) error {
			return changeWorkflow(cmd, args, (*sftpipe.Client).Pause, `is paused until "sftpipe resume".`)
		},
	}
}

func newResume() *cobra.Command {
	return &cobra.Command{
		Use:               "resume WORKFLOW",
		Short:             "Let a paused workflow run again",
		Long:              "Ends a pause. A running sftpipe continues the workflow within a second.",
		Example:           "  sftpipe resume orders",
		Args:              needs("WORKFLOW"),
		ValidArgsFunction: completeWorkflow(config.KindSource, config.KindSink),
		RunE: func(cmd *cobra.Command, args []string) error {
			return changeWorkflow(cmd, args, (*sftpipe.Client).Resume, "is not paused.")
		},
	}
}

// changeWorkflow makes a change to the workflow that the arguments name, and prints its outcome.
func changeWorkflow(cmd *cobra.Command, args []string, change func(*sftpipe.Client, context.Context, string) error, outcome string) error {
	workflow := args[0]
	if isURL(args) {
		workflow = config.URLWorkflow
	} else if len(args) > 1 {
		return usageError{fmt.Errorf("%s takes one workflow", cmd.Name())}
	}
	cfg, _, err := operatingConfig(cmd, args)
	if err != nil {
		return err
	}
	client, err := sftpipe.Provision(cmd.Context(), cfg, clientOptions(cmd, cfg))
	if err != nil {
		return err
	}
	defer client.Close()
	if err := change(client, cmd.Context(), workflow); err != nil {
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout(), workflow, outcome)
	return nil
}
