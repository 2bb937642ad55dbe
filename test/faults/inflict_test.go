//go:build unix

package faults

import (
	"os"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/test/rig"
)

// fault is something that goes wrong while the pipe works on what feed puts into it.
type fault struct {
	name    string
	inflict func(p *pipe, feed func())
}

var pausedUpload = fault{"upload paused", (*pipe).pauseUpload}

// atAnyStep makes a fault strike at a step of chance.
func atAnyStep(inflict func(*pipe, *hit)) func(*pipe, func()) {
	return func(p *pipe, feed func()) {
		steps := slices.DeleteFunc(slices.Clone(allSteps), func(s step) bool {
			return !p.has(s) || recoverySteps[s] != "" || s == progress
		})
		s, skip := steps[p.random.IntN(len(steps))], p.random.IntN(2)
		// Most of the time goes by between two events.
		if p.random.IntN(3) == 0 && p.has(event) {
			s, skip = event, p.random.IntN(p.halfAFeed())
		}
		p.doing += " at " + string(s)
		inflict(p, p.catch(s, skip, feed))
	}
}

// halfAFeed is a number of events that a storm's every feeding gives, with room to spare.
func (p *pipe) halfAFeed() int {
	first := file{reading: p.reading, records: p.rotate}
	return max(1, first.totals().Records/2)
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
		{"reloaded on SIGHUP", atAnyStep(func(p *pipe, h *hit) { p.reload(h, true) })},
		{"reloaded from a changed file", atAnyStep(func(p *pipe, h *hit) { p.reload(h, false) })},
	}
	switch l.transport {
	case inProcess:
		faults = append(faults, fault{"disk full", (*pipe).fillDisk})
	case openSSH:
		faults = append(faults, fault{"OpenSSH restarted", atAnyStep(func(p *pipe, h *hit) {
			h.release(pass)
			p.disk.Restart()
		})})
	case localFolder:
	}
	if l.uploadsPause {
		faults = append(faults, pausedUpload)
	}
	if l.eventsLeave() {
		return faults // such a stream does not fill, and a killed broker would lose the copies that the ledger reads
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

// pauseUpload stops an upload after a whole number of blocks, as clients write them, for long enough that the source
// takes the file. An instance may be killed meanwhile. Then the upload resumes through its open handle.
func (p *pipe) pauseUpload(func()) {
	const block = 1024
	p.settle()
	f := p.expect(p.fileName(p.lastFile+1), shortFile+p.random.IntN(shortFile))
	f.paused = true
	content := f.content(0)
	pauseAt := block * min(1+p.random.IntN(len(content)/block+1), (len(content)-1)/block)
	upload, err := os.Create(p.disk.Path("in/" + f.name))
	check(p.t, err)
	defer upload.Close()
	_, err = upload.Write(content[:pauseAt])
	check(p.t, err)
	time.Sleep(300*time.Millisecond + time.Duration(p.random.Int64N(int64(time.Second))))
	kill := p.random.IntN(2) == 0
	if leader := p.leader("in"); leader != nil && kill {
		leader.Kill()
		leader.start()
	}
	_, err = upload.Write(content[pauseAt:])
	check(p.t, err)
	p.settle()
}

func (p *pipe) fillDisk(feed func()) {
	full := func(on bool) {
		for _, in := range p.instances {
			in.sinkSFTP.FullDisk(on)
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
	config.MaxMsgs = int64(p.state(streamName).State.Msgs) + 1 + int64(p.random.IntN(p.halfAFeed()))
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

func (p *pipe) purgeWhatIsWritten() {
	if p.crowded || p.eventsLeave() {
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
