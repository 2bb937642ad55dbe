//go:build unix

package upgrade

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sftpipe/sftpipe/test/rig"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

// TestABackupMovesBetweenVersionsOfNATS goes from the embedded broker to an old cluster, and back to an embedded one.
func TestABackupMovesBetweenVersionsOfNATS(t *testing.T) {
	cluster := rig.StartNATS(t, rig.NATSOptions{Program: rig.OldNATS(t), Nodes: 3})
	files := sftptest.Start(t, sftptest.Options{})
	embedded := func() string { return fmt.Sprintf(`{dataDir: %q, listen: "127.0.0.1:0"}`, t.TempDir()) }
	login := fmt.Sprintf(`username: %s, password: %q, strictHostKeyChecking: "no"`, files.User, files.Password)
	backup := filepath.Join(t.TempDir(), "backup")
	for i, nats := range []string{embedded(), fmt.Sprintf("{url: %q, replicas: 3}", cluster.URL()), embedded()} {
		config := rig.Config(t, fmt.Sprintf(`
nats: %s
http: {listen: "off"}
sources:
  in: {url: %q, %s, subject: orders, readLock: none, ignoreHeaderLine: false, payloadFormat: text}
sinks:
  out: {url: %q, %[3]s, subject: orders, fileName: out.txt}
`, nats, files.URL("in/"), login, files.URL("out/")))
		sftpipe := func(args ...string) string {
			p := rig.Start(t, rig.Binary(t), append(args, "-c", config)...)
			if !p.Wait().Success() {
				t.Fatalf("%q on broker %d: %s", args, i, p.Output())
			}
			return p.Output()
		}
		if i > 0 {
			sftpipe("restore", backup, "--skip-numbers", "0")
		}
		files.Put(fmt.Sprintf("in/%d.txt", i), fmt.Appendf(nil, "line %d\n", i))
		sftpipe("run", "--once")
		if saved := sftpipe("backup", backup); !strings.Contains(saved, fmt.Sprintf("SFTPIPE_IN, with %d message", i+1)) {
			t.Fatalf("broker %d: %s", i, saved)
		}
		if got := string(files.Read(fmt.Sprintf("out/out-%06d.txt", i+1))); got != fmt.Sprintf("line %d\n", i) {
			t.Fatalf("on broker %d the sink has written %q", i, got)
		}
	}
}
