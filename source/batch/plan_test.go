package batch

import (
	"fmt"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// story is a source's options, and what happens to it.
type story struct {
	options string
	play    func(w *world)
}

func playAll(t *testing.T, stories map[string]story) {
	for name, s := range stories {
		t.Run(name, func(t *testing.T) { s.play(newWorld(t, s.options)) })
	}
}

const (
	stored = checkpoint.FileStored
	failed = checkpoint.FileFailed
)

func TestDependencies(t *testing.T) {
	playAll(t, map[string]story{
		"only expected names are taken, each as it comes": {`batch: {expect: [a, b]}`, func(w *world) {
			w.put("b", "other")
			w.delivers("b")
			w.told()
			w.put("a")
			w.delivers("a")
			w.told("completed")
		}},
		"a file waits until what it needs is stored": {`batch: {dependsOn: {b: [a]}}`, func(w *world) {
			w.put("b")
			w.starts()
			want(w.t, "why", []string{w.held["b"]}, "waits for a")
			w.put("a")
			w.starts("a")
			w.restart()
			w.starts()
			w.end(stored, "a")
			w.delivers("b")
		}},
		"the last run's deliveries do not count": {`batch: {dependsOn: {b: [a]}}`, func(w *world) {
			w.put("a", "b")
			w.delivers("a")
			w.delivers("b")
			w.told("completed")
			w.put("b")
			w.restart()
			w.starts()
		}},
		"a new version goes before the files that need it": {`batch: {dependsOn: {b: [a]}}`, func(w *world) {
			w.put("a")
			w.delivers("a")
			w.put("a", "b")
			w.delivers("a")
			w.delivers("b")
			w.told("completed")
		}},
		"a new version during the last file is the next run's": {`batch: {dependsOn: {b: [a]}}`, func(w *world) {
			w.put("a", "b")
			w.delivers("a")
			w.starts("b")
			w.put("a")
			w.starts()
			w.end(stored, "b")
			w.delivers("a")
			w.put("b")
			w.delivers("b")
			w.told("completed", "completed")
		}},
		"a dependency that is added applies to the open run": {`batch: {expect: [a, b]}`, func(w *world) {
			w.configure(`batch: {expect: [a, b], dependsOn: {b: [a]}}`)
			w.put("a", "b")
			w.delivers("a")
		}},
		"a failed file holds its dependents and no others": {`batch: {expect: [free], dependsOn: {b: [a], c: [b]}}`, func(w *world) {
			w.put("a", "b", "c")
			w.starts("a")
			w.end(failed, "a")
			w.put("free")
			w.delivers("free")
			w.told()
			w.put("a")
			w.delivers("a")
			w.delivers("b")
			w.delivers("c")
			w.told("completed")
		}},
		"continue goes on, though the file rests between tries": {`batch: {onFailure: continue, dependsOn: {b: [a]}}`, func(w *world) {
			w.put("a", "b")
			w.starts("a")
			w.end(failed, "a")
			w.files["a"].presence = Arriving
			w.delivers("b")
			w.told("failed -a")
		}},
		"order holds across a skipped file": {`doneFileName: END, batch: {onMissing: skip, dependsOn: {c: [b], b: [a]}}`, func(w *world) {
			w.put("a", "c", "END")
			w.starts("a")
			w.starts()
			w.end(stored, "a")
			w.delivers("c")
			w.told("completed -b")
		}},
		"nothing is skipped on the listing that shows the marker": {`doneFileName: END, batch: {onMissing: skip, dependsOn: {b: [a]}}`, func(w *world) {
			w.put("b", "END")
			started, _ := w.pollOnce()
			want(w.t, "files that start", started)
			w.put("a")
			w.delivers("a")
		}},
		"nothing is skipped in a folder that cannot be listed": {`doneFileName: END, batch: {onMissing: skip, expect: [a]}`, func(w *world) {
			w.put("END")
			w.unlisted = true
			w.told()
			w.unlisted = false
			w.told("completed -a")
		}},
	})
}

func TestGlobs(t *testing.T) {
	playAll(t, map[string]story{
		"a wide glob does not free a narrow one": {`doneFileName: END, batch: {expect: ["*"], dependsOn: {"part*": [head]}}`, func(w *world) {
			w.put("part1", "x", "END")
			w.delivers("x")
			w.put("head")
			w.delivers("head")
			w.delivers("part1")
			w.told("completed")
		}},
		"nor does a name": {`doneFileName: END, batch: {expect: [part1], dependsOn: {"part*": [head]}}`, func(w *world) {
			w.put("part1", "head", "END")
			w.delivers("head")
			w.delivers("part1")
			w.told("completed")
		}},
		"no file waits for itself": {`doneFileName: END, batch: {dependsOn: {sum: ["*"], "*": ["head*"]}}`, func(w *world) {
			w.put("sum", "x", "y", "head1", "END")
			w.delivers("head1")
			w.delivers("x", "y")
			w.delivers("sum")
			w.told("completed")
		}},
		"the deadline ends a glob, with no alarm": {`batch: {deadline: 1h, dependsOn: {sum: ["part*"]}}`, func(w *world) {
			w.put("sum", "part1")
			w.delivers("part1")
			w.pass(time.Hour - time.Second)
			w.put("part2")
			w.delivers("part2")
			w.starts()
			w.pass(time.Second)
			w.delivers("sum")
			w.told("completed")
		}},
		"a glob with no file is overdue": {`batch: {deadline: 1h, expect: ["part*"]}`, func(w *world) {
			w.pass(time.Hour)
			w.told("overdue -part*")
			w.put("part1")
			w.delivers("part1")
			w.told("completed")
		}},
		"and so while the server is down": {`batch: {deadline: 1h, expect: ["part*"]}`, func(w *world) {
			w.pass(time.Hour + time.Minute)
			w.tend()
			want(w.t, "notices", []int{len(w.notices)}, 1)
		}},
		"a failure that holds nothing back ends the run": {`doneFileName: END, batch: {expect: ["part*"]}`, func(w *world) {
			w.put("part1", "part2", "END")
			w.starts("part1", "part2")
			w.end(failed, "part1")
			w.end(stored, "part2")
			w.told("failed -part*")
		}},
		"one that does, waits": {`doneFileName: END, batch: {dependsOn: {sum: ["part*"]}}`, func(w *world) {
			w.put("part1", "sum", "END")
			w.starts("part1")
			w.end(failed, "part1")
			w.told()
			w.put("part1")
			w.delivers("part1")
			w.delivers("sum")
		}},
		"the state does not grow with the files": {`doneFileName: END, batch: {dependsOn: {sum: ["part*"]}}`, func(w *world) {
			w.put("END", "sum", "part")
			w.starts("part")
			for i := range 3 * maxGlobFiles {
				w.planner.Record(w.state.Open.ID, wire.Path(fmt.Sprint("part", i)), stored)
			}
			want(w.t, "files listed", []int{len(w.state.Open.Files)}, maxGlobFiles)
			w.end(failed, "part")
			w.told()
			w.put("part")
			w.delivers("part")
			w.delivers("sum")
		}},
	})
}
