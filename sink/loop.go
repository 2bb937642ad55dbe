package sink

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/sink/internal/commit"
	"github.com/sftpipe/sftpipe/sink/internal/feed"
)

const (
	// burst is the most events that are taken before the clock and the signals are checked.
	burst = 256
	// minPollInterval is the time between two polls of a stream whose end is awaited.
	minPollInterval = 20 * time.Millisecond
	// maxSkipped is how many acks of repeated events are batched before they are sent.
	maxSkipped = 10_000
	// lastPollTimeout bounds the poll after the signal to stop.
	lastPollTimeout = 500 * time.Millisecond
)

// writer puts events into files. Packages rotate and relay each have one.
type writer interface {
	Write(feed.Event) error
	// Due returns when Advance has something to do, or the zero time.
	Due() time.Time
	// Advance does what time has made due.
	Advance(feed.Status) error
	// Finish commits what can be committed, since the stream is drained or the process stops.
	Finish(status feed.Status, drained bool) error
	// Held counts the events that are in open files.
	Held() uint64
	Close()
}

// loop passes events from the feed to the writer, and polls the stream for all that events do not show.
type loop struct {
	feed      *feed.Feed
	writer    writer
	committer *commit.Committer
	output    *output
	board     *health.Board
	interval  time.Duration
	// whenIdle, if not nil, is called when nothing is left to write.
	whenIdle func()

	status feed.Status // of the last poll
	polled time.Time
}

func (l *loop) run(ctx context.Context, signals signals) error {
	var (
		drain    = signals.drain
		draining bool
		end      uint64 // of the stream when draining began
		timer    = time.NewTimer(0)
		wake     time.Time // when the timer fires
	)
	defer timer.Stop()
	for {
		var err error
		select {
		case m := <-l.feed.C:
			err = l.takeBurst(ctx, signals.stop, m)
		case <-timer.C:
			wake = time.Time{}
			err = l.poll(ctx)
		case <-l.committer.Finished():
		case <-drain:
			drain = nil
			draining = true
			end, err = l.feed.End(ctx)
		case <-signals.stop.Done():
			return l.stop(ctx)
		case <-l.committer.Done():
			return l.committer.Err()
		}
		if err != nil {
			return err
		}
		if draining && l.feed.Passed(end) {
			status, err := l.feed.Poll(ctx)
			if err != nil {
				return err
			}
			return l.writer.Finish(status, true)
		}
		l.showLag()
		if next := l.nextPoll(draining); !next.Equal(wake) {
			wake = next
			timer.Reset(time.Until(next))
		}
	}
}

func (l *loop) stop(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, lastPollTimeout)
	defer cancel()
	// On a slow link the answer may come too late, and then the last one has to do.
	if status, err := l.feed.Poll(ctx); err == nil {
		l.status = status
	}
	return l.writer.Finish(l.status, false)
}

func (l *loop) nextPoll(draining bool) time.Time {
	next := l.polled.Add(l.interval)
	if due := l.writer.Due(); !due.IsZero() && due.Before(next) {
		next = due
	}
	// What is due may have to wait for the broker's clock or for events on their way.
	soonest := l.polled.Add(minPollInterval)
	if next.Before(soonest) || draining && l.feed.Waiting() == 0 {
		return soonest
	}
	return next
}

// takeBurst takes a message and those that are waiting behind it.
func (l *loop) takeBurst(ctx, stop context.Context, m *nats.Msg) error {
	for n := 1; ; n++ {
		e, err := l.feed.Take(m)
		if err == nil && e.Msg != nil {
			err = l.writer.Write(e)
		}
		if err != nil {
			return err
		}
		if n == burst || len(l.feed.C) == 0 || stop.Err() != nil {
			break
		}
		m = <-l.feed.C
	}
	if l.output.skipped.Len() >= maxSkipped {
		if err := l.output.ackSkipped(); err != nil {
			return err
		}
	}
	return l.feed.CheckJumps(ctx, false)
}

// poll does all that is not driven by events.
func (l *loop) poll(ctx context.Context) (err error) {
	l.status, err = l.feed.Poll(ctx)
	if err != nil {
		return err
	}
	l.polled = time.Now()
	if err := l.writer.Advance(l.status); err != nil {
		return err
	}
	if err := l.output.flush(); err != nil {
		return err
	}
	// There is nothing to do, or the server has taken what there is.
	if committing, _ := l.committer.Backlog(); committing == 0 && (l.status.CaughtUp || l.writer.Held() > 0) {
		l.board.Clear(health.Ended)
	}
	return nil
}

func (l *loop) showLag() {
	committing, idle := l.committer.Backlog()
	l.board.SetLag(l.feed.Waiting() + l.writer.Held() + committing)
	if idle && l.feed.Waiting() == 0 && l.whenIdle != nil {
		l.whenIdle()
	}
}
