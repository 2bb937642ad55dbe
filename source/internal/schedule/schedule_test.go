package schedule_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/source/internal/discover"
	"github.com/sftpipe/sftpipe/source/internal/schedule"
	"github.com/sftpipe/sftpipe/source/internal/state"
)

var noon = time.Unix(1_700_000_000, 0)

func source(t *testing.T, options string) *config.Source {
	t.Helper()
	cfg, err := config.Parse([]byte(`sources: {s: {url: "sftp://host/in/", username: u, password: p, `+options+`}}`), nil)
	if err != nil {
		t.Fatal(err)
	}
	return cfg.Sources["s"]
}

func candidate(name string, size int64) *discover.Candidate {
	return &discover.Candidate{Seen: checkpoint.Seen{Path: wire.Path(name), Version: checkpoint.Version{Size: size}}}
}

func queueOf(cfg *config.Source, budget *schedule.Budget, count int, size int64) *schedule.Queue {
	q, files := schedule.NewQueue(cfg, budget), make([]*discover.Candidate, count)
	for i := range files {
		files[i] = candidate(fmt.Sprint(i), size)
	}
	q.SetFiles(files)
	return q
}

func startAll(q *schedule.Queue, entries *state.Entries) (started []*discover.Candidate) {
	for c := q.NextFile(entries); c != nil; c = q.NextFile(entries) {
		started = append(started, c)
	}
	return started
}

func TestOrder(t *testing.T) {
	troubled, fresh, waiting, begun := candidate("a", 1), candidate("b", 1), candidate("c", 1), candidate("d", 1)
	troubled.Troubled = true
	waiting.Why = "waits"
	begun.Prior = &checkpoint.File{State: checkpoint.Reading, Stored: checkpoint.Progress{Events: checkpoint.Tally{Last: 1}}}
	last := candidate("e", 1)
	got := schedule.Order(source(t, "sortBy: file:name"), []*discover.Candidate{last, troubled, fresh, waiting, begun}, noon)
	if !slices.Equal(got, []*discover.Candidate{begun, fresh, last, troubled}) {
		t.Errorf("the order is %v", got)
	}
}

func TestHowManyFilesAreFetchedAhead(t *testing.T) {
	for _, c := range []struct {
		options string
		size    int64
		want    int
	}{
		{"", 0, 32},
		{"", 512 << 10, 4},
		{"", 1 << 30, 1},
		{"concurrency: 3", 1 << 30, 3},
		{"distribute: true", 10, 4},
		{"maxRequests: 1, concurrency: 3", 10, 1},
	} {
		q := queueOf(source(t, c.options), &schedule.Budget{}, 500, c.size)
		started := startAll(q, state.NewEntries())
		q.EndTurn(started[0])
		if next := startAll(q, state.NewEntries()); len(started) != c.want || len(next) != 1 {
			t.Errorf("%q, %d bytes: %d started and then %d, want %d and then 1", c.options, c.size, len(started), len(next), c.want)
		}
	}
}

func TestManySmallFilesStartTogether(t *testing.T) {
	q, entries := queueOf(source(t, ""), &schedule.Budget{}, 500, 10), state.NewEntries()
	started := startAll(q, entries)
	got := []int{len(started)}
	for _, file := range started {
		q.EndTurn(file)
		if next := startAll(q, entries); len(next) > 0 {
			got = append(got, len(next))
		}
	}
	if want := []int{256, 128, 116}; !slices.Equal(got, want) {
		t.Errorf("files started in groups of %v, want %v", got, want)
	}
}

func TestSourcesShareABudgetAndNoneIsStarved(t *testing.T) {
	var budget schedule.Budget
	var got []int
	for range 6 {
		got = append(got, len(startAll(queueOf(source(t, ""), &budget, 10, 1<<20), state.NewEntries())))
	}
	if want := []int{2, 2, 2, 2, 1, 1}; !slices.Equal(got, want) {
		t.Errorf("started %v, want %v", got, want)
	}
}

