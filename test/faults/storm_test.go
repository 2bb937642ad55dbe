//go:build unix

package faults

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/test/rig"
)

// fault is something that goes wrong while the pipe works on what feed puts into it.
type fault struct {
	name    string
	inflict func(p *pipe, feed func())
}

// atAnyStep makes a fault strike at a step of chance.
func atAnyStep(inflict func(*pipe, *hit)) func(*pipe, func()) {
	return func(p *pipe, feed func()) {
		steps := slices.DeleteFunc(slices.Clone(allSteps), func(s step) bool {
			return !p.has(s) || recoverySteps[s] != "" || s == progress
		})
		s, skip := steps[p.random.IntN(len(steps))], p.random.IntN(2)
		// Most of the time goes by between two events.
		if p.random.IntN(3) == 0 && p.has(event) {
			s, skip = event, p.random.IntN(p.rotate/2)
		}
		p.doing += " at " + string(s)
		inflict(p, p.catch(s, skip, feed))
	}
}

func (l layout) faults() []fault {
	faults := []fault{
		{"killed", atAnyStep((*pipe).kill)},
		{"killed before a request", atAnyStep(func(_ *pipe, h *hit) {
			h.instance.Kill()
			h.release(cut)
			h.instance.start()
		})},
		{"stopped", atAnyStep((*pipe).restart)},
		{"paused", atAnyStep((*pipe).nap)},
		{"answer lost", atAnyStep((*pipe).loseAnswer)},
		{"link cut", atAnyStep(func(_ *pipe, h *hit) { h.release(cut) })},
		{"link frozen", atAnyStep(func(_ *pipe, h *hit) { h.release(freeze) })},
		{"link slow", atAnyStep((*pipe).slowDown)},
		{"disk full", (*pipe).fillDisk},
	}
	if !l.crowded {
		faults = append(faults, fault{"stream full", (*pipe).fillStream})
	}
	if l.cluster {
		return append(faults, fault{"stream leader killed", atAnyStep((*pipe).killLeader)}, fault{"stream leader steps down", atAnyStep((*pipe).stepDown)})
	}
	return append(faults, fault{"broker killed", atAnyStep(func(p *pipe, h *hit) {
		h.release(pass)
		p.broker.Nodes[0].Restart()
	})})
}

func (p *pipe) restart(h *hit) {
	h.release(pass)
	if status := h.instance.Stop(); status != 0 {
		p.t.Fatalf("a clean stop exits with %d", status)
	}
	h.instance.start()
}

// nap pauses an instance for about as long as its lease lasts, so that it wakes in the midst of a takeover.
func (p *pipe) nap(h *hit) {
	h.instance.Pause()
	time.Sleep(p.lease*3/4 + time.Duration(p.random.Int64N(int64(p.lease*3/4))))
	h.release(pass)
	h.instance.Resume()
}

func (p *pipe) slowDown(h *hit) {
	h.instance.lag.Store(p.random.Int64N(int64(p.lease / 2)))
	h.release(pass)
	time.Sleep(p.lease)
	h.instance.lag.Store(0)
}

func (p *pipe) fillDisk(feed func()) {
	full := func(on bool) {
		for _, in := range p.instances {
			in.sftp.FullDisk(on)
		}
	}
	h := p.catch(write, 0, feed)
	full(true)
	// The next file is one that takes the place of the one that has failed.
	p.catch(create, 0, func() { h.release(pass) }).release(pass)
	full(false)
}

func (p *pipe) fillStream(feed func()) {
	p.settle()
	config := p.streamConfig()
	config.MaxMsgs = int64(p.state(streamName).State.Msgs) + 1 + p.random.Int64N(int64(p.rotate)/2)
	if p.cluster && p.old {
		config.MaxMsgs += (config.MaxMsgs - 1) / 9 // the tenth that the source leaves free
		p.fillOldCluster(config, feed)
		return
	}
	p.configure(config)
	feed()
	p.await("the stream to fill", func() bool { return int64(p.state(streamName).State.Msgs) == config.MaxMsgs })
	p.catch(firstEvent, 1, func() {}).release(pass)
	p.configure(p.streamConfig())
}

