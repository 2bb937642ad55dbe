//go:build unix

package faults

import (
	"flag"
	"fmt"
	"math"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// storm is a drawn configuration, and how much it must go through.
type storm struct {
	name, description string
	layout
	records int // that are fed for each fault
	// It ends once it has had both.
	faults, events int
}

// totals are what storms have gone through, and how they have ended.
type totals struct{ faults, events, repeats, passed, failed atomic.Int64 }

const (
	shortFaults = 6 // in each storm of the short round

	// The soak's small storms give it its faults, and the large ones its events.
	wantedFaults = 2_000
	wantedEvents = 50_000_000
	soakPasses   = 7  // over all kinds of broker
	soakFaults   = 24 // in each small storm
	largeStorms  = 16
	largeEvents  = 3_100_000
	largeFeed    = 200_000
	largeAtOnce  = 2
)

// drawStorms depends on the seed alone, so that -run repeats any one storm.
func drawStorms(t *testing.T) (small, large []storm) {
	smallCount, largeCount, faults := len(brokerKinds), 0, shortFaults
	if *soak {
		smallCount = int(math.Ceil(*scale * soakPasses * float64(len(brokerKinds))))
		largeCount = int(math.Ceil(*scale * largeStorms))
		faults = soakFaults
	}
	smallDealer, largeDealer := newDealer(randomFrom(t.Name())), newDealer(randomFrom(t.Name()+" large"))
	for i := range smallCount {
		kind := brokerKinds[i%len(brokerKinds)]
		s := storm{name: fmt.Sprintf("%02d %s", i+1, kind.name), records: kind.records, faults: faults}
		s.layout, s.description = smallDealer.draw(kind.layout, true)
		small = append(small, s)
	}
	for i := range largeCount {
		s := storm{name: fmt.Sprintf("large %02d", i+1), records: largeFeed, events: largeEvents}
		s.layout, s.description = largeDealer.draw(layout{}, false)
		large = append(large, s)
	}
	return small, large
}

// TestStorm lets one fault follow another, also while the last is still being recovered from.
func TestStorm(t *testing.T) {
	t.Parallel()
	began := time.Now()
	small, large := drawStorms(t)
	smallAtOnce, err := strconv.Atoi(flag.Lookup("test.parallel").Value.String())
	check(t, err)
	var all totals
	var running sync.WaitGroup
	running.Go(func() { runStorms(t, small, smallAtOnce, &all) })
	running.Go(func() { runStorms(t, large, largeAtOnce, &all) })
	running.Wait()

	faults, events := all.faults.Load(), all.events.Load()
	fmt.Printf("seed %d: %d storms passed and %d failed in %s. Those that passed had %d faults over %d events, "+
		"and %d repeats since a checkpoint on streams that events leave\n",
		*seed, all.passed.Load(), all.failed.Load(), time.Since(began).Round(time.Second), faults, events, all.repeats.Load())
	ranAll := int(all.passed.Load()) == len(small)+len(large)
	if *soak && *scale == 1 && ranAll && (faults < wantedFaults || events < wantedEvents) {
		t.Errorf("a soak is at least %d faults over %d events", wantedFaults, wantedEvents)
	}
}

func runStorms(t *testing.T, storms []storm, atOnce int, all *totals) {
	var running sync.WaitGroup
	places := make(chan struct{}, atOnce)
	for _, s := range storms {
		places <- struct{}{}
		running.Go(func() {
			defer func() { <-places }()
			if !t.Run(s.name, func(t *testing.T) { s.run(t, all) }) {
				all.failed.Add(1)
			}
		})
	}
	running.Wait()
}

func (s storm) run(t *testing.T, all *totals) {
	s.rotate = s.records / 2 // so that every feeding fills a file of the sink
	s.lease = *stormLease
	p := newPipe(t, s.layout)
	config, err := os.ReadFile(p.instances[0].config)
	check(t, err)
	t.Logf("%s:%s", s.description, config)
	feed := func() {
		p.put(s.records / 2)
		for range 3 {
			p.put(1 + p.random.IntN(s.records/3))
		}
	}
	feed()
	p.settle()

	faults := newDeck(p.random, s.layout.faults()...)
	var inflicted []string
	defer func() { t.Logf("the faults were %q", inflicted) }()
	for len(inflicted) < s.faults || p.events < s.events {
		fault := faults.deal()
		if s.uploadsPause && len(inflicted) == 0 {
			fault = pausedUpload // a short storm would seldom come to it
		}
		p.doing = fault.name
		fault.inflict(p, feed)
		inflicted = append(inflicted, p.doing)
		if len(inflicted)%4 == 0 {
			p.settle()
			p.purgeWhatIsWritten()
		}
	}
	p.finish()

	t.Logf("%d events in %d files, written to %d files, through %d faults", p.events, p.lastFile, p.outputs, len(inflicted))
	if !t.Failed() {
		all.passed.Add(1)
		all.faults.Add(int64(len(inflicted)))
		all.events.Add(int64(p.events))
		all.repeats.Add(int64(p.repeats))
	}
}
