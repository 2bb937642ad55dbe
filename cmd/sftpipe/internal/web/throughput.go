package web

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/history"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// deliveriesKept is how many deliveries are remembered at least, so that a second notice of one adds only what is new.
const deliveriesKept = 10_000

var errNoBroker = errors.New("there is no connection to the broker")

// chart is the events of each workflow over a span of time.
type chart struct {
	// Step is the seconds that one count covers. The last is still growing, and ends at End.
	Step   int64              `json:"step"`
	End    time.Time          `json:"end"`
	Events map[string][]int64 `json:"events"`

	length int64
}

// throughput counts the events in the notices of the last day, so it covers all instances and outlasts a restart.
// It is not safe for concurrent use.
type throughput struct {
	charts []chart // the longest last, by the names in the notices
	// marks are the sequences up to which notices are counted.
	marks map[streamID]uint64
	// counted and countedEarlier have the events counted of each recent delivery.
	counted, countedEarlier map[string]int64
}

type streamID struct {
	name    string
	created int64
}

func newThroughput() *throughput {
	return &throughput{marks: map[streamID]uint64{}, counted: map[string]int64{}, charts: []chart{
		{Step: 10, length: 60, Events: map[string][]int64{}},
		{Step: 20 * 60, length: 72, Events: map[string][]int64{}},
	}}
}

// read counts the new notices, and returns a copy of the charts with every configured workflow.
func (t *throughput) read(ctx context.Context, client *sftpipe.Client) ([]chart, error) {
	if client == nil || client.Broker.Connected().Err() != nil {
		return nil, errNoBroker
	}
	workflows, err := history.ReadWorkflows(ctx, client)
	if err != nil {
		return nil, err
	}
	streams, err := client.Broker.Overlapping(ctx, wire.NoticeSubjects)
	if err != nil {
		return nil, err
	}
	t.advance(time.Now())
	for _, stream := range streams {
		if err := t.readStream(ctx, stream); err != nil {
			return nil, err
		}
	}
	return t.copyFor(workflows), nil
}

func (t *throughput) readStream(ctx context.Context, stream *broker.Stream) (err error) {
	id := streamID{stream.Name(), stream.Info.Created.UnixNano()}
	if stream.Info.State.LastSeq-t.marks[id] > deliveriesKept { // many may be too old to count
		before, err := stream.Before(ctx, wire.NoticeSubjects, t.charts[len(t.charts)-1].start())
		if err != nil {
			return err
		}
		t.marks[id] = max(t.marks[id], before)
	}
	return stream.Scan(ctx, wire.NoticeSubjects, t.marks[id], func(m *broker.Stored) {
		t.marks[id] = m.Sequence
		if n, ok := history.ParseNotice(m); ok && n.File != nil && n.Kind != wire.FileRewritten {
			t.add(n)
		}
	})
}

// add counts a file's events at the time of its notice.
func (t *throughput) add(n wire.Notice) {
	events := n.Records
	if n.Delivery != "" {
		delivery := n.Workflow + " " + n.Delivery
		events -= min(events, max(t.counted[delivery], t.countedEarlier[delivery]))
		if len(t.counted) >= deliveriesKept {
			t.countedEarlier = t.counted
			t.counted = map[string]int64{}
		}
		t.counted[delivery] = max(t.counted[delivery], n.Records)
	}
	for _, c := range t.charts {
		if n.Time.Before(c.start()) {
			continue
		}
		if c.Events[n.Workflow] == nil {
			c.Events[n.Workflow] = make([]int64, c.length)
		}
		i := (n.Time.Unix() - c.start().Unix()) / c.Step
		c.Events[n.Workflow][min(i, c.length-1)] += events // another machine's clock may be ahead
	}
}

func (c chart) start() time.Time { return c.End.Add(-time.Duration(c.Step*c.length) * time.Second) }

// advance moves the counts along until the last one covers now. If the clock is set back, they stay where they are.
func (t *throughput) advance(now time.Time) {
	for i := range t.charts {
		c := &t.charts[i]
		end := (now.Unix()/c.Step + 1) * c.Step
		steps := min(max(0, (end-c.End.Unix())/c.Step), c.length)
		c.End = time.Unix(end, 0)
		for _, counts := range c.Events {
			kept := copy(counts, counts[steps:])
			clear(counts[kept:])
		}
		maps.DeleteFunc(c.Events, func(_ string, counts []int64) bool { return slices.Max(counts) == 0 })
	}
}

func (t *throughput) copyFor(workflows history.Workflows) []chart {
	charts := slices.Clone(t.charts)
	for i, c := range t.charts {
		events := map[string][]int64{}
		for stored, present := range workflows {
			if events[present] == nil {
				events[present] = make([]int64, c.length)
			}
			for j, count := range c.Events[stored] {
				events[present][j] += count
			}
		}
		charts[i].Events = events
	}
	return charts
}
