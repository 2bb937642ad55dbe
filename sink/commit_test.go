package sink

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

const sorting = `fileName: "${json.to}.ndjson", rotateEvents: 2, doneFileName: "${file:name}.ok"`

// round publishes events for two commits of sorting, and returns a check that each outcome is there once.
func (w *world) round(n int) (verify func(collected []string)) {
	a, b, bad := fmt.Sprintf(`{"to":"a","n":%d}`, n), `{"to":"b"}`, fmt.Sprint("bad ", n)
	w.publish(a, bad, b)
	w.publishOn("orders.other", "not the sink's")
	w.publish(a, b, bad+" too")
	notices, rejects := len(w.announced(wire.FileWritten)), len(w.rejected())
	return func(collected []string) {
		w.t.Helper()
		first, second := fmt.Sprintf("-%06d.ndjson", 2*n-1), fmt.Sprintf("-%06d.ndjson", 2*n)
		slices.Sort(collected)
		want(w.t, fmt.Sprint("files of round ", n), collected, "a"+first+".ok=", "a"+first+"="+a+"\n"+a+"\n",
			"b"+first+".ok=", "b"+first+"="+b+"\n", "b"+second+".ok=", "b"+second+"="+b+"\n")
		want(w.t, "files left", w.written())
		want(w.t, "notices", w.announced(wire.FileWritten)[notices:], "a"+first, "b"+first, "b"+second)
		want(w.t, "rejects", w.rejected()[rejects:], bad, bad+" too")
		w.wantAcknowledged()
	}
}

// killAfterStart runs a sink until it dies before a step. The first write of a run, which only takes the checkpoint over,
// does not count.
func (w *world) killAfterStart(s *testSink, at step) {
	w.t.Helper()
	var started, dead atomic.Bool
	s.steps.before(func(now step) error {
		if started.Swap(true) && now == at {
			dead.Store(true)
		}
		if dead.Load() {
			return errKilled
		}
		return nil
	})
	wantError(w.t, w.drain(s), "killed")
	s.steps.before(nil)
}

func (w *world) shareStream() {
	_, err := w.orders().CreateConsumer(w.t.Context(), jetstream.ConsumerConfig{Durable: "other", FilterSubject: "orders.other"})
	check(w.t, err)
}

func TestKilledAfterEveryStep(t *testing.T) {
	t.Parallel()
	eachRetention(t, func(t *testing.T, w *world) {
		w.shareStream()
		s := w.sink(sorting)
		for n, killed := 1, true; killed; n++ {
			verify := w.round(n)
			var collected []string
			// The second death falls into the recovery from the first.
			for attempt, at := range []int{n, 1 + n%3, 1 << 30} {
				killAt(s, at)
				err := w.drain(s)
				if !errors.Is(err, errKilled) {
					check(t, err)
					killed = killed && attempt > 0
				}
				collected = append(collected, w.collect()...)
			}
			verify(collected)
			if !killed && n < 20 {
				t.Fatalf("only %d steps", n)
			}
		}
		want(t, "gaps", w.gaps())
	})
}

func TestNoticesAndRejectsAreStoredOnceBeyondTheDuplicateWindow(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.LimitsPolicy)
	w.forgetIDs()
	verify, s := w.round(1), w.sink(sorting)
	for _, at := range []step{stepClose, stepSeal, stepFinish} {
		w.killAfterStart(s, at)
		w.nats.AwaitForgottenIDs(wire.NoticeSubject("other", wire.FileWritten))
		w.nats.AwaitForgottenIDs(wire.RejectSubject("other"))
	}
	w.once(sorting)
	verify(w.collect())
}

func TestEveryAnswerOfTheServerIsLost(t *testing.T) {
	t.Parallel()
	w := newWorldOn(t, jetstream.WorkQueuePolicy, sftptest.Start(t, sftptest.Options{NoPosixRename: true}))
	s := w.sink(sorting)
	for n, cut := 1, true; cut; n++ {
		verify := w.round(n)
		var requests atomic.Int64
		w.sftp.OnRequest(func(r sftptest.Request) error {
			if r.Op != sftptest.Stat && requests.Add(1) == int64(n) {
				return sftptest.ErrDropAfter
			}
			return nil
		})
		cut = w.drain(s) != nil
		w.sftp.OnRequest(nil)
		eventually(t, "the cut connection's files to close", func() bool { return w.sftp.OpenFiles() == 0 })
		collected := w.collect()
		check(t, w.drain(s))
		verify(append(collected, w.collect()...))
	}
}

