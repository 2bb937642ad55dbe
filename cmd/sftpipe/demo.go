package main

import (
	"github.com/spf13/cobra"

	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/demo"
)

func newDemo() *cobra.Command {
	var once bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See files become events and events become files, with no setup",
		Long: `Starts a broker and an SFTP server inside the process, drops sample files, shows their
events and the files written back, and stays up for files of your own, with a status
page. All of it lives in a temporary folder, which is removed at the end.`,
		Example:           "  sftpipe demo",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return demo.Run(cmd.Context(), demo.Options{Out: cmd.OutOrStdout(), Once: once, Page: "127.0.0.1:9474", Version: versionName()})
		},
	}
	cmd.Flags().BoolVar(&once, "once", false, "exit after the samples")
	return cmd
}
