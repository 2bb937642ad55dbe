//go:build unix

package servers

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/sftpipe/sftpipe/test/rig"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

func TestUnreadableKeyStopsOneWorkflowUntilItIsThere(t *testing.T) {
	t.Parallel()
	w := newWorld(t, startKind(t, sftptest.OpenSSH))
	lateKey := filepath.Join(t.TempDir(), "late")
	w.server.put("a/a.csv", orders(0, 5))
	w.server.put("b/b.csv", orders(5, 5))
	w.source("a", "a", options{"ignoreHeaderLine": true})
	w.source("b", "b", options{"ignoreHeaderLine": true, "privateKeyFile": lateKey})
	wantWords(t, w.exits(1, "check"), "a.csv", "privateKeyFile", lateKey)
	wantWords(t, w.exits(1, "run", "--once"), "privateKeyFile", lateKey)
	w.wantEvents(5)

	w.start("run")
	rig.Await(t, "status to name the key", func() bool {
		status := w.start("status")
		status.Wait()
		return strings.Contains(status.Output(), lateKey)
	})
	check(t, os.Link(w.server.keyFile, lateKey))
	rig.Await(t, "the second file", func() bool { return len(w.nats.Payloads(subject)) == 10 })
}

func TestTrustThroughAProxyAndAJumpHost(t *testing.T) {
	t.Parallel()
	w := newWorld(t, startKind(t, sftptest.OpenSSH))
	jump := sftptest.Start(t, sftptest.Options{Kind: sftptest.OpenSSH, Config: "DisableForwarding no"})
	w.server.put("in/a.csv", orders(0, 5))
	w.source("orders", "in", options{
		"ignoreHeaderLine": true,
		"proxy":            fmt.Sprintf("socks5://%s:%s@%s", sftptest.ProxyUser, sftptest.ProxyPassword, sftptest.StartSOCKSProxy(t)),
		"jumpHost":         options{"url": "ssh://" + jump.User + "@" + jump.Addr, "privateKeyFile": jump.KeyFile, "strictHostKeyChecking": "yes"},
	})
	wantWords(t, w.exits(1, "run", "--once"), "jump host", "sftpipe trust")
	wantWords(t, w.exits(0, "trust", "orders", "--fingerprint", ssh.FingerprintSHA256(jump.HostKeys()[0])), "jump host")
	w.once()
	w.wantEvents(5)
}

func TestLocalFolderHasNoHostKey(t *testing.T) {
	t.Parallel()
	w := newWorld(t, localFolder(t))
	w.source("orders", "in", nil)
	wantWords(t, w.exits(1, "trust", "orders"), "local folder")
}

// MaxStartups takes effect only in an sshd that listens by itself.
func TestManyWorkflowsStayBelowMaxStartups(t *testing.T) {
	t.Parallel()
	s := sftptest.Start(t, sftptest.Options{Kind: sftptest.OpenSSH})
	w := newWorld(t, server{storage: folder{t, s.Root}, url: "sftp://" + s.ListenAsDaemon() + "/", user: s.User, keyFile: s.KeyFile})
	const workflows = 300
	for i := range workflows {
		name := fmt.Sprint("w", i)
		w.server.put(name+"/a.csv", orders(i, 1))
		w.source(name, name, options{"ignoreHeaderLine": true, "maximumReconnectAttempts": 0, "connectTimeout": "1m"})
	}
	w.once()
	streams, err := w.nats.Connect().Overlapping(t.Context(), subject)
	check(t, err)
	want(t, "number of streams", []int{len(streams)}, 1)
	want(t, "number of events", []int{len(w.nats.Payloads(subject))}, workflows)
}
