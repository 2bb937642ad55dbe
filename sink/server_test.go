package sink

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

func (w *world) refuse(ops ...sftptest.Op) {
	w.sftp.OnRequest(func(r sftptest.Request) error {
		if slices.Contains(ops, r.Op) {
			return fs.ErrPermission
		}
		return nil
	})
}

func TestTheAdviceAfterARefusedRenameWorks(t *testing.T) {
	t.Parallel()
	for _, removes := range []bool{true, false} {
		t.Run(fmt.Sprint("removes=", removes), func(t *testing.T) {
			t.Parallel()
			w, long := newWorld(t, jetstream.WorkQueuePolicy), strings.Repeat("x", 3*large)
			refused := []sftptest.Op{sftptest.Rename, sftptest.Replace}
			if !removes {
				refused = append(refused, sftptest.Remove)
			}
			w.publish("a", long)
			s := w.sink(`doneFileName: "${file:name}.ok"`)
			w.killAfterStart(s, stepRename)
			w.refuse(refused...)
			wantError(t, w.drain(s), "tempFileName: none")

			s = w.sink(`doneFileName: "${file:name}.ok", tempFileName: none, maxRequests: 1`)
			w.sftp.Put("out/export-000001.txt", []byte("another's"))
			wantError(t, w.drain(s), "already exists")
			w.sftp.Remove("out/export-000001.txt")
			w.refuse(append(refused, sftptest.Write)...)
			wantError(t, w.drain(s), "permission denied")
			w.refuse(refused...)
			w.publish("b")
			check(t, w.drain(s))

			want(t, "files", w.collect(), "export-000001.txt=a\n"+long+"\n", "export-000001.txt.ok=", "export-000002.txt=b\n", "export-000002.txt.ok=")
			want(t, "notices", w.announced(wire.FileWritten), "export-000001.txt", "export-000002.txt")
			w.wantAcknowledged()
			if removes {
				want(t, "temporary files", w.written())
			}
		})
	}
}

func TestALastingRefusalReadsTheSameEachTime(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.LimitsPolicy)
	w.sftp.Put("out/.keep", nil)
	w.refuse(sftptest.Create, sftptest.Remove)
	w.publish("a")
	s := w.sink("")
	for range 2 {
		wantError(t, w.drain(s), "create out/.export-000001.txt.<tag>.tmp: permission denied")
	}
	want(t, "warnings of a file that was never made", []int{w.logged("stays behind")}, 0)
}

func TestAFolderInTheWayIsNamed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.LimitsPolicy)
	w.sftp.Put("out/export-000001.txt/kept", nil)
	w.publish("a")
	wantError(t, w.drain(w.sink("fileExist: Override")), "out/export-000001.txt is a folder")
}

func numbers(n int) (events []string) {
	for i := range n {
		events = append(events, fmt.Sprint(i+1))
	}
	return events
}

// numberedFiles returns the files from first to last of numbers with rotateEvents: 1.
func numberedFiles(first, last int) (files []string) {
	for i := first; i <= last; i++ {
		files = append(files, fmt.Sprintf("export-%06d.txt=%d\n", i, i))
	}
	return files
}

// awaitQueue holds a sink's second file back until it has read all n events, so that the rest are committed together.
func awaitQueue(t *testing.T, s *testSink, n int, then func(step) error) {
	var closes atomic.Int64
	s.steps.before(func(at step) error {
		if at == stepClose && closes.Add(1) == 2 {
			eventually(t, "the later files to be written", func() bool { return len(s.Board.Report().Transfers) == n-1 })
		}
		return then(at)
	})
}

func TestFilesOverlapAndGetTheirNamesInOrder(t *testing.T) {
	t.Parallel()
	eachRetention(t, func(t *testing.T, w *world) {
		const n = 20
		w.publish(numbers(n)...)
		s := w.sink("rotateEvents: 1", pollRarely)
		var seals, renames atomic.Int64
		awaitQueue(t, s, n, func(at step) error {
			if at == stepSeal {
				seals.Add(1)
			}
			if at == stepRename {
				named := slices.DeleteFunc(w.written(), func(f string) bool { return f[0] == '.' })
				if !slices.Equal(named, numberedFiles(1, int(renames.Add(1))-1)) {
					t.Errorf("before rename %d there are %q", renames.Load(), named)
				}
			}
			return nil
		})
		check(t, w.drain(s))
		want(t, "files", w.written(), numberedFiles(1, n)...)
		want(t, "notices", w.announced(wire.FileWritten), w.sftp.Files("out")...)
		if seals.Load() > 6 { // three seals, and files listed while others are sealed
			t.Errorf("%d files took %d writes of sealed ones", n, seals.Load())
		}
		w.wantAcknowledged()
	})
}

