package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/solace"
)

func newImport() *cobra.Command {
	return &cobra.Command{
		Use:   "import application.yml",
		Short: "Convert the configuration of Solace's connector for SFTP",
		Long: `Prints the equivalent configuration. The topic a/b becomes the subject a.b.

Each key that is not carried over is named on standard error, and comments in the
result say where a default is not Camel's. Spring's ${NAME:default} placeholders take
their values from the environment. The result holds the passwords that the input does.`,
		Example: "  sftpipe import application.yml > sftpipe.yaml && sftpipe check",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			input := cmd.InOrStdin()
			if args[0] != "-" {
				file, err := os.Open(args[0])
				if err != nil {
					return usageError{err}
				}
				defer file.Close()
				input = file
			}
			result, err := solace.Import(input, os.Environ())
			if err != nil {
				return usageError{fmt.Errorf("%s: %w", args[0], err)}
			}
			for _, note := range result.Notes {
				fmt.Fprintf(cmd.ErrOrStderr(), "%s: %s\n", args[0], note)
			}
			_, err = cmd.OutOrStdout().Write(result.YAML)
			return err
		},
	}
}
