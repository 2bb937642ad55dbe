//go:build unix

package servers

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/sftpipe/sftpipe/test/rig"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

// startPut uploads data with OpenSSH's sftp command, at 250 kB/s.
func startPut(t *testing.T, s *sftptest.Server, name string, data []byte) *rig.Process {
	_, err := exec.LookPath("sftp")
	sftptest.Need(t, err == nil, "openssh-client")
	dir := t.TempDir()
	local, batch := filepath.Join(dir, "local"), filepath.Join(dir, "batch")
	check(t, os.WriteFile(local, data, 0o644))
	check(t, os.WriteFile(batch, fmt.Appendf(nil, "put %q %s\n", local, name), 0o600))
	host, port, err := net.SplitHostPort(s.Addr)
	check(t, err)
	return rig.Start(t, "sftp", "-F", os.DevNull, "-i", s.KeyFile, "-P", port, "-l", "2000", "-b", batch,
		"-o", "IdentitiesOnly=yes", "-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile="+os.DevNull, s.User+"@"+host)
}

func TestPausedUploadIsDeliveredWhole(t *testing.T) {
	t.Parallel()
	for option, value := range map[string]any{"delete": true, "move": "../done", "noop": true} {
		t.Run(option, func(t *testing.T) {
			t.Parallel()
			s := sftptest.Start(t, sftptest.Options{Kind: sftptest.OpenSSH})
			w := newWorld(t, server{storage: folder{t, s.Root}, url: s.URL(""), user: s.User, keyFile: s.KeyFile})
			check(t, os.Mkdir(s.Path("in"), 0o755))
			const rows = 10_000
			put := startPut(t, s, "in/a.csv", orders(0, rows))
			rig.Await(t, "the upload to begin", func() bool {
				info, err := os.Stat(s.Path("in/a.csv"))
				return err == nil && info.Size() > 0
			})
			put.Pause()
			// The upload has paused in the middle of a row. The rows before that one are published.
			whole := bytes.Count(s.Read("in/a.csv"), []byte("\n")) - 1
			if whole >= rows {
				t.Fatal("the upload ended before it was paused")
			}

			w.source("orders", "in", options{option: value, "ignoreHeaderLine": true, "readLock": "changed", "readLockCheckInterval": "100ms"})
			w.start("run")
			rig.Await(t, "the whole rows", func() bool { return len(w.nats.Payloads(subject)) >= whole })
			put.Resume()
			want(t, "exit status of sftp", []int{put.Wait().ExitCode()}, 0)
			rig.Await(t, "the rest", func() bool { return len(w.nats.Payloads(subject)) >= rows })
			w.wantEvents(rows)
		})
	}
}
