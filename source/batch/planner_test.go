package batch

import (
	"testing"
	"time"
)

const (
	day = 24 * time.Hour
	// untilStart is the time from a world's beginning to the first start of nightly, on 2 March.
	untilStart = 14 * time.Hour
	nightly    = `schedule: "0 2 * * *", `
	monthDay   = "${date:now:MMdd}"
)

func TestSchedule(t *testing.T) {
	playAll(t, map[string]story{
		"asleep until the start, and after the run": {`batch: {` + nightly + `expect: [a]}`, func(w *world) {
			w.put("a")
			want(w.t, "due", []time.Time{w.planner.Due(w.now)}, w.now.Add(untilStart))
			w.pass(untilStart - time.Second)
			w.told()
			w.wantAwake(false)
			w.pass(time.Second)
			w.delivers("a")
			w.told("completed")
			w.put("a")
			w.restart()
			w.wantAwake(false)
		}},
		"names are fixed at the scheduled time": {`batch: {` + nightly + `expect: ["a` + monthDay + `"]}`, func(w *world) {
			w.pass(untilStart + 23*time.Hour)
			w.put("a0302", "a0303")
			w.delivers("a0302")
		}},
		"overdue is told once, and the run waits": {`batch: {` + nightly + `expect: [a, b], deadline: 1h}`, func(w *world) {
			w.pass(untilStart)
			w.put("a")
			w.delivers("a")
			want(w.t, "due", []time.Time{w.planner.Due(w.now)}, w.now.Add(time.Hour))
			w.pass(time.Hour - time.Second)
			w.told()
			w.pass(time.Second)
			w.told("overdue -b")
			w.restart()
			w.pass(3 * day)
			w.told()
			w.put("b")
			w.delivers("b")
			w.told("completed")
			w.wantAwake(false)
		}},
		"a missed day does not stop the feed": {`batch: {` + nightly + `dependsOn: {"b` + monthDay + `": ["a` + monthDay + `"]}}`, func(w *world) {
			w.pass(untilStart)
			w.put("b0302")
			w.told()
			w.pass(day)
			w.told("failed -b0302 -a0302")
			w.put("a0303", "b0303")
			w.delivers("a0303")
			w.starts("b0303")
			w.put("a0302")
			w.end(stored, "b0303")
			w.delivers("a0302")
			w.delivers("b0302") // the source stays up for a late run that has work
			w.told("completed")
			w.wantAwake(false)
		}},
		"a late file may need a name that every run has": {`batch: {` + nightly + `dependsOn: {"b` + monthDay + `": [a]}}`, func(w *world) {
			w.pass(untilStart + day)
			w.told("failed -b0302 -a")
			w.put("a", "b0302", "b0303")
			w.delivers("a")
			w.delivers("b0302", "b0303")
		}},
		"missed starts are made up in turn": {`batch: {` + nightly + `expect: ["a` + monthDay + `"]}`, func(w *world) {
			w.put("a0301", "a0302", "a0304")
			w.pass(3 * day)
			w.restart()
			w.delivers("a0302")
			w.delivers("a0304")
			w.told("completed", "failed -a0303", "completed")
			w.wantAwake(false)
		}},
		"a file that came while down has time to settle": {`batch: {` + nightly + `expect: ["a` + monthDay + `"]}`, func(w *world) {
			w.pass(untilStart)
			w.told()
			w.write("a0302", "", Arriving)
			w.pass(day)
			w.restart()
			w.told()
			w.pass(20 * time.Second)
			w.put("a0302")
			w.delivers("a0302")
			w.told("completed")
		}},
		"one that never settles does not keep the next start": {`batch: {` + nightly + `expect: ["a` + monthDay + `"]}`, func(w *world) {
			w.write("a0302", "", Arriving)
			w.pass(untilStart)
			w.told()
			w.pass(day)
			w.told("failed -a0302")
		}},
		"the next start ends a glob that waits for its deadline": {`batch: {` + nightly + `deadline: 1h, expect: ["` + monthDay + `*"]}`, func(w *world) {
			w.put("0302a", "0303a")
			w.pass(2 * day)
			w.delivers("0302a")
			w.delivers("0303a")
			w.told("completed")
		}},
		"a marker with the date does not stop the feed": {`delete: true, doneFileName: "END` + monthDay + `", batch: {` + nightly + `expect: [a]}`, func(w *world) {
			w.pass(untilStart)
			w.told()
			w.pass(day)
			w.put("a", "END0303")
			w.starts()
			w.pass(time.Minute)
			w.delivers("a")
			w.told("failed -a -END0302", "completed")
			w.wantFiles()
		}},
		"a late run has its own marker": {`delete: true, doneFileName: "END` + monthDay + `", batch: {` + nightly + `expect: ["` + monthDay + `*"]}`, func(w *world) {
			w.pass(untilStart + day)
			w.told("failed -0302* -END0302")
			w.put("0302a", "END0302")
			w.delivers("0302a")
			w.told()
			w.wantFiles()
		}},
		"a schedule alone takes what is there": {`batch: {schedule: "0 2 * * *"}`, func(w *world) {
			w.put("a", "b")
			w.pass(untilStart)
			w.delivers("a", "b")
			w.told("completed")
			w.pass(day)
			w.told("completed")
			w.wantAwake(false)
		}},
		"late runs are bounded": {`batch: {` + nightly + `expect: ["a` + monthDay + `"]}`, func(w *world) {
			w.pass((maxLateRuns + 10) * day)
			w.starts()
			want(w.t, "late runs", []int{len(w.state.Late)}, maxLateRuns)
		}},
		"a run in spite of the schedule wakes nobody, though its process died": {`batch: {` + nightly + `expect: [a]}`, func(w *world) {
			w.pass(time.Hour)
			w.once = true
			w.restart()
			w.starts()
			w.once = false
			w.restart()
			w.wantAwake(false)
		}},
		"without a schedule, a day that has had its files owes none": {`batch: {deadline: 6h, expect: ["a` + monthDay + `"]}`, func(w *world) {
			w.put("a0301")
			w.delivers("a0301")
			w.told("completed")
			w.pass(11 * time.Hour)
			w.told()
			w.pass(time.Hour)
			w.told()
			w.pass(6 * time.Hour)
			w.told("overdue -a0302")
			want(w.t, "late runs", w.state.Late)
		}},
	})
}

