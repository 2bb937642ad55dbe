//go:build unix

package faults

import (
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

var (
	sourceSteps = []step{
		takeLease, list, claim, openFile, readOn, firstEvent, event, commit, progress, reject, completed, published,
		done, renameRead, taken, deleteRead, blank, forget, fence, readBack,
	}
	sinkSteps = []step{
		listOpen, create, write, closeWritten, seal, renameWritten, mark, written, finish, acknowledge,
		removeOpen, deleteConsumer, createConsumer,
	}
	allSteps = slices.Concat(sourceSteps, sinkSteps)
	// recoverySteps are reached only after a death, at the step given here.
	recoverySteps = map[step]step{fence: event, readBack: event, removeOpen: write, deleteConsumer: write, createConsumer: write}
)

// has reports whether the protocols have a step in this layout.
func (l layout) has(s step) bool {
	chained := l.chained || l.old
	if l.transport != inProcess && isSFTP(s) {
		return false
	}
	switch s {
	case reject:
		return l.format == nil || l.badRecord() != ""
	case taken, deleteRead:
		return l.cleanUp == deleteFiles
	case done:
		return l.cleanUp == leaveFiles
	case published, renameRead, blank, forget:
		return l.cleanUp != leaveFiles
	case mark:
		return !l.habits.NoPosixRename // there a marker is renamed like any file
	case commit, fence:
		return !chained
	case event, readOn:
		return !chained || !l.cluster || l.atomic // there each is a first event, and a long file would take too long
	case acknowledge:
		return l.eventsLeave()
	}
	return true
}

// reach brings an instance to a step and holds it there.
func (p *pipe) reach(s step) *hit {
	p.t.Helper()
	if death, ok := recoverySteps[s]; ok {
		h := p.reach(death)
		return p.catch(s, 0, func() { p.kill(h) })
	}
	switch s {
	case event:
		return p.catch(s, 1+p.random.IntN(shortFile/2), p.feed(shortFile))
	case progress:
		p.dawdle.Store(true)
		defer p.dawdle.Store(false)
		return p.catch(s, 0, p.feed(4*longFile))
	case readOn:
		return p.catch(s, 0, p.feed(longFile))
	}
	return p.catch(s, 0, p.feed(shortFile))
}

// kill is kill -9 just after a request has left. A new process takes the place of the dead one.
func (p *pipe) kill(h *hit) {
	h.instance.Kill()
	h.release(loseAnswer)
	h.instance.start()
}

// loseAnswer breaks the connection just after a request has arrived.
func (*pipe) loseAnswer(h *hit) { h.release(loseAnswer) }

// outsleep pauses an instance until another has done all its work. Then its requests arrive, and it wakes.
func (p *pipe) outsleep(h *hit) {
	p.t.Helper()
	h.instance.Pause()
	p.settle()
	h.release(pass)
	h.instance.Resume()
}

func TestEveryStep(t *testing.T) {
	t.Parallel()
	faults := map[string]func(*pipe, *hit){"killed": (*pipe).kill, "answer lost": (*pipe).loseAnswer, "paused": (*pipe).outsleep}
	for name, c := range map[string]struct {
		layout
		steps []step
	}{
		"source":                     {layout{}, sourceSteps},
		"source without fast ingest": {layout{chained: true}, []step{claim, firstEvent, event, progress, published, readBack}},
		"subject transform":          {layout{renamed: true}, []step{event, commit, readBack}},
		"sink":                       {layout{}, sinkSteps},
		"work queue":                 {layout{retention: jetstream.WorkQueuePolicy}, []step{event, seal, renameWritten, finish, acknowledge, deleteConsumer, createConsumer}},
		"old server":                 {layout{old: true}, []step{claim, firstEvent, event, reject, completed, forget, readBack, seal, written}},
	} {
		for fault, inflict := range faults {
			t.Run(name+"/"+fault, func(t *testing.T) {
				t.Parallel()
				p := newPipe(t, c.layout)
				p.inTurn = true
				for _, s := range c.steps {
					if p.has(s) {
						p.doing = fault + " at " + string(s)
						inflict(p, p.reach(s))
						p.settle()
					}
				}
				p.finish()
				for _, s := range p.trap.steps() {
					if !slices.Contains(allSteps, s) {
						t.Errorf("the step %q is not tested", s)
					}
				}
			})
		}
	}
}
