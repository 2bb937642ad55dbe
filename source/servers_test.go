package source_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

// habits are servers that describe files wrongly, or treat them oddly.
var habits = map[string]sftptest.Options{
	"size 0":           {ReportedSize: func(int64) int64 { return 0 }},
	"size too small":   {ReportedSize: func(n int64) int64 { return n / 2 }},
	"size too large":   {ReportedSize: func(n int64) int64 { return 2 * n }},
	"whole minutes":    {ListsMinutes: true},
	"names with paths": {ListsPaths: true},
	"rename is a copy": {RenameCopies: true},
	"one open file":    {OpenLimit: 1},
}

// oddSecond is a time that a listing in whole minutes gets wrong.
var oddSecond = time.Unix(1_700_000_017, 0)

func eachHabit(t *testing.T, test func(*testing.T, *world)) {
	for name, habit := range habits {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, worldOn(t, sftptest.Start(t, habit)))
		})
	}
}

func TestFilesMarkersAndFailuresOnServersWithHabits(t *testing.T) {
	for option, left := range map[string][]string{
		"delete: true": {".failed/c.json", ".failed/c.json.ok"},
		"move: .done":  {".done/a.csv", ".done/a.csv.ok", ".done/b.csv", ".done/b.csv.ok", ".failed/c.json", ".failed/c.json.ok"},
	} {
		t.Run(option, func(t *testing.T) {
			eachHabit(t, func(t *testing.T, w *world) {
				for name, content := range map[string][]byte{"a.csv": rows(0, 9000), "b.csv": rows(9000, 9003), "c.json": []byte("{")} {
					w.sftp.PutAt("in/"+name, content, oddSecond)
					w.sftp.PutAt("in/"+name+".ok", nil, oddSecond)
				}
				options := []string{option, "moveFailed: .failed", "doneFileName: ${file:name}.ok"}
				w.onceFails("1 file failed", options...)
				w.once(options...)
				w.wantIDs(0, 9003)
				w.wantFiles(left...)
				equal(t, "the size in the notice", w.notices(wire.FileCompleted)[0].Size, int64(len(rows(0, 9000))))
			})
		})
	}
}

func TestAPausedUploadOnServersWithHabits(t *testing.T) {
	eachHabit(t, func(_ *testing.T, w *world) {
		options := settling("delete: true")
		u := w.beginUpload("a.csv", string(rows(0, 60)))
		w.once(options...)
		u.write(more(60, 100))
		u.touch(3 * time.Second)
		w.once(options...)
		w.endGraces()
		w.once(options...)
		w.wantIDs(0, 100)
		w.wantFiles()
	})
}

func TestARetriedFileGoesBackOnceOnServersWithHabits(t *testing.T) {
	eachHabit(t, func(t *testing.T, w *world) {
		w.sftp.PutAt("in/a.csv", []byte(latin1), oddSecond)
		w.onceFails("1 file failed", "stopOnException: true", "moveFailed: .failed")
		_, err := w.source().Retry(t.Context(), nil)
		w.check(err)
		for range 3 {
			w.once("charset: windows-1252", "moveFailed: .failed")
		}
		w.wantFiles("a.csv")
		equal(t, "records", headersOf(w.nats.Messages(subject), wire.FileRecord), []string{"1", "2", "3"})
	})
}

func TestSizesAreThoseOfTheBytesRead(t *testing.T) {
	t.Parallel()
	w := worldOn(t, sftptest.Start(t, habits["size 0"]))
	w.put("a.bin", "12345")
	w.put("b.bin", strings.Repeat("x", 100))
	w.onceFails("1 file failed", "fileType: binary", "ignoreHeaderLine: false", "maxFileSize: 20", "delete: true")
	equal(t, "sizes", headersOf(w.nats.Messages(subject), wire.FileSize), []string{"5"})
	mentions(t, w.notices(wire.FileFailed)[0].Error, "maxFileSize")
	w.wantFiles("b.bin")
}

func TestAMailboxGivesEachFileOutOnce(t *testing.T) {
	for option := range afterwards {
		t.Run(option, func(t *testing.T) {
			t.Parallel()
			w := worldOn(t, sftptest.Start(t, sftptest.Options{Mailbox: true}))
			w.beginUpload("a.csv", string(rows(0, 9000)))
			w.once(settling(option)...)
			// Its last row cannot wait, and a longer file that begins otherwise cannot be read a second time.
			w.beginUpload("a.csv", strings.TrimSuffix(string(rows(9000, 20_000)), "\n"))
			w.once(settling(option)...)
			w.wantIDs(0, 20_000)
			w.wantFiles()
		})
	}
}

