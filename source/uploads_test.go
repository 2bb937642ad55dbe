package source_test

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

// settling are the options of a source that takes a file once it stops changing, with an upload grace that no test outlasts.
func settling(options ...string) []string {
	return append(options, "readLock: changed", "readLockCheckInterval: 20ms", "uploadGrace: 1h")
}

// upload is a file that is written through one handle, which follows it through a rename.
type upload struct {
	w    *world
	file *os.File
}

func (w *world) beginUpload(name, content string) *upload {
	w.t.Helper()
	file, err := os.Create(w.sftp.Path("in/" + name))
	w.check(err)
	w.t.Cleanup(func() { _ = file.Close() })
	u := &upload{w, file}
	u.write(content)
	return u
}

func (u *upload) write(content string) {
	u.w.t.Helper()
	_, err := u.file.WriteString(content)
	u.w.check(err)
}

// touch makes the last write to the folder's only file a later one, since times are in whole seconds.
func (u *upload) touch(later time.Duration) {
	u.w.t.Helper()
	u.w.check(os.Chtimes(u.w.sftp.Path("in/"+u.w.sftp.Files("in")[0]), time.Time{}, time.Now().Add(later)))
}

// endGraces makes the upload grace of every entry one that has passed. No source may be running.
func (w *world) endGraces() {
	w.t.Helper()
	files := w.entries()
	for _, e := range w.allEntries() {
		if !e.GraceUntil.IsZero() {
			e.GraceUntil = time.Now().Add(-time.Second)
			w.check(files.Save(w.t.Context(), e))
		}
	}
}

func (w *world) allEntries() (all []*checkpoint.File) {
	w.t.Helper()
	w.check(w.entries().Each(w.t.Context(), func(e *checkpoint.File) { all = append(all, e) }))
	return all
}

// wantOneDelivery also checks that the records are numbered without a gap.
func (w *world) wantOneDelivery() {
	w.t.Helper()
	equal(w.t, "deliveries", len(w.headers(wire.FileDelivery)), 1)
	records := w.headers(wire.FileRecord)
	equal(w.t, "the last record", records[len(records)-1], fmt.Sprint(len(records)))
}

// afterwards are the ways to dispose of a.csv, with the files that each leaves in the end.
var afterwards = map[string][]string{"noop: true": {"a.csv"}, "move: .done": {".done/a.csv"}, "delete: true": nil}

func TestAnUploadThatPausesAtALineEndIsOneDelivery(t *testing.T) {
	for option, left := range afterwards {
		t.Run(option, func(t *testing.T) {
			w, options := newWorld(t), settling(option)
			u := w.beginUpload("a.csv", string(rows(0, 60)))
			w.once(options...)
			w.wantIDs(0, 60)
			equal(t, "still under its name", w.sftp.Has("in/a.csv"), option == "noop: true")
			equal(t, "files within the grace", len(w.sftp.Files("in")), 1)

			u.write(more(60, 80))
			w.once(options...)
			w.wantIDs(0, 80)

			// What arrives just before the grace ends is found afterwards.
			u.write(more(80, 100))
			u.touch(3 * time.Second)
			w.endGraces()
			w.once(options...)
			w.endGraces()
			w.once(options...)
			w.wantIDs(0, 100)
			w.wantOneDelivery()
			w.wantFiles(left...)
			equal(t, "entries", len(w.allEntries()), strings.Count(option, "noop"))
			last := w.notices(wire.FileCompleted)[2]
			equal(t, "the last notice", []uint64{uint64(last.Records), last.FirstSequence, last.LastSequence}, []uint64{100, 1, 100})
		})
	}
}

