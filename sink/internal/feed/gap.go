package feed

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// maxGaps bounds the announced gaps that a checkpoint remembers.
const maxGaps = 100

// gaps announces, once each, the ranges of sequences that left the stream before the sink read them.
type gaps struct {
	epoch, filter string
	leftovers     []checkpoint.SinkFile
	notices       *broker.NoticeWriter
	save          func([]wire.Gap) error
	logger        *slog.Logger

	announced []wire.Gap // in order
	// jump is the widest range that the consumer has skipped since the stream was last looked up.
	jump wire.Gap
}

func (g *gaps) jumped() bool { return g.jump.LastSequence != 0 }

// noteJump is told of two sequences that were delivered one after the other.
func (g *gaps) noteJump(previous, next uint64) {
	skipped := next - previous - 1
	if skipped > 0 && (!g.jumped() || skipped > g.jump.LastSequence-g.jump.FirstSequence+1) {
		g.jump = wire.Gap{FirstSequence: previous + 1, LastSequence: next - 1}
	}
}

// checkJump announces the last jump if it was a loss.
func (g *gaps) checkJump(ctx context.Context, info *jetstream.StreamInfo) error {
	jump := g.jump
	g.jump = wire.Gap{}
	// Limits and purges take from the front. A jump with messages left before it is over other subjects.
	if jump.LastSequence == 0 || jump.FirstSequence >= info.State.FirstSeq {
		return nil
	}
	jump.LastSequence = min(jump.LastSequence, info.State.FirstSeq-1)
	return g.announce(ctx, info, jump)
}

// checkHead announces what has left the front of the stream after the last sequence that was read.
func (g *gaps) checkHead(ctx context.Context, info *jetstream.StreamInfo, read uint64) error {
	if info.State.FirstSeq <= read+1 {
		return nil
	}
	return g.announce(ctx, info, wire.Gap{FirstSequence: read + 1, LastSequence: info.State.FirstSeq - 1})
}

// mayBeLoss reports whether messages that left a stream unread may have been the sink's. The broker does not say on
// which subjects they were, and on a shared work queue or interest stream those of others leave all the time.
func mayBeLoss(info *jetstream.StreamInfo, filter string) bool {
	c := info.Config
	exclusive := !holdsUnlistedSubjects(c) && !slices.ContainsFunc(c.Subjects, func(s string) bool { return !broker.Covers(filter, s) })
	overflows := c.Discard == jetstream.DiscardOld && c.MaxMsgs > 0 && info.State.Msgs >= uint64(c.MaxMsgs)
	return exclusive || overflows || c.Retention == jetstream.LimitsPolicy ||
		c.Retention == jetstream.WorkQueuePolicy && info.State.Consumers <= 1
}

func (g *gaps) announce(ctx context.Context, info *jetstream.StreamInfo, gap wire.Gap) error {
	wasOpen := slices.ContainsFunc(g.leftovers, func(f checkpoint.SinkFile) bool {
		return gap.FirstSequence <= f.FirstSequence && f.FirstSequence <= gap.LastSequence
	})
	if !wasOpen && !mayBeLoss(info, g.filter) {
		return nil
	}
	for _, part := range unannounced(gap, g.announced) {
		id := fmt.Sprintf("%s-gap-%d", g.epoch, part.FirstSequence)
		if _, err := g.notices.Send(ctx, broker.Notice{ID: id, Body: wire.Notice{Kind: wire.SinkGap, Gap: &part}}); err != nil {
			return err
		}
		g.logger.Warn("messages left the stream before the sink read them", "stream", info.Config.Name,
			"first", part.FirstSequence, "last", part.LastSequence)
		g.announced = withGap(g.announced, part)
		if err := g.save(g.announced); err != nil {
			return err
		}
	}
	return nil
}

// unannounced returns the parts of a gap that lie outside all of announced, which are in order.
func unannounced(gap wire.Gap, announced []wire.Gap) (parts []wire.Gap) {
	for _, a := range announced {
		if a.LastSequence < gap.FirstSequence || a.FirstSequence > gap.LastSequence {
			continue
		}
		if a.FirstSequence > gap.FirstSequence {
			parts = append(parts, wire.Gap{FirstSequence: gap.FirstSequence, LastSequence: a.FirstSequence - 1})
		}
		gap.FirstSequence = a.LastSequence + 1
	}
	if gap.FirstSequence <= gap.LastSequence {
		parts = append(parts, gap)
	}
	return parts
}

func withGap(announced []wire.Gap, gap wire.Gap) []wire.Gap {
	announced = append(slices.Clone(announced), gap)
	slices.SortFunc(announced, func(a, b wire.Gap) int { return cmp.Compare(a.FirstSequence, b.FirstSequence) })
	if len(announced) > maxGaps {
		announced[1].FirstSequence = announced[0].FirstSequence
		announced = announced[1:]
	}
	return announced
}
