//go:build unix

package status

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/apptest"
	"github.com/sftpipe/sftpipe/test/rig"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

// readerOf returns a function that reads the status as another process does.
func readerOf(t *testing.T, w *apptest.World, o Options) func() Status {
	t.Helper()
	client, err := sftpipe.Provision(t.Context(), o.Config, sftpipe.Options{Logger: w.Log()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	reader := NewReader(o)
	return func() Status {
		t.Helper()
		s, err := reader.Read(t.Context(), client)
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
}

// awaitPrinted waits until the printed status matches all patterns at once.
func awaitPrinted(t *testing.T, read func() Status, patterns ...string) {
	t.Helper()
	var text strings.Builder
	defer func() {
		if t.Failed() {
			t.Log(&text)
		}
	}()
	rig.Await(t, strings.Join(patterns, " and "), func() bool {
		text.Reset()
		return read().Print(&text, false) == nil &&
			!slices.ContainsFunc(patterns, func(p string) bool { return !regexp.MustCompile("(?m)" + p).MatchString(text.String()) })
	})
}

func TestListsAreBoundedAndCountsAreWhole(t *testing.T) {
	w := apptest.New(t)
	for i := range 15 {
		w.SFTP.Put(fmt.Sprintf("in/%02d.json", i), []byte("{"))
		w.SFTP.Put(fmt.Sprintf("in/%02d.csv", i), []byte("id\n1\n2,"+strings.Repeat("ü", 500)+"\n"))
	}
	cfg := w.Config("sources: {orders: {url: SFTP/in/, QUICK, sortBy: 'file:name'}}")
	_ = sftpipe.New(cfg, sftpipe.Options{Logger: w.Log()}).Once(t.Context()) // it fails, as is meant
	read := readerOf(t, w, Options{Config: cfg})
	awaitPrinted(t, read, `^orders +source +stopped +- +- +0 +15 +15 +15 +-$`, `Failed \(10 of 15; --all lists the rest\)`,
		`Rejects \(3 of 15; the latest\):\n.* 14.csv #2 +line 3`, `See them with: sftpipe rejects list orders`, `1 event, 1 rejected`,
		`^Summary: orders: stopped, 15 failed files, 15 rejects`, `^Broker storage: \d`)
	if excerpt := read().Workflows[0].Rejects.Items[0].Excerpt; excerpt != "2,"+strings.Repeat("ü", 249)+"…" {
		t.Errorf("the excerpt is %q", excerpt)
	}
	if all := read().Workflows[0].Failed; len(all.Items) != 15 {
		t.Errorf("%d are listed", len(all.Items))
	}
}

func TestAReaderFollowsAFileUntilItIsFixedAndGone(t *testing.T) {
	w := apptest.New(t)
	w.SFTP.Put("in/a.json", []byte("{"))
	cfg := w.Config("checkpoint: {leaseTimeout: 3s}\nsources: {orders: {url: SFTP/in/, QUICK, move: .done}}")
	read := readerOf(t, w, Options{Config: cfg})
	_, stop := w.Run(cfg)
	awaitPrinted(t, read, `healthy .* 0 +0 +1 +0 +-$`, `^ +line 1: `, `sftpipe retry orders a.json$`)
	w.SFTP.Put("in/a.json", []byte(`{"a":1}`))
	awaitPrinted(t, read, `healthy .* 0 +1 +0 +0 +-$`, `a.json +1 event`)

	apptest.Hold(t, w.SFTP, "in/long.csv", 2<<20)
	w.SFTP.Put("in/long.csv", []byte("id\n"+strings.Repeat(strings.Repeat("x", 1023)+"\n", 4<<10)))
	awaitPrinted(t, read, `In progress:\n +long.csv +\d+ records, [45]\d%`)
	w.SFTP.Stop()
	awaitPrinted(t, read, `^orders +source +unhealthy`, `Problem: `)
	stop()
	awaitPrinted(t, read, `In progress:\n +long.csv +\d+ records$`)
}

func TestLagOfAStoppedSink(t *testing.T) {
	for _, retention := range []jetstream.RetentionPolicy{jetstream.LimitsPolicy, jetstream.WorkQueuePolicy, jetstream.InterestPolicy} {
		t.Run(retention.String(), func(t *testing.T) {
			w := apptest.New(t)
			w.NATS.Create(jetstream.StreamConfig{Name: "EVENTS", Subjects: []string{"events.*"}, Retention: retention})
			cfg := w.Config("sinks: {export: {url: SFTP/out/, subject: events.ours}}")
			read := readerOf(t, w, Options{Config: cfg})
			for _, n := range []int{0, 3, 2} {
				for _, subject := range slices.Repeat([]string{"events.ours", "events.theirs"}, n) {
					if _, err := w.NATS.JS.Publish(t.Context(), subject, []byte("x")); err != nil {
						t.Fatal(err)
					}
				}
				awaitPrinted(t, read, fmt.Sprintf(`^export +sink +stopped .* %d$`, n))
				if err := sftpipe.New(cfg, sftpipe.Options{Logger: w.Log()}).Once(t.Context()); err != nil {
					t.Fatal(err)
				}
			}
			awaitPrinted(t, read, `^export +sink +stopped +- +- +0 +2 +0 +0 +0$`)
		})
	}
}

func TestABatchSaysWhatItWaitsFor(t *testing.T) {
	w := apptest.New(t)
	w.SFTP.Put("in/a.csv", []byte("id\n1\n"))
	w.SFTP.Put("in/c.csv", []byte("id\n1\n"))
	cfg := w.Config("sources: {night: {url: SFTP/in/, QUICK, batch: {deadline: 1ms, dependsOn: {c.csv: [a.csv, b.csv]}}}}")
	read := readerOf(t, w, Options{Config: cfg})
	w.Run(cfg)
	awaitPrinted(t, read, `^night +source +unhealthy`, `Run night-.*, overdue, lacks b.csv$`, `^Summary: night: batch overdue`,
		`step 1 +a.csv +stored\n +step 1 +b.csv +expected\n +step 2 +c.csv +arrived, waits for b.csv`)
	if warnings := read().Workflows[0].Warnings; len(warnings) > 0 {
		t.Errorf("the open run is told of twice: %v", warnings)
	}
	w.SFTP.Put("in/b.csv", []byte("id\n1\n"))
	awaitPrinted(t, read, `c.csv +1 event`)
	rig.Await(t, "no warning of the run that has completed", func() bool {
		return !slices.ContainsFunc(read().Workflows[0].Warnings, func(n Warning) bool { return strings.Contains(n.Text, "-1 passed") })
	})
}

func TestNoticesOfTrouble(t *testing.T) {
	w := apptest.New(t)
	w.NATS.Create(jetstream.StreamConfig{Name: wire.NoticeStream, Subjects: []string{wire.NoticeSubjects}})
	for i, n := range []wire.Notice{
		{Workflow: "orders", Kind: wire.BatchFailed, Batch: "r1", Error: "the next run has started", Missing: []wire.Path{"a\n.csv"}},
		{Workflow: "export", Kind: wire.SinkGap, Gap: &wire.Gap{FirstSequence: 3, LastSequence: 9}},
		{Workflow: "export", Kind: wire.FileFailed, File: &wire.File{Path: "a.bin"}, Error: "its checksum is wrong"},
	} {
		m, _ := broker.NoticeMessage(fmt.Sprint(i), n)
		if _, err := w.NATS.JS.PublishMsg(t.Context(), m); err != nil {
			t.Fatal(err)
		}
		if _, err := w.NATS.JS.Publish(t.Context(), m.Subject, []byte("not ours")); err != nil {
			t.Fatal(err)
		}
	}
	cfg := w.Config("sources: {orders: {url: SFTP/in/, batch: {dependsOn: {b.csv: [a.csv]}}}}\nsinks: {export: {url: SFTP/out/, subject: files.orders}}")
	awaitPrinted(t, readerOf(t, w, Options{Config: cfg}), `the run r1 failed: the next run has started; it did not deliver a%0A.csv`,
		`^Summary: orders: stopped, batch failed; export: stopped, 1 failed file, events lost`,
		"the events 3 to 9 left the stream", `a.bin .*\n +its checksum is wrong`)
}

func TestGraphOfAManifest(t *testing.T) {
	run := &checkpoint.Run{
		Nodes: []checkpoint.Node{{Name: "z", Stage: 3}, {Name: "a", Stage: 1}, {Name: "part-*", Glob: true, Stage: 2}, {Name: "b", Stage: 1}},
		Files: map[string]checkpoint.Outcome{"a": checkpoint.FileStored, "b": checkpoint.FileFailed},
	}
	w := &Workflow{Waiting: listOf([]health.Waiting{{Path: "part-1"}})}
	for onFailure, want := range map[config.OnFailure]string{
		config.OnFailureHold:     "[{a stored 1 [] } {b failed 1 [] } {part-* arrived 2 [] b} {z expected 3 [] b}]",
		config.OnFailureContinue: "[{a stored 1 [] } {b failed 1 [] } {part-* arrived 2 [] } {z expected 3 [] part-*}]",
	} {
		if got := fmt.Sprint(graphOf(run, onFailure, w)); got != want {
			t.Errorf("%s: got %s, want %s", onFailure, got, want)
		}
	}
	for i := range 100 {
		name := fmt.Sprint("done-", i)
		run.Nodes, run.Files[name] = append(run.Nodes, checkpoint.Node{Name: wire.Path(name), Stage: 1}), checkpoint.FileStored
	}
	got := Run{Nodes: listOf(graphOf(run, config.OnFailureHold, w))}.cut(Shown).Nodes
	if got.Count != 104 || len(got.Items) != 40 || got.Items[39].Name != "z" {
		t.Errorf("a large graph must keep what is unfinished: %v", got)
	}
}

func TestStateOfALease(t *testing.T) {
	now := time.Now()
	for _, c := range []struct {
		id      string
		silence time.Duration
		want    State
	}{{"x", 15 * time.Second, Leading}, {"x", -time.Minute, Leading}, {"x", time.Minute, Dead}, {"", time.Second, Retrying}, {"", time.Minute, Dead}} {
		if got := stateOf(checkpoint.Holder{ID: c.id, Timeout: 10 * time.Second, Renewed: now.Add(-c.silence)}, now); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestAShellReadsASuggestedCommandAsItIsMeant(t *testing.T) {
	shell := Shell{ConfigFile: "my config.yaml"}
	for _, name := range []string{"a.csv", "a b", "it's", `"$(echo x)"`, "`echo x`", "~", "*", "#a", `a\b`, "a;echo x", "{a,b}", "Zürich", "--help"} {
		out, err := exec.CommandContext(t.Context(), "sh", "-c", `sftpipe() { printf '%s|' "$@"; }; `+shell.command("retry", "orders", name)).Output()
		want := "retry|-c|my config.yaml|orders|" + strings.Replace(name, "--", "--|--", 1) + "|"
		if err != nil || string(out) != want {
			t.Errorf("got %s, %v; want %s", out, err, want)
		}
	}
}

func TestASilentBrokerIsWaitedForOnce(t *testing.T) {
	t.Parallel()
	w := apptest.New(t)
	link := sftptest.StartLink(t, w.NATS.Addr, 0)
	cfg := w.Config("sources: {a: {url: SFTP/in/}, b: {url: SFTP/in/}}", "SFTPIPE_NATS_URL=nats://"+link.Addr)
	client, err := sftpipe.Provision(t.Context(), cfg, sftpipe.Options{Logger: w.Log()})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	link.Freeze()
	s, err := NewReader(Options{Config: cfg}).Read(t.Context(), client)
	if err == nil || strings.Contains(s.Error, "b: ") || s.Broker != "" || s.Workflows[1].State != Unknown {
		t.Errorf("got %+v, %v", s, err)
	}
}
