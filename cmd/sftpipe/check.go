package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/status"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/sink"
	"github.com/sftpipe/sftpipe/source"
)

func newCheck() *cobra.Command {
	var tryHooks bool
	cmd := &cobra.Command{
		Use:   "check [WORKFLOW ... | URL [option=value ...]]",
		Short: "Check the configuration and the servers, and say which files would be taken",
		Long: `Validates the configuration, logs in to the broker and to every server, and lists the
files that would be taken and why others would not. It changes nothing.`,
		Example:           "  sftpipe check\n  sftpipe check sftp://shop@partner.example/outbox/ privateKeyFile=id_ed25519 includeExt=csv",
		ValidArgsFunction: completeWorkflow(config.KindSource, config.KindSink),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := runConfig(cmd, args)
			if err != nil {
				return err
			}
			ctx, out, log := cmd.Context(), cmd.OutOrStdout(), newLogger(cmd.ErrOrStderr(), cfg)
			fmt.Fprintln(out, "configuration: valid")
			client, faults := sftpipe.Visit(ctx, cfg, sftpipe.Options{Logger: log})
			if faults != nil {
				fmt.Fprintln(out, "broker: not reached, so what follows takes no account of what has been delivered")
				client = sftpipe.Offline(cfg, sftpipe.Options{Logger: log})
			} else {
				defer client.Close()
				fmt.Fprintf(out, "broker: %s, NATS %s\n", client.Address(), client.Broker.Conn().ConnectedServerVersion())
			}
			for _, w := range cfg.Workflows() {
				check := checkSink
				if w.Kind == config.KindSource {
					check = checkSource
				}
				if err := errors.Join(check(ctx, out, client, w.Name), checkProgress(ctx, client, w)); err != nil {
					faults = errors.Join(faults, fmt.Errorf("%s: %w", w.Name, err))
				}
			}
			faults = errors.Join(faults, printRetired(ctx, out, client))
			if tryHooks {
				faults = errors.Join(faults, checkHooks(ctx, out, cfg))
			}
			return faults
		},
	}
	cmd.Flags().BoolVar(&tryHooks, "notify", false, "also send a test message to each URL in notify")
	return cmd
}

func checkHooks(ctx context.Context, out io.Writer, cfg *config.Config) error {
	if len(cfg.Notify) == 0 {
		return usageError{errors.New("--notify needs notify in the configuration")}
	}
	if err := sftpipe.TryHooks(ctx, cfg); err != nil {
		return err
	}
	fmt.Fprintln(out, "\nnotify: each URL has taken a test message")
	return nil
}

// checkProgress looks for a workflow's checkpoints.
func checkProgress(ctx context.Context, client *sftpipe.Client, w config.Workflow) error {
	if client.Broker == nil {
		return nil
	}
	return client.CheckProgress(ctx, w)
}

func printRetired(ctx context.Context, out io.Writer, client *sftpipe.Client) error {
	retired, err := client.Abandoned(ctx)
	for _, name := range retired {
		fmt.Fprintf(out, "\n%s\n", status.RetiredAdvice(name))
	}
	return err
}

func checkSource(ctx context.Context, out io.Writer, client *sftpipe.Client, name string) error {
	cfg := client.Config.Sources[name]
	fmt.Fprintf(out, "\nsource %s: %s\n", name, cfg.URL)
	streamErr := checkStream(ctx, out, client, cfg)
	src, err := client.Source(name, &health.Board{}, true)
	if err != nil {
		return err
	}
	defer src.Server.Disconnect()
	verdicts, err := src.Explain(ctx)
	if err == nil && len(verdicts) == 0 {
		printReached(out, cfg.URL, "the directory is empty")
	} else if err == nil {
		printVerdicts(out, verdicts)
	}
	return errors.Join(streamErr, err)
}

func checkStream(ctx context.Context, out io.Writer, client *sftpipe.Client, cfg *config.Source) error {
	if client.Broker == nil {
		return nil
	}
	events := cfg.Events()
	found, err := client.Broker.CheckSource(ctx, events, client.Config.Checkpoint.Bucket)
	if found.Stream != nil {
		fmt.Fprintf(out, "  events go to %s, in the stream %s\n", events.Subject, found.Stream.Name())
	} else if err == nil {
		fmt.Fprintf(out, "  events go to %s, in the stream %s, which will be created\n", events.Subject, events.Stream)
	}
	printWarnings(out, found.Warnings)
	return err
}