func TestAReplacementOfTheSameSizeAtTheRenameIsDelivered(t *testing.T) {
	for name, habit := range map[string]sftptest.Options{"plain": {}, "rename is a copy": {RenameCopies: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := worldOn(t, sftptest.Start(t, habit))
			w.sftp.PutAt("in/a.csv", rows(0, 2), oddSecond)
			w.onFirst(sftptest.Rename, "in/a.csv", func() error { w.sftp.Put("in/a.csv", rows(2, 4)); return nil })
			w.run("delete: true")
			w.awaitFiles()
			w.wantIDs(0, 4)
		})
	}
}

func TestOnlyTheFirstFileIsReadAgainWhereARenameIsACopy(t *testing.T) {
	t.Parallel()
	w := worldOn(t, sftptest.Start(t, habits["rename is a copy"]))
	w.run("delete: true")
	for i := range 4 {
		w.sftp.Put("in/a.csv", rows(i, i+1))
		w.awaitNotice(wire.FileCompleted, i+1)
		w.eventually("no entry", func() bool { return len(w.allEntries()) == 0 })
	}
	w.wantIDs(0, 4)
	equal(t, "opens", w.sftp.Requests(sftptest.Open), 5)
}

func TestAFileThatIsReplacedAtARefusedRenameIsNotDeleted(t *testing.T) {
	for name, end := range map[string]int{"longer": 9, "of the same size": 4} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sftp.PutAt("in/a.csv", rows(0, 2), oddSecond)
			w.onFirst(sftptest.Rename, "in/a.csv", func() error {
				w.sftp.Put("in/a.csv", rows(2, end))
				return errors.New("the file is in use")
			})
			w.run("delete: true")
			w.awaitFiles()
			w.wantIDs(0, end)
		})
	}
}

func TestFilesInMoveFailedHoldUpNoNewFile(t *testing.T) {
	const failed = 100
	w := newWorld(t)
	for i := range failed {
		w.put(fmt.Sprintf("%03d.json", i), "{")
	}
	w.onceFails("100 files failed", "moveFailed: .failed")
	w.sftp.Put("in/a.csv", rows(0, 1))
	var checks, checksBeforeOpen atomic.Int64
	w.sftp.OnRequest(func(r sftptest.Request) error {
		if r.Op == sftptest.Stat && strings.HasPrefix(r.Path, "in/.failed/") {
			checks.Add(1)
			time.Sleep(20 * time.Millisecond) // a slow link
		}
		if r.Op == sftptest.Open {
			checksBeforeOpen.Store(checks.Load())
		}
		return nil
	})
	w.once("moveFailed: .failed")
	w.wantIDs(0, 1)
	equal(t, "checks", checks.Load(), failed)
	if n := checksBeforeOpen.Load(); n == failed {
		t.Error("the new file was opened only after every failed one had been checked")
	}
}

func TestANoticeSaysWhereTheEventsAndTheFileWent(t *testing.T) {
	w, options := newWorld(t), []string{"move: .done", "moveFailed: .failed", "subject: files.${file:ext}"}
	w.put(".done/b.csv", "older")
	w.sftp.Put("in/a.csv", rows(0, 2))
	w.sftp.Put("in/b.csv", rows(2, 5))
	w.put("c.json", "{")
	w.onceFails("1 file failed", options...)
	var got []string
	for _, n := range w.notices(wire.AnyKind) {
		got = append(got, fmt.Sprintln(n.Stream, n.Subject, n.FirstSequence, n.LastSequence, strings.TrimPrefix(string(n.MovedTo), "/")))
	}
	equal(t, "notices", got, []string{
		"SFTPIPE_ORDERS files.csv 1 2 in/.done/a.csv\n", "SFTPIPE_ORDERS files.csv 3 5 in/.done/b-1.csv\n", "SFTPIPE_ORDERS files.json 0 0 in/.failed/c.json\n",
	})
	w.wantFiles(".done/a.csv", ".done/b-1.csv", ".done/b.csv", ".failed/c.json")
}

func TestABreakLosesNoFileThatAMailboxHasGivenOutAhead(t *testing.T) {
	t.Parallel()
	w := worldOn(t, sftptest.Start(t, sftptest.Options{Mailbox: true}))
	for i := range 10 {
		w.sftp.Put(fmt.Sprintf("in/%d.csv", i), rows(i, i+1))
	}
	w.onFirst(sftptest.Open, "in/3.csv", func() error {
		if !w.sftp.Has("in/4.csv") || !w.sftp.Has("in/9.csv") {
			t.Error("a file has been fetched before its turn")
		}
		return sftptest.ErrDropBefore
	})
	w.once()
	w.wantIDs(0, 10)
}
