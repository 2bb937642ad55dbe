// Command sftpipe turns files on an SFTP server into events on NATS JetStream, and events into files.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sftpipe/sftpipe/internal/terminal"
)

// The exit statuses.
const (
	exitFailure = 1 // a file failed, a record was rejected, a batch is incomplete or a server was out of reach
	exitUsage   = 2 // bad usage or configuration
)

// usageError marks a mistake in the command line or the configuration.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// errReported ends a command with exitFailure when it has already said what went wrong.
var errReported = errors.New("already reported")

func main() {
	abortOnPanic()
	os.Exit(run())
}

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	root, started := newRoot(), false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintf(os.Stderr, "sftpipe: %s\n", terminal.Lines(strings.TrimSpace(err.Error())))
	}
	if !started {
		fmt.Fprintf(os.Stderr, "See \"%s --help\".\n", cmd.CommandPath())
	}
	if isMisuse(err) || !started {
		return exitUsage
	}
	return exitFailure
}