func TestARunningSourceFollowsAPausedUploadAndThenDeletesIt(t *testing.T) {
	w := newWorld(t)
	u := w.beginUpload("a.csv", string(rows(0, 60)))
	r := w.run(settling("delete: true")...)
	w.eventually("the rename", func() bool { return !w.sftp.Has("in/a.csv") })
	r.stop()
	u.write(more(60, 100))
	w.run("delete: true", "readLock: changed", "readLockCheckInterval: 20ms", "uploadGrace: 300ms", "delay: 1h")
	w.awaitFiles()
	w.wantIDs(0, 100)
	w.wantOneDelivery()
}

func TestNoGraceForAFileThatIsKnownToBeWhole(t *testing.T) {
	for name, c := range map[string]struct {
		age     time.Duration
		options []string
	}{
		"old":     {2 * time.Hour, settling()},
		"marker":  {0, settling("doneFileName: END")},
		"renamed": {0, []string{"readLock: none"}},
		"grace 0": {0, []string{"readLock: changed", "readLockCheckInterval: 20ms", "uploadGrace: 0"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sftp.PutAt("in/a.csv", nil, time.Now().Add(-c.age))
			w.sftp.PutAt("in/END", nil, time.Now())
			w.once(append(c.options, "delete: true", "includeExt: csv")...)
			equal(t, "other files than the marker", strings.TrimPrefix(strings.Join(w.sftp.Files("in"), ""), "END"), "")
		})
	}
}

func TestAnEmptyFileWaitsToBeFilled(t *testing.T) {
	for _, name := range []string{"a.csv", "a.json", "a.csv.gz"} {
		t.Run(name, func(t *testing.T) {
			w, options := newWorld(t), settling("delete: true", "moveFailed: .failed")
			u := w.beginUpload(name, "")
			w.once(options...)
			w.wantFiles(name)
			equal(t, "notices", len(w.notices(wire.AnyKind)), 0)
			equal(t, "why it waits", w.allEntries()[0].Held, "it is empty")
			if name == "a.csv" {
				u.write(string(rows(0, 3)))
				w.once(options...)
				w.wantIDs(0, 3)
			}
		})
	}
}

func TestAnEmptyFileIsCompletedAfterTheGrace(t *testing.T) {
	w := newWorld(t)
	w.beginUpload("a.csv", "")
	w.run("delete: true", "readLock: changed", "readLockCheckInterval: 20ms", "uploadGrace: 3s", "delay: 1h")
	w.awaitFiles()
	equal(t, "notices", len(w.notices(wire.FileCompleted)), 1)
}

// cutInLastValue returns rows up to a multiple of 1,024 bytes that lies within a row's last value, and the rest.
func cutInLastValue() (first, rest string) {
	whole := string(rows(0, 2000))
	cut := 1024
	for !strings.HasPrefix(whole[cut:], "eds") {
		cut += 1024
	}
	return whole[:cut], whole[cut:]
}

func TestALastRowWithoutALineEndWaitsWhenThereIsASignOfAPause(t *testing.T) {
	t.Run("whole blocks", func(t *testing.T) {
		w, options := newWorld(t), settling("delete: true")
		first, rest := cutInLastValue()
		u := w.beginUpload("a.csv", first)
		w.once(options...)
		w.wantIDs(0, strings.Count(first, "\n")-1)
		u.write(rest)
		w.once(options...)
		w.wantIDs(0, 2000)
		w.wantOneDelivery()
	})
	t.Run("unlike the file before, until the grace ends", func(t *testing.T) {
		w, options := newWorld(t), settling("move: .done")
		w.beginUpload("a.csv", string(rows(0, 1)))
		w.once(options...)
		w.beginUpload("b.csv", "id,city\n1,Leeds\n2,Leeds")
		w.once(options...)
		w.wantIDs(0, 2)
		w.endGraces()
		w.once(options...)
		w.wantIDs(0, 3)
		// Now the file before it has no line end either.
		w.beginUpload("c.csv", "id,city\n3,Leeds")
		w.once(options...)
		w.wantIDs(0, 4)
		w.wantFiles(".done/a.csv", ".done/b.csv", ".done/c.csv")
	})
}