// The old leader is not even told that it has lost its lease, so only the checkpoint and the names fence it.
func TestLeaderWakesAfterItsSuccessor(t *testing.T) {
	t.Parallel()
	eachRetention(t, func(t *testing.T, w *world) {
		w.shareStream()
		steps := []step{stepList, stepCreate, stepReject, stepClose, stepSeal, stepRename, stepMark, stepNotice, stepFinish}
		for i, at := range steps {
			verify, old := w.round(i+1), w.sink(sorting, pollRarely)
			previous := w.checkpoint().Run
			paused, wake, done := make(chan struct{}), make(chan struct{}), make(chan error, 1)
			pause := sync.OnceFunc(func() { close(paused); <-wake })
			old.steps.before(func(s step) error {
				if s == at && w.checkpoint().Run != previous {
					pause()
				}
				return nil
			})
			lease, err := w.store.Acquire(t.Context(), checkpoint.Candidate{Workflow: "export", Shared: true, Timeout: time.Minute, Board: old.Board})
			check(t, err)
			go func() { done <- old.Run(t.Context(), lease, drained()) }()
			<-paused
			w.once(sorting)
			collected := w.collect()
			close(wake)
			if err := <-done; err == nil {
				t.Errorf("the old leader, paused before %q, went on", at)
			}
			lease.Release()
			verify(append(collected, w.collect()...))
		}
	})
}

func TestNothingIsAcknowledgedBeforeItsRename(t *testing.T) {
	t.Parallel()
	eachRetention(t, func(t *testing.T, w *world) {
		w.publish("a", "b")
		w.sftp.OnRequest(func(r sftptest.Request) error {
			if r.Op == sftptest.Rename {
				return fs.ErrPermission
			}
			return nil
		})
		s := w.sink("")
		for range 2 {
			wantError(t, w.drain(s), "tempFileName: none")
			want(t, "events", w.nats.Payloads(subject), "a", "b")
		}
		want(t, "lag", []uint64{s.Board.Report().Lag}, 2)
		w.sftp.OnRequest(nil)
		check(t, w.drain(s))
		want(t, "files", w.written(), "export-000001.txt=a\nb\n")
		w.wantAcknowledged()
	})
}

func TestFullDiskLosesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.WorkQueuePolicy)
	w.publish("a", "b")
	w.sftp.FullDisk(true)
	s := w.sink("")
	s.Board.Stuck(health.Ended, "the last error")
	wantError(t, w.drain(s), "write")
	want(t, "files", w.written())
	want(t, "problems", s.Board.Report().Problems, "the last error")
	w.sftp.FullDisk(false)
	check(t, w.drain(s))
	want(t, "files", w.written(), "export-000001.txt=a\nb\n")
	want(t, "problems", s.Board.Report().Problems)
}

func TestTakenName(t *testing.T) {
	t.Parallel()
	for _, options := range []string{"", "tempFileName: none"} {
		w := newWorldOn(t, jetstream.WorkQueuePolicy, sftptest.Start(t, sftptest.Options{RenameOverwrites: true}))
		w.publish("a")
		w.sftp.Put("out/export-000001.txt", []byte("theirs"))
		s := w.sink(options)
		for range 2 {
			err := w.drain(s)
			wantError(t, err, "export-000001.txt already exists")
			wantError(t, err, "checkpoint was lost")
			want(t, "files", w.written(), "export-000001.txt=theirs")
		}
		if n := w.sftp.Requests(sftptest.Write); n > 1 {
			t.Errorf("the file was written %d times while its name was taken", n)
		}
		w.collect()
		check(t, w.drain(s))
		w.publish("b")
		w.sftp.Put("out/export-000002.txt", []byte("theirs"))
		w.once("fileExist: Override, " + options)
		want(t, "files", w.written(), "export-000001.txt=a\n", "export-000002.txt=b\n")
	}
}

