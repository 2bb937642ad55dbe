//go:build unix

package recipes

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sftpipe/sftpipe/test/natstest"
	"github.com/sftpipe/sftpipe/test/rig"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

func TestPartnersGuide(t *testing.T) {
	const partner = "A file for each partner"
	g := newGuide(t, "docs/guides/partners.md")
	var notified atomic.Bool
	hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { notified.Store(true) }))
	t.Cleanup(hook.Close)
	g.write("conf.d/00-shared.yaml", strings.Replace(g.config("Shared settings"), "https://hooks.example", hook.URL, 1))
	acme := g.config(partner)
	order := []byte(g.block(partner, "csv"))
	event := g.lines(partner, "json")[0]

	g.write("conf.d/globex.yaml", strings.ReplaceAll(acme, "acme", "globex"))
	g.server.Put("globex/1.csv", order)
	g.server.Put("globex/bad.csv", []byte("Other,Columns\nx,1\n"))
	g.start(g.block(partner, "sh"))
	g.awaitEvents("orders.globex", 1)

	g.server.Put("acme/1.csv", order)
	g.write("conf.d/acme.yaml", acme)
	g.awaitEvents("orders.acme", 1)
	rig.Await(t, "the file to be moved", func() bool { return g.server.Has("acme/.done/1.csv") })
	wantWords(t, g.run(g.block("Adding a partner", "sh"), 0), "acme", "globex", "bad.csv")

	pausing := g.lines("Pausing", "sh")
	g.run(pausing[0], 0)
	g.awaitStatus("sftpipe status acme -c conf.d", "paused")
	g.run(pausing[1], 0)

	g.run(g.block("Renaming", "sh"), 0)
	g.write("conf.d/acme.yaml", strings.Replace(acme, "  acme:", "  acme-europe:", 1))
	g.server.Put("acme/2.csv", order)
	rig.Await(t, "the next file to be moved", func() bool { return g.server.Has("acme/.done/2.csv") })
	wantWords(t, g.run("sftpipe history acme-europe -c conf.d", 0), "1.csv", "2.csv")

	check(t, os.Remove(filepath.Join(g.dir, "conf.d/acme.yaml")))
	rig.Await(t, "the removed workflow to be forgotten", func() bool { return g.shell(g.block("Retiring", "sh")).Wait().Success() })
	want(t, "events", g.nats.Payloads("orders.acme"), event, event)
	rig.Await(t, "the hook to hear of the failed file", notified.Load)
}

func TestCredentialsGuide(t *testing.T) {
	g := newGuide(t, "docs/guides/credentials.md")
	g.write("sftpipe.yaml", g.config(intro))
	g.server.Put("outbox/1.csv", []byte("id\n1\n"))

	// The partner has switched to the new key already.
	g.write("id_new", string(g.server.Key()))
	sftptest.WriteKey(t, filepath.Join(g.dir, "id_ed25519"), sftptest.Ed25519)
	g.start("sftpipe run")
	g.awaitStatus("sftpipe status", "unhealthy")
	g.run(g.block("Your key or password", "sh"), 0)
	rig.Await(t, "the file to be moved", func() bool { return g.server.Has("outbox/.done/1.csv") })

	g.server.NewHostKey()
	g.server.Restart()
	g.server.Put("outbox/2.csv", []byte("id\n2\n"))
	g.awaitStatus("sftpipe status", g.hostFingerprint())
	want(t, "events from an untrusted server", g.nats.Payloads("files.orders"), `{"id":"1"}`)
	g.run(g.lines("The server's host key", "sh")[0]+" --fingerprint "+g.hostFingerprint(), 0)
	g.awaitEvents("files.orders", 2)
	want(t, "events", g.nats.Payloads("files.orders"), `{"id":"1"}`, `{"id":"2"}`)
}

func TestStorageGuide(t *testing.T) {
	const rows, overhead = 1000, 200
	g := newGuide(t, "docs/guides/storage.md")
	cluster := natstest.StartCluster(t)
	g.useEmbeddedBroker()
	embedded := g.config(intro)
	g.write("sftpipe.yaml", embedded)
	first := "id\n" + strings.Repeat("1\n", rows)
	g.server.Put("outbox/orders-2027-02-15.csv", []byte(first))
	check(t, os.Mkdir(g.server.Path("inbox"), 0o755))
	g.run("sftpipe run --once", 0)
	g.run(g.block("Backing up", "sh"), 0)

	g.nats, g.env = cluster, nil
	_, workflows, _ := strings.Cut(embedded, "sources:")
	g.write("sftpipe.yaml", g.config("Moving to a cluster")+"sources:"+workflows)
	g.run(g.block("Moving to a cluster", "sh"), 0)
	g.server.Put("outbox/orders-2027-02-16.csv", []byte("id\n2\n"))
	g.run("sftpipe run --once", 0)
	want(t, "files", g.server.Files("inbox"), "orders-000001.csv", "orders-000002.csv")
	want(t, "rows", []string{string(g.server.Read("inbox/orders-000001.csv")), string(g.server.Read("inbox/orders-000002.csv"))}, first, "id\n2\n")

	stream, err := cluster.JS.Stream(t.Context(), "SFTPIPE_ORDERS")
	check(t, err)
	info := stream.CachedInfo()
	want(t, "events and replicas", []int{int(info.State.Msgs), info.Config.Replicas}, rows+1, 3)
	page, err := os.ReadFile(filepath.Join(moduleRoot, g.page))
	check(t, err)
	wantWords(t, string(page), fmt.Sprintf("about %d bytes", overhead))
	actual := int(info.State.Bytes/info.State.Msgs) - len(`{"id":"1"}`)
	if actual < overhead*3/4 || actual > overhead {
		t.Errorf("an event takes %d bytes beside its payload, and the page says %d", actual, overhead)
	}
}