func printWarnings(out io.Writer, warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintf(out, "  warning: %s\n", warning)
	}
}

// printReached says what was found on a server or in a local folder.
func printReached(out io.Writer, url config.URL, found string) {
	if !url.IsLocal() {
		found = "logged in; " + found
	}
	fmt.Fprintln(out, " ", found)
}

func printVerdicts(out io.Writer, verdicts []source.Verdict) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, v := range verdicts {
		verb, name := "skip", v.Path.String()
		if v.Take {
			verb = "take"
		}
		if v.Folder {
			name += "/"
		}
		fmt.Fprintf(table, "  %s\t%s\t%s\n", verb, name, wire.Line(v.Why))
	}
	_ = table.Flush() // as with the lines around it, a closed output is the reader's choice
}

func checkSink(ctx context.Context, out io.Writer, client *sftpipe.Client, name string) error {
	cfg := client.Config.Sinks[name]
	fmt.Fprintf(out, "\nsink %s: %s\n", name, cfg.URL)
	_, keyErr := cfg.Sealer()
	return errors.Join(keyErr, checkSinkStreams(ctx, out, client, cfg), checkSinkServer(ctx, out, client, cfg))
}

func checkSinkStreams(ctx context.Context, out io.Writer, client *sftpipe.Client, cfg *config.Sink) error {
	if client.Broker == nil {
		return nil
	}
	var names []string
	stream, err := sink.FindStream(ctx, client.Broker, cfg)
	switch {
	case errors.Is(err, broker.ErrNoStream):
		fmt.Fprintln(out, " ", describeMissingStream(client.Config, cfg))
	case err != nil:
		return err
	default:
		names = []string{stream.Name()}
		fmt.Fprintf(out, "  events on %s are in the stream %s\n", cfg.Subject, stream.Name())
		warnings, err := sink.CheckStream(cfg, stream)
		if err != nil {
			return err
		}
		printWarnings(out, warnings)
	}
	found, err := client.Broker.CheckSink(ctx, cfg.Name, names, client.Config.Checkpoint.Bucket)
	printWarnings(out, found.Warnings)
	return err
}

// describeMissingStream says who will create a sink's stream.
func describeMissingStream(all *config.Config, cfg *config.Sink) string {
	for _, name := range slices.Sorted(maps.Keys(all.Sources)) {
		events := all.Sources[name].Events()
		if all.NATS.AutoProvision && broker.Overlaps(events.Subject, cfg.Subject) && (cfg.Stream == "" || cfg.Stream == events.Stream) {
			return fmt.Sprintf("events on %s will be in the stream %s, which the source %s creates", cfg.Subject, events.Stream, name)
		}
	}
	if cfg.Stream != "" {
		return fmt.Sprintf("there is no stream %s yet; the sink waits until a source or an operator creates it", cfg.Stream)
	}
	return fmt.Sprintf("no stream takes %s yet; the sink waits until a source or an operator creates one", cfg.Subject)
}

func checkSinkServer(ctx context.Context, out io.Writer, client *sftpipe.Client, cfg *config.Sink) error {
	server, err := client.Server(cfg.Name, true)
	if err != nil {
		return err
	}
	defer server.Disconnect()
	conn, err := server.Connect(ctx)
	if err != nil {
		return err
	}
	switch dir, err := conn.Stat(ctx, cfg.Dir()); {
	case errors.Is(err, fs.ErrNotExist):
		printReached(out, cfg.URL, "the directory will be created")
	case errors.Is(err, remote.ErrStatRefused) && cfg.FileExist == config.FileExistOverride:
		printReached(out, cfg.URL, "the account may not look at files, and if it may not rename them it needs tempFileName: none")
	case errors.Is(err, remote.ErrStatRefused):
		return fmt.Errorf("for an upload-only account, set fileExist: Override and tempFileName: none: %w", err)
	case err != nil:
		return err
	case !dir.IsDir:
		return fmt.Errorf("%s is not a directory", wire.Path(cfg.Dir()))
	default:
		printReached(out, cfg.URL, "the directory is there")
	}
	return nil
}
