package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/remote/sftp"
)

func newTrust() *cobra.Command {
	var fingerprint string
	cmd := &cobra.Command{
		Use:   "trust WORKFLOW",
		Short: "Show a server's new host key, and pin it once confirmed",
		Long: `Shows the host key that the workflow's server offers, without logging in. Compare its
fingerprint with one that the server's operator gave you by another way. A running
sftpipe uses the new key at its next try.`,
		Example:           "  sftpipe trust orders\n  sftpipe trust orders --fingerprint SHA256:…",
		Args:              needs("WORKFLOW"),
		ValidArgsFunction: completeWorkflow(config.KindSource, config.KindSink),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, out := cmd.Context(), cmd.OutOrStdout()
			client, workflow, err := connectForWorkflow(cmd, args)
			if err != nil {
				return err
			}
			defer client.Close()
			endpoint, err := client.Server(workflow, false)
			if err != nil {
				return err
			}
			server, ok := endpoint.(*sftp.Server)
			if !ok {
				return fmt.Errorf("%s uses a local folder, which has no host key", workflow)
			}
			key, err := server.HostKey(ctx)
			if err != nil {
				return err
			}
			owner := "server"
			if key.OfJumpHost {
				owner = "jump host"
			}
			fmt.Fprintf(out, "The %s offers the %s key %s\n", owner, key.Type, key.Fingerprint)
			if fingerprint != "" && fingerprint != key.Fingerprint {
				return errors.New("that is not the fingerprint that was given, so nothing is changed")
			}
			if key.Trusted {
				fmt.Fprintln(out, "It is trusted already.")
				return nil
			}
			for _, old := range key.Replaces {
				fmt.Fprintln(out, "It would replace", old)
			}
			if fingerprint == "" && !confirm(cmd, "Trust it?") {
				return errors.New("not confirmed, so nothing is changed; a script can give --fingerprint")
			}
			if err := server.Trust(ctx, key); err != nil {
				return err
			}
			fmt.Fprintln(out, "It is trusted now.")
			if key.OfJumpHost {
				fmt.Fprintln(out, "Run this again to see the key of the server behind it.")
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&fingerprint, "fingerprint", "", "trust the key without asking, if this is its `SHA256:…` fingerprint")
	return cmd
}
