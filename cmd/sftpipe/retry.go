package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/status"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/source"
)

func newRetry() *cobra.Command {
	return &cobra.Command{
		Use:   "retry WORKFLOW [PATH ...]",
		Short: "Resume failed files after their last stored record",
		Long: `Asks a source to resume the named failed files, or with all of them, also from where
moveFailed put them. No stored record is sent again. A running source does it at once,
and a stopped one when it next runs. A path is written as "sftpipe status" shows it.`,
		Example:           "  sftpipe retry orders\n  sftpipe retry orders 2026/march.csv",
		Args:              needs("WORKFLOW"),
		ValidArgsFunction: completeWorkflow(config.KindSource),
		RunE:              func(cmd *cobra.Command, args []string) error { return request(cmd, args, false) },
	}
}

func newReplay() *cobra.Command {
	return &cobra.Command{
		Use:   "replay WORKFLOW PATH ...",
		Short: "Deliver a source's files again, or write a sink's again",
		Long: `Asks a source to deliver files again from their first record, so consumers get those
records a second time. A file is looked for under its name, and then where move or
moveFailed put it. A running source does it at once, and a stopped one when it next runs.

For a sink, the command itself writes the files again, if the stream still has their events.`,
		Example:           "  sftpipe replay orders march.csv\n  sftpipe replay orders archive/2026/march.csv\n  sftpipe replay export orders-000042.csv",
		Args:              needs("WORKFLOW", "PATH"),
		ValidArgsFunction: completeWorkflow(config.KindSource, config.KindSink),
		RunE:              func(cmd *cobra.Command, args []string) error { return request(cmd, args, true) },
	}
}

// request stores the requests of retry or replay, and says when they will be met.
func request(cmd *cobra.Command, args []string, replay bool) error {
	cfg, name, operands, err := workflowConfig(cmd, args)
	if err != nil {
		return err
	}
	if replay && cfg.Sinks[name] != nil {
		return replaySink(cmd, cfg, name, operands)
	}
	if _, err := cfg.Source(name); err != nil {
		return err
	}
	connect, ask := sftpipe.Visit, askRetry
	if replay {
		if len(operands) == 0 {
			return usageError{errors.New("PATH is missing")}
		}
		connect, ask = sftpipe.Provision, askReplay
	}
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	client, err := connect(ctx, cfg, clientOptions(cmd, cfg))
	if err != nil {
		return err
	}
	defer client.Close()
	src, err := client.Source(name, &health.Board{}, false)
	if err != nil {
		return err
	}
	defer src.Server.Disconnect()
	paths := make([]wire.Path, len(operands))
	for i, operand := range operands {
		paths[i] = pathOf(operand)
	}
	asked, err := ask(ctx, src, paths)
	for _, path := range asked {
		fmt.Fprintf(out, "%s %s\n", cmd.Name(), path)
	}
	if len(asked) > 0 {
		sayWhen(ctx, out, client, name)
		return errors.Join(err, client.Broker.Sync())
	} else if err == nil {
		fmt.Fprintf(out, "%s has no failed files.\n", name)
	}
	return err
}

// pathOf takes a path as sftpipe prints it, percent-encoded, and any other text as it is.
func pathOf(text string) wire.Path {
	if path, err := wire.ParsePath(text); err == nil && path.String() == text {
		return path
	}
	return wire.Path(text)
}

func askRetry(ctx context.Context, src *source.Source, paths []wire.Path) ([]wire.Path, error) {
	switch {
	case src.Store != nil:
		return src.Retry(ctx, paths)
	case len(paths) > 0:
		return nil, fmt.Errorf("%s is not a failed file: nothing has run on this broker yet", paths[0])
	}
	return nil, nil
}

func askReplay(ctx context.Context, src *source.Source, paths []wire.Path) (asked []wire.Path, faults error) {
	// A refused login is not repeated for each file, since servers lock accounts.
	if _, err := src.Server.Connect(ctx); err != nil {
		return nil, err
	}
	for _, path := range paths {
		if err := src.Replay(ctx, path); err != nil {
			faults = errors.Join(faults, err)
		} else {
			asked = append(asked, path)
		}
	}
	return asked, faults
}

func sayWhen(ctx context.Context, out io.Writer, client *sftpipe.Client, name string) {
	s, _ := status.NewReader(status.Options{Config: client.Config, LeasesOnly: true}).Read(ctx, client) // the request is stored anyway
	for _, w := range s.Workflows {
		switch {
		case w.Name != name:
		case w.State == status.Healthy:
			fmt.Fprintf(out, "%s is running and has been told; \"sftpipe status\" will show the outcome.\n", name)
		case w.State == status.Stopped:
			fmt.Fprintf(out, "%s is not running; this happens at the next \"sftpipe run\" or \"sftpipe run --once\".\n", name)
		default:
			fmt.Fprintf(out, "This happens as soon as %s can continue; \"sftpipe status\" says what holds it up.\n", name)
		}
	}
}
