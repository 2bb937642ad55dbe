//go:build unix

package sftpipe_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/test/apptest"
	"github.com/sftpipe/sftpipe/test/rig"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

const orders = "sources: {orders: {url: SFTP/in/, QUICK}}\n"

func awaitEvents(t *testing.T, w *apptest.World, want ...string) {
	t.Helper()
	rig.Await(t, "the events", func() bool { return len(w.NATS.Payloads("files.orders")) >= len(want) })
	if got := w.NATS.Payloads("files.orders"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func awaitProblem(t *testing.T, a *sftpipe.Connector, text string) {
	t.Helper()
	rig.Await(t, "a problem with "+text, func() bool { return strings.Contains(strings.Join(a.Problems(), "\n"), text) })
}

func awaitReady(t *testing.T, a *sftpipe.Connector) {
	t.Helper()
	rig.Await(t, "readiness", func() bool { return len(a.Problems()) == 0 })
}

func TestRunWaitsForBothServers(t *testing.T) {
	t.Parallel()
	w := apptest.New(t)
	w.SFTP.Put("in/a.csv", []byte("id\n1\n"))
	w.NATS.Stop()
	w.SFTP.Stop()
	a, _ := w.Run(w.Config(orders))
	awaitProblem(t, a, "connect to the broker")
	w.NATS.Resume()
	awaitProblem(t, a, w.SFTP.Addr)
	w.SFTP.Restart()
	awaitEvents(t, w, `{"id":"1"}`)
	awaitReady(t, a)
}

func TestAStopWhileWaitingIsNoError(t *testing.T) {
	t.Parallel()
	w := apptest.New(t)
	w.NATS.Stop()
	a, stop := w.Run(w.Config(orders))
	awaitProblem(t, a, "connect to the broker")
	if stop(); a.Client() != nil {
		t.Error("there is a client")
	}
}

func TestEveryKindOfWorkflowIsReadyAgainAfterTheBrokerWasAway(t *testing.T) {
	t.Parallel()
	w := apptest.New(t)
	w.SFTP.Put("in/.keep", nil)
	a, _ := w.Run(w.Config(`
sources:
  orders: {url: SFTP/in/, QUICK}
  shared: {url: SFTP/in/, QUICK, distribute: true}
  asleep: {url: SFTP/in/, QUICK, batch: {schedule: "0 0 29 2 *", expect: a.csv}}
sinks:
  export: {url: SFTP/out/, subject: files.orders}
`))
	rig.Await(t, "all to lead", func() bool {
		return !slices.ContainsFunc(a.Status(), func(w sftpipe.Status) bool { return !w.Leading })
	})
	w.NATS.Stop()
	for _, workflow := range a.Status() {
		awaitProblem(t, a, workflow.Name+": read the checkpoint workflow."+workflow.Name+": ask the stream KV_sftpipe: no connection to the broker")
	}
	w.NATS.Resume()
	awaitReady(t, a)
}

func TestAStandbyTakesOverAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	w := apptest.New(t)
	w.SFTP.Put("in/a.csv", []byte("id\n1\n"))
	cfg := w.Config(orders)
	_, stopLeader := w.Run(cfg)
	awaitEvents(t, w, `{"id":"1"}`)
	standby, _ := w.Run(cfg)
	if awaitReady(t, standby); standby.Status()[0].Leading {
		t.Error("both lead")
	}
	once := sftpipe.New(cfg, sftpipe.Options{Logger: w.Log()})
	if err := once.Once(t.Context()); err != nil || !once.Status()[0].Backlog.Polled.IsZero() {
		t.Errorf("a single run beside a leader must leave the work to it: %v", err)
	}
	stopLeader()
	w.SFTP.Put("in/b.csv", []byte("id\n2\n"))
	awaitEvents(t, w, `{"id":"1"}`, `{"id":"2"}`)
}

func TestAStopDoesNotWaitForAServerThatHangs(t *testing.T) {
	t.Parallel()
	w := apptest.New(t)
	w.SFTP.Put("in/a.csv", []byte("id\n1\n"))
	release := apptest.Hold(t, w.SFTP, "in/a.csv", 0)
	cfg := w.Config(orders, "SFTPIPE_SOURCES_ORDERS_SO_TIMEOUT=1h", "SFTPIPE_SOURCES_ORDERS_SERVER_ALIVE_INTERVAL=0")
	_, stop := w.Run(cfg)
	rig.Await(t, "the read", func() bool { return w.SFTP.Requests(sftptest.Read) > 0 })
	stop()
	release()
	if err := sftpipe.New(cfg, sftpipe.Options{Logger: w.Log()}).Once(t.Context()); err != nil {
		t.Fatal(err)
	}
	awaitEvents(t, w, `{"id":"1"}`)
}

func TestOnceReportsEachWorkflowAndLetsTheOthersFinish(t *testing.T) {
	t.Parallel()
	w := apptest.New(t)
	w.SFTP.Put("in/a.csv", []byte("id\n1\n2,surplus\n"))
	w.SFTP.Put("in/b.json", []byte("{"))
	err := sftpipe.New(w.Config(`
sources:
  orders: {url: SFTP/in/, QUICK}
  refused: {url: "sftp://`+w.SFTP.User+`:mistaken@`+w.SFTP.Addr+`/in/", QUICK}
sinks:
  export: {url: SFTP/out/, subject: files.orders, fileName: a.csv}
`), sftpipe.Options{Logger: w.Log()}).Once(t.Context())
	if !errors.Is(err, remote.ErrLogin) || !strings.HasSuffix(err.Error(), "\norders: 1 file failed\norders: 1 record rejected") {
		t.Errorf("got %v", err)
	}
	if got := string(w.SFTP.Read("out/a-000001.csv")); got != "id\n1\n" {
		t.Errorf("the sink wrote %q", got)
	}
}

func TestOnceGivesUpOnAnAbsentBroker(t *testing.T) {
	t.Parallel()
	w := apptest.New(t)
	w.NATS.Stop()
	if err := sftpipe.New(w.Config(orders), sftpipe.Options{Logger: w.Log()}).Once(t.Context()); err == nil || !strings.Contains(err.Error(), "refused") {
		t.Errorf("got %v", err)
	}
}

func TestAStreamConfigErrorEndsTheRun(t *testing.T) {
	t.Parallel()
	w := apptest.New(t)
	w.NATS.Create(jetstream.StreamConfig{Name: "PART", Subjects: []string{"files.a"}})
	ctx, cancel := context.WithTimeout(t.Context(), rig.Timeout)
	defer cancel()
	err := sftpipe.New(w.Config(`sources: {orders: {url: SFTP/in/, subject: "files.${file:onlyname}"}}`), sftpipe.Options{Logger: w.Log()}).Run(ctx)
	if !errors.As(err, new(*sftpipe.StreamConfigError)) {
		t.Errorf("got %v", err)
	}
}

func TestAStreamConfigErrorLeavesTheOthersRunning(t *testing.T) {
	t.Parallel()
	w := apptest.New(t)
	w.NATS.Create(jetstream.StreamConfig{Name: "MINE", Subjects: []string{"mine"}})
	cfg := w.Config(`
sources:
  orders: {url: SFTP/in/, QUICK}
  source: {url: SFTP/other/, QUICK, stream: MINE}
sinks:
  sink: {url: SFTP/out/, subject: other, stream: MINE}
`)
	w.SFTP.Put("in/a.csv", []byte("id\n1\n"))
	wantRefusal(t, once(t, w, cfg), "source: the stream MINE", "sink: the stream MINE")
	awaitEvents(t, w, `{"id":"1"}`)

	a, _ := w.Run(cfg)
	awaitProblem(t, a, "source: the stream MINE")
	awaitProblem(t, a, "sink: the stream MINE")
	w.SFTP.Put("in/b.csv", []byte("id\n2\n"))
	awaitEvents(t, w, `{"id":"1"}`, `{"id":"2"}`)
}

func TestOnlyProvisionCreatesAnEmbeddedBrokersData(t *testing.T) {
	t.Parallel()
	w, dataDir := apptest.New(t), filepath.Join(t.TempDir(), "data")
	cfg, err := config.Parse([]byte(w.Expand(orders)), []string{"SFTPIPE_NATS_DATA_DIR=" + dataDir})
	if err != nil {
		t.Fatal(err)
	}
	for i, provision := range []bool{false, true, false} {
		connect := sftpipe.Visit
		if provision {
			connect = sftpipe.Provision
		}
		client, err := connect(t.Context(), cfg, sftpipe.Options{Logger: w.Log()})
		if err != nil {
			t.Fatal(err)
		}
		client.Close()
		if _, err := os.Stat(dataDir); errors.Is(err, fs.ErrNotExist) != (i == 0) || (client.Store == nil) != (i == 0) {
			t.Errorf("step %d: the store is %v, and the folder gave %v", i, client.Store, err)
		}
	}
}
