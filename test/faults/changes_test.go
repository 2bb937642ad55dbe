//go:build unix

package faults

import (
	"strings"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe/test/rig"
)

// calm is for faults that must meet the instance that was caught, however busy the machine.
var calm = layout{alone: true, lease: time.Minute}

func (p *pipe) replace(f *file, records int) {
	f.replaced = true
	p.putAs(f.name, records)
}

func TestFileChangesAtTheWorstMoment(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*pipe, *file){
		"appended to": func(p *pipe, f *file) {
			f.records += 700
			p.disk.Append("in/"+f.name, string(f.content(f.records-700)))
		},
		"replaced by a longer one":  func(p *pipe, f *file) { p.replace(f, 2*longFile) },
		"replaced by a shorter one": func(p *pipe, f *file) { p.replace(f, 10) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPipe(t, calm)
			for _, s := range []step{openFile, readOn, completed, published, renameRead} {
				for _, v := range []verdict{pass, loseAnswer} {
					var f *file
					p.doing = name + " at " + string(s)
					h := p.catch(s, 0, func() { f = p.put(longFile) })
					change(p, f)
					h.release(v)
					p.settle()
				}
			}
			p.finish()
		})
	}
}

func TestNamesakeArrivesWhileAFileIsDeleted(t *testing.T) {
	t.Parallel()
	p := newPipe(t, calm)
	for _, s := range []step{taken, deleteRead, forget} {
		for _, v := range []verdict{pass, cut, loseAnswer} {
			var f *file
			p.doing = string(s)
			h := p.catch(s, 0, func() { f = p.put(shortFile) })
			p.putAs(f.name, shortFile)
			h.release(v)
			p.settle()
			p.await("the entries to go", func() bool { return p.entries() == 0 })
		}
	}
	p.finish()
}

// halfWay holds an instance after it has stored the first events of a file, and has the ledger read those.
func (p *pipe) halfWay() *hit {
	saving := p.reach(progress)
	h := p.catch(event, 100, func() { saving.release(pass) })
	p.await("the events to be stored", func() bool { return p.state(streamName).State.LastSeq > 100 })
	p.audit()
	return h
}

func TestStreamIsPurgedUnderAFile(t *testing.T) {
	t.Parallel()
	for name, v := range map[string]verdict{"and nothing breaks": pass, "and the link is cut": cut} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := calm
			l.noSink = true
			p := newPipe(t, l)
			h := p.halfWay()
			p.purgeWhatIsWritten()
			// What a recovery cannot find it sends again, under the same delivery and number.
			p.mayRepeat = v == cut
			h.release(v)
			p.finish()
		})
	}
}

func TestStreamIsRecreatedUnderAFile(t *testing.T) {
	t.Parallel()
	l := calm
	l.noSink = true
	p := newPipe(t, l)
	h := p.halfWay()
	check(t, p.broker.JS.DeleteStream(t.Context(), streamName))
	p.configure(p.streamConfig())
	p.read[streamName] = 0
	h.release(pass)
	p.await("the way out to be shown", func() bool { return strings.Contains(h.instance.Output(), "sftpipe retry") })
	if files, state := p.disk.Files("in"), p.state(streamName).State; len(files) != 1 || state.Msgs != 0 {
		t.Fatalf("the source has gone on: the files are %q, and the new stream has %d events", files, state.Msgs)
	}
	if retry := rig.Start(t, p.program, "retry", "-c", h.instance.config, "in", p.files[p.lastFile].name); !retry.Wait().Success() {
		t.Fatal("retry has failed")
	}
	p.mayRepeat = true
	p.finish()
}

func TestSinkGoesOnInARecreatedStream(t *testing.T) {
	t.Parallel()
	p := newPipe(t, calm)
	p.put(shortFile)
	p.settle()
	h := p.catch(list, 0, func() {})
	check(t, p.broker.JS.DeleteStream(t.Context(), streamName))
	p.configure(p.streamConfig())
	p.read[streamName] = 0
	h.release(pass)
	p.put(longFile)
	p.finish()
}

// An old server notes the id of an event that loses the race against another publisher, and calls the next try a duplicate.
func TestOldClusterIsSharedWithAnotherPublisher(t *testing.T) {
	t.Parallel()
	l := calm
	l.old, l.cluster, l.crowded = true, true, true
	p := newPipe(t, l)
	p.put(shortFile)
	p.settle()
	// The sink's notices make the source's lose such a race too, and a recovery must still know it.
	h := p.catch(published, 0, p.feed(30))
	time.Sleep(5 * shortestWindow)
	h.release(cut)
	p.finish()
}

func TestOldServerForgetsWhenAStreamWasCreated(t *testing.T) {
	t.Parallel()
	for name, hasOlderEvents := range map[string]bool{"with older events": true, "with none": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := calm
			l.old = true
			p := newPipe(t, l)
			if hasOlderEvents {
				p.put(shortFile)
				p.settle()
			}
			created, edited := p.state(streamName).Created, p.streamConfig()
			edited.Description = "edited"
			p.broker.Nodes[0].Restart()
			p.configure(edited)
			h := p.halfWay()
			p.broker.Nodes[0].Restart()
			if h.release(cut); p.state(streamName).Created.Equal(created) {
				t.Log("this server has kept the date")
			}
			p.finish()
		})
	}
}

// A killed server brings back the revision before a purged one. That must not make a new file look like an old one.
func TestKilledBrokerBringsNoEntryBack(t *testing.T) {
	t.Parallel()
	p := newPipe(t, layout{alone: true})
	var files []*file
	for range 40 {
		files = append(files, p.put(5))
	}
	p.settle()
	p.await("the entries to go", func() bool { return p.entries() == 0 })
	in := p.instances[0]
	in.Kill()
	p.broker.Nodes[0].Restart()
	t.Logf("%d keys are back", p.entries())
	twin := p.putAs(files[20].name, files[20].records) // of the same size, since both ids have two digits
	p.disk.PutAt("in/"+twin.name, twin.content(0), time.Unix(1e9+int64(files[20].id), 0))
	p.putAs(files[0].name, 2)
	p.putAs(files[1].name, 50)
	in.start()
	p.settle()
	p.await("the entries to go again", func() bool { return p.entries() == 0 })
	p.finish()
}
