//go:build unix

package faults

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

const (
	restartMessage = "stopping, since the configuration has changed"
	reloadMessage  = "reloaded the configuration"
)

// otherOptions changes an option of each workflow, to one value and back, without changing any event or file.
var otherOptions = strings.NewReplacer(
	"delay: 50ms", "delay: 51ms", "delay: 51ms", "delay: 50ms",
	"rotateInterval: 200ms", "rotateInterval: 201ms", "rotateInterval: 201ms", "rotateInterval: 200ms",
)

// reload has every instance restart its workflows, and lets the held request go once its own instance is at it.
// Without hangUp, the instances must notice by themselves that their files have changed.
func (p *pipe) reload(h *hit, hangUp bool) {
	p.t.Helper()
	logged := map[*instance]int{}
	for _, in := range p.instances {
		p.await("a process to start", func() bool { return strings.Contains(in.Output(), "started") })
	}
	for _, in := range p.instances {
		logged[in] = len(in.Output())
		text, err := os.ReadFile(in.config)
		check(p.t, err)
		check(p.t, os.WriteFile(in.config+".new", []byte(otherOptions.Replace(string(text))), 0o600))
		check(p.t, os.Rename(in.config+".new", in.config))
		if hangUp {
			in.Signal(syscall.SIGHUP)
		}
	}
	says := func(in *instance, message string) func() bool {
		return func() bool { return strings.Contains(in.Output()[logged[in]:], message) }
	}
	p.await("a workflow to be stopped", says(h.instance, restartMessage))
	h.release(pass)
	for _, in := range p.instances {
		p.await("every instance to reload", says(in, reloadMessage))
	}
}

func TestReloadInTheMiddleOfAFile(t *testing.T) {
	t.Parallel()
	for name, l := range map[string]layout{"one instance": {alone: true}, "with a standby": {}, "distributed": {distribute: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l.lease = calm.lease // so that nothing but the reload interrupts the file
			l.rotate = longFile
			p := newPipe(t, l)
			p.inTurn = true
			for _, hangUp := range []bool{true, false} {
				p.doing = "a reload between two events"
				h := p.catch(event, 500, p.feed(5*longFile))
				opened := p.trap.count(openFile)
				p.reload(h, hangUp)
				p.settle()
				if p.trap.count(openFile) == opened {
					t.Error("the file was finished before its source stopped, so this shows nothing")
				}
				p.doing = "a reload while the sink writes"
				p.reload(p.catch(write, 0, p.feed(longFile)), hangUp)
				p.settle()
			}
			p.finish()
		})
	}
}
