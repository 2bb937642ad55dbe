package main

import (
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by the linker in a release.
var version string

// versionName falls back to the module's version, which "go install" and a build in a checkout record.
func versionName() string {
	if info, ok := debug.ReadBuildInfo(); version == "" && ok && info.Main.Version != "" {
		return info.Main.Version
	} else if version == "" {
		return "(devel)"
	}
	return version
}

func newRoot() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "sftpipe",
		Short: "Files on SFTP become events on NATS JetStream, and events become files, exactly once",
		Long: `Files on SFTP become events on NATS JetStream, and events become files, exactly once.

The exit status is 0 if all is well; 1 if a file failed, a record was rejected, a batch
is incomplete or a server was out of reach; and 2 for bad usage or configuration.`,
		Example: `  sftpipe demo
  sftpipe run sftp://shop@partner.example/outbox/ privateKeyFile=id_ed25519 ignoreHeaderLine=true
  sftpipe status -c /etc/sftpipe/sftpipe.yaml`,
		Version:       versionName(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("sftpipe {{.Version}}\n")
	root.PersistentFlags().StringP("config", "c", "", "the configuration `file`, or a folder of them (default sftpipe.yaml, if it exists)")
	_ = root.MarkPersistentFlagFilename("config", "yaml", "yml", "json") // the flag exists
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, c := range commands {
			c.GroupID = title
			root.AddCommand(c)
		}
	}
	group("Set up and run", newDemo(), newSplit(), newImport(), newCheck(), newRun())
	group("Watch", newStatus(), newHistory(), newTail(), newHealth())
	group("Repair", newRejects(), newRetry(), newDismiss(), newReplay(), newTrust())
	group("Manage", newPause(), newResume(), newRename(), newForget(), newBackup(), newRestore())
	return root
}
