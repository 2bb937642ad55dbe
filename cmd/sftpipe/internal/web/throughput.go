package web

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sftpipe/sftpipe"
)

const sampleEvery = time.Second

// chart is the events of this process over a span of time.
type chart struct {
	// Step is the seconds that one count covers. The last is still growing, and ends at End.
	Step   int64              `json:"step"`
	End    time.Time          `json:"end"`
	Events map[string][]int64 `json:"events"`

	length int
}

// throughput remembers the last ten minutes and the last day, so that a page has them when it is opened.
type throughput struct {
	status func() []sftpipe.Status

	mu     sync.Mutex // guards all below
	totals map[string]int64
	spans  []chart
}

func newThroughput(status func() []sftpipe.Status) *throughput {
	return &throughput{status: status, totals: map[string]int64{}, spans: []chart{
		{Step: 10, length: 60, Events: map[string][]int64{}},
		{Step: 20 * 60, length: 72, Events: map[string][]int64{}},
	}}
}

func (t *throughput) run(ctx context.Context) {
	for ticks := time.Tick(sampleEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			t.sample(time.Now())
		}
	}
}

func (t *throughput) sample(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range t.spans {
		t.spans[i].advance(now)
	}
	for _, w := range t.status() {
		total := w.Events
		for _, c := range t.spans {
			if c.Events[w.Name] == nil {
				c.Events[w.Name] = make([]int64, c.length)
			}
			c.Events[w.Name][c.length-1] += max(0, total-t.totals[w.Name]) // a workflow that was removed and added starts at 0
		}
		t.totals[w.Name] = total
	}
}

// advance moves the counts along until the last one covers now. If the clock is set back, they stay where they are.
func (c *chart) advance(now time.Time) {
	end := (now.Unix()/c.Step + 1) * c.Step
	steps := max(0, (end-c.End.Unix())/c.Step)
	c.End = time.Unix(end, 0)
	for _, counts := range c.Events {
		kept := copy(counts, counts[min(steps, int64(len(counts))):])
		clear(counts[kept:])
	}
}

// charts returns a copy that is up to date.
func (t *throughput) charts() []chart {
	t.sample(time.Now())
	t.mu.Lock()
	defer t.mu.Unlock()
	charts := slices.Clone(t.spans)
	for i, c := range t.spans {
		charts[i].Events = make(map[string][]int64, len(c.Events))
		for name, counts := range c.Events {
			charts[i].Events[name] = slices.Clone(counts)
		}
	}
	return charts
}
