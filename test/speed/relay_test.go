//go:build linux

package speed

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// BenchmarkRelay sends two files whole through the broker, beside OpenSSH's sftp getting and then putting them.
func BenchmarkRelay(b *testing.B) {
	scenario(b, func() {
		w := newWorld(b, 0)
		defer w.close()
		files, total := map[string][]byte{"a.bin": make([]byte, 100e6), "b.bin": make([]byte, 70e6)}, 0
		for name, content := range files {
			_, _ = rand.Read(content) // never fails
			w.sftp.Put("in/"+name, content)
			total += len(content)
		}
		for _, dir := range []string{"out", "copied"} {
			check(b, os.Mkdir(w.sftp.Path(dir), 0o777))
		}
		byHand := w.runSFTP("get in/*.bin\nput *.bin copied/\n")

		options := []string{"subject: relay", "fileType: binary"}
		own := w.run("sources:\n"+w.source("fetch", "in", options...)+"sinks:\n"+w.workflow("send", "out", options...),
			total, func() int { return w.finishedBytes("out") })
		for name, content := range files {
			if !bytes.Equal(w.sftp.Read("out/"+name), content) || !bytes.Equal(w.sftp.Read("copied/"+name), content) {
				b.Fatalf("a copy of %s differs", name)
			}
		}
		b.ReportMetric(own.took.Seconds(), "s")
		b.ReportMetric(own.took.Seconds()/byHand.Seconds(), "x-sftp")
		b.ReportMetric(own.peakMiB, "peak-MiB")
	})
}

// runSFTP times OpenSSH's client on a script.
func (w *world) runSFTP(script string) time.Duration {
	host, port, err := net.SplitHostPort(w.addr)
	check(w.b, err)
	cmd := exec.Command("sftp", "-F", "none", "-b", "-", "-P", port, "-i", w.sftp.KeyFile,
		"-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile="+os.DevNull, fmt.Sprint(w.sftp.User, "@", host))
	cmd.Dir, cmd.Stdin = w.b.TempDir(), strings.NewReader(script)
	began := time.Now()
	if out, err := cmd.CombinedOutput(); err != nil {
		w.b.Fatalf("sftp: %v\n%s", err, out)
	}
	return time.Since(began)
}
