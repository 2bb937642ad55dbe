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
	terminal bool
	stop     chan struct{}
	watching sync.WaitGroup

	mu    sync.Mutex // guards all below
	files map[[2]string]*watched
	// bars is nil while there is none, since it writes text only when it draws, and at its end would drop the rest.
	bars *mpb.Progress
}

type watched struct {
	seen, told time.Time
	bar        *mpb.Bar
}

func newProgress(out *os.File) *progress {
	return &progress{out: out, terminal: isTerminal(out) && os.Getenv("TERM") != "dumb"}
}

// Write puts text above the bars.
func (p *progress) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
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
				for _, t := range p.update(now, list()) {
					tell(t)
				}
			}
		}
	})
}

// update moves the bars, and returns the files that are due a line.
func (p *progress) update(now time.Time, transfers []transfer) (due []transfer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before, anyBar := p.files, false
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
		case !p.terminal && now.Sub(w.told) >= lineEvery:
			w.told, due = now, append(due, t)
		case p.terminal && w.bar == nil && t.Size > 0 && now.Sub(w.seen) >= barAfter:
			w.bar = p.addBar(t.Transfer)
		}
		if w.bar != nil {
			w.bar.SetCurrent(t.Bytes)
			anyBar = true
		}
	}
	for _, ended := range before {
		if ended.bar != nil {
			ended.bar.Abort(true)
		}
	}
	if p.bars != nil && !anyBar {
		p.bars.Wait()
		p.bars = nil
	}
	return due
}

func (p *progress) addBar(t health.Transfer) *mpb.Bar {
	const longest = 28
	name := []rune(t.Path)
	if len(name) > longest {
		name = append([]rune("…"), name[len(name)-longest+1:]...)
	}
	if p.bars == nil {
		p.bars = mpb.New(mpb.WithOutput(p.out), mpb.WithWidth(30))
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
	p.update(time.Now(), nil)
}