func (p *pipe) killLeader(h *hit) {
	stream := []string{streamName, "KV_sftpipe"}[p.random.IntN(2)]
	leader := p.state(stream).Cluster.Leader
	node := p.broker.Nodes[slices.IndexFunc(p.broker.Nodes, func(n *rig.Node) bool { return n.Name == leader })]
	h.release(pass)
	node.Kill()
	p.await("another leader", func() bool { return p.state(stream).Cluster.Leader != leader })
	node.Restart()
	// A second loss before then would be more than three nodes can bear.
	for _, name := range []string{streamName, "KV_sftpipe", "SFTPIPE_REJECTS", "SFTPIPE_NOTICES"} {
		p.await("the node to catch up", func() bool {
			return !slices.ContainsFunc(p.state(name).Cluster.Replicas, func(r *jetstream.PeerInfo) bool { return !r.Current })
		})
	}
}

func (p *pipe) stepDown(h *hit) {
	h.release(pass)
	p.retry("the leader to step down", func() error {
		_, err := p.broker.JS.Conn().Request("$JS.API.STREAM.LEADER.STEPDOWN."+streamName, nil, 2*time.Second)
		return err
	})
}

// TestStorm lets one fault follow another, also while the last is still being recovered from.
func TestStorm(t *testing.T) {
	t.Parallel()
	var allFaults, allEvents atomic.Int64
	t.Cleanup(func() { t.Logf("in all: %d faults, %d events", allFaults.Load(), allEvents.Load()) })
	for name, c := range map[string]struct {
		layout
		// The soak has this many rounds of every fault, and feeds this many records for each fault.
		rounds, records int
	}{
		"fast ingest":             {layout{}, 7, 60_000},
		"three files abreast":     {layout{abreast: 3}, 7, 40_000},
		"no fast ingest":          {layout{chained: true, abreast: 3}, 6, 5_000},
		"old server":              {layout{old: true}, 6, 10_000},
		"crowded":                 {layout{crowded: true}, 6, 15_000},
		"crowded, old server":     {layout{crowded: true, old: true}, 3, 1_000},
		"distributed":             {layout{distribute: true}, 7, 20_000},
		"cluster":                 {layout{cluster: true}, 4, 8_000},
		"cluster, no fast ingest": {layout{cluster: true, chained: true}, 1, 60},
		"cluster, atomic batches": {layout{cluster: true, chained: true, atomic: true}, 2, 8_000},
		"cluster, old server":     {layout{cluster: true, old: true}, 1, 60},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if !*soak {
				c.rounds, c.records = 1, min(c.records, 1_000)
			}
			c.rotate = c.records / 2 // so that every feeding fills a file of the sink
			p := newPipe(t, c.layout)
			feed := func() {
				p.put(c.records / 2)
				for range 3 {
					p.put(1 + p.random.IntN(c.records/3))
				}
			}
			feed()
			p.settle()
			for range c.rounds {
				faults := c.faults()
				for i, j := range p.random.Perm(len(faults)) {
					p.doing = faults[j].name
					faults[j].inflict(p, feed)
					if allFaults.Add(1); i%4 == 3 {
						p.settle()
					}
				}
				p.settle()
				p.purgeWhatIsWritten()
			}
			p.finish()
			allEvents.Add(int64(p.events))
			t.Logf("%d events in %d files, written to %d files, through %d faults", p.events, p.lastFile, p.outputs, c.rounds*len(c.faults()))
		})
	}
}

func (p *pipe) purgeWhatIsWritten() {
	if p.crowded {
		return // the sink would rightly tell of a gap
	}
	p.retry("the stream to be purged", func() error {
		stream, err := p.broker.JS.Stream(p.t.Context(), streamName)
		if err != nil {
			return err
		}
		return stream.Purge(p.t.Context(), jetstream.WithPurgeSequence(p.read[streamName]+1))
	})
}
