package main

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/history"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/wire"
)

type historyCommand struct {
	name, since string
	json        bool
}

func newHistory() *cobra.Command {
	var c historyCommand
	cmd := &cobra.Command{
		Use:   "history [WORKFLOW ... | URL [option=value ...]]",
		Short: "List every file that was received or written",
		Long: `Lists every file that was received or written, newest first, with its outcome, records and
rejects, and where it went. It reaches back for nats.historyAge, by default 400 days.

It asks only the broker, and changes nothing there. It exits with 0 also if it finds nothing.`,
		Example: `  sftpipe history --name 'acme*'
  sftpipe history orders --since 7d
  sftpipe history --json | jq -r 'select(.rejected > 0) | .path'`,
		ValidArgsFunction: completeWorkflow(config.KindSource, config.KindSink),
		RunE:              c.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&c.name, "name", "", "only files whose name matches this `glob`, in any case; with a slash, whose path does")
	flags.StringVar(&c.since, "since", "", "only files within this `duration`, such as 90m, 12h or 7d")
	flags.BoolVar(&c.json, "json", false, "print each file's notice as a line of JSON")
	return cmd
}

func (c *historyCommand) query() (q history.Query, err error) {
	q.Name, err = history.ParseGlob(c.name)
	if err != nil {
		return q, usageError{fmt.Errorf("--name: %w", err)}
	}
	if c.since != "" {
		q.Since, err = history.ParseSince(c.since)
		if err != nil {
			return q, usageError{fmt.Errorf("--since %w", err)}
		}
	}
	return q, nil
}

func (c *historyCommand) run(cmd *cobra.Command, args []string) error {
	query, err := c.query()
	if err != nil {
		return err
	}
	cfg, err := runConfig(cmd, args)
	if err != nil {
		return err
	}
	options := clientOptions(cmd, cfg)
	client, err := sftpipe.Visit(cmd.Context(), cfg, options)
	if err != nil {
		return err
	}
	defer client.Close()
	query.Workflows, err = history.ReadWorkflows(cmd.Context(), client)
	if err != nil {
		return err
	}

	index := &history.Index{}
	if file, err := indexFile(cfg); err == nil {
		index = history.Load(file)
		defer func() {
			if err := index.Save(file); err != nil {
				options.Logger.Debug("the index of the history is not saved, so the next search is no quicker", "error", err)
			}
		}()
	}
	return c.print(cmd, client, index, query)
}

// indexFile is where the index of a broker's notices is kept between commands.
func indexFile(cfg *config.Config) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dataDir, err := filepath.Abs(cfg.NATS.DataDir)
	if err != nil {
		return "", err
	}
	broker := sha256.Sum256([]byte(cmp.Or(cfg.NATS.URL.Reveal(), dataDir) + " " + cfg.NATS.Domain))
	return filepath.Join(cache, "sftpipe", fmt.Sprintf("history-%x", broker[:4])), nil
}

func (c *historyCommand) print(cmd *cobra.Command, client *sftpipe.Client, index *history.Index, query history.Query) error {
	out := bufio.NewWriter(cmd.OutOrStdout())
	table := history.NewTable(out)
	write := table.Add
	if c.json {
		lines := json.NewEncoder(terminalSafeJSON(out, os.Stdout))
		lines.SetEscapeHTML(false)
		write = func(n wire.Notice) error { return lines.Encode(n) }
	}
	found := false
	for {
		// A long search shows what it has found once a second.
		query.Deadline = time.Now().Add(time.Second)
		var writeErr error
		next, err := index.Files(cmd.Context(), client.Broker, query, func(n wire.Notice) bool {
			found = true
			writeErr = write(n)
			return writeErr == nil
		})
		if err := cmp.Or(writeErr, table.Flush(), out.Flush(), err); err != nil {
			return err
		}
		if next == "" {
			break
		}
		query.Cursor = next
	}
	if !found {
		fmt.Fprintln(cmd.ErrOrStderr(), `sftpipe: no such file in the history; "sftpipe status" shows files that wait or are skipped`)
	}
	return nil
}
