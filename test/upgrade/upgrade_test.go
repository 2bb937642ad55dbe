//go:build unix

// Package upgrade resumes from what earlier versions have stored. Each archive in testdata holds what one format of
// checkpoints left after kill -9: the broker's data, with the bucket and the streams, and the files of a sink.
// The archives are never changed. A new format adds its own, with -record.
package upgrade

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/natstest"
	"github.com/sftpipe/sftpipe/test/rig"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

var record = flag.Bool("record", false, "write the fixture of the present format, if it has none")

func TestMain(m *testing.M) { rig.Main(m) }

// world is the servers of the scene that every fixture shows.
type world struct {
	t      *testing.T
	sftp   *sftptest.Server
	nats   *natstest.Server
	config string
}

// gap is so many blank rows that long.csv can be stopped in the middle with few events stored.
const gap = 1 << 20

// newWorld keeps the broker's data in state.
func newWorld(t *testing.T, state string) *world {
	w := &world{t: t, sftp: sftptest.Start(t, sftptest.Options{}), nats: natstest.Start(t, func(o *server.Options) { o.StoreDir = state })}
	w.put("in/a-done.csv", "id\n1\n2\n")
	w.put("in/b-failed.csv", "id\n3\n\"never closed\n")
	w.put("in/c-long.csv", "id\n4\n5\nsurplus,value\n6\n"+strings.Repeat("\n", gap)+"7\n8\n")
	w.put("nightly/first.csv", "id\nfirst\n")
	w.put("nightly/third.csv", "id\nthird\n")
	login := fmt.Sprintf("username: %s, privateKeyFile: %q", w.sftp.User, w.sftp.KeyFile)
	const reading = "ignoreHeaderLine: true, readLock: none, initialDelay: 0, maxRequests: 1"
	w.config = rig.Config(t, fmt.Sprintf(`
nats: {url: %q}
http: {listen: "off"}
checkpoint: {leaseTimeout: 2s}
sources:
  orders: {url: %q, %[5]s, %[6]s}
  nightly: {url: %[3]q, %[5]s, %[6]s, delete: true, batch: {dependsOn: {third.csv: [first.csv, second.csv]}}}
sinks:
  export: {url: %[4]q, %[5]s, subject: files.orders, fileName: orders.csv, rotateEvents: 4, rotateInterval: 876000h}
`, w.nats.URL(), w.sftp.URL("in"), w.sftp.URL("nightly"), w.sftp.URL("out"), login, reading))
	return w
}

func (w *world) put(name, text string) { w.sftp.PutAt(name, []byte(text), time.Unix(1_790_000_000, 0)) }

func fixturePath(format int) string {
	return filepath.Join("testdata", fmt.Sprintf("format-%d.zip", format))
}

func TestEveryFormatIsResumed(t *testing.T) {
	if _, err := os.Stat(fixturePath(checkpoint.Format)); *record && err != nil {
		t.Run("record", recordFixture)
	}
	for format := 1; format <= checkpoint.Format; format++ {
		t.Run(fmt.Sprint("format ", format), func(t *testing.T) {
			archive, err := zip.OpenReader(fixturePath(format))
			check(t, err)
			defer archive.Close()
			state := t.TempDir()
			check(t, os.CopyFS(state, archive))
			w := newWorld(t, state)
			check(t, os.CopyFS(w.sftp.Path("out"), os.DirFS(filepath.Join(state, "out"))))
			w.sftp.Remove("nightly/first.csv")
			w.put("nightly/second.csv", "id\nsecond\n")
			w.resume()
		})
	}
}

func (w *world) resume() {
	var opened []string
	w.sftp.OnRequest(func(r sftptest.Request) error {
		if r.Op == sftptest.Open && strings.HasPrefix(r.Path, "in/") { // these come one at a time
			opened = append(opened, r.Path)
		}
		return nil
	})
	if status := rig.Start(w.t, rig.Binary(w.t), "run", "--once", "-c", w.config).Wait().ExitCode(); status != 0 {
		w.t.Errorf("exit status %d", status)
	}
	w.sftp.Stop()
	w.want("files opened", opened, "in/c-long.csv")
	w.want("orders", w.ids("files.orders"), "1", "2", "3", "4", "5", "6", "7", "8")
	w.want("rejects", w.nats.Payloads(wire.RejectSubject("orders")), "surplus,value")
	var deliveries []string
	for _, m := range w.nats.Messages("files.orders")[3:] {
		deliveries = append(deliveries, m.Header.Get(wire.FileDelivery))
	}
	w.want("the deliveries of the unfinished file", slices.Compact(deliveries), deliveries[0])

	w.want("the batch", w.ids("files.nightly"), "first", "second", "third")
	w.want("its files left", w.sftp.Files("nightly"))
	if runs := w.nats.Messages(wire.NoticeSubject("nightly", wire.BatchCompleted)); len(runs) != 1 {
		w.t.Errorf("%d runs are complete", len(runs))
	}

	w.want("files written", w.sftp.Files("out"), "orders-000001.csv", "orders-000002.csv")
	w.want("their rows", strings.Fields(string(w.sftp.Read("out/orders-000001.csv"))+string(w.sftp.Read("out/orders-000002.csv"))),
		"id", "1", "2", "3", "4", "id", "5", "6", "7", "8")
}

// recordFixture plays the scene up to the middle of a file, of a run and of a sink's file.
func recordFixture(t *testing.T) {
	state := t.TempDir()
	w := newWorld(t, state)
	w.sftp.OnRequest(func(r sftptest.Request) error {
		if r.Op == sftptest.Read && r.Offset > gap/2 {
			<-r.Done
		}
		return nil
	})
	p := rig.Start(t, rig.Binary(t), "run", "-c", w.config)
	rig.Await(t, "the scene", func() bool {
		stored := strings.Join(w.nats.Payloads("$KV.sftpipe.>"), "\n")
		return strings.Contains(stored, `"bookmark"`) && strings.Contains(stored, `"first.csv":"stored"`) &&
			strings.Contains(stored, `"events":2`) && len(w.sftp.Files("nightly")) == 1
	})
	p.Kill()
	w.nats.Stop()
	check(t, os.CopyFS(filepath.Join(state, "out"), os.DirFS(w.sftp.Path("out"))))
	file, err := os.Create(fixturePath(checkpoint.Format))
	check(t, err)
	archive := zip.NewWriter(file)
	check(t, errors.Join(archive.AddFS(os.DirFS(state)), archive.Close(), file.Close()))
}

func (w *world) ids(subject string) (ids []string) {
	for _, m := range w.nats.Messages(subject) {
		var row struct{ ID string }
		check(w.t, json.Unmarshal(m.Data, &row))
		ids = append(ids, row.ID)
	}
	return ids
}

func (w *world) want(what string, got []string, want ...string) {
	w.t.Helper()
	if !slices.Equal(got, want) {
		w.t.Errorf("%s (-want +got):\n%s", what, cmp.Diff(want, got))
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
