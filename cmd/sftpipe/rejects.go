package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/plural"
	"github.com/sftpipe/sftpipe/repair"
	"github.com/sftpipe/sftpipe/source"
)

func newRejects() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rejects",
		Short: "List, repair or dismiss rejected records",
		Long: `A rejected record stays open until it is retried, resubmitted or dismissed. A repaired record
is published once, under the name of its file, whether or not "sftpipe run" is up.`,
		Example: `  sftpipe rejects list orders
  sftpipe rejects export orders march.csv > corrected.csv
  sftpipe rejects resubmit orders march.csv corrected.csv`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newRejectsList(), newRejectsRetry(), newRejectsExport(), newRejectsResubmit(), newRejectsDismiss())
	return cmd
}

func newRejectsList() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:               "list WORKFLOW",
		Short:             "Count the open rejects by file and reason",
		Example:           "  sftpipe rejects list orders",
		Args:              needs("WORKFLOW"),
		ValidArgsFunction: completeWorkflow(config.KindSource, config.KindSink),
		RunE: repairCommand(nil, 0, func(cmd *cobra.Command, t repairTarget) error {
			open, err := t.client.Rejects(cmd.Context(), t.workflow)
			switch {
			case err != nil:
				return err
			case asJSON:
				return printRejectsAsJSON(terminalSafeJSON(cmd.OutOrStdout(), os.Stdout), open)
			case open.Count == 0:
				fmt.Fprintf(cmd.OutOrStdout(), "%s has no open rejects.\n", t.workflow)
				return nil
			}
			return t.printRejects(cmd.OutOrStdout(), open)
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a line of JSON for each file")
	return cmd
}

func newRejectsRetry() *cobra.Command {
	var options sftpipe.RepairOptions
	cmd := &cobra.Command{
		Use:   "retry WORKFLOW [PATH]",
		Short: "Publish the rejects that pass the present options",
		Long: `Runs the rejects of a file, or of all, through the options that the configuration has now,
and publishes those that pass. The exit status is 1 if any stay open.`,
		Example:           "  sftpipe rejects retry orders\n  sftpipe rejects retry orders march.csv",
		Args:              needs("WORKFLOW"),
		ValidArgsFunction: completeWorkflow(config.KindSource),
		RunE: repairCommand(nil, 1, func(cmd *cobra.Command, t repairTarget) error {
			result, err := t.client.RetryRejects(cmd.Context(), t.workflow, t.path(), options)
			return t.report(cmd.OutOrStdout(), result, err)
		}),
	}
	addForceFlag(cmd, &options)
	return cmd
}

func newRejectsExport() *cobra.Command {
	return &cobra.Command{
		Use:               "export WORKFLOW PATH",
		Short:             "Print a file's rejects as a small file, to be corrected",
		Example:           "  sftpipe rejects export orders march.csv > corrected.csv",
		Args:              needs("WORKFLOW", "PATH"),
		ValidArgsFunction: completeWorkflow(config.KindSource),
		RunE: repairCommand([]string{"PATH"}, 0, func(cmd *cobra.Command, t repairTarget) error {
			export, err := t.client.ExportRejects(cmd.Context(), t.workflow, t.path())
			if err != nil {
				return err
			}
			if export.Partial > 0 {
				fmt.Fprintf(cmd.ErrOrStderr(), "Complete these from the original file, since a part of the record or the header line was not kept: %s.\n",
					plural.Count(export.Partial, "reject"))
			}
			if export.Later > 0 {
				fmt.Fprintf(cmd.ErrOrStderr(), "These are the oldest %d of %d. Export the next once they are resubmitted.\n",
					export.Rejects, export.Rejects+export.Later)
			}
			return printFile(cmd.OutOrStdout(), export.Content)
		}),
	}
}

func newRejectsResubmit() *cobra.Command {
	var options sftpipe.RepairOptions
	cmd := &cobra.Command{
		Use:   "resubmit WORKFLOW PATH FILE",
		Short: "Publish a corrected export, and close its rejects",
		Long: `Publishes the records of FILE under the name PATH, and closes the rejects that "rejects export"
printed. If any record does not pass, or FILE has more records than there are rejects, nothing
is published. A FILE of - is standard input.`,
		Example:           "  sftpipe rejects resubmit orders march.csv corrected.csv",
		Args:              needs("WORKFLOW", "PATH", "FILE"),
		ValidArgsFunction: completeWorkflow(config.KindSource),
		RunE: repairCommand([]string{"PATH", "FILE"}, 0, func(cmd *cobra.Command, t repairTarget) error {
			return resubmit(cmd, t, options)
		}),
	}
	cmd.Flags().BoolVar(&options.MoreRecords, "more-records", false, "accept more records than rejects, as when one reject holds several rows")
	addForceFlag(cmd, &options)
	return cmd
}

func resubmit(cmd *cobra.Command, t repairTarget, options sftpipe.RepairOptions) error {
	corrected, out := cmd.InOrStdin(), cmd.OutOrStdout()
	if name := t.operands[1]; name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return usageError{err}
		}
		defer file.Close()
		corrected = file
	}
	result, err := t.client.ResubmitRejects(cmd.Context(), t.workflow, t.path(), corrected, options)
	if err != nil {
		return err
	}
	if !result.Earlier.IsZero() {
		fmt.Fprintf(out, "This file was published at %s, and is not published again.\n", result.Earlier.Local().Format(time.DateTime+" MST"))
		return nil
	}
	printRepaired(out, result)
	if result.Open.Count > 0 {
		fmt.Fprintf(out, "Still open, for the next export: %s.\n", plural.Count(result.Open.Count, "reject"))
	}
	return nil
}

