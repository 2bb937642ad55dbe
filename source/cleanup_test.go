package source_test

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

func TestMovedFilesAreNotTakenAgain(t *testing.T) {
	year := time.Now().Format("2006")
	for move, want := range map[string][]string{
		"done":                                  {"sub/done/a-1.csv", "sub/done/a-2.csv", "sub/done/a.csv"},
		"${file:name}.ok":                       {"sub/a-1.csv.ok", "sub/a-2.csv.ok", "sub/a.csv.ok"},
		"old/${date:now:yyyy}/${file:onlyname}": {"old/" + year + "/a-1.csv", "old/" + year + "/a-2.csv", "old/" + year + "/a.csv"},
		"/in/absolute/${file:onlyname.noext}.gone": {"absolute/a-1.gone", "absolute/a-2.gone", "absolute/a.gone"},
	} {
		t.Run(move, func(t *testing.T) {
			w := newWorld(t)
			for range 3 {
				w.sftp.PutAt("in/sub/a.csv", rows(0, 1), time.Unix(1e9, 0))
				w.once("recursive: true", "move: "+move)
			}
			w.wantIDs(0, 1, 0, 1, 0, 1)
			w.wantFiles(want...)
		})
	}
}

func TestFilesThatAreGivenOneNameAreAllKept(t *testing.T) {
	t.Parallel()
	w := worldOn(t, sftptest.Start(t, sftptest.Options{RenameOverwrites: true}))
	for i := range 20 {
		w.sftp.Put(fmt.Sprintf("in/%02d.csv", i), rows(i, i+1))
	}
	w.once("move: .done/${workflow}.${file:ext}")
	equal(t, "files moved", len(w.sftp.Files("in/.done")), 20)
}

func TestAChangeAtTheLastMomentIsNotLost(t *testing.T) {
	for _, option := range []string{"delete: true", "move: .done"} {
		for name, c := range map[string]struct {
			content []byte
			want    []int
		}{"appended": {rows(0, 4), []int{0, 4}}, "replaced": {rows(7, 8), []int{0, 2, 7, 8}}, "replaced by more": {rows(7, 12), []int{0, 2, 7, 12}}} {
			t.Run(option+" "+name, func(t *testing.T) {
				w := newWorld(t)
				w.sftp.Put("in/a.csv", rows(0, 2))
				w.onFirst(sftptest.Rename, "in/a.csv", func() error { w.sftp.Put("in/a.csv", c.content); return nil })
				w.run(option)
				w.awaitNotice(wire.FileCompleted, 2)
				w.eventually("a.csv gone", func() bool { return !w.sftp.Has("in/a.csv") })
				w.wantIDs(c.want...)
				equal(t, "failures", len(w.notices(wire.FileFailed)), 0)
			})
		}
	}
}

func TestALostAnswerNeitherRepeatsAFileNorLosesItsNamesake(t *testing.T) {
	then := time.Unix(1e9, 0)
	for _, op := range []sftptest.Op{sftptest.Rename, sftptest.Remove} {
		for _, drop := range []error{sftptest.ErrDropBefore, sftptest.ErrDropAfter} {
			t.Run(fmt.Sprint(op, " ", drop), func(t *testing.T) {
				w := newWorld(t)
				w.sftp.PutAt("in/a.csv", rows(0, 2), then)
				want := []int{0, 2}
				if op == sftptest.Remove {
					want = []int{0, 2, 0, 2}
				}
				w.onFirst(op, "in/", func() error {
					if op == sftptest.Remove {
						w.sftp.PutAt("in/a.csv", rows(0, 2), then)
					}
					return drop
				})
				r := w.run("delete: true")
				w.awaitNotice(wire.FileCompleted, len(want)/2)
				w.awaitFiles()
				r.polls()
				w.wantIDs(want...)
			})
		}
	}
}

func (w *world) refuse(ops ...sftptest.Op) {
	w.sftp.OnRequest(func(r sftptest.Request) error {
		for _, op := range ops {
			if r.Op == op {
				return fs.ErrPermission
			}
		}
		return nil
	})
}

