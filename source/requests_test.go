package source_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/source"
)

const latin1 = "id,city\n0,Leeds\n1,Z\xfcrich\n2,Leeds\n"

func TestRetryResumesFromMoveFailed(t *testing.T) {
	for option, want := range map[string][]string{"noop: true": {"a.csv"}, "delete: true": nil, "move: .done": {".done/a.csv"}} {
		t.Run(option, func(t *testing.T) {
			w := newWorld(t)
			w.put("a.csv", latin1)
			w.onceFails("1 file failed", "stopOnException: true", "moveFailed: .failed")
			fixed := []string{"charset: windows-1252", "moveFailed: .failed", option}
			r := w.run(fixed...)
			r.polls()
			w.wantFiles(".failed/a.csv")
			asked, err := w.source(fixed...).Retry(t.Context(), nil)
			w.check(err)
			equal(t, "asked", asked, []wire.Path{"a.csv"})
			w.awaitFiles(want...)
			r.polls()
			equal(t, "events", w.nats.Payloads(subject),
				[]string{`{"id":"0","city":"Leeds"}`, `{"id":"1","city":"Zürich"}`, `{"id":"2","city":"Leeds"}`})
			equal(t, "deliveries", len(w.headers(wire.FileDelivery)), 1)
			if _, err := w.source(fixed...).Retry(t.Context(), []wire.Path{"a.csv"}); err == nil {
				t.Error("a finished file can be retried")
			}
		})
	}
}

func TestEachFailedNamesakeCanBeRetried(t *testing.T) {
	w := newWorld(t)
	for range 2 {
		w.put("a.csv", latin1)
		w.onceFails("1 file failed", "stopOnException: true", "moveFailed: .failed")
	}
	fixed := []string{"charset: windows-1252", "moveFailed: .failed", "delete: true"}
	_, err := w.source(fixed...).Retry(t.Context(), []wire.Path{".failed/a-1.csv"})
	w.check(err)
	w.once(fixed...)
	w.wantFiles(".failed/a.csv")
	equal(t, "records", w.headers(wire.FileRecord), []string{"1", "2", "3"})
}

func TestReplay(t *testing.T) {
	for name, c := range map[wire.Path]struct{ option, path, left string }{
		"./a.csv":     {"onChange: ignore", "a.csv", "a.csv"},
		"a.csv":       {"move: .done", "a.csv", ".done/a.csv"},
		".done/a.csv": {"move: .done", ".done/a.csv", ".done/a.csv"},
	} {
		t.Run(string(name), func(t *testing.T) {
			w := newWorld(t)
			w.sftp.Put("in/a.csv", rows(0, 2))
			w.once(c.option)
			w.check(w.source(c.option).Replay(t.Context(), name))
			w.once(c.option)
			w.once(c.option)
			w.wantIDs(0, 2, 0, 2)
			w.wantFiles(c.left)
			equal(t, "deliveries", len(w.headers(wire.FileDelivery)), 2)
			equal(t, "the path", w.notices(wire.FileCompleted)[1].Path.String(), c.path)
			if err := w.source(c.option).Replay(t.Context(), "b.csv"); err == nil {
				t.Error("a file that is not there can be replayed")
			}
		})
	}
}

func TestReplayTakesTheLastFileOfAName(t *testing.T) {
	for _, option := range []string{"move: .done", "move: .done/${date:now:HHmmssSSS}/${file:name}"} {
		t.Run(option, func(t *testing.T) {
			w := newWorld(t)
			for day := range 3 {
				w.sftp.PutAt("in/a.csv", rows(day, day+1), time.Unix(1e9+int64(day), 0))
				w.once(option)
			}
			w.check(w.source(option).Replay(t.Context(), "a.csv"))
			w.once(option)
			w.wantIDs(0, 3, 2, 3)

			last := string(w.notices(wire.FileCompleted)[2].MovedTo)
			w.sftp.Remove(strings.TrimPrefix(last, "/"))
			if err := w.source(option).Replay(t.Context(), "a.csv"); !errors.Is(err, source.ErrNoFile) {
				t.Errorf("with the last file gone, replay gives %v", err)
			}
		})
	}
}