func newRejectsDismiss() *cobra.Command {
	return &cobra.Command{
		Use:   "dismiss WORKFLOW [PATH]",
		Short: "Close rejects without publishing them",
		Long: `Closes the rejects of a file, or all. The history keeps their reasons and their text.
For a sink, PATH is the subject of the events.`,
		Example:           "  sftpipe rejects dismiss orders march.csv",
		Args:              needs("WORKFLOW"),
		ValidArgsFunction: completeWorkflow(config.KindSource, config.KindSink),
		RunE: repairCommand(nil, 1, func(cmd *cobra.Command, t repairTarget) error {
			result, err := t.client.DismissRejects(cmd.Context(), t.workflow, t.path())
			return t.report(cmd.OutOrStdout(), result, err)
		}),
	}
}

func addForceFlag(cmd *cobra.Command, options *sftpipe.RepairOptions) {
	cmd.Flags().BoolVar(&options.Force, "force", false, "publish the rest of an interrupted repair, even if the stream no longer shows how far it came")
}

// report prints what a retry or a dismissal has done, and fails if rejects stay open.
func (t repairTarget) report(out io.Writer, result source.Repaired, err error) error {
	switch {
	case result.Closed > 0:
		printRepaired(out, result)
	case err != nil || result.Open.Count > 0:
	case t.path() != "":
		fmt.Fprintf(out, "%s has no open rejects of %s.\n", t.workflow, t.path().Readable())
	default:
		fmt.Fprintf(out, "%s has no open rejects.\n", t.workflow)
	}
	if err != nil || result.Open.Count == 0 {
		return err
	}
	if err := t.printRejects(out, result.Open); err != nil {
		return err
	}
	return fmt.Errorf("still open: %s", plural.Count(result.Open.Count, "reject"))
}

func printRepaired(out io.Writer, result source.Repaired) {
	fmt.Fprint(out, "Closed ", plural.Count(result.Closed, "reject"))
	if result.Published > 0 {
		fmt.Fprint(out, ", published ", plural.Count(result.Published, "event"))
	}
	if result.Filtered > 0 {
		fmt.Fprint(out, ", filtered out ", plural.Count(result.Filtered, "record"))
	}
	fmt.Fprintln(out, ".")
}

func (t repairTarget) printRejects(out io.Writer, open repair.Summary) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	origin := "FILE"
	if t.client.Config.Sinks[t.workflow] != nil {
		origin = "SUBJECT"
	}
	fmt.Fprintln(table, origin+"\tREJECTS\tFIRST\tREASON")
	for _, f := range open.Files {
		others := f.Count
		for _, reason := range f.Reasons {
			fmt.Fprintf(table, "%s\t%d\t#%d\t%s\n", f.Path.Readable(), reason.Count, reason.First, reason.Text)
			others -= reason.Count
		}
		if others > 0 {
			fmt.Fprintf(table, "%s\t%d\t\tother reasons\n", f.Path.Readable(), others)
		}
	}
	return table.Flush()
}

func printRejectsAsJSON(out io.Writer, open repair.Summary) error {
	encoder := json.NewEncoder(out)
	for _, f := range open.Files {
		if err := encoder.Encode(f); err != nil {
			return err
		}
	}
	return nil
}
