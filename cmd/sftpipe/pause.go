package main

import (
	"fmt"

	"github.com/spf13/cobra"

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
			client, workflow, err := connectForWorkflow(cmd, args)
			if err != nil {
				return err
			}
			defer client.Close()
			if err := client.Pause(cmd.Context(), workflow); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s is paused until \"sftpipe resume %[1]s\".\n", workflow)
			return nil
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
			client, workflow, err := connectForWorkflow(cmd, args)
			if err != nil {
				return err
			}
			defer client.Close()
			if err := client.Resume(cmd.Context(), workflow); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s is not paused.\n", workflow)
			return nil
		},
	}
}