func TestKilledAtEveryStepOfOverlappingFiles(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.WorkQueuePolicy)
	s := w.sink("rotateEvents: 1, fileName: o.ndjson")
	for n, killed := 1, true; killed; n++ {
		// Large files are sent while they are written, and small ones when they are committed.
		events := list("1", "2", `"`+strings.Repeat("x", large)+`"`, "4", "5", "6")
		w.publish(slices.Insert(slices.Clone(events), 4, "bad")...)
		killAt(s, n)
		killed = errors.Is(w.drain(s), errKilled)
		collected := w.collect()
		s.steps.before(nil)
		check(t, w.drain(s))
		var files []string
		for i, event := range events {
			files = append(files, fmt.Sprintf("o-%06d.ndjson=%s\n", (n-1)*len(events)+i+1, event))
		}
		want(t, fmt.Sprint("files after a kill at step ", n), append(collected, w.collect()...), files...)
		want(t, "files left", w.written())
		want(t, "notices and rejects", []int{len(w.announced(wire.FileWritten)), len(w.rejected())}, n*len(events), n)
		w.wantAcknowledged()
	}
}

func TestTroubleWithOneOfSeveralFilesHoldsUpOnlyLaterOnes(t *testing.T) {
	t.Parallel()
	const n, name = 8, "out/export-000006.txt"
	for what, c := range map[string]struct {
		at      step
		nth     int64
		trouble func(*world)
		words   string
	}{
		"name taken before the seal": {stepClose, 1, func(w *world) { w.sftp.Put(name, nil) }, "already exists"},
		"name taken after the seal":  {stepRename, 4, func(w *world) { w.sftp.Put(name, nil) }, "already exists"},
		"file gone after the seal": {stepRename, 6, func(w *world) {
			for _, temp := range w.sftp.Files("out") {
				if strings.HasPrefix(temp, ".export-000006") {
					w.sftp.Remove("out/" + temp)
				}
			}
		}, "taken away"},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			w := newWorldOn(t, jetstream.WorkQueuePolicy, sftptest.Start(t, sftptest.Options{RenameOverwrites: true}))
			w.publish(numbers(n)...)
			s := w.sink("rotateEvents: 1", pollRarely)
			var count atomic.Int64
			awaitQueue(t, s, n, func(at step) error {
				if at == c.at && count.Add(1) == c.nth {
					c.trouble(w)
				}
				return nil
			})
			wantError(t, w.drain(s), c.words)
			want(t, "notices", []int{len(w.announced(wire.FileWritten))}, 5)
			if w.sftp.Has(name) {
				want(t, "the other file", list(string(w.sftp.Read(name))), "")
				w.sftp.Remove(name)
			}
			collected := w.collect()
			want(t, "files before it", collected, numberedFiles(1, 5)...)
			w.once("rotateEvents: 1")
			want(t, "later files", w.written(), numberedFiles(6, n)...)
			want(t, "notices", []int{len(w.announced(wire.FileWritten))}, n)
			w.wantAcknowledged()
		})
	}
}

func TestFewOpenFiles(t *testing.T) {
	t.Parallel()
	fill := strings.Repeat("x", large)
	for _, limit := range []int{1, 3} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			t.Parallel()
			w := newWorldOn(t, jetstream.WorkQueuePolicy, sftptest.Start(t, sftptest.Options{OpenLimit: limit}))
			var events []string
			for i := range 40 {
				events = append(events, fmt.Sprintf(`{"to":%d,"fill":%q}`, i%7, fill[:i%3*large/2]))
			}
			for _, options := range list(`fileName: "${json.to}.txt"`, `fileName: "${json.to}.txt", rotateEvents: 2`, "rotateEvents: 1") {
				w.publish(events...)
				w.once(options + `, doneFileName: "${file:name}.ok"`)
				var lines []string
				for _, file := range w.collect() {
					_, content, _ := strings.Cut(file, "=")
					lines = append(lines, strings.Fields(content)...)
				}
				want(t, options, slices.Sorted(slices.Values(lines)), slices.Sorted(slices.Values(events))...)
			}

			var first, last []*nats.Msg
			var files []string
			for _, name := range list("a", "b", "c", "d") {
				chunks := chunksOf("", name, fill, name)
				first = append(first, chunks[0])
				last = slices.Insert(last, 0, chunks[1])
				files = append(files, name+"="+fill+name)
			}
			w.send(slices.Concat(first, last)...)
			w.once(binary)
			want(t, "binary files that overlap", w.written(), files...)
		})
	}
}

func TestSealedFilesFollowTheURL(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		options string
		publish func(*world)
		files   []string
	}{
		"text":   {"fileName: o.ndjson, doneFileName: done", func(w *world) { w.publish("1", "bad", "2") }, list("done=", "o-000001.ndjson=1\n2\n")},
		"binary": {binary, func(w *world) { w.publish("bad"); w.send(chunksOf("", "a", "1", "2")...) }, list("a=12")},
	} {
		t.Run(name, func(t *testing.T) {
			eachRetention(t, func(t *testing.T, w *world) {
				c.publish(w)
				w.killAfterStart(w.sink(c.options), stepRename)
				w.sftp = sftptest.Start(t, sftptest.Options{})
				w.once(c.options)
				want(t, "files on the new server", w.written(), c.files...)
				want(t, "notices and rejects", []int{len(w.announced(wire.FileWritten)), len(w.rejected())}, 1, 1)
				want(t, "gaps", w.gaps())
				w.wantAcknowledged()
			})
		})
	}
}

