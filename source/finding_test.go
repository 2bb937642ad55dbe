package source_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

func TestSelection(t *testing.T) {
	tree := []string{".hidden.csv", ".hide/x.csv", "A.CSV", "b.csv", "c.csv.gz.txt", "d.csv.part", "old/e.csv", "sub/deep/g.csv", "sub/f.dat"}
	for options, want := range map[string]string{
		"recursive: false":                                          "A.CSV b.csv c.csv.gz.txt",
		"recursive: true":                                           "A.CSV b.csv c.csv.gz.txt old/e.csv sub/deep/g.csv sub/f.dat",
		"recursive: true|minDepth: 3":                               "sub/deep/g.csv",
		"recursive: true|maxDepth: 2":                               "A.CSV b.csv c.csv.gz.txt old/e.csv sub/f.dat",
		`include: '[ac]\.csv'`:                                      "A.CSV",
		`exclude: 'a.*'`:                                            "b.csv c.csv.gz.txt",
		"includeExt: gz.txt,part":                                   "c.csv.gz.txt d.csv.part",
		"excludeExt: csv":                                           "c.csv.gz.txt",
		"includeExt: csv|exclude: b.csv":                            "A.CSV",
		"antInclude: '*.csv'":                                       "b.csv",
		"antInclude: '*.csv'|antFilterCaseSensitive: false":         "A.CSV b.csv",
		"recursive: true|antInclude: '**/*.csv'|antExclude: old/**": "b.csv sub/deep/g.csv",
		"filterFile: ${file:size} > 6":                              "c.csv.gz.txt",
		"recursive: true|minDepth: 2|filterDirectory: ${file:name} != sub": "old/e.csv",
		"sortBy: reverse:file:size;ignoreCase:reverse:file:name":           "c.csv.gz.txt b.csv A.CSV",
	} {
		t.Run(options, func(t *testing.T) {
			w := newWorld(t)
			for _, name := range tree {
				w.put(name, name+"\n")
			}
			all := append(strings.Split(options, "|"), "ignoreHeaderLine: false")
			verdicts, err := w.source(all...).Explain(t.Context())
			w.check(err)
			var foretold []string
			for _, v := range verdicts {
				if v.Take {
					foretold = append(foretold, v.Path.String())
				} else if v.Why == "" {
					t.Errorf("%s is left for no reason", v.Path)
				}
			}
			w.once(all...)
			equal(t, "files taken", w.headers(wire.FilePath), strings.Fields(want))
			equal(t, "files that check names", foretold, strings.Fields(want))
		})
	}
}

func TestTheOldestFileGoesFirstByDefault(t *testing.T) {
	w := newWorld(t)
	for i, name := range []string{"b", "c", "a"} {
		w.sftp.PutAt("in/"+name+".csv", rows(i, i+1), time.Unix(int64(1e9+i), 0))
	}
	w.once("sortBy: file:modified;file:name")
	w.wantIDs(0, 3)
}

func TestLinks(t *testing.T) {
	t.Parallel()
	w := worldOn(t, sftptest.Start(t, sftptest.Options{Kind: sftptest.OpenSSH}))
	w.sftp.Put("real.csv", rows(0, 2))
	for link, target := range map[string]string{"a.csv": "../real.csv", "circle": ".", "dangling.csv": "nowhere"} {
		w.check(os.Symlink(target, w.sftp.Path("in/"+link)))
	}
	w.once("recursive: true", "move: .done")
	w.once("recursive: true", "move: .done")
	w.wantIDs(0, 2)
	equal(t, "the link, its new place and its target", []bool{w.sftp.Has("in/a.csv"), w.sftp.Has("in/.done/a.csv"), w.sftp.Has("real.csv")}, []bool{false, true, true})
}

