package main

import (
	"fmt"
	"io"
	"os"
	"path"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/plural"
	"github.com/sftpipe/sftpipe/internal/terminal"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// repairTarget is what a repair command acts on.
type repairTarget struct {
	client   *sftpipe.Client
	workflow string
	operands []string
}

// path is the first operand, or empty if there is none.
func (t repairTarget) path() wire.Path {
	if len(t.operands) == 0 {
		return ""
	}
	return cleanPathOf(t.operands[0])
}

func cleanPathOf(operand string) wire.Path { return wire.Path(path.Clean(string(pathOf(operand)))) }

// repairCommand connects for a command that takes a workflow, the required operands, and some optional ones.
func repairCommand(required []string, optional int, run func(*cobra.Command, repairTarget) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		cfg, workflow, operands, err := workflowConfig(cmd, args)
		switch {
		case err != nil:
			return err
		case len(operands) < len(required):
			return usageError{fmt.Errorf("%s is missing", required[len(operands)])}
		case len(operands) > len(required)+optional || slices.Contains(operands, ""):
			return usageError{fmt.Errorf("the usage is: %s", cmd.UseLine())}
		}
		client, err := sftpipe.Visit(cmd.Context(), cfg, clientOptions(cmd, cfg))
		if err != nil {
			return err
		}
		defer client.Close()
		return run(cmd, repairTarget{client, workflow, operands})
	}
}

func newDismiss() *cobra.Command {
	return &cobra.Command{
		Use:   "dismiss WORKFLOW PATH",
		Short: "Give up on a failed file",
		Long: `Takes a failed file off the status. It stays on the server, and is read again only if it changes
or is replayed. The history keeps it, and its rejects stay open.`,
		Example:           "  sftpipe dismiss orders march.csv",
		Args:              needs("WORKFLOW", "PATH"),
		ValidArgsFunction: completeWorkflow(config.KindSource),
		RunE: repairCommand([]string{"PATH"}, 0, func(cmd *cobra.Command, t repairTarget) error {
			if err := t.client.DismissFile(cmd.Context(), t.workflow, t.path()); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Dismissed %s.\n", t.path().Readable())
			return nil
		}),
	}
}

// replaySink is replay for a sink, which the command does itself.
func replaySink(cmd *cobra.Command, cfg *config.Config, workflow string, operands []string) error {
	client, err := sftpipe.Visit(cmd.Context(), cfg, clientOptions(cmd, cfg))
	if err != nil {
		return err
	}
	defer client.Close()
	paths := make([]wire.Path, len(operands))
	for i, operand := range operands {
		paths[i] = cleanPathOf(operand)
	}
	written, err := client.ReplaySink(cmd.Context(), workflow, paths...)
	for _, n := range written {
		fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s again, with %s.\n", n.Path.Readable(), plural.Count(n.Records, "event"))
	}
	return err
}

// printFile writes a file's exact bytes, except to a terminal, which they could control.
func printFile(out io.Writer, content []byte) error {
	if isTerminal(os.Stdout) {
		content = []byte(terminal.Lines(string(content)))
	}
	_, err := out.Write(content)
	return err
}
