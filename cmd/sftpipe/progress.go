package main

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/sftpipe/sftpipe/internal/health"
)

// A file is long by the time that it takes, which depends on the link as much as on its size.
const (
	barAfter  = time.Second
	lineEvery = 10 * time.Second
	lookEvery = 100 * time.Millisecond
)

type transfer struct {
	workflow string
	health.Transfer
}

// progress shows long files: as bars on a terminal, and elsewhere as a line now and then. Until it is closed, whatever
// else is meant for its output must be written to it.
type progress struct {
	out      io.Writer
	bars     *mpb.Progress // nil without a terminal
	files    map[[2]string]*watched
	stop     chan struct{}
	watching sync.WaitGroup
}

type watched struct {
	seen, told time.Time
	bar        *mpb.Bar
}

func newProgress(out *os.File) *progress {
	p := &progress{out: out}
	if isTerminal(out) && os.Getenv("TERM") != "dumb" {
		p.bars = mpb.New(mpb.WithOutput(out), mpb.WithWidth(30))
	}
	return p
}

// Write puts text above the bars.
func (p *progress) Write(text []byte) (int, error) {
	if p.bars != nil {
		if n, err := p.bars.Write(text); err == nil {
			return n, nil
		}
	}
	return p.out.Write(text)
}

// watch follows what list returns, until close. Without a terminal, it has each line written by tell.
func (p *progress) watch(list func() []transfer, tell func(transfer)) {
	p.stop = make(chan struct{})
	p.watching.Go(func() {
		for ticks := time.Tick(lookEvery); ; {
			select {
			case <-p.stop:
				return
			case now := <-ticks:
				p.update(now, list(), tell)
			}
		}
	})
}

func (p *progress) update(now time.Time, transfers []transfer, tell func(transfer)) {
	before := p.files
	p.files = make(map[[2]string]*watched, len(transfers))
	for _, t := range transfers {
		key := [2]string{t.workflow, t.Path}
		if p.files[key] != nil {
			continue
		}
		w := before[key]
		if delete(before, key); w == nil {
			w = &watched{seen: now, told: now}
		}
		p.files[key] = w
		switch {
		case p.bars == nil && now.Sub(w.told) >= lineEvery:
			w.told = now
			tell(t)
		case p.bars != nil && w.bar == nil && t.Size > 0 && now.Sub(w.seen) >= barAfter:
			w.bar = p.addBar(t.Transfer)
		}
		if w.bar != nil {
			w.bar.SetCurrent(t.Bytes)
		}
	}
	for _, ended := range before {
		if ended.bar != nil {
			ended.bar.Abort(true)
		}
	}
}

func (p *progress) addBar(t health.Transfer) *mpb.Bar {
	const longest = 28
	name := []rune(t.Path)
	if len(name) > longest {
		name = append([]rune("…"), name[len(name)-longest+1:]...)
	}
	// With no total at its start a bar lasts until it is aborted, also where a whole file is read before its first record.
	bar, err := p.bars.Add(0, mpb.BarStyle().Build(), mpb.PrependDecorators(decor.Name(string(name), decor.WCSyncWidthR)),
		mpb.AppendDecorators(decor.Any(func(s decor.Statistics) string { return amount(s.Current, s.Total) })))
	if err != nil {
		return nil // the terminal has gone
	}
	bar.SetTotal(t.Size, false)
	return bar
}

func amount(done, size int64) string {
	return fmt.Sprintf("%d%% of % .1f", min(100, 100*done/max(size, 1)), decor.SizeB1024(size))
}

// close takes the bars away.
func (p *progress) close() {
	if p.stop != nil {
		close(p.stop)
		p.watching.Wait()
	}
	if p.bars != nil {
		p.update(time.Now(), nil, nil)
		p.bars.Wait()
	}
}