func TestFilesThatAreNotReady(t *testing.T) {
	for options, events := range map[string]int{
		"readLock: changed|readLockCheckInterval: 1h": 0,
		"readLockMinAge: 2h":                          0,
		"readLockMinAge: 30m":                         1,
	} {
		t.Run(options, func(t *testing.T) {
			w := newWorld(t)
			w.sftp.Put("in/a.csv", rows(0, 1))
			r := w.run(strings.Split(options, "|")...)
			r.polls()
			w.eventually("the files", func() bool { return r.Report().Completed >= int64(events) })
			equal(t, "files waiting", r.Report().Backlog.Waiting, 1-events)
			w.wantIDs(0, events)
		})
	}
}

func TestInitialDelay(t *testing.T) {
	w, began := newWorld(t), time.Now()
	r := w.run("initialDelay: 2s", "delay: 1h")
	w.eventually("a poll", func() bool { return !r.Report().Backlog.Polled.IsZero() })
	if after := r.Report().Backlog.Polled.Sub(began); after < 2*time.Second {
		t.Errorf("the first poll came after %s", after)
	}
}

func TestMaxMessagesPerPollAndTheBacklog(t *testing.T) {
	w := newWorld(t)
	for i := range 3 {
		w.sftp.Put(fmt.Sprintf("in/%d.csv", i), rows(i, i+1))
	}
	w.put("other.txt", "")
	w.put(".hidden", "")
	r := w.run("delay: 1", "timeUnit: HOURS", "maxMessagesPerPoll: 2", "includeExt: csv", "expectEvery: 100ms")
	w.awaitNotice(wire.FileCompleted, 2)
	w.awaitNotice(wire.SourceSilent, 1) // it has been idle
	w.wantIDs(0, 2)
	backlog := r.Report().Backlog
	equal(t, "waiting and skipped", []int{backlog.Waiting, backlog.Skipped}, []int{1, 1})
	equal(t, "their names", []string{backlog.Files[0].Path, backlog.SkippedFiles[0].Path}, []string{"2.csv", "other.txt"})
}

func TestOnceWaitsForFilesToSettleAndLeavesThoseThatDoNot(t *testing.T) {
	w := newWorld(t)
	w.sftp.Put("in/growing.csv", rows(5, 6))
	w.sftp.Put("in/whole.csv", rows(0, 2))
	w.sftp.OnRequest(func(r sftptest.Request) error {
		if r.Op == sftptest.List {
			w.sftp.Append("in/growing.csv", more(6, 7))
		}
		return nil
	})
	w.once("readLock: changed", "readLockCheckInterval: 200ms", "delay: 1h", "maxMessagesPerPoll: 1")
	w.wantIDs(0, 2)
	mentions(t, w.log(), "growing.csv", "left for a later run")
}

func TestStartFromNow(t *testing.T) {
	w := newWorld(t)
	w.sftp.Put("in/old.csv", rows(7, 9))
	w.once("startFrom: now", "delete: true")
	w.sftp.Put("in/new.csv", rows(0, 2))
	w.once("startFrom: now", "delete: true")
	w.wantIDs(0, 2)
	w.wantFiles("old.csv")
}

func TestSilenceIsAnnouncedOnceEachTime(t *testing.T) {
	w := newWorld(t)
	r := w.run("expectEvery: 100ms")
	w.awaitNotice(wire.SourceSilent, 1)
	r.stop()
	w.run("expectEvery: 100ms").polls()
	equal(t, "notices", len(w.notices(wire.SourceSilent)), 1)
	w.sftp.Put("in/a.csv", rows(0, 1))
	if n := w.awaitNotice(wire.SourceSilent, 2); n.Since.Before(w.notices(wire.SourceSilent)[0].Time) {
		t.Errorf("the second silence is since %s", n.Since)
	}
}

