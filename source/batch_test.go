package source_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe/internal/wire"
)

func TestARunSurvivesRestartsAndCountsOnlyItsOwnDeliveries(t *testing.T) {
	w, batch := newWorld(t), "batch: {expect: [a.csv], dependsOn: {c.csv: [b.csv]}}"
	w.sftp.Put("in/a.csv", rows(0, 1))
	w.sftp.Put("in/c.csv", rows(2, 3))
	w.sftp.Put("in/unexpected.csv", rows(9, 10))
	w.onceFails("lacks c.csv, b.csv", batch)
	w.sftp.Put("in/b.csv", rows(1, 2))
	w.once(batch)
	done := w.notices(wire.BatchCompleted)
	equal(t, "its files", done[0].Files, []wire.Path{"a.csv", "b.csv", "c.csv"})
	equal(t, "the events' run", w.headers(wire.FileBatch), []string{done[0].Batch})

	w.once(batch)
	w.sftp.Put("in/c.csv", rows(2, 4))
	w.once(batch)
	w.wantIDs(0, 3)
	equal(t, "runs completed", len(w.notices(wire.BatchCompleted)), 1)
}

func TestOnFailure(t *testing.T) {
	for mode, taken := range map[string][]string{"hold": {"free.csv"}, "continue": {"free.csv", "b.csv"}} {
		t.Run(mode, func(t *testing.T) {
			w, batch := newWorld(t), "batch: {onFailure: "+mode+", expect: [free.csv], dependsOn: {b.csv: [a.csv]}}"
			w.put("a.csv", "id\n\"open\n")
			w.sftp.Put("in/b.csv", rows(0, 1))
			w.sftp.Put("in/free.csv", rows(0, 1))
			w.onceFails("1 file failed", batch, "moveFailed: .failed")
			equal(t, "files taken", w.headers(wire.FilePath), taken)
			equal(t, "runs failed", len(w.notices(wire.BatchFailed)), len(taken)-1)
			if mode == "hold" {
				w.sftp.Put("in/a.csv", rows(0, 1))
				w.once(batch, "moveFailed: .failed")
				equal(t, "files taken", w.headers(wire.FilePath), []string{"free.csv", "a.csv", "b.csv"})
			}
		})
	}
}

func TestAnOverdueRunIsUnhealthyAndKeepsWaiting(t *testing.T) {
	w := newWorld(t)
	r := w.run(`batch: {schedule: "* * * * * ?", expect: [a.csv], deadline: 50ms}`)
	equal(t, "missing", w.awaitNotice(wire.BatchOverdue, 1).Missing, []wire.Path{"a.csv"})
	r.awaitProblem("a.csv")
	w.sftp.Put("in/a.csv", rows(0, 1))
	equal(t, "the run", w.awaitNotice(wire.BatchCompleted, 1).Batch, w.notices(wire.BatchOverdue)[0].Batch)
}

func TestBetweenRunsThereIsNoConnection(t *testing.T) {
	w, batch := newWorld(t), `batch: {schedule: "0 0 0 1 1 ? 2099", expect: [a.csv]}`
	w.once(batch) // which ignores the schedule, and must leave no run open
	w.sftp.Put("in/a.csv", rows(0, 1))
	r := w.run(batch, "expectEvery: 100ms")
	w.awaitNotice(wire.SourceSilent, 1) // it has been idle, with no poll to wait for
	r.stop()
	equal(t, "connections", w.sftp.Accepted(), 1)
	w.once(batch)
	w.wantIDs(0, 1)
}

const manifest = `<files><parallel><file>z.csv</file><file>y.csv</file></parallel><parallel><file>a.csv</file></parallel></files>`

func TestAManifestsStagesGoInTurnOnceTheMarkerIsThere(t *testing.T) {
	for option, left := range map[string][]string{
		"delete: true": {"other.csv"}, "noop: true": {"END", "a.csv", "other.csv", "plan.xml", "y.csv", "z.csv"},
	} {
		t.Run(option, func(t *testing.T) {
			w, options := newWorld(t), []string{option, "doneFileName: END", "batch: {manifest: plan.xml}"}
			w.put("plan.xml", manifest)
			w.sftp.Put("in/a.csv", rows(2, 3))
			w.sftp.Put("in/other.csv", rows(9, 10))
			w.sftp.Put("in/y.csv", rows(0, 1))
			w.once(options...)
			w.wantIDs()
			w.sftp.PutAt("in/END", nil, time.Now())
			w.onceFails("lacks z.csv, a.csv", options...)
			w.sftp.Put("in/z.csv", rows(1, 2))
			w.once(options...)
			w.wantIDs(0, 3)
			w.wantFiles(left...)

			w.sftp.Put("in/y.csv", rows(5, 9))
			w.once(options...)
			w.wantIDs(0, 3)
		})
	}
}

func TestOnMissingSkip(t *testing.T) {
	w := newWorld(t)
	w.put("plan.xml", manifest)
	w.sftp.Put("in/a.csv", rows(0, 1))
	w.sftp.PutAt("in/END", nil, time.Now())
	w.once("doneFileName: END", "batch: {manifest: plan.xml, onMissing: skip}")
	w.wantIDs(0, 1)
	equal(t, "skipped", w.notices(wire.BatchCompleted)[0].Missing, []wire.Path{"z.csv", "y.csv"})
}

func TestABrokenManifestFailsItsRunOnceAndCanBeCorrected(t *testing.T) {
	w, options := newWorld(t), []string{"doneFileName: END", "batch: {manifest: plan.xml}"}
	w.put("plan.xml", "<files>\n<file>../secret</file></files>")
	w.sftp.Put("in/a.csv", rows(0, 1))
	w.sftp.PutAt("in/END", nil, time.Now())
	w.onceFails("plan.xml: line 2", options...)
	w.once(options...)
	equal(t, "runs failed", len(w.notices(wire.BatchFailed)), 1)
	w.put("plan.xml", "<files><file>a.csv</file></files>")
	w.once(options...)
	w.wantIDs(0, 1)
}

func TestAGlobEndsWithItsMarker(t *testing.T) {
	w, options := newWorld(t), []string{"doneFileName: END", "delete: true", `batch: {expect: ["part-*.csv"]}`}
	for round := range 2 {
		w.sftp.Put("in/part-1.csv", rows(2*round, 2*round+1))
		w.sftp.Put("in/part-2.csv", rows(2*round+1, 2*round+2))
		w.sftp.PutAt("in/END", nil, time.Now().Add(time.Duration(round)*time.Second))
		w.once(options...)
		w.wantFiles()
	}
	w.wantIDs(0, 4)
	equal(t, "runs", len(w.headers(wire.FileBatch)), 2)
}

func TestAFileThatWaitsForAnotherHasArrived(t *testing.T) {
	w := newWorld(t)
	w.sftp.Put("in/b.csv", rows(0, 1))
	r := w.run("batch: {dependsOn: {b.csv: [a.csv]}, deadline: 50ms}")
	r.awaitProblem("past its deadline")
	r.polls()
	equal(t, "arrived", r.Report().Backlog.Arrived, []string{"b.csv"})
	w.eventually("the problem to name only a.csv", func() bool { return strings.HasSuffix(r.Report().Problems[0], "lacks a.csv") })
}