func TestAnotherAddressOfTheSameServerRepeatsNothing(t *testing.T) {
	t.Parallel()
	for _, at := range []step{stepRename, stepNotice} {
		w := newWorld(t, jetstream.LimitsPolicy)
		w.sftp.Put("out/.keep", nil)
		w.publish("a")
		w.killAfterStart(w.sink(""), at)
		collected := w.collect()
		w.sftp.Addr = sftptest.StartLink(t, w.sftp.Addr, 0).Addr
		w.once("")
		want(t, "files", append(collected, w.collect()...), "export-000001.txt=a\n")
		want(t, "files created", []int{w.sftp.Requests(sftptest.Create)}, 1)
	}
}

func TestARefusedFileIsWrittenAgainOnANewServerWithTheOldKey(t *testing.T) {
	t.Parallel()
	for _, attempts := range []int{1, 2} {
		w := newWorld(t, jetstream.WorkQueuePolicy)
		w.publish("a")
		w.refuse(sftptest.Rename)
		for range attempts {
			wantError(t, w.drain(w.sink("")), "permission denied")
		}
		w.refuse()
		w.sftp.Remove("out/" + w.sftp.Files("out")[0])
		w.sftp.Addr = sftptest.StartLink(t, w.sftp.Addr, 0).Addr
		w.once("")
		want(t, "files", w.written(), "export-000001.txt=a\n")
	}
}

func TestAnotherServersFileIsNotTakenForALeftover(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.LimitsPolicy)
	w.publish("a")
	w.killAfterStart(w.sink("tempFileName: none"), stepSeal)
	w.sftp = sftptest.Start(t, sftptest.Options{})
	w.sftp.Put("out/export-000001.txt", []byte("theirs"))
	wantError(t, w.drain(w.sink("tempFileName: none")), "already exists")
	want(t, "files", w.written(), "export-000001.txt=theirs")
}

func TestReceiverThatTakesEveryFileGetsOneCopy(t *testing.T) {
	t.Parallel()
	w := newWorldOn(t, jetstream.WorkQueuePolicy, sftptest.Start(t, sftptest.Options{TakesOnClose: true}))
	w.publish("a", "b", "c")
	for range 2 { // a restart
		s := w.sink("rotateEvents: 1")
		for range 3 {
			wantError(t, w.drain(s), "tempFileName: none")
		}
	}
	want(t, "what the receiver took", w.taken(), "a\n", "", "")
	w.once("rotateEvents: 1, tempFileName: none")
	want(t, "what it took then", w.taken()[3:], "a\n", "b\n", "c\n")
}

func (w *world) taken() (contents []string) {
	for _, f := range w.sftp.Taken() {
		contents = append(contents, string(f.Data))
	}
	return contents
}

func TestTemporaryFileThatIsRemovedOnceIsWrittenAgain(t *testing.T) {
	t.Parallel()
	for _, at := range []step{stepClose, stepRename} {
		t.Run(string(at), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, jetstream.WorkQueuePolicy)
			w.publish("a")
			s := w.sink("")
			s.steps.before(func(now step) error {
				if now == at {
					w.sftp.Remove("out/" + w.sftp.Files("out")[0])
				}
				return nil
			})
			wantError(t, w.drain(s), "taken away")
			s.steps.before(nil)
			check(t, w.drain(s))
			want(t, "files", w.written(), "export-000001.txt=a\n")
		})
	}
}

func TestUploadOnlyAccountIsToldItsOptionsBeforeAnythingIsWritten(t *testing.T) {
	t.Parallel()
	w := newWorldOn(t, jetstream.WorkQueuePolicy, sftptest.Start(t, sftptest.Options{UploadOnly: true}))
	w.sftp.Put("out/.keep", nil)
	w.publish("a")
	for options, words := range map[string]string{
		"":                    "fileExist: Override and tempFileName: none",
		"tempFileName: none":  "fileExist: Override",
		"fileExist: Override": "tempFileName: none",
	} {
		wantError(t, w.drain(w.sink(options)), words)
	}
	want(t, "files created", []int{w.sftp.Requests(sftptest.Create)}, 0)
	w.once("fileExist: Override, tempFileName: none")
	want(t, "files", w.collect(), "export-000001.txt=a\n")
}

func TestFilesNamedByTheClockKeepApart(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.LimitsPolicy)
	w.sftp.Addr = sftptest.StartLink(t, w.sftp.Addr, time.Millisecond).Addr
	w.publish(numbers(10)...)
	w.once(`fileName: "${date:now:HHmmssSSS}", numbered: false, fileExist: Override, rotateEvents: 1`)
	want(t, "files", []int{len(w.written())}, 10)
}

func TestLocalFolder(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.WorkQueuePolicy)
	w.local = true
	verify, s := w.round(1), w.sink(sorting)
	for _, at := range []step{stepSeal, stepMark} {
		w.killAfterStart(s, at)
	}
	collected := w.collect()
	w.once(sorting)
	verify(append(collected, w.collect()...))
}
