//go:build unix

package recipes

import (
	"strconv"
	"testing"

	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/rig"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

const (
	dependent = "Dependent files"
	// manyRows make a file of 6 MB, which is more than the source reads ahead.
	manyRows = 30_000
)

// wantOrder checks that the stream has each file's rows once, and none before the last row of a file that it needs.
func (w *world) wantOrder(rows map[string]int) {
	w.t.Helper()
	needs := map[string][]string{"orders.csv": {"customers.csv", "products.csv"}, "lines.csv": {"orders.csv"}}
	seen := map[string]int{}
	for _, m := range w.nats.Messages("shop.*") {
		name := m.Header.Get(wire.FilePath)
		if seen[name]++; m.Header.Get(wire.FileRecord) != strconv.Itoa(seen[name]) {
			w.t.Fatalf("event %d of %s is its record %s", seen[name], name, m.Header.Get(wire.FileRecord))
		}
		for _, need := range needs[name] {
			if seen[need] != rows[need] {
				w.t.Fatalf("%s began after %d of the %d rows of %s", name, seen[need], rows[need], need)
			}
		}
	}
	want(w.t, "rows", []map[string]int{seen}, rows)
}

func (w *world) awaitEvents(subject string) {
	w.t.Helper()
	rig.Await(w.t, "an event on "+subject, func() bool {
		name, err := w.nats.JS.StreamNameBySubject(w.t.Context(), subject)
		if err != nil {
			return false
		}
		stream, err := w.nats.JS.Stream(w.t.Context(), name)
		if err == nil {
			_, err = stream.GetLastMsgForSubject(w.t.Context(), subject)
		}
		return err == nil
	})
}

func TestDependentsWaitAcrossPollsAndRuns(t *testing.T) {
	w := newWorld(t, dependent)
	w.run()
	w.put(2, "lines.csv", "orders.csv", "products.csv", "stock.csv", "other.csv")
	w.notice(wire.FileCompleted, 2)
	w.awaitPolls()
	w.wantDelivered("products.csv", "stock.csv")
	wantWords(t, w.exits(w.command("", "check"), 0), "waits for customers.csv")
	wantWords(t, w.exits(w.command("", "status"), 0), "customers.csv")
	w.put(2, "customers.csv")
	w.notice(wire.BatchCompleted, 1)
	w.wantOrder(map[string]int{"customers.csv": 2, "products.csv": 2, "orders.csv": 2, "lines.csv": 2, "stock.csv": 2})

	rig.Await(t, "the files to be moved", func() bool { return len(w.partner.Files("outbox/.done")) == 5 })
	w.put(2, "orders.csv", "stock.csv")
	w.notice(wire.FileCompleted, 6)
	w.awaitPolls()
	want(t, "the next run's files", w.delivered()[5:], "stock.csv")
}

// The instance that reads customers.csv is stopped in the middle of it, and so is the next in the middle of orders.csv.
func TestOrderOutlastsItsInstances(t *testing.T) {
	for _, fate := range []string{"killed and restarted", "killed beside another", "paused beside another"} {
		t.Run(fate, func(t *testing.T) {
			w := newWorld(t, dependent)
			w.put(manyRows, "customers.csv", "orders.csv")
			w.put(2, "products.csv", "lines.csv", "stock.csv")
			reached, release := stall(t, w.partner, sftptest.Read, "customers.csv", 5<<20)
			leader := w.run()
			for _, file := range []string{"customers", "orders"} {
				reached()
				w.awaitEvents("shop." + file)
				var next *rig.Process
				if fate != "killed and restarted" {
					ready := w.serveHealth()
					next = w.run()
					ready(200)
				}
				releaseThis := release
				if file == "customers" {
					reached, release = stall(t, w.partner, sftptest.Read, "orders.csv", 5<<20)
				}
				if fate == "paused beside another" {
					reads := w.partner.Requests(sftptest.Open)
					leader.Pause()
					rig.Await(t, "the other instance to take over", func() bool { return w.partner.Requests(sftptest.Open) > reads })
					releaseThis()
					leader.Resume()
					if file == "customers" { // it has had its chance to do harm, and must not be the next to take over
						reached()
						leader.Kill()
					}
				} else if leader.Kill(); next == nil {
					next = w.run()
				}
				leader = next
			}
			w.notice(wire.BatchCompleted, 1)
			w.wantOrder(map[string]int{"customers.csv": manyRows, "orders.csv": manyRows, "products.csv": 2, "lines.csv": 2, "stock.csv": 2})
		})
	}
}

func (w *world) putBrokenCustomers() {
	w.partner.Put("outbox/customers.csv", []byte("id,note\n1,\"never closed\n"))
	w.put(2, "products.csv", "orders.csv", "lines.csv", "stock.csv")
}

func TestAFailedFileHoldsItsDependentsAndNoOthers(t *testing.T) {
	w := newWorld(t, dependent)
	w.putBrokenCustomers()
	wantWords(t, w.once(1), "customers.csv", "line 2")
	w.wantDelivered("products.csv", "stock.csv")
	w.put(2, "customers.csv")
	w.once(0)
	w.notice(wire.BatchCompleted, 1)
	w.wantOrder(map[string]int{"customers.csv": 2, "products.csv": 2, "orders.csv": 2, "lines.csv": 2, "stock.csv": 2})
}

func TestOnFailureContinue(t *testing.T) {
	w := newWorld(t, dependent)
	w.batch["onFailure"] = "continue"
	w.putBrokenCustomers()
	w.once(1)
	want(t, "missing", w.notice(wire.BatchFailed, 1).Missing, "customers.csv")
	w.wantOrder(map[string]int{"products.csv": 2, "orders.csv": 2, "lines.csv": 2, "stock.csv": 2})
}

func TestACycleIsShownAsAPath(t *testing.T) {
	w := newWorld(t, dependent)
	w.batch["dependsOn"].(options)["customers.csv"] = []string{"lines.csv"}
	wantWords(t, w.once(2), "customers.csv -> lines.csv -> orders.csv -> customers.csv")
}
