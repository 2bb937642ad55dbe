package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/splitter"
)

// longFile is the size from which splitting takes long enough to show its progress.
const longFile = 64 << 20

type splitCommand struct {
	json         bool
	name, source string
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
			"  sftpipe split statement.xml --source bank",
		Args: cobra.MinimumNArgs(1),
		RunE: c.run,
	}
	cmd.Flags().BoolVar(&c.json, "json", false, `print a line {"record":1,"payload":"…"} for each event`)
	cmd.Flags().StringVar(&c.name, "name", "", "split the file as if it had this name, whose extensions give its format")
	cmd.Flags().StringVar(&c.source, "source", "", "take the options of this source in the configuration")
	return cmd
}

func (c *splitCommand) run(cmd *cobra.Command, args []string) error {
	// Nothing here needs a clean stop, and a read of standard input cannot be cancelled.
	signal.Reset(os.Interrupt, syscall.SIGTERM)

	options, err := c.options(cmd.Flag("config").Value.String(), args[1:])
	if err != nil {
		return usageError{err}
	}
	s, err := splitter.New(options)
	if err != nil {
		return usageError{err}
	}
	file, name := os.Stdin, "standard input"
	if args[0] != "-" {
		if file, err = os.Open(args[0]); err != nil {
			return err
		}
		defer file.Close()
		name = filepath.ToSlash(args[0])
	}
	name = cmp.Or(c.name, name)

	content, messages, finish := withProgress(file)
	records := s.Split(name, content)
	defer records.Close()
	rejected, err := newEventPrinter(options, c.json).printAll(records, name, messages)
	finish()
	printSummary(name, records.Summary())
	if err == nil && rejected {
		return errReported
	}
	return err
}

// options come from the command line or else, if it names a source or a configuration file, from there.
func (c *splitCommand) options(configFile string, pairs []string) (splitter.Options, error) {
	if c.source != "" && len(pairs) > 0 {
		return splitter.Options{}, errors.New("give either --source or option=value pairs")
	}
	if c.source == "" && (configFile == "" || len(pairs) > 0) {
		return config.ParseSplit(pairs)
	}
	loaded, err := config.Load(configFile, os.Environ())
	if err != nil {
		return splitter.Options{}, err
	}
	names, name := slices.Sorted(maps.Keys(loaded.Sources)), c.source
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	source, ok := loaded.Sources[name]
	if !ok {
		return splitter.Options{}, fmt.Errorf("--source must name one of the configuration's sources: %s", cmp.Or(strings.Join(names, ", "), "it has none"))
	}
	return source.Splitter()
}

// withProgress shows a bar while a long file is read, unless the events themselves go to the terminal.
// Until finish is called, whatever is meant for standard error must go to messages.
func withProgress(file *os.File) (content io.Reader, messages io.Writer, finish func()) {
	info, err := file.Stat()
	if err != nil || info.Size() < longFile || !term.IsTerminal(int(os.Stderr.Fd())) || term.IsTerminal(int(os.Stdout.Fd())) {
		return file, os.Stderr, func() {}
	}
	progress := mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(40))
	// With no total of its own the bar lasts until finish, also where the whole file is read before its first record.
	bar := progress.AddBar(0, mpb.AppendDecorators(decor.Counters(decor.SizeB1024(0), "% .0f of % .0f")))
	bar.SetTotal(info.Size(), false)
	return io.TeeReader(file, barCounter{bar}), progress, func() {
		bar.Abort(true)
		progress.Wait()
	}
}

type barCounter struct{ bar *mpb.Bar }

func (c barCounter) Write(p []byte) (int, error) {
	c.bar.IncrBy(len(p))
	return len(p), nil
}

func printSummary(name string, s splitter.Summary) {
	notes := s.Notes
	if s.Unnamed {
		notes = append(notes, "the columns have no names; set ignoreHeaderLine=true if the first row gives them, or else paramNames")
	}
	if s.Unselected {
		notes = append(notes, "warning: there is content of which nothing was selected; check jsonPath or xPath")
	}
	for _, note := range notes {
		fmt.Fprintf(os.Stderr, "sftpipe: %s: %s\n", inert([]byte(name)), note)
	}
}
