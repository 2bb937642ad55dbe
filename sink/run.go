package sink

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/sink/internal/feed"
)

const (
	// burst is the most events that are taken between two looks at the clock and the signals.
	burst = 256
	// soon is the time between two looks at a stream whose end is awaited.
	soon = 20 * time.Millisecond
	// longestSilence is how long a consumer may deliver nothing of the events that it has.
	longestSilence = 3 * broker.RequestTimeout
	// mostReceipts bounds the acknowledgements that wait for nothing but company.
	mostReceipts = 10_000
)

// errReadAgain ends a run so that a new one reads from the checkpoint's earliest unfinished event.
var errReadAgain = errors.New("events must be read again")

// writer puts events into files. Text and binary files each have one.
type writer interface {
	// write takes the event after the run's place, or a chunk that is read again.
	write(e feed.Event) error
	// due returns when advance has something to do, or the zero time.
	due() time.Time
	// advance does what time has made due.
	advance(at sighting) error
	// finish closes what can be closed, since the stream is drained or the process stops.
	finish(drained bool) error
	// held counts the events that were taken and are not yet sealed.
	held() uint64
}

// run is one attempt, from recovery to the first error. All of it belongs to one goroutine.
type run struct {
	*Sink

	id    string
	ctx   context.Context
	stop  context.Context
	lease *checkpoint.Lease
	drain <-chan struct{}

	cell   *checkpoint.Cell[checkpoint.Sink]
	record checkpoint.Sink
	stream *broker.Stream
	feed   *feed.Feed
	writer writer

	// resumed is the checkpoint's sequence at the start. The sink's place is that of the last event handled since.
	resumed, sequence uint64
	stored            int64
	// seen is the last sequence that the feed is known to have passed.
	seen uint64
	// settled are events that are in the checkpoint already, and need only be acknowledged.
	settled     feed.Receipts
	jump        wire.Gap
	looked      time.Time
	silentSince time.Time
	commits     int
	consumers   int // of the stream, at the last sweep

	outputs outputs
	rejects rejects
	notices *broker.Stream
}

func (s *Sink) newRun(ctx, stop context.Context, lease *checkpoint.Lease, drain <-chan struct{}) *run {
	return &run{Sink: s, id: wire.NewID(), ctx: ctx, stop: stop, lease: lease, drain: drain, cell: s.Store.Sink(s.cfg.Name)}
}

func (r *run) work() error {
	defer r.close()
	if err := r.recover(); err != nil {
		return err
	}
	if r.cfg.FileType == config.FileTypeBinary {
		r.writer = newRelay(r)
	} else {
		r.writer = newRotator(r)
	}
	if err := r.loop(); err != nil {
		return err
	}
	return r.feed.Ack(r.ctx, &r.settled)
}

func (r *run) close() {
	if r.feed != nil {
		r.feed.Close()
	}
	r.rejects.close()
	r.abandonOutputs()
	if r.cfg.Disconnect {
		r.Server.Disconnect()
	}
}

func (r *run) loop() error {
	var (
		drain, draining = r.drain, false
		end             uint64 // of the stream when draining began
		nextTick        = time.Now()
		wake            = nextTick
		timer           = time.NewTimer(0)
	)
	defer timer.Stop()
	for {
		var err error
		select {
		case m := <-r.feed.C:
			err = r.takeBurst(m)
		case <-timer.C:
			err = r.look()
			nextTick, wake = time.Now().Add(r.tick), time.Time{}
		case <-drain:
			err = r.refresh()
			drain, draining, end = nil, true, r.stream.Info.State.LastSeq
		case <-r.stop.Done():
			return r.writer.finish(false)
		case <-r.ctx.Done():
			return context.Cause(r.ctx)
		}
		if err != nil {
			return err
		}
		r.Board.SetLag(r.feed.Waiting() + r.writer.held())
		if draining && r.seen >= end {
			return r.writer.finish(true)
		}
		next := earliest(nextTick, r.writer.due())
		if draining && r.feed.Waiting() == 0 {
			next = r.looked
		}
		// What is due may have to wait for the broker's clock or for events on their way.
		if rested := r.looked.Add(soon); next.Before(rested) {
			next = rested
		}
		if !next.Equal(wake) {
			wake = next
			timer.Reset(time.Until(next))
		}
	}
}

func earliest(a, b time.Time) time.Time {
	if !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func (r *run) takeBurst(m *nats.Msg) error {
	for n, commits := 1, r.commits; ; n++ {
		e, err := r.feed.Take(m)
		if err == nil && e.Msg != nil {
			err = r.take(e)
		}
		if err != nil {
			return err
		}
		if n == burst || r.commits != commits || len(r.feed.C) == 0 {
			break
		}
		m = <-r.feed.C
	}
	if r.jump.LastSequence != 0 && time.Since(r.looked) > 5*soon {
		if err := r.refresh(); err != nil {
			return err
		}
	}
	if r.settled.Len() >= mostReceipts {
		return r.feed.Ack(r.ctx, &r.settled)
	}
	return nil
}

func (r *run) take(e feed.Event) error {
	r.noteJump(e.Sequence)
	r.seen, r.silentSince = max(r.seen, e.Sequence), time.Time{}
	if e.Sequence <= r.record.Stream.Floor {
		return nil
	}
	return r.writer.write(e)
}

// pass moves the sink's place to an event that the next seal will cover.
func (r *run) pass(e feed.Event) {
	if e.Sequence > r.sequence {
		r.sequence, r.stored = e.Sequence, e.Stored
	}
}
