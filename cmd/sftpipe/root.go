package main

import "github.com/spf13/cobra"

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "sftpipe",
		Short:         "Files on SFTP become events on NATS JetStream, and events become files, exactly once",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringP("config", "c", "", "the configuration file (default sftpipe.yaml, if it exists)")
	root.AddCommand(newRun(), newDemo(), newSplit(), newCheck(), newTrust(), newImport())
	return root
}
