package web

import (
	"slices"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/health"
)

func TestThroughputMovesWithTheClock(t *testing.T) {
	board, start := &health.Board{}, time.Unix(1_800_000_000, 0)
	history := newThroughput(func() []sftpipe.Status {
		return []sftpipe.Status{{Workflow: config.Workflow{Name: "orders"}, Report: board.Report()}}
	})
	for _, step := range []struct {
		after        time.Duration
		events       int64
		minutes, day []int64 // the last counts
	}{
		{0, 5, []int64{0, 0, 5}, []int64{0, 5}},
		{9 * time.Second, 1, []int64{0, 0, 6}, []int64{0, 6}},
		{20 * time.Second, 2, []int64{6, 0, 2}, []int64{0, 8}},
		{0, 1, []int64{6, 0, 3}, []int64{0, 9}}, // the clock was set back
		{20 * time.Minute, 4, []int64{0, 0, 4}, []int64{9, 4}},
		{1000 * time.Hour, 0, make([]int64, 60), make([]int64, 72)},
	} {
		board.Add(health.Counts{Events: step.events})
		history.sample(start.Add(step.after))
		for i, want := range [][]int64{step.minutes, step.day} {
			if counts := history.spans[i].Events["orders"]; !slices.Equal(counts[len(counts)-len(want):], want) {
				t.Errorf("after %s: got %v, want it to end in %v", step.after, counts, want)
			}
		}
	}
}
