package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/history"
	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/status"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/backoff"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
)

const (
	// screenful is how many messages a terminal gets unless more are asked for.
	screenful   = 20
	followEvery = 250 * time.Millisecond
)

type tailCommand struct {
	since                          string
	last                           uint
	rejects, notices, follow, json bool

	from    time.Time
	printer *messagePrinter
	// cursors are the last sequences dealt with. A stream that is made anew has a new one.
	cursors map[cursorKey]uint64
}

// topic is a subject, and the stream that holds it if the configuration says.
type topic struct {
	subject, stream string
	ofSink          bool
}

type cursorKey struct {
	filter, stream string
	created        int64
}

func newTail() *cobra.Command {
	var c tailCommand
	cmd := &cobra.Command{
		Use:   "tail WORKFLOW",
		Short: "Print a workflow's events, rejects or notices, and consume none",
		Long: fmt.Sprintf(`Prints the events that are stored on a workflow's subject, oldest first, or its rejects or
notices. It consumes none, so it is safe on a work queue too.

A terminal gets the last %d, and a pipe gets all, unless --since or --last says otherwise.`, screenful),
		Example: `  sftpipe tail orders --follow
  sftpipe tail orders --rejects --since 12h
  sftpipe tail orders --notices --json | jq -r .payload`,
		Args:              needs("WORKFLOW"),
		ValidArgsFunction: completeWorkflow(config.KindSource, config.KindSink),
		RunE:              c.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&c.since, "since", "", "only what was stored within this `duration`, such as 90m, 12h or 7d")
	flags.UintVarP(&c.last, "last", "n", 0, "only the last `N`")
	flags.BoolVar(&c.rejects, "rejects", false, "print the rejects, with their reasons")
	flags.BoolVar(&c.notices, "notices", false, "print the notices of files, batches and trouble")
	flags.BoolVarP(&c.follow, "follow", "f", false, "keep printing what comes, until interrupted")
	flags.BoolVar(&c.json, "json", false, "print a line of JSON for each, with its headers and exact payload")
	return cmd
}

func (c *tailCommand) run(cmd *cobra.Command, args []string) error {
	cfg, name, err := soleWorkflow(cmd, args)
	if err != nil {
		return err
	}
	if cmd.Flag("since").Changed {
		c.from, err = history.ParseSince(c.since)
		if err != nil {
			return usageError{fmt.Errorf("--since %w", err)}
		}
	}
	limited := cmd.Flag("last").Changed
	if !limited && c.from.IsZero() && isTerminal(os.Stdout) {
		c.last = screenful
		limited = true
	}
	ctx, hints := cmd.Context(), cmd.ErrOrStderr()
	client, err := sftpipe.Visit(ctx, cfg, sftpipe.Options{Logger: newLogger(hints, cfg)})
	if err != nil {
		return err
	}
	defer client.Close()
	c.printer = newMessagePrinter(cmd.OutOrStdout(), c.json)
	c.cursors = map[cursorKey]uint64{}
	topics := c.topics(cfg, name)
	switch err := c.printNew(ctx, client.Broker, topics, limited); {
	case ctx.Err() != nil:
		return nil
	case err != nil:
		return err
	case c.follow && client.Broker.Hosted():
		// To wait here would hold the data, and keep "run" from starting.
		fmt.Fprintln(hints, "sftpipe: the embedded broker is not running, so there is nothing to follow")
	case c.follow:
		return c.keepUp(ctx, client.Broker, topics, hints)
	case c.printer.count == 0:
		for _, t := range topics {
			fmt.Fprintf(hints, "sftpipe: nothing to show on %s\n", t.subject)
		}
	case c.printer.count >= screenful && limited && !cmd.Flag("last").Changed:
		fmt.Fprintln(hints, "sftpipe: these are the latest; --since or --last shows more")
	}
	return nil
}

func (c *tailCommand) topics(cfg *config.Config, name string) (topics []topic) {
	if c.rejects {
		topics = append(topics, topic{subject: wire.RejectSubject(name)})
	}
	if c.notices {
		topics = append(topics, topic{subject: wire.NoticeSubject(name, wire.AnyKind)})
	}
	if len(topics) > 0 {
		return topics
	}
	if source := cfg.Sources[name]; source != nil {
		return []topic{{subject: source.Subject.SubjectPattern(name)}}
	}
	return []topic{{subject: cfg.Sinks[name].Subject, stream: cfg.Sinks[name].Stream, ofSink: true}}
}

// keepUp prints what comes until ctx ends, and outlasts a broker's absence.
func (c *tailCommand) keepUp(ctx context.Context, b *broker.Broker, topics []topic, hints io.Writer) error {
	failing := false
	for backoff.Sleep(ctx, followEvery) == nil {
		err := c.printNew(ctx, b, topics, false)
		if c.printer.err != nil {
			return c.printer.err
		}
		if err != nil && !failing && ctx.Err() == nil {
			fmt.Fprintf(hints, "sftpipe: waiting for the broker: %s\n", wire.Line(err.Error()))
		}
		failing = err != nil
	}
	return nil
}

func (c *tailCommand) printNew(ctx context.Context, b *broker.Broker, topics []topic, limited bool) error {
	for _, t := range topics {
		streams, err := status.Streams(ctx, b, t.subject, t.stream)
		if err != nil {
			return err
		}
		for _, stream := range streams {
			filter := stream.StoredAs(t.subject)
			if t.ofSink {
				filter = stream.SinkFilter(t.subject)
			}
			err := c.printStream(ctx, stream, filter, limited)
			if flushErr := c.printer.flush(); flushErr != nil {
				return flushErr
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *tailCommand) printStream(ctx context.Context, stream *broker.Stream, subject string, limited bool) (err error) {
	key := cursorKey{filter: subject, stream: stream.Name(), created: stream.Info.Created.UnixNano()}
	after, known := c.cursors[key]
	if !known && !c.from.IsZero() {
		after, err = stream.Before(ctx, subject, c.from)
		if err != nil {
			return err
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	visit := func(m *broker.Stored) {
		after = m.Sequence
		if c.printer.print(m) != nil {
			cancel()
		}
	}
	if limited {
		var latest []*broker.Stored
		latest, err = stream.Latest(ctx, subject, after, int(min(uint64(c.last), stream.Info.State.Msgs)))
		for _, m := range latest {
			visit(m)
		}
	} else {
		// A scan lapses while a pager waits for its reader, so one that got anywhere is taken up again.
		for again := true; again; {
			before := after
			err = stream.Scan(ctx, subject, after, visit)
			again = err != nil && after > before && ctx.Err() == nil
		}
	}
	if err == nil {
		after = max(after, stream.Info.State.LastSeq)
	}
	c.cursors[key] = after
	return err
}