func TestARefusedCleanUpIsTriedAgainAndSendsNothingTwice(t *testing.T) {
	for option, want := range map[string][]string{"delete: true": nil, "move: .done": {".done/a.csv"}, "noop: true": {"a.csv"}} {
		t.Run(option, func(t *testing.T) {
			w := newWorld(t)
			w.sftp.Put("in/a.csv", rows(0, 2))
			w.refuse(sftptest.Rename, sftptest.Remove)
			w.onceFails("a.csv could not be moved or deleted", "delete: true")
			mentions(t, w.log(), "permission denied")
			w.sftp.OnRequest(nil)
			w.once(option)
			w.wantIDs(0, 2)
			w.wantFiles(want...)
		})
	}
}

func TestDeletingOnAServerThatRefusesRenames(t *testing.T) {
	w := newWorld(t)
	w.sftp.Put("in/a.csv", rows(0, 2))
	w.refuse(sftptest.Rename)
	w.once("delete: true")
	w.wantFiles()
}

func TestAFileThatCannotBeDeletedHoldsUpNoNamesake(t *testing.T) {
	w := newWorld(t)
	w.sftp.Put("in/a.csv", rows(0, 2))
	w.refuse(sftptest.Remove)
	w.onceFails("could not be moved or deleted", "delete: true")
	w.sftp.Put("in/a.csv", rows(2, 4))
	w.onceFails("could not be moved or deleted", "delete: true")
	w.wantIDs(0, 4)
	w.sftp.OnRequest(nil)
	w.once("delete: true")
	w.wantIDs(0, 4)
	w.wantFiles()
}

func TestMarkers(t *testing.T) {
	old, newer := time.Now().Add(-2*time.Hour), time.Now().Add(-time.Hour)
	for name, c := range map[string]struct {
		options, before, taken, after string // a file that ends in ! is newer than the others
	}{
		"own":             {"doneFileName: ${file:name}.done|delete: true", "a.csv a.csv.done b.csv c.csv.done", "a.csv", "b.csv c.csv.done"},
		"shared":          {"doneFileName: ${file:name.noext}.ok|move: .done", "a.b.csv a.b.ok a.b.txt", "a.b.csv a.b.txt", ".done/a.b.csv .done/a.b.ok .done/a.b.txt"},
		"directory":       {"doneFileName: END|recursive: true|delete: true", "x/END x/a.csv x/b.csv y/c.csv z/END", "x/a.csv x/b.csv", "y/c.csv z/END"},
		"left in place":   {"doneFileName: END", "END a.csv", "a.csv", "END a.csv"},
		"yesterday's":     {"doneFileName: END|delete: true|readLockMinAge: 0", "END a.csv b.csv!", "a.csv", "END b.csv"},
		"failed":          {"doneFileName: ${file:name}.ok|delete: true|moveFailed: .bad", "a.json a.json.ok", "", ".bad/a.json .bad/a.json.ok"},
		"failed in place": {"doneFileName: END|delete: true", "END a.csv b.json", "a.csv", "END b.json"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			for file := range strings.FieldsSeq(c.before) {
				if file, isNewer := strings.CutSuffix(file, "!"); isNewer {
					w.sftp.PutAt("in/"+file, rows(0, 1), newer)
				} else {
					w.sftp.PutAt("in/"+file, rows(0, 1), old)
				}
			}
			r := w.run(append(strings.Split(c.options, "|"), "readLock: changed", "readLockCheckInterval: 1h")...)
			w.awaitNotice(wire.AnyKind, max(1, len(strings.Fields(c.taken))))
			w.awaitFiles(strings.Fields(c.after)...)
			r.polls()
			w.wantFiles(strings.Fields(c.after)...)
			equal(t, "files taken", w.headers(wire.FilePath), strings.Fields(c.taken))
		})
	}
}

func TestOnceTakesAFileAndThenItsMarker(t *testing.T) {
	w := newWorld(t)
	w.sftp.PutAt("in/END", nil, time.Unix(1e9, 0))
	w.sftp.Put("in/a.csv", rows(0, 1))
	w.once("doneFileName: END", "delete: true", "readLockCheckInterval: 50ms")
	w.wantIDs(0, 1)
	w.wantFiles()
}
