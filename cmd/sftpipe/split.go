package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/terminal"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/transform"
)

type splitCommand struct {
	json, suggest bool
	name, source  string
}

func newSplit() *cobra.Command {
	var c splitCommand
	cmd := &cobra.Command{
		Use:   "split FILE [option=value ...]",
		Short: "Split a local file as a source would, and print its events",
		Long: "Split a local file, or standard input for -, with a source's own code and options.\n" +
			"Each event is printed with a newline. Rejects go to standard error.",
		Example: "  sftpipe split orders.csv ignoreHeaderLine=true\n" +
			"  sftpipe split orders.json.gz 'jsonPath=$.orders[*]' --json\n" +
			"  sftpipe split statement.xml --source bank\n" +
			"  sftpipe split prices.csv --suggest",
		Args: needs("FILE"),
		RunE: c.run,
	}
	cmd.Flags().BoolVar(&c.json, "json", false, `print a line {"record":1,"payload":"…"} for each event`)
	cmd.Flags().BoolVar(&c.suggest, "suggest", false, "print options and fields for files like this one, in place of its events")
	cmd.MarkFlagsMutuallyExclusive("json", "suggest")
	cmd.Flags().StringVar(&c.name, "name", "", "split the file as if it had this name, whose extensions give its format")
	cmd.Flags().StringVar(&c.source, "source", "", "take the options of this source in the configuration")
	_ = cmd.RegisterFlagCompletionFunc("source", func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return completeWorkflow(config.KindSource)(cmd, nil, typed)
	})
	return cmd
}

func (c *splitCommand) run(cmd *cobra.Command, args []string) error {
	// Nothing here needs a clean stop, and a read of standard input cannot be cancelled.
	signal.Reset(os.Interrupt, syscall.SIGTERM)

	source, err := c.loadSource(cmd.Flag("config").Value.String(), args[1:])
	if err != nil {
		return usageError{err}
	}
	options, splitErr := source.Splitter()
	transformOptions, transformErr := source.Transform()
	if err := errors.Join(splitErr, transformErr); err != nil {
		return usageError{err}
	}
	transformer, err := transform.New(options, transformOptions)
	if err != nil {
		return usageError{err}
	}
	file, name := os.Stdin, "standard input"
	if args[0] != "-" {
		file, err = os.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		name = filepath.ToSlash(args[0])
	}
	name = cmp.Or(c.name, name)
	if c.suggest {
		return printSuggestion(options, name, file)
	}

	display := showOffset(file, name)
	records := transformer.Split(envOfLocalFile(source, file, cmp.Or(c.name, path.Base(name))), file)
	defer records.Close()
	rejected, err := newEventPrinter(options, c.json).printAll(records, name, display)
	display.close()
	printSummary(name, records.Summary())
	if err == nil && rejected {
		return errReported
	}
	return err
}

// envOfLocalFile lets a field's ${file:name} be what it would be if the file lay in the source's start directory.
func envOfLocalFile(source *config.Source, file *os.File, name string) transform.Env {
	env := transform.Env{Workflow: source.Name, Dir: source.Dir(), Name: name, Location: source.Location()}
	if info, err := file.Stat(); err == nil {
		env.Size = info.Size()
		env.Modified = info.ModTime().Truncate(time.Second) // as SFTP has it
	}
	return env
}

// loadSource takes the options from the command line or else, if it names a source or a configuration file, from there.
func (c *splitCommand) loadSource(configFile string, pairs []string) (*config.Source, error) {
	if c.source != "" && len(pairs) > 0 {
		return nil, errors.New("give either --source or option=value pairs")
	}
	if c.source == "" && (configFile == "" || len(pairs) > 0) {
		return config.ParseSplit(pairs)
	}
	loaded, err := config.Load(configFile, os.Environ())
	if err != nil {
		return nil, err
	}
	names, name := slices.Sorted(maps.Keys(loaded.Sources)), c.source
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	source, ok := loaded.Sources[name]
	if !ok {
		return nil, fmt.Errorf("--source must name one of the configuration's sources: %s", cmp.Or(strings.Join(names, ", "), "it has none"))
	}
	return source, nil
}

// showOffset shows how far a file has been read, unless it is a pipe or the events themselves go to the terminal.
func showOffset(file *os.File, name string) *progress {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || isTerminal(os.Stdout) {
		return &progress{out: os.Stderr}
	}
	display := newProgress(os.Stderr)
	display.watch(func() []transfer {
		offset, _ := file.Seek(0, io.SeekCurrent) // it fails on no regular file
		return []transfer{{Transfer: health.Transfer{Path: wire.Path(name).String(), Size: info.Size(), Bytes: offset}}}
	}, func(t transfer) { fmt.Fprintf(display, "sftpipe: %s: %s\n", t.Path, amount(t.Bytes, t.Size)) })
	return display
}

func printSummary(name string, s transform.Summary) {
	notes := s.Notes
	if s.Unnamed {
		notes = append(notes, "the columns have no names; set paramNames, or ignoreHeaderLine=true if the first row gives them")
	}
	if s.Unselected {
		notes = append(notes, "warning: there is content of which nothing was selected; check jsonPath or xPath")
	}
	if s.Filtered > 0 {
		notes = append(notes, fmt.Sprintf("filterRecord or recordTypes left out %d of the records", s.Filtered))
	}
	for _, note := range notes {
		fmt.Fprintf(os.Stderr, "sftpipe: %s: %s\n", terminal.Line(name), note)
	}
}
