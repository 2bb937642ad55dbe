package sink

import (
	"errors"
	"fmt"
	"time"

	"github.com/sftpipe/sftpipe/internal/health"
)

// sighting is what one look at the stream has shown.
type sighting struct {
	// caughtUp says that every event that was stored before now has been taken.
	caughtUp bool
	// now is by the broker's clock.
	now time.Time
}

// look does all that is not driven by events.
func (r *run) look() error {
	if err := errors.Join(r.lease.Check(), r.refresh()); err != nil {
		return err
	}
	caughtUp, err := r.catchUp()
	if err != nil {
		return err
	}
	at := sighting{caughtUp, r.stream.Info.TimeStamp}
	for _, do := range []func() error{
		r.commitRejects,
		r.sweep,
		func() error { return r.writer.advance(at) },
		r.flushOutputs,
		func() error { return r.feed.Ack(r.ctx, &r.settled) },
	} {
		if err := do(); err != nil {
			return err
		}
	}
	if caughtUp || len(r.outputs.open) > 0 {
		r.Board.Clear(health.Ended) // there is nothing to do, or the server has taken what there is
	}
	r.rest()
	return nil
}

func (r *run) sweep() error {
	was := r.consumers
	if r.consumers = r.stream.Info.State.Consumers; r.consumers > max(was, 1) {
		return r.feed.Sweep(r.ctx)
	}
	return nil
}

// rest drops the connection, if that is asked for and nothing is left to write.
func (r *run) rest() {
	if r.cfg.Disconnect && len(r.outputs.open) == 0 && r.feed.Waiting() == 0 {
		r.Server.Disconnect()
	}
}

// catchUp finds out whether the feed has passed the end of the stream as last looked up, and if so moves the sink's
// place there, so that other subjects' messages are never taken for a gap.
func (r *run) catchUp() (bool, error) {
	state := r.stream.Info.State
	if r.seen >= state.LastSeq {
		return true, nil
	}
	if len(r.feed.C) > 0 {
		return false, nil
	}
	// The consumer's count of pending events trails the stream, so the stream itself is asked.
	next, err := r.stream.Next(r.ctx, r.cfg.Subject, r.seen)
	if err != nil || len(r.feed.C) > 0 {
		return false, err
	}
	if next != nil && next.Sequence <= state.LastSeq {
		return false, r.awaitSilentFeed()
	}
	if err := r.tellLostHead(); err != nil {
		return false, err
	}
	if r.seen = state.LastSeq; r.seen > r.sequence {
		r.sequence = r.seen
		if state.LastTime.After(time.Unix(0, r.stored)) {
			r.stored = state.LastTime.UnixNano()
		}
	}
	return true, nil
}

func (r *run) awaitSilentFeed() error {
	if r.silentSince.IsZero() {
		r.silentSince = time.Now()
	}
	silence := time.Since(r.silentSince)
	if silence < r.tick/2 {
		return nil
	}
	sent, err := r.feed.Revive(r.ctx)
	switch {
	case err != nil || silence < longestSilence:
		return err
	case sent:
		return errors.New("events were lost on their way from the broker")
	}
	return fmt.Errorf("the stream %s has events and delivers none; a limit on unacknowledged events must allow a whole file", r.stream.Name())
}