func TestTheLastChunkWaitsWhenThereIsASignOfAPause(t *testing.T) {
	w, options := newWorld(t), settling("fileType: binary", "ignoreHeaderLine: false", "delete: true")
	content := strings.Repeat("0123456789", 70_000)
	u := w.beginUpload("a.bin", content[:300<<10])
	w.once(options...)
	equal(t, "hashes of the chunks so far", headersOf(w.nats.Messages(subject), wire.FileSHA256), []string{""})
	u.write(content[300<<10:])
	w.once(options...)
	w.wantOneDelivery()
	chunks, sum := w.nats.Messages(subject), sha256.Sum256([]byte(content))
	last := chunks[len(chunks)-1].Header
	equal(t, "the last chunk", []string{last.Get(wire.FileSHA256), last.Get(wire.FileSize)}, []string{hex.EncodeToString(sum[:]), "700000"})
	equal(t, "the bytes are the file's", strings.Join(w.nats.Payloads(subject), "") == content, true)
}

func TestABrokenUploadThatIsSentAgainWhole(t *testing.T) {
	for name, c := range map[string]struct {
		options []string
		again   []byte
		want    []int
		left    []string
	}{
		"moved":        {[]string{"move: .done"}, rows(0, 100), []int{0, 100}, []string{".done/a-1.csv", ".done/a.csv"}},
		"deleted":      {[]string{"delete: true"}, rows(0, 100), []int{0, 100}, nil},
		"in place":     {nil, rows(0, 100), []int{0, 100}, []string{"a.csv"}},
		"other rows":   {[]string{"delete: true"}, rows(5, 100), []int{0, 60, 5, 100}, nil},
		"no longer":    {[]string{"delete: true"}, rows(0, 60), []int{0, 60, 0, 60}, nil},
		"onChange set": {[]string{"delete: true", "onChange: restart"}, rows(0, 100), []int{0, 60, 0, 100}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			w, options := newWorld(t), settling(c.options...)
			w.beginUpload("a.csv", string(rows(0, 60)))
			w.once(options...)
			w.beginUpload("a.csv", string(c.again))
			w.once(options...)
			w.endGraces()
			w.once(options...)
			w.wantIDs(c.want...)
			equal(t, "deliveries", len(w.headers(wire.FileDelivery)), len(c.want)/2)
			w.wantFiles(c.left...)
			equal(t, "files opened", w.sftp.Requests(sftptest.Open), 2)
		})
	}
}

func TestALongerFileAfterTheGraceIsANewDelivery(t *testing.T) {
	w, options := newWorld(t), settling()
	w.beginUpload("a.csv", string(rows(0, 2)))
	w.once(options...)
	w.endGraces()
	w.sftp.PutAt("in/a.csv", rows(0, 3), time.Now().Add(2*time.Hour))
	w.once(options...)
	w.wantIDs(0, 2, 0, 3)
}

// ordersFrom returns a JSON array of the orders from first to 8.
func ordersFrom(first int) string {
	var list []string
	for i := first; i < 9; i++ {
		list = append(list, fmt.Sprintf(`{"id":"%d","city":"Leeds"}`, i))
	}
	return "[" + strings.Join(list, ",") + "]"
}

func TestAFileInMoveFailedThatIsSentAgain(t *testing.T) {
	for name, c := range map[string]struct {
		cut     int
		again   string
		want    []int
		cleared bool
	}{
		"whole":                        {60, ordersFrom(0), []int{0, 9}, true},
		"whole, after no record":       {10, ordersFrom(0), []int{0, 9}, true},
		"another file":                 {60, ordersFrom(5), []int{0, 2, 5, 9}, false},
		"another file after no record": {10, ordersFrom(5), []int{5, 9}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w, options := newWorld(t), []string{"jsonPath: $[*]", "moveFailed: .failed", "delete: true"}
			w.put("a.json", ordersFrom(0)[:c.cut])
			w.onceFails("1 file failed", options...)
			w.put("a.json", c.again)
			w.once(options...)
			w.wantIDs(c.want...)
			w.wantFiles(".failed/a.json")
			equal(t, "the failure is cleared", len(w.allEntries()) == 0, c.cleared)
			equal(t, "it is the same delivery", w.notices(wire.FileCompleted)[0].Delivery == w.notices(wire.FileFailed)[0].Delivery, c.cleared)
		})
	}
}