func TestDaylightSaving(t *testing.T) {
	for name, c := range map[string]struct {
		zone, schedule, from string
		hours                int
		// runs are each run's opening in UTC, and the name that it expects.
		runs []string
	}{
		"a skipped time":    {"Europe/Zurich", "30 2 * * *", "2027-03-27T00:00:00Z", 60, []string{"27 01:30 27_0230", "28 01:00 28_0300", "29 00:30 29_0230"}},
		"a repeated time":   {"Europe/Zurich", "0 30 2 * * ?", "2027-10-30T00:00:00Z", 60, []string{"30 00:30 30_0230", "31 00:30 31_0230", "01 01:30 01_0230"}},
		"no midnight":       {"America/Santiago", "0 0 * * *", "2027-09-04T00:00:00Z", 60, []string{"04 04:00 04_0000", "05 04:00 05_0100", "06 03:00 06_0000"}},
		"hourly, in autumn": {"America/New_York", "0 0 0/1 1/1 * ? *", "2027-11-07T04:30:00Z", 3, []string{"07 05:00 07_0100", "07 06:00 07_0100", "07 07:00 07_0200"}},
		"hourly, in spring": {"America/New_York", "0 0 0/1 1/1 * ? *", "2027-03-14T05:30:00Z", 3, []string{"14 06:00 14_0100", "14 07:00 14_0300", "14 08:00 14_0400"}},
	} {
		t.Run(name, func(t *testing.T) {
			from, _ := time.Parse(time.RFC3339, c.from)
			w := newWorldAt(t, `batch: {schedule: "`+c.schedule+`", timezone: `+c.zone+`, expect: ["${date:now:dd_HHmm}"]}`, from)
			var runs []string
			for w.now = w.planner.Due(w.now); w.now.Sub(from) < time.Duration(c.hours)*time.Hour; w.now = w.planner.Due(w.now) {
				w.restart()
				name := w.state.Open.Nodes[0].Name
				runs = append(runs, w.now.UTC().Format("02 15:04 ")+string(name))
				w.put(name)
				w.delivers(name)
				w.told("completed")
			}
			want(t, "runs", runs, c.runs...)
		})
	}
}

func TestEveryMinuteKeepsItsPaceThroughAClockChange(t *testing.T) {
	for _, from := range []time.Time{time.Date(2027, 3, 28, 0, 0, 0, 0, time.UTC), time.Date(2027, 10, 31, 0, 0, 0, 0, time.UTC)} {
		w := newWorldAt(t, `batch: {schedule: "0 0/1 * 1/1 * ? *", timezone: Europe/Zurich}`, from)
		for range 130 {
			w.pass(time.Minute)
			w.told("completed")
		}
	}
}

func TestADeadlineIsElapsedTime(t *testing.T) {
	w := newWorldAt(t, `batch: {schedule: "0 1 * * *", timezone: Europe/Zurich, expect: [a], deadline: 3h}`, time.Date(2027, 3, 27, 23, 0, 0, 0, time.UTC))
	w.pass(time.Hour)
	w.told()
	w.pass(3*time.Hour - time.Second) // 04:59:59 on the wall
	w.told()
	w.pass(time.Second)
	w.told("overdue -a")
}
