package health

import (
	"fmt"
	"slices"
	"sync"
	"testing"
)

func TestAProblemLastsUntilItsTopicIsCleared(t *testing.T) {
	var b Board
	if b.Clear("server") || !b.Stuck("server", "refused") || b.Stuck("server", "refused") || !b.Stuck("server", "timed out") {
		t.Error("only a reason that has changed is new")
	}
	b.Stuck(Ended, "timed out")
	b.Stuck("batch", "overdue")
	if got := b.Report().Problems; !slices.Equal(got, []string{"overdue", "timed out"}) {
		t.Errorf("got %q", got)
	}
	if !b.Clear("batch") || !b.Clear("server") || !slices.Equal(b.Report().Problems, []string{"timed out"}) {
		t.Errorf("got %q", b.Report().Problems)
	}
}

func TestAStandbyKeepsOnlyItsCounts(t *testing.T) {
	var b Board
	counts := Counts{1, 2, 3, 4, 5}
	b.Add(counts)
	b.CountReconnects(func() int64 { return 6 })
	b.SetLeading(true)
	b.SetBacklog(Backlog{Waiting: 7})
	b.SetLag(8)
	b.SetOverdue(9)
	b.Stuck("server", "refused")
	if r := b.Report(); !r.Leading || r.Backlog.Waiting != 7 || r.Lag != 8 || r.Overdue != 9 {
		t.Errorf("got %+v", r)
	}
	b.Reset()
	if got, want := fmt.Sprint(b.Report()), fmt.Sprint(Report{Counts: counts, Reconnects: 6}); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTransfersAreSortedBoundedAndCopied(t *testing.T) {
	var b Board
	var meters []*Meter
	for i := 2 * maxTransfers; i > 0; i-- {
		meters = append(meters, b.Begin(fmt.Sprintf("%02d.csv", i), 100))
	}
	first := meters[len(meters)-1]
	first.Bytes.Store(40)
	first.Records.Store(4)
	r := b.Report()
	first.Bytes.Store(50)
	if len(r.Transfers) != maxTransfers || r.Transfers[0] != (Transfer{"01.csv", 100, 40, 4}) {
		t.Errorf("got %v", r.Transfers)
	}
	for _, m := range meters {
		m.Close()
	}
	if got := b.Report().Transfers; len(got) > 0 {
		t.Errorf("%v are left", got)
	}
}

func TestNoCountIsLostBetweenGoroutines(t *testing.T) {
	var b Board
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			for range 100 {
				m := b.Begin("a.csv", 1)
				b.Add(Counts{1, 2, 3, 4, 5})
				b.Report()
				m.Close()
			}
		})
	}
	writers.Wait()
	if got := b.Report().Counts; got != (Counts{800, 1600, 2400, 3200, 4000}) {
		t.Errorf("got %+v", got)
	}
}
