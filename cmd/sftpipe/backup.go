package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/internal/plural"
)

func newBackup() *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the checkpoints and sftpipe's streams in a file",
		Long: `Saves the checkpoints, and the streams that sftpipe created, with their consumers. sftpipe
may be running: its workflows stop for as long as the backup takes, and then resume.`,
		Example: "  sftpipe backup /var/backups/sftpipe.zip",
		Args:    needs("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := loadConfig(cmd)
			if err != nil {
				return err
			}
			client, err := sftpipe.Visit(cmd.Context(), cfg, clientOptions(cmd, cfg))
			if err != nil {
				return err
			}
			defer client.Close()
			manifest, err := writeBackup(cmd.Context(), client, args[0])
			if err != nil {
				return err
			}
			printManifest(cmd.OutOrStdout(), "Saved", manifest)
			return nil
		},
	}
}

// writeBackup replaces the file only with a backup that is whole and on disk.
func writeBackup(ctx context.Context, client *sftpipe.Client, name string) (*sftpipe.Manifest, error) {
	if err := checkReplaceable(name); err != nil {
		return nil, usageError{err}
	}
	temp, err := os.CreateTemp(filepath.Dir(name), "."+filepath.Base(name)+".*")
	if err != nil {
		// The name of the temporary file would only confuse.
		return nil, fmt.Errorf("cannot write to the folder %s: %w", filepath.Dir(name), cmp.Or(errors.Unwrap(err), err))
	}
	defer os.Remove(temp.Name())
	manifest, err := client.Backup(ctx, temp)
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return nil, err
	}
	return manifest, os.Rename(temp.Name(), name)
}

// checkReplaceable returns an error if a file is there that is neither empty nor a backup.
func checkReplaceable(name string) error {
	info, err := os.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file", name)
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if info.Size() > 0 && !sftpipe.IsBackup(file, info.Size()) {
		return fmt.Errorf("%s exists and is not a backup, so it is not replaced: give another name", name)
	}
	return nil
}

func newRestore() *cobra.Command {
	const skipFlag = "skip-numbers"
	var skip uint32
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Put a backup into an empty broker",
		Long: `Puts a backup into the broker that the configuration names, embedded or not, with the
replicas of nats.replicas. It refuses a broker that holds newer state.

A sink may have written files since the backup, so it skips 10,000 file numbers, and one more
for each second that has passed. If nothing has run since, give --skip-numbers 0.`,
		Example: "  sftpipe restore /var/backups/sftpipe.zip\n  sftpipe restore move.zip --skip-numbers 0",
		Args:    needs("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := loadConfig(cmd)
			if err != nil {
				return err
			}
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			info, err := file.Stat()
			if err != nil {
				return err
			}
			backup, err := sftpipe.ReadBackup(file, info.Size())
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			client, err := sftpipe.Provision(cmd.Context(), cfg, clientOptions(cmd, cfg))
			if err != nil {
				return err
			}
			defer client.Close()
			skipped := backup.SafeSkip()
			if cmd.Flags().Changed(skipFlag) {
				skipped = int64(skip)
			}
			if err := client.Restore(cmd.Context(), backup, skipped); err != nil {
				return err
			}
			printManifest(cmd.OutOrStdout(), "Restored", &backup.Manifest)
			if len(cfg.Sinks) > 0 && skipped > 0 {
				fmt.Fprintf(cmd.OutOrStdout(), "Each sink skips %s, so that none is used twice.\n", plural.Count(skipped, "file number"))
			}
			return nil
		},
	}
	cmd.Flags().Uint32Var(&skip, skipFlag, 0, "how many file `numbers` each sink skips")
	return cmd
}

func printManifest(out io.Writer, verb string, m *sftpipe.Manifest) {
	fmt.Fprintf(out, "%s the checkpoints of %s, as of %s.\n", verb, plural.Count(int64(len(m.Workflows)), "workflow"), m.Taken.Local().Format(time.DateTime))
	for _, info := range m.Streams {
		fmt.Fprintf(out, "%s the stream %s, with %s.\n", verb, info.Config.Name, plural.Count(int64(info.State.Msgs), "message"))
	}
	for _, info := range m.OtherStreams {
		fmt.Fprintf(out, "The stream %s is not in the backup, since sftpipe did not create it: use \"nats stream backup\" and \"nats stream restore\".\n", info.Config.Name)
	}
}
