package broker

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// guardTries is how many publishes in a row may fail the Nats-Expected-Last-Sequence check before it is left out.
	guardTries = 6
	// unguardedFor is how long it is then left out.
	unguardedFor = time.Second
)

// guard follows a stream's last sequence, so that a message is stored only if nothing else was stored since its sender
// last knew that it held the lease. That is what makes a message harmless if it waits in a socket for an hour.
type guard struct {
	stream *Stream
	lease  Lease
	late   func(*Stored) bool

	lastSequence   uint64 // as last learnt
	mismatches     int    // in a row
	appliedAt      time.Time
	unguardedUntil time.Time
}

// apply sets the condition on the first message of a batch or chain, and checks the lease.
func (g *guard) apply(header nats.Header) error {
	g.appliedAt = time.Now()
	if g.mismatches >= guardTries {
		g.mismatches = 0
		g.unguardedUntil = g.appliedAt.Add(unguardedFor)
	}
	// On a stream that others keep busy the condition never holds. There the message id and the duplicate window stand in.
	if g.appliedAt.After(g.unguardedUntil) {
		header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(g.lastSequence, 10))
	} else {
		header.Del(jetstream.ExpectedLastSeqHeader)
	}
	return g.lease.Check()
}

// stored notes a sequence that the stream has acknowledged. That of a duplicate is lower than the last, or 0.
func (g *guard) stored(sequence uint64) { g.lastSequence = max(g.lastSequence, sequence) }

// mismatched learns the stream's last sequence after a refusal which says that it is not the expected one.
func (g *guard) mismatched(ctx context.Context, refusal error) error {
	g.mismatches++
	first := g.mismatches == 1
	// The refusal mostly names the sequence, and each round trip saved is a better chance for the next try. A replicated
	// stream names one that cannot be read yet.
	_, named, _ := strings.Cut(refusal.Error(), "wrong last sequence: ")
	last, err := strconv.ParseUint(named, 10, 64)
	if err != nil || last <= g.lastSequence || first || g.late != nil && g.stream.replicated() {
		err = g.refresh(ctx)
	} else {
		err = g.advanceTo(ctx, last)
	}
	if !first && time.Since(g.appliedAt) > 2*windowTime {
		g.mismatches = guardTries // a message that takes this long to arrive would lose every time
	}
	return err
}

// refresh asks the stream for its last sequence.
func (g *guard) refresh(ctx context.Context) error {
	now, err := g.stream.Refresh(ctx)
	if err != nil {
		return err
	}
	if !now.Info.Created.Equal(g.stream.Info.Created) || now.Info.State.LastSeq < g.lastSequence {
		return errors.New("the stream was recreated or went backwards")
	}
	return g.advanceTo(ctx, now.Info.State.LastSeq)
}

// advanceTo accepts the messages that others have stored, unless the first is a predecessor's.
func (g *guard) advanceTo(ctx context.Context, last uint64) error {
	if g.late != nil && last > g.lastSequence {
		// A predecessor's message is guarded or chained too, so the very next sequence is the only one that it can take.
		m, err := g.stream.Next(ctx, ">", g.lastSequence)
		if err != nil {
			return err
		}
		if m != nil && m.Sequence == g.lastSequence+1 && g.late(m) {
			return errors.New("a message of the last leader has arrived late")
		}
	}
	g.lastSequence = last
	return nil
}