func TestAnIdlePollAsksTheBrokerNothingAndLogsNothing(t *testing.T) {
	w := newWorld(t)
	w.top = "checkpoint: {leaseTimeout: 1h}"
	w.sftp.Put("in/a.csv", rows(0, 1))
	a := w.run()
	w.awaitNotice(wire.FileCompleted, 1)
	w.eventually("the summary", func() bool { return strings.Contains(w.log(), "delivered") })
	a.polls()
	spy, err := w.nats.JS.Conn().SubscribeSync("*.>")
	w.check(err)
	w.check(w.nats.JS.Conn().Flush())
	logged := w.log()
	a.polls()
	if m, err := spy.NextMsg(time.Millisecond); err == nil && !strings.HasPrefix(m.Subject, "_INBOX") {
		t.Errorf("an idle poll sent a message on %s", m.Subject)
	}
	equal(t, "the log", w.log(), logged)
}

func TestDisconnect(t *testing.T) {
	for option, many := range map[string]bool{"disconnect: true": true, "disconnect: false": false} {
		t.Run(option, func(t *testing.T) {
			w := newWorld(t)
			w.run(option).polls()
			equal(t, "more than one connection", w.sftp.Accepted() > 1, many)
		})
	}
}

func TestAnAbsentFileIsForgottenOnlyAfterLong(t *testing.T) {
	w, then := newWorld(t), time.Unix(1e9, 0)
	w.sftp.PutAt("in/a.csv", rows(0, 1), then)
	w.once()
	w.sftp.Remove("in/a.csv")
	w.once()
	w.sftp.PutAt("in/a.csv", rows(0, 1), then)
	w.once()
	w.wantIDs(0, 1)

	get := func() *checkpoint.File {
		entry, err := w.entries().Get(t.Context(), "a.csv")
		w.check(err)
		return entry
	}
	entry := get()
	equal(t, "absent since", entry.Absent, 0)
	entry.Absent = time.Now().AddDate(0, 0, -8).Unix()
	w.check(w.entries().Save(t.Context(), entry))
	w.sftp.Remove("in/a.csv")
	w.once()
	equal(t, "forgotten", get() == nil, true)
}

func TestANewFileUnderARemovedOnesNameIsNoChangeToIgnore(t *testing.T) {
	const ignore = "onChange: ignore"
	w := newWorld(t)
	w.sftp.Put("in/a.csv", rows(0, 1))
	w.once(ignore)
	w.sftp.Remove("in/a.csv")
	w.once(ignore)
	w.sftp.Put("in/a.csv", rows(1, 3))
	w.once(ignore)
	w.sftp.Put("in/a.csv", rows(1, 5))
	w.once(ignore)
	w.wantIDs(0, 3)
}

func TestAFileThatHasSettledDoesNotWaitForALongDelay(t *testing.T) {
	w := newWorld(t)
	w.sftp.Put("in/a.csv", rows(0, 1))
	w.run("delay: 24h", "readLock: changed", "readLockCheckInterval: 20ms")
	w.awaitEvents(1)
}

func TestAServerThatIsDownMakesTheSourceUnhealthyUntilItIsBack(t *testing.T) {
	w := newWorld(t)
	w.sftp.Put("in/a.csv", rows(0, 1))
	w.sftp.Stop()
	w.onceFails("refused")
	r := w.run()
	r.awaitProblem("refused")
	w.sftp.Restart()
	w.awaitEvents(1)
	r.awaitHealthy()
}

func TestAMissingDirectoryIsAProblem(t *testing.T) {
	w := newWorld(t)
	w.onceFails("nowhere", "url: "+w.sftp.URL("nowhere"))
}

func TestAFolderThatHangsHoldsUpNoOther(t *testing.T) {
	w := newWorld(t)
	w.sftp.Put("in/hangs/a.csv", rows(5, 6))
	w.sftp.Put("in/works/b.csv", rows(0, 1))
	w.sftp.OnRequest(func(r sftptest.Request) error {
		if r.Op == sftptest.List && r.Path == "in/hangs" {
			<-r.Done
		}
		return nil
	})
	w.once("recursive: true", "soTimeout: 700ms")
	w.wantIDs(0, 1)
}