func TestAStreamThatRefusesOrDiscardsMakesTheSourceWait(t *testing.T) {
	roomy := jetstream.StreamConfig{Name: "MINE", Subjects: []string{subject}, Discard: jetstream.DiscardNew}
	full, interest := roomy, roomy
	full.MaxMsgs, interest.Retention = 3, jetstream.InterestPolicy
	for problem, c := range map[string]struct {
		before func(*world)
		fix    func(*world)
	}{
		"maximum messages": {func(w *world) { w.nats.Create(full) }, func(w *world) { w.nats.Create(roomy) }},
		"no consumer": {func(w *world) { w.nats.Create(interest) }, func(w *world) {
			_, err := w.nats.JS.CreateConsumer(t.Context(), "MINE", jetstream.ConsumerConfig{Durable: "reader"})
			w.check(err)
		}},
		"no stream": {func(w *world) {
			w.once("subject: other", "include: none")
			w.top = "nats: {autoProvision: false}"
		}, func(w *world) { w.nats.Create(roomy) }},
	} {
		t.Run(problem, func(t *testing.T) {
			w := newWorld(t)
			c.before(w)
			w.sftp.Put("in/a.csv", rows(0, 9))
			r := w.run("delete: true")
			r.awaitProblem(problem)
			w.wantFiles("a.csv")
			c.fix(w)
			w.awaitFiles()
			r.awaitHealthy()
			w.wantIDs(0, 9)
		})
	}
}

func TestAStreamThatFillsUnderALongFileIsNamedAsTheCause(t *testing.T) {
	w := newWorld(t)
	w.nats.Create(jetstream.StreamConfig{
		Name: "MINE", Subjects: []string{subject}, Discard: jetstream.DiscardNew, MaxMsgs: 2000, AllowBatchPublish: true,
	})
	w.sftp.Put("in/a.csv", rows(0, 40_000))
	w.run().awaitProblem("maximum messages")
	if strings.Contains(w.log(), "slow consumer") {
		t.Error("the refusals of the rest of the batch have hidden the first")
	}
}

func TestAStreamThatIsRecreatedUnderAFileStopsTheSource(t *testing.T) {
	for way, first := range map[string]int{"replay": 0, "retry": 3} {
		t.Run(way, func(t *testing.T) {
			w := newWorld(t)
			stream := jetstream.StreamConfig{Name: "MINE", Subjects: []string{subject}, Discard: jetstream.DiscardNew, MaxMsgs: 3}
			w.nats.Create(stream)
			w.sftp.Put("in/a.csv", rows(0, 9))
			r := w.run("delete: true")
			w.eventually("three records in the entry", func() bool {
				entry, err := w.entries().Get(t.Context(), "a.csv")
				return err == nil && entry != nil && entry.Stored.Last() == 3
			})
			r.stop()
			w.check(w.nats.JS.DeleteStream(t.Context(), "MINE"))
			stream.MaxMsgs = 0
			w.nats.Create(stream)
			w.run("delete: true").awaitProblem("sftpipe replay orders")
			w.wantIDs()
			if s := w.source("delete: true"); way == "replay" {
				w.check(s.Replay(t.Context(), "a.csv"))
			} else {
				_, err := s.Retry(t.Context(), []wire.Path{"a.csv"})
				w.check(err)
			}
			w.awaitFiles()
			w.wantIDs(first, 9)
		})
	}
}

func TestAStreamThatCoversAPartOfTheSubjectIsRefused(t *testing.T) {
	w := newWorld(t)
	w.nats.Create(jetstream.StreamConfig{Name: "MINE", Subjects: []string{"files.leeds"}})
	w.onceFails("only a part", "subject: files.${json.city}")
}