func TestServerThatRefusesRenamesAndRemovals(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.LimitsPolicy)
	w.sftp.OnRequest(func(r sftptest.Request) error {
		if r.Op == sftptest.Rename || r.Op == sftptest.Replace || r.Op == sftptest.Remove {
			return fs.ErrPermission
		}
		return nil
	})
	w.publish("a", "b")
	s := w.sink(`tempFileName: none, doneFileName: done`)
	for _, at := range []step{stepClose, stepCreate, stepSeal, stepNotice} {
		w.killAfterStart(s, at)
	}
	check(t, w.drain(s))
	want(t, "files", w.written(), "done=", "export-000001.txt=a\nb\n")
}

func TestRealServers(t *testing.T) {
	t.Parallel()
	test := func(t *testing.T, server *sftptest.Server) {
		w := newWorldOn(t, jetstream.WorkQueuePolicy, server)
		verify, s := w.round(1), w.sink(sorting)
		for _, at := range []step{stepSeal, stepMark} {
			w.killAfterStart(s, at)
		}
		collected := w.collect()
		w.once(sorting)
		verify(append(collected, w.collect()...))
	}
	sftptest.Each(t, test)
	t.Run("bare", func(t *testing.T) {
		test(t, sftptest.Start(t, sftptest.Options{Kind: sftptest.OpenSSH, SFTPFlags: "-P posix-rename,setstat,fsetstat,fsync"}))
	})
}

func TestStopFinishesOpenFiles(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.WorkQueuePolicy)
	w.publish("a", "bb")
	s := w.sink("")
	stop := w.start(s)
	eventually(t, "the open file's counts in the checkpoint", func() bool {
		open := w.checkpoint().Open.Files
		return len(open) == 1 && open[0].Events == 2 && open[0].Bytes == 5
	})
	report := s.Board.Report()
	want(t, "transfers", report.Transfers, health.Transfer{Path: "export-000001.txt", Bytes: 5, Records: 2})
	want(t, "lag", []uint64{report.Lag}, 2)
	stop()
	want(t, "files", w.written(), "export-000001.txt=a\nbb\n")
	want(t, "report", []health.Report{s.Board.Report()}, health.Report{Counts: health.Counts{Events: 2, Bytes: 5, Completed: 1}})
	want(t, "log lines", []int{w.logged("\n") - w.logged("host key"), w.logged("file written")}, 1, 1)
	w.wantAcknowledged()
}

func TestStopDoesNotWaitForAServerThatHangs(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.LimitsPolicy)
	w.publish("a")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	w.sftp.OnRequest(func(r sftptest.Request) error {
		if r.Op == sftptest.Write {
			cancel()
			<-r.Done
		}
		return nil
	})
	check(t, w.run(ctx, w.sink("soTimeout: 1h"), nil))
	if files := strings.Join(w.collect(), " "); files != "" {
		t.Errorf("finished %s", files)
	}
}

func TestBrokerRestartsUnderAnOpenFile(t *testing.T) {
	t.Parallel()
	eachRetention(t, func(t *testing.T, w *world) {
		w.publish("a", "b", "c")
		s, done := w.sink("rotateEvents: 2"), make(chan error, 1)
		lease, err := w.store.Acquire(t.Context(), checkpoint.Candidate{Workflow: "export", Shared: true, Timeout: time.Minute, Board: s.Board})
		check(t, err)
		go func() { done <- s.Run(t.Context(), lease, nil) }()
		eventually(t, "a second file", func() bool { return len(w.sftp.Files("out")) == 2 })
		w.nats.Stop()
		if <-done == nil {
			t.Error("the run went on without a broker")
		}
		lease.Release()
		w.nats.Resume()
		eventually(t, "connections", func() bool {
			return w.broker.Connected().Err() == nil && s.Broker.Connected().Err() == nil && w.nats.JS.Conn().IsConnected()
		})
		w.publish("d")
		check(t, w.drain(s))
		want(t, "files", w.written(), "export-000001.txt=a\nb\n", "export-000002.txt=c\nd\n")
		want(t, "gaps", w.gaps())
		w.wantAcknowledged()
	})
}
