package batch

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

const (
	staged   = `delete: true, doneFileName: END, batch: {manifest: plan}`
	skipping = `delete: true, doneFileName: END, batch: {manifest: plan, onMissing: skip}`
)

func TestMarkers(t *testing.T) {
	playAll(t, map[string]story{
		"a marker that stays opens one run": {`doneFileName: END, batch: {expect: [a]}`, func(w *world) {
			w.put("a", "END")
			w.delivers("a")
			w.told("completed")
			w.put("a")
			w.restart()
			w.told()
			w.put("END")
			w.delivers("a")
		}},
		"one that was deleted may come again with the same time": {`delete: true, doneFileName: END, batch: {expect: [a]}`, func(w *world) {
			w.put("END")
			marker := *w.files["END"]
			for range 3 {
				w.put("a")
				w.files["END"] = new(marker)
				w.delivers("a")
				w.told("completed")
				w.wantFiles()
			}
		}},
		"the next set's marker is not used up by the last file of this one": {`delete: true, doneFileName: END, batch: {expect: [a, b]}`, func(w *world) {
			w.put("a", "b", "END")
			w.starts("a", "b")
			w.end(stored, "a")
			w.put("a", "END")
			w.starts()
			w.end(stored, "b")
			w.delivers("a")
			w.put("b")
			w.delivers("b")
			w.told("completed", "completed")
			w.wantFiles()
		}},
	})
}

func TestManifests(t *testing.T) {
	playAll(t, map[string]story{
		"stages go in turn, and the marker last wherever it is listed": {staged, func(w *world) {
			w.list("plan", "END c b plan", "a")
			w.put("a", "b", "c", "other")
			w.told()
			w.put("END")
			w.starts("b", "c")
			w.end(stored, "c")
			w.restart()
			w.starts()
			want(w.t, "why", []string{w.held["a"]}, "waits for b, of stage 1")
			w.end(stored, "b")
			w.delivers("a")
			w.delivers("END")
			w.told("completed")
			w.wantFiles("other")
		}},
		"the marker waits for what else is expected": {`doneFileName: END, batch: {manifest: plan, expect: [b]}`, func(w *world) {
			w.list("plan", "a", "END")
			w.put("a", "END")
			w.delivers("a")
			w.told()
			w.put("b")
			w.delivers("b")
			w.delivers("END")
		}},
		"a glob in dependsOn covers listed files": {`doneFileName: END, batch: {manifest: plan, dependsOn: {sum: ["part*"]}}`, func(w *world) {
			w.list("plan", "part1 part2 sum")
			w.put("part1", "part2", "sum", "END")
			w.delivers("part1", "part2")
			w.delivers("sum")
			w.told("completed")
		}},
		"stages that contradict dependsOn are a cycle": {`batch: {manifest: plan, dependsOn: {a: [b]}}`, func(w *world) {
			w.list("plan", "a", "b")
			w.put("a", "b")
			w.starts()
			want(w.t, "the path", []bool{strings.HasSuffix(w.notices[0].Error, ": a -> b -> a")}, true)
		}},
		"without a marker, each version opens one run": {`batch: {manifest: plan}`, func(w *world) {
			for range 2 {
				w.put("a")
				w.told()
				w.list("plan", "a")
				w.delivers("a")
				w.told("completed")
			}
		}},
		"a marker with no manifest meets the deadline": {`doneFileName: END, batch: {manifest: plan, deadline: 1h, onMissing: skip, expect: [a]}`, func(w *world) {
			w.pass(day)
			w.put("END", "a")
			w.told()
			w.pass(time.Hour)
			w.told("overdue -plan -a")
			w.list("plan", "a")
			w.delivers("a")
			w.told("completed")
		}},
		"a missing name may be struck off": {staged, func(w *world) {
			w.list("plan", "a b", "END")
			w.put("a", "END")
			w.delivers("a")
			w.told()
			w.list("plan", "a", "END")
			w.delivers("END")
			w.told("completed")
			w.wantFiles()
		}},
		"another set ends the run, whose marker then never travels": {staged, func(w *world) {
			w.list("plan", "a", "END")
			w.put("END")
			w.told()
			w.list("plan", "b", "END")
			w.put("END")
			w.told("failed -a -END")
			w.put("a")
			w.delivers("a")
			w.told()
			w.put("b")
			w.delivers("b")
			w.delivers("END")
			w.told("completed")
		}},
		"the next set waits for a run's last file": {`delete: true, doneFileName: END, batch: {manifest: plan}`, func(w *world) {
			w.list("plan", "a", "b")
			w.put("a", "b", "END")
			w.delivers("a")
			w.starts("b")
			w.list("plan", "a")
			w.put("a", "END")
			w.told()
			w.end(stored, "b")
			w.delivers("a")
			w.told("completed", "completed")
			w.wantFiles()
		}},
		"a run does not send the next set's marker": {staged, func(w *world) {
			w.list("plan", "a", "END")
			w.put("a", "END")
			w.delivers("a")
			w.write("plan", "", Arriving)
			w.put("END")
			w.told()
		}},
		"a broken one fails once, and may be corrected": {staged, func(w *world) {
			w.write("plan", "<files>", Ready)
			w.put("a", "END")
			w.told("failed -plan")
			w.restart()
			w.told()
			w.files["plan"].text = "<file>a</file>" // as when it becomes readable
			w.delivers("a")
			w.told("completed")
			w.wantFiles()
		}},
		"under a schedule, the source stays up for that": {`batch: {` + nightly + `manifest: plan}`, func(w *world) {
			w.write("plan", "<files>", Ready)
			w.put("a")
			w.pass(untilStart)
			w.told("failed -plan")
			w.list("plan", "a")
			w.delivers("a")
			w.told("completed")
			w.wantAwake(false)
		}},
		"an old marker skips nothing of a new manifest": {skipping, func(w *world) {
			w.write("plan", "<files>", Ready)
			w.put("END")
			w.told("failed -plan")
			w.list("plan", "a b", "END")
			w.told()
			w.put("a", "END")
			w.delivers("a")
			w.delivers("END")
			w.told("completed -b")
		}},
		"yesterday's manifest is still read": {`delete: true, batch: {manifest: "plan` + monthDay + `"}`, func(w *world) {
			w.pass(day)
			w.told("failed -plan0301")
			w.list("plan0301", "b", "a")
			w.put("a", "b")
			w.delivers("b")
			w.delivers("a")
			w.told()
			w.wantFiles()
		}},
		"and told of if it is broken": {`batch: {manifest: "plan` + monthDay + `"}`, func(w *world) {
			w.pass(day)
			w.starts()
			w.write("plan0301", "<", Ready)
			w.starts()
			want(w.t, "the two notices are of two runs", []bool{w.notices[0].Batch != w.notices[1].Batch}, true)
			w.told("failed -plan0301", "failed -plan0301")
		}},
	})
}

// The world fails a test whose state outgrows a message.
func TestTheLargestManifestsFitTheState(t *testing.T) {
	w := newWorld(t, `doneFileName: END, batch: {manifest: plan, deadline: 1h}`)
	for round := range 3 {
		var stages []string
		for i := range maxManifestFiles {
			stages = append(stages, fmt.Sprintf("%d%0*d", round, maxManifestNames/maxManifestFiles-3, i))
		}
		w.list("plan", stages...)
		w.put("END")
		w.starts()
		run := w.state.Open
		for _, n := range run.Nodes[1:] {
			w.planner.Record(run.ID, n.Name, stored)
		}
		w.pass(time.Hour)
		w.starts()
	}
	want(t, "notices", []int{len(w.notices)}, 5)
}
