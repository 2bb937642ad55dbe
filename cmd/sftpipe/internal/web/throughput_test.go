package web

import (
	"slices"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/history"
	"github.com/sftpipe/sftpipe/internal/wire"
)

func TestThroughputMovesWithTheClock(t *testing.T) {
	counts, start := newThroughput(), time.Unix(1_800_000_000, 0)
	for _, step := range []struct {
		after        time.Duration
		workflow     string
		delivery     string
		events       int64
		minutes, day []int64 // the last counts
	}{
		{0, "orders", "a", 5, []int64{0, 0, 5}, []int64{0, 5}},
		{9 * time.Second, "old-name", "b", 1, []int64{0, 0, 6}, []int64{0, 6}},
		{20 * time.Second, "orders", "a", 7, []int64{6, 0, 2}, []int64{0, 8}}, // the delivery has resumed
		{0, "orders", "c", 1, []int64{6, 0, 3}, []int64{0, 9}},                // the clock was set back
		{20 * time.Minute, "orders", "", 4, []int64{0, 0, 4}, []int64{9, 4}},
		{1000 * time.Hour, "stranger", "", 3, make([]int64, 60), make([]int64, 72)},
	} {
		now := start.Add(step.after)
		counts.advance(now)
		counts.add(wire.Notice{Workflow: step.workflow, Time: now, File: &wire.File{Delivery: step.delivery, Records: step.events}})
		charts := counts.copyFor(history.Workflows{"orders": "orders", "old-name": "orders"})
		for i, want := range [][]int64{step.minutes, step.day} {
			if got := charts[i].Events["orders"]; !slices.Equal(got[len(got)-len(want):], want) {
				t.Errorf("after %s: got %v, want it to end in %v", step.after, got, want)
			}
		}
	}
}
