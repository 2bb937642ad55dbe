//go:build unix

package faults

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe/test/sftptest"
)

// awaitStandby returns the source's leader, once the other instance has seen it.
func (p *pipe) awaitStandby() (leader, standby *instance) {
	p.await("a leader and a standby", func() bool {
		leader, standby = p.leader("in"), p.instances[0]
		if leader == standby {
			standby = p.instances[1]
		}
		return leader != nil && strings.Contains(standby.Output(), "standing by")
	})
	return leader, standby
}

// Not parallel, since the other tests would take the processors that a takeover needs.
func TestStandbyTakesOverInTime(t *testing.T) {
	p := newPipe(t, layout{noSink: true})
	// A busy machine may hold any one takeover up, so the best of several counts.
	for try := 1; ; try++ {
		leader, _ := p.awaitStandby()
		leader.Kill()
		died := time.Now()
		leader.start()
		h := p.catch(firstEvent, 0, p.feed(shortFile))
		took := time.Since(died)
		h.release(pass)
		p.settle()
		if t.Logf("with a lease of %s, events flowed again after %s", p.lease, took); took <= p.lease+2*time.Second {
			break
		} else if try == 8 {
			t.Fatal("no takeover was in time")
		}
	}
	p.finish()
}

func TestCleanStopHandsOverAtOnce(t *testing.T) {
	t.Parallel()
	p := newPipe(t, layout{lease: time.Hour})
	p.inTurn = true
	p.awaitStandby()
	for _, s := range []step{event, write, event, seal} {
		p.restart(p.reach(s))
		p.settle()
	}
	p.finish()
}

func TestStandbyLeavesTheServerAlone(t *testing.T) {
	t.Parallel()
	p := newPipe(t, layout{lease: time.Hour, noSink: true})
	_, standby := p.awaitStandby()
	p.finish()
	if n := standby.sftp.Requests(sftptest.Open); n > 0 {
		t.Errorf("the standby has opened %d files", n)
	}
}

func TestInstancesShareFilesAndFinishThoseOfTheDead(t *testing.T) {
	t.Parallel()
	for name, l := range map[string]layout{"fast ingest": {distribute: true}, "no fast ingest": {distribute: true, chained: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPipe(t, l)
			// While one instance is held in the midst of a file, the others take what comes.
			h := p.reach(readOn)
			var later []*file
			for range 30 {
				later = append(later, p.put(100))
			}
			p.await("another instance to take a file", func() bool {
				return slices.ContainsFunc(later, func(f *file) bool { return !p.disk.Has("in/" + f.name) })
			})
			h.release(pass)
			p.settle()
			for _, s := range []step{event, renameRead} {
				h = p.reach(s)
				h.instance.Kill()
				h.release(loseAnswer)
				p.instances = slices.DeleteFunc(p.instances, func(in *instance) bool { return in == h.instance })
				p.settle()
			}
			p.finish()
		})
	}
}

func TestEventLandsBetweenARecoveryAndTheNextEvent(t *testing.T) {
	t.Parallel()
	for name, l := range map[string]layout{"fast ingest": {}, "no fast ingest": {chained: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPipe(t, l)
			late := p.reach(firstEvent)
			late.instance.Pause()
			recovered := p.catch(list, 0, func() {})
			for recovered.instance == late.instance {
				recovered = p.catch(list, 0, func() { recovered.release(pass) })
			}
			late.release(pass)
			p.await("the stream to move", func() bool { return p.state(streamName).State.LastSeq > 0 })
			time.Sleep(5 * p.streamConfig().Duplicates)
			recovered.release(pass)
			p.settle()
			late.instance.Resume()
			p.finish()
		})
	}
}

// Where an event had to go unguarded, its successor's copy must have the same id, also in the midst of a batch.
func TestEachFileBeginsWithAnID(t *testing.T) {
	t.Parallel()
	p := newPipe(t, calm)
	h := p.catch(list, 0, func() {})
	p.put(5)
	second := p.put(5)
	h.release(pass)
	p.settle()
	stream, err := p.broker.JS.Stream(t.Context(), streamName)
	check(t, err)
	m, err := stream.GetMsg(t.Context(), p.read[streamName]-4) // a slow start makes catch feed a file first
	if check(t, err); m.Header.Get("Nats-Msg-Id") != second.delivery+"-1" {
		t.Errorf("the second file begins with %v", m.Header)
	}
}
