//go:build unix

package recipes

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/schedule"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/rig"
)

const nightly = "The nightly set"

// missStarts leaves the checkpoint as if nothing had run since before the schedule's last n starts, and returns those.
func (w *world) missStarts(n int) (starts []time.Time) {
	w.t.Helper()
	cron, err := schedule.Parse(w.batch["schedule"].(string))
	check(w.t, err)
	zone, err := time.LoadLocation(w.batch["timezone"].(string))
	check(w.t, err)
	if cron = cron.In(zone); time.Until(cron.Next(time.Now())) < time.Minute { // it would come during the test
		time.Sleep(time.Until(cron.Next(time.Now())) + time.Second)
	}
	for at := cron.Next(time.Now().AddDate(0, 0, -n-1)); at.Before(time.Now()); at = cron.Next(at) {
		starts = append(starts, at)
	}
	starts = starts[len(starts)-n:]
	store, err := checkpoint.Open(w.t.Context(), w.nats.Connect(), "sftpipe")
	check(w.t, err)
	check(w.t, store.Source(w.workflow).Save(w.t.Context(), checkpoint.Source{Batch: checkpoint.Batch{LastStart: starts[0].Add(-time.Second)}}))
	return starts
}

func reports(at time.Time) (a, b string) {
	return at.Format("REPORT_A_20060102.csv"), at.Format("REPORT_B_20060102.csv")
}

func (w *world) wantParked() {
	w.t.Helper()
	rig.Await(w.t, "the connection to close", func() bool { return w.link.Open() == 0 })
	connections := w.partner.Accepted()
	time.Sleep(500 * time.Millisecond) // ten polls' time, for one that must not come
	want(w.t, "connections", []int{w.partner.Accepted()}, connections)
}

func TestNightlySetSurvivesAKillAndThenParks(t *testing.T) {
	w := newWorld(t, nightly)
	start := w.missStarts(1)[0]
	a, b := reports(start)
	old, _ := reports(start.AddDate(0, 0, -1))
	w.put(3, a, old, "other.csv")
	p := w.run()
	w.notice(wire.FileCompleted, 1)
	p.Kill()
	w.run()
	w.put(3, b)
	done := w.notice(wire.BatchCompleted, 1)
	want(t, "the run's files", done.Files, wire.Path(a), wire.Path(b))
	w.wantParked()
	var events []string
	for _, m := range w.nats.Messages("files.reports") {
		events = append(events, m.Header.Get(wire.FilePath)+m.Header.Get(wire.FileRecord))
		want(t, "an event's run", []string{m.Header.Get(wire.FileBatch)}, done.Batch)
	}
	want(t, "events", events, a+"1", a+"2", a+"3", b+"1", b+"2", b+"3")
}

func TestTheVeryFirstStartWaitsForTheSchedule(t *testing.T) {
	w := newWorld(t, nightly)
	w.batch["schedule"] = fmt.Sprintf("0 %d * * *", (time.Now().UTC().Hour()+12)%24) // so that it is not about to fire
	ready := w.serveHealth()
	w.run()
	ready(http.StatusOK)
	w.wantParked()
	want(t, "connections", []int{w.partner.Accepted()}, 0)
}

func TestTheScheduleWakesTheSourceInItsZone(t *testing.T) {
	w := newWorld(t, nightly)
	// It fires in this hour and the next of a zone that is far from UTC, and so in no hour of most others.
	zone, err := time.LoadLocation("Pacific/Kiritimati")
	check(t, err)
	hour := time.Now().In(zone).Hour()
	w.batch["schedule"], w.batch["timezone"] = fmt.Sprintf("0/2 * %d,%d 1/1 * ? *", hour, (hour+1)%24), zone.String()
	w.batch["expect"] = []string{"${date:now:Z}.csv"}
	w.put(1, "+1400.csv", "+0000.csv")
	w.run()
	first := w.notice(wire.BatchCompleted, 1)
	w.put(2, "+1400.csv")
	if second := w.notice(wire.BatchCompleted, 2); second.Batch == first.Batch {
		t.Errorf("both runs are %s", first.Batch)
	}
	w.wantDelivered("+1400.csv", "+1400.csv")
}

func TestALateSetIsOverdueOnceAndStillTaken(t *testing.T) {
	w := newWorld(t, nightly)
	a, b := reports(w.missStarts(1)[0])
	w.batch["deadline"] = "1ms"
	ready := w.serveHealth()
	p := w.run()
	want(t, "missing", w.notice(wire.BatchOverdue, 1).Missing, wire.Path(a), wire.Path(b))
	ready(http.StatusServiceUnavailable)
	want(t, "exit status", []int{p.Stop()}, 0)
	w.run()
	w.put(1, a, b)
	w.notice(wire.BatchCompleted, 1)
	ready(http.StatusOK)
	want(t, "overdue notices", []int{len(w.notices("", wire.BatchOverdue))}, 1)
}

func TestAMissedDayDoesNotStopTheFeed(t *testing.T) {
	w := newWorld(t, nightly)
	starts := w.missStarts(3)
	a1, b1 := reports(starts[0])
	a2, b2 := reports(starts[1])
	a3, b3 := reports(starts[2])
	w.put(1, a1, b1, a2, a3)
	w.run()
	want(t, "the first day", w.notice(wire.BatchCompleted, 1).Files, wire.Path(a1), wire.Path(b1))
	want(t, "the second day lacks", w.notice(wire.BatchFailed, 1).Missing, wire.Path(b2))
	w.put(1, b2)
	w.put(1, b3)
	want(t, "the third day", w.notice(wire.BatchCompleted, 2).Files, wire.Path(a3), wire.Path(b3))
	w.wantParked()
	w.wantDelivered(a1, b1, a2, b2, a3, b3)
}