func TestAnUploadThatResumesInMoveFailed(t *testing.T) {
	for option, left := range afterwards {
		t.Run(option, func(t *testing.T) {
			w, options := newWorld(t), settling(option, "moveFailed: .failed")
			u := w.beginUpload("a.csv", "id,city\n0,Leeds\n1")
			w.onceFails("1 file failed", options...)
			w.wantFiles(".failed/a.csv")
			u.write(",Leeds\n")
			w.once(options...)
			w.endGraces()
			w.once(options...)
			w.wantIDs(0, 2)
			w.wantOneDelivery()
			w.wantFiles(left...)
		})
	}
}

func TestAHiddenFileThatFailsIsShownAgain(t *testing.T) {
	for option, left := range map[string]string{"moveFailed: .failed": ".failed/a.csv", "recursive: false": "a.csv"} {
		t.Run(option, func(t *testing.T) {
			w, options := newWorld(t), settling(option, "delete: true")
			u := w.beginUpload("a.csv", string(rows(0, 2)))
			w.once(options...)
			u.write("2")
			w.onceFails("1 file failed", options...)
			w.wantFiles(left)
			u.write(",Leeds\n")
			w.once(options...)
			w.wantIDs(0, 3)
		})
	}
}

func TestTheGraceHoldsOnAServerThatRefusesRenames(t *testing.T) {
	w, options := newWorld(t), settling("delete: true")
	w.refuse(sftptest.Rename)
	u := w.beginUpload("a.csv", string(rows(0, 2)))
	w.once(options...)
	w.wantFiles("a.csv")
	u.write(more(2, 4))
	w.once(options...)
	w.once(options...)
	w.wantFiles("a.csv")
	w.endGraces()
	w.once(options...)
	w.wantIDs(0, 4)
	w.wantFiles()
}

// touchAtEveryRequest gives a.csv a new modification time whenever it is listed or looked at.
func (w *world) touchAtEveryRequest() {
	next := make(chan time.Time, 1)
	next <- time.Now()
	w.sftp.OnRequest(func(r sftptest.Request) error {
		if r.Op == sftptest.List || r.Op == sftptest.Stat {
			at := (<-next).Add(time.Second)
			_ = os.Chtimes(w.sftp.Path("in/a.csv"), at, at) // it may be gone
			next <- at
		}
		return nil
	})
}

func TestAModificationTimeThatNeverStopsChanging(t *testing.T) {
	w := newWorld(t)
	w.sftp.Put("in/a.csv", rows(0, 3))
	w.touchAtEveryRequest()
	r := w.run(settling("delete: true")...)
	w.eventually("the advice", func() bool { return strings.Contains(w.log(), "set readLock: none") })
	r.polls()
	mentions(t, r.Report().Backlog.Files[0].Why, "modification time keeps changing", "readLock: none")
	r.stop()
	w.wantIDs()

	w.run("readLock: none", "delete: true")
	w.awaitFiles()
	w.wantIDs(0, 3)
}

func TestAFileThatIsOnlyTouchedIsDeliveredAgainWithAWarning(t *testing.T) {
	w := newWorld(t)
	for i := range 2 {
		w.sftp.PutAt("in/a.csv", rows(0, 1), time.Unix(int64(1e9+i), 0))
		w.once()
	}
	w.wantIDs(0, 1, 0, 1)
	equal(t, "warnings", strings.Count(w.log(), "onChange: ignore"), 1)
}
