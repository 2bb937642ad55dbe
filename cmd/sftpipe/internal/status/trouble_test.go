//go:build unix

package status

import (
	"fmt"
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
)

func TestTheSummaryNamesTheTrouble(t *testing.T) {
	now := time.Now()
	healthy := Workflow{State: Healthy, Kind: config.KindSource}
	silent := Workflow{State: Healthy, Silence: &Silence{Since: now.Add(-26 * time.Hour)}}
	paused := Workflow{State: Paused, Silence: silent.Silence}
	oldSinkFailure := Workflow{State: Healthy, Kind: config.KindSink, Failed: listOf([]Failure{{Time: now.Add(-48 * time.Hour)}})}
	for want, s := range map[Summary]Status{
		{SeverityNone, "All healthy"}:                       {Workflows: []Workflow{healthy, oldSinkFailure}, Storage: &Storage{Used: 99}},
		{SeverityWarning, "w1: silent for 26 h"}:            {Workflows: []Workflow{healthy, silent}},
		{SeverityInfo, "w0: paused"}:                        {Workflows: []Workflow{paused}},
		{SeverityError, "w1: batch failed; w0: paused"}:     {Workflows: []Workflow{paused, {State: Healthy, failedRun: "r"}}},
		{SeverityError, "4 workflows: 1 stopped, 3 silent"}: {Workflows: []Workflow{silent, silent, silent, {State: Stopped}}},
		{SeverityWarning, "broker storage 85% full"}:        {Storage: &Storage{Used: 85, Limit: 100}},
		{SeverityWarning, "new configuration refused"}:      {ReloadError: "a mistake"},
		{SeverityWarning, "not all could be read"}:          {Error: "a fault"},
	} {
		s.Broker = "somewhere"
		for i := range s.Workflows {
			w := &s.Workflows[i]
			w.Name = fmt.Sprint("w", i)
			w.Troubles = troublesOf(w, now)
		}
		if got := summarize(s); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestASilenceEndsWithTheNextFile(t *testing.T) {
	w := apptest.New(t)
	cfg := w.Config("sources: {orders: {url: SFTP/in/, QUICK, expectEvery: 200ms}}")
	w.SFTP.Put("in/first.csv", []byte("id\n1\n"))
	read := readerOf(t, w, Options{Config: cfg})
	connector, _ := w.Run(cfg)
	awaitPrinted(t, read, `^Summary: orders: silent for under a minute`, `Silent: no file has come since`)

	// The longer time keeps the next silence from beginning.
	if err := connector.Apply(w.Config("sources: {orders: {url: SFTP/in/, QUICK, expectEvery: 1h}}")); err != nil {
		t.Fatal(err)
	}
	w.SFTP.Put("in/Rabatt 10% März.csv", []byte("id\n1\n"))
	awaitPrinted(t, read, `^Summary: All healthy`, `Rabatt 10% März.csv +1 event`)
}

func TestAFinishedFileWaitsNoLongerBeforeTheNextPoll(t *testing.T) {
	w := apptest.New(t)
	w.SFTP.Put("in/a.csv", []byte("id\n1\n"))
	cfg := w.Config("sources: {orders: {url: SFTP/in/, initialDelay: 0, delay: 1h, readLock: none, move: .done}}")
	connector, _ := w.Run(cfg)
	awaitPrinted(t, readerOf(t, w, Options{Config: cfg, Local: connector}), `^orders +source +healthy .* pid \d+ +0 +0 +1 +0 +0 +-$`)
}

func TestAFileWithOnlyRejectsIsAnError(t *testing.T) {
	w := apptest.New(t)
	w.SFTP.Put("in/a.csv", []byte("id\n1\n"))
	w.SFTP.Put("in/b.csv", []byte("id\n\xff\n\xfe\n"))
	cfg := w.Config("sources: {orders: {url: SFTP/in/, QUICK, charset: utf-8}}")
	read := readerOf(t, w, Options{Config: cfg})
	w.Run(cfg)
	awaitPrinted(t, read, `^Summary: orders: a whole file rejected \(2 rejects\)`)
	if got := read().Summary.Severity; got != SeverityError {
		t.Errorf("the severity is %s", got)
	}
}

func TestASlowPathIsShownWithItsRemedy(t *testing.T) {
	w := apptest.New(t)
	w.NATS.Create(jetstream.StreamConfig{Name: "OURS", Subjects: []string{"files.>"}})
	cfg := w.Config("sources: {orders: {url: SFTP/in/}}")
	awaitPrinted(t, readerOf(t, w, Options{Config: cfg}), `Slow: the stream OURS has no fast ingest.*nats stream edit OURS`)
}

func TestFilesInTheirUploadGrace(t *testing.T) {
	w := apptest.New(t)
	cfg := w.Config("sources: {orders: {url: SFTP/in/}}")
	client, err := sftpipe.Provision(t.Context(), cfg, sftpipe.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	until := time.Now().Add(time.Hour)
	for _, f := range []*checkpoint.File{
		{Seen: checkpoint.Seen{Path: "held.csv"}, State: checkpoint.Reading, Held: "its last row has no line end", GraceUntil: until},
		{Seen: checkpoint.Seen{Path: "moved.csv"}, State: checkpoint.Watched, Archived: true, GraceUntil: until},
	} {
		if err := client.Store.Files("orders").Save(t.Context(), f); err != nil {
			t.Fatal(err)
		}
	}
	awaitPrinted(t, readerOf(t, w, Options{Config: cfg}), `^orders +source +stopped +- +1 +0 `,
		`held.csv +its end waits for uploadGrace until [-\d :]+: its last row has no line end`,
		`moved.csv +is watched for more bytes until [-\d ]*`+until.Format(time.TimeOnly)+`$`)
}

// manyWorkflows returns a configuration of sources that are led, and have each had 30 files.
func manyWorkflows(t testing.TB, w *apptest.World, count int) (*config.Config, *sftpipe.Client) {
	t.Helper()
	yaml := "sources:\n"
	for i := range count {
		yaml += fmt.Sprintf("  partner-%03d: {url: SFTP/in-%[1]d/}\n", i)
	}
	cfg := w.Config(yaml)
	client, err := sftpipe.Provision(t.Context(), cfg, sftpipe.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	w.NATS.Create(jetstream.StreamConfig{Name: wire.NoticeStream, Subjects: []string{wire.NoticeSubjects}})
	for _, name := range cfg.Names() {
		w.NATS.Create(jetstream.StreamConfig{Name: name, Subjects: []string{"files." + name}, AllowBatchPublish: true})
		lease, err := client.Store.Acquire(t.Context(), checkpoint.Candidate{Workflow: name, Timeout: time.Minute, Board: &health.Board{}})
		check(err)
		t.Cleanup(lease.Release)
		check(client.Store.Source(name).Save(t.Context(), checkpoint.Source{Polled: true}))
	}
	for day := range 30 {
		for _, name := range cfg.Names() {
			path := wire.Path(fmt.Sprintf("day-%02d.csv", day))
			m, err := broker.NoticeMessage(name+string(path), wire.Notice{Workflow: name, Kind: wire.FileCompleted, File: &wire.File{Path: path}})
			check(err)
			_, err = w.NATS.JS.PublishMsg(t.Context(), m)
			check(err)
			check(client.Store.Files(name).Save(t.Context(), &checkpoint.File{Seen: checkpoint.Seen{Path: path}, State: checkpoint.Done}))
		}
	}
	return cfg, client
}

func TestOfManyWorkflowsOnlyTheTroubledHaveDetails(t *testing.T) {
	w := apptest.New(t)
	cfg, client := manyWorkflows(t, w, 20)
	if _, err := client.Store.UpdateWorkflow(t.Context(), "partner-017", func(w *checkpoint.Workflow) { w.Paused = true }); err != nil {
		t.Fatal(err)
	}
	read := readerOf(t, w, Options{Config: cfg})
	awaitPrinted(t, read, `LAG\npartner-017 +source +paused`, `^partner-003 +source +healthy .* 30 +0 +0 +-$`, `^partner-017: `, `the 19 workflows without trouble`)
	for all, want := range map[bool]int{false: 1, true: 20} {
		var text strings.Builder
		if err := read().Print(&text, all); err != nil || strings.Count(text.String(), "day-29.csv") != want {
			t.Errorf("with all=%t: %v\n%s", all, err, &text)
		}
	}
}

func BenchmarkStatusOf300Workflows(b *testing.B) {
	cfg, client := manyWorkflows(b, apptest.New(b), 300)
	read := func(b *testing.B, reader *Reader) {
		s, err := reader.Read(b.Context(), client)
		if err != nil || s.Workflows[299].Remembered != 30 || s.Workflows[299].Done.Items[0].Path != "day-29.csv" {
			b.Fatalf("got %+v, %v", s.Workflows[299], err)
		}
	}
	reader := NewReader(Options{Config: cfg})
	b.Run("command", func(b *testing.B) {
		for b.Loop() {
			reader = NewReader(Options{Config: cfg})
			read(b, reader)
		}
	})
	b.Run("refresh", func(b *testing.B) {
		for b.Loop() {
			read(b, reader)
		}
	})
}