func TestAJobStartsOnlyOnAFreePlaceWhoseEntryIsAsItWasSeen(t *testing.T) {
	q, entries := schedule.NewQueue(source(t, ""), &schedule.Budget{}), state.NewEntries()
	moved := &checkpoint.File{Location: "x", State: checkpoint.Failed}
	entries.Set(moved.Place(), moved)
	entries.Set("changed", &checkpoint.File{})
	q.Lock("locked")
	continuing := candidate("continuing", 1)
	continuing.Earlier = moved
	q.SetFiles([]*discover.Candidate{candidate("changed", 1), candidate("locked", 1), continuing})
	if got := startAll(q, entries); len(got) != 1 || got[0] != continuing {
		t.Fatalf("started %v", got)
	}
	for _, want := range []bool{false, true} {
		q.AddChores(discover.Chore{Kind: discover.Check, Entry: moved})
		if _, started := q.NextChore(entries); started != want {
			t.Errorf("a check of the earlier file started: %t", started)
		}
		q.EndFile(continuing)
	}
}

func TestChecksHoldUpNeitherFilesNorPolls(t *testing.T) {
	q, entries := queueOf(source(t, ""), &schedule.Budget{}, 1, 1), state.NewEntries()
	for i := range 2000 {
		e := &checkpoint.File{Location: wire.Path(fmt.Sprint(i))}
		entries.Set(e.Place(), e)
		q.AddChores(discover.Chore{Kind: discover.Check, Entry: e})
	}
	checks := 0
	for _, ok := q.NextChore(entries); ok; _, ok = q.NextChore(entries) {
		checks++
	}
	q.EndTurn(q.NextFile(entries))
	if checks != 32 || !q.WantsPoll() {
		t.Errorf("%d checks started, and a poll is wanted: %t", checks, q.WantsPoll())
	}
}

func TestBackoff(t *testing.T) {
	b := schedule.Backoff{}
	for i, want := range []time.Duration{0, 0, 2 * time.Minute, 4 * time.Minute, 5 * time.Minute} {
		waits := b.RecordFailure("a", noon, 2, 2*time.Minute)
		if waits != (want > 0) || waits && b.Until("a").Sub(noon) != want {
			t.Errorf("after failure %d it waits until %s, want %s", i+1, b.Until("a"), want)
		}
	}
	b.RecordFailure("gone", noon, 0, 0)
	b.Prune(noon.Add(2*time.Hour), func(place string) bool { return place == "a" })
	if !b.HasFailed("a") || b.HasFailed("gone") {
		t.Errorf("after pruning: %v", b)
	}
}

func TestWhenTheNextPollIs(t *testing.T) {
	fail := func(times int, how schedule.Failure) func(*schedule.Polls) {
		return func(p *schedule.Polls) {
			for range times {
				p.Failed(noon, how)
			}
			p.Request(noon)
		}
	}
	const asked = 10 * time.Second
	for name, c := range map[string]struct {
		after func(*schedule.Polls)
		want  time.Duration
	}{
		"idle":                {func(p *schedule.Polls) { p.Succeeded(noon, false) }, time.Hour},
		"after files":         {func(p *schedule.Polls) { p.Succeeded(noon, true) }, time.Hour + asked},
		"requested":           {func(p *schedule.Polls) { p.Succeeded(noon, false); p.Request(noon.Add(time.Minute)) }, time.Minute},
		"connection lost":     {fail(1, schedule.ConnectionLost), time.Second},
		"no connection":       {fail(3, schedule.NotConnected), 4 * time.Second},
		"long no connection":  {fail(30, schedule.NotConnected), time.Minute},
		"a forbidden listing": {fail(1, schedule.ListingRefused), time.Hour},
	} {
		p := schedule.NewPolls(source(t, "delay: 1h, reconnectDelay: 1s"), noon)
		c.after(p)
		if got := p.Due(noon.Add(asked)).Sub(noon); got != c.want {
			t.Errorf("%s: after %s, want %s", name, got, c.want)
		}
	}
}

func TestOnceKeepsToItsFirstListing(t *testing.T) {
	var once schedule.Once
	horizon := noon.Add(time.Minute)
	once.Narrow([]*discover.Candidate{candidate("ended", 1), candidate("settling", 1)}, horizon)
	once.End("ended")
	left := once.Narrow([]*discover.Candidate{candidate("ended", 1), candidate("later", 1), candidate("settling", 1)}, horizon.Add(time.Hour))
	if len(left) != 1 || left[0].Path != "settling" {
		t.Fatalf("left: %v", left)
	}
	left[0].ReadyAt = horizon
	if at := once.NextPoll(left, time.Time{}); !at.Equal(horizon) || once.IsOver() {
		t.Errorf("the next poll is at %s", at)
	}
	left[0].ReadyAt = horizon.Add(time.Second)
	if once.NextPoll(left, time.Time{}); !once.IsOver() {
		t.Error("it waits beyond its horizon")
	}
}
