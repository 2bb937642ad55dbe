//go:build unix

package upgrade

import (
	"archive/zip"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/natstest"
	"github.com/sftpipe/sftpipe/test/rig"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

var firstRelease = flag.String("first-release", "", "the binary of the first release, with which to write "+rulesFixture)

// rulesFixture holds what the first release stored when it was killed in the middle of a file that the present rules
// read differently: it took the header, and its repeat, for records.
const rulesFixture = "testdata/splitting-rules-1.zip"

func newRulesWorld(t *testing.T, state string) *world {
	w := &world{t: t, sftp: sftptest.Start(t, sftptest.Options{}), nats: natstest.Start(t, func(o *server.Options) { o.StoreDir = state })}
	w.sftp.PutAt("in/a.csv", []byte("id,name\n1,Ann\nid,name\n2,Bob\n"+strings.Repeat("\n", gap)+"3,Cy\n"), time.Unix(1_790_000_000, 0))
	w.config = rig.Config(t, fmt.Sprintf(`
nats: {url: %q}
http: {listen: "off"}
checkpoint: {leaseTimeout: 2s}
sources:
  orders: {url: %q, username: %s, privateKeyFile: %q, readLock: none, initialDelay: 0, maxRequests: 1}
`, w.nats.URL(), w.sftp.URL("in"), w.sftp.User, w.sftp.KeyFile))
	return w
}

func TestAFileIsFinishedByTheRulesThatBeganIt(t *testing.T) {
	if *firstRelease != "" {
		t.Run("record", recordRulesFixture)
	}
	archive, err := zip.OpenReader(rulesFixture)
	check(t, err)
	defer archive.Close()
	state := t.TempDir()
	check(t, os.CopyFS(state, archive))
	w := newRulesWorld(t, state)
	if stored := len(w.nats.Messages("files.orders")); stored != 4 {
		t.Fatalf("the fixture has %d events", stored)
	}
	w.sftp.PutAt("in/b.csv", []byte("id,name\n4,Di\n"), time.Unix(1_790_000_001, 0))
	if status := rig.Start(t, rig.Binary(t), "run", "--once", "-c", w.config).Wait().ExitCode(); status != 0 {
		t.Errorf("exit status %d", status)
	}

	var events, deliveries []string
	for _, m := range w.nats.Messages("files.orders") {
		events = append(events, m.Header.Get(wire.FileRecord)+" "+string(m.Data))
		deliveries = append(deliveries, m.Header.Get(wire.FileDelivery))
	}
	w.want("events", events,
		`1 {"column1":"id","column2":"name"}`,
		`2 {"column1":"1","column2":"Ann"}`,
		`3 {"column1":"id","column2":"name"}`,
		`4 {"column1":"2","column2":"Bob"}`,
		`5 {"column1":"3","column2":"Cy"}`,
		`1 {"id":"4","name":"Di"}`)
	if len(slices.Compact(deliveries)) != 2 {
		t.Errorf("two files had the deliveries %q", deliveries)
	}
}

func recordRulesFixture(t *testing.T) {
	state := t.TempDir()
	w := newRulesWorld(t, state)
	w.sftp.OnRequest(func(r sftptest.Request) error {
		if r.Op == sftptest.Read && r.Offset > gap/2 {
			<-r.Done
		}
		return nil
	})
	p := rig.Start(t, *firstRelease, "run", "-c", w.config)
	rig.Await(t, "the checkpoint", func() bool {
		return strings.Contains(strings.Join(w.nats.Payloads("$KV.sftpipe.>"), "\n"), `"record":4`)
	})
	p.Kill()
	w.nats.Stop()
	file, err := os.Create(rulesFixture)
	check(t, err)
	archive := zip.NewWriter(file)
	check(t, errors.Join(archive.AddFS(os.DirFS(state)), archive.Close(), file.Close()))
}
