package sink

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// mostGaps bounds the announced gaps that a checkpoint remembers.
const mostGaps = 100

// refresh looks the stream up again, and tells of the last jump in its sequences if that was a loss.
func (r *run) refresh() error {
	now, err := r.stream.Refresh(r.ctx)
	if err != nil {
		return err
	}
	was := r.stream.Info
	if !now.Info.Created.Equal(was.Created) || now.Info.Config.Retention != was.Config.Retention || now.Info.State.LastSeq < r.seen {
		return errors.New("the stream was recreated, changed its retention or went backwards")
	}
	jump := r.jump
	r.stream, r.looked, r.jump = now, time.Now(), wire.Gap{}
	// Limits and purges take from the front. A jump with messages left before it is over other subjects.
	if jump.LastSequence == 0 || jump.FirstSequence >= now.Info.State.FirstSeq {
		return nil
	}
	jump.LastSequence = min(jump.LastSequence, now.Info.State.FirstSeq-1)
	return r.tellGap(jump)
}

// noteJump keeps the widest run of sequences that the feed has skipped since the last refresh.
func (r *run) noteJump(sequence uint64) {
	first := max(r.seen, r.resumed) + 1
	if sequence > first && (r.jump.LastSequence == 0 || sequence-1-first > r.jump.LastSequence-r.jump.FirstSequence) {
		r.jump = wire.Gap{FirstSequence: first, LastSequence: sequence - 1}
	}
}

// tellLostHead tells of what has left the front of the stream before the feed came to it.
func (r *run) tellLostHead() error {
	first, kept := max(r.seen, r.resumed)+1, r.stream.Info.State.FirstSeq
	if kept <= first {
		return nil
	}
	return r.tellGap(wire.Gap{FirstSequence: first, LastSequence: kept - 1})
}

// mayBeLoss reports whether messages that left a stream unread may have been the sink's. The broker does not say on
// which subjects they were, and on a shared work queue or interest stream those of others leave all the time.
func mayBeLoss(info *jetstream.StreamInfo, subject string) bool {
	c := info.Config
	exclusive := !takesOthersSubjects(c) && !slices.ContainsFunc(c.Subjects, func(s string) bool { return !broker.Covers(subject, s) })
	overflows := c.Discard == jetstream.DiscardOld && c.MaxMsgs > 0 && info.State.Msgs >= uint64(c.MaxMsgs)
	return exclusive || overflows || c.Retention == jetstream.LimitsPolicy ||
		c.Retention == jetstream.WorkQueuePolicy && info.State.Consumers <= 1
}

func (r *run) tellGap(gap wire.Gap) error {
	if !mayBeLoss(r.stream.Info, r.cfg.Subject) && !r.wasOpenIn(gap) {
		return nil
	}
	for _, news := range untold(gap, r.record.Gaps) {
		id := fmt.Sprintf("%s-gap-%d", r.record.Stream.Epoch, news.FirstSequence)
		if err := r.announce(id, wire.Notice{Kind: wire.SinkGap, Gap: &news}); err != nil {
			return err
		}
		r.Logger.Warn("messages left the stream before the sink read them", "stream", r.stream.Name(),
			"first", news.FirstSequence, "last", news.LastSequence)
		if err := r.reached(stepGapTold); err != nil {
			return err
		}
		r.record.Gaps = withGap(r.record.Gaps, news)
		if err := r.save(); err != nil {
			return err
		}
	}
	return nil
}

// wasOpenIn reports whether an event that the last run had put into an open file lies in a gap.
func (r *run) wasOpenIn(gap wire.Gap) bool {
	first := r.outputs.inherited.first
	return gap.FirstSequence <= first && first <= gap.LastSequence
}

// untold returns the parts of a gap that lie outside all of told, which are in order.
func untold(gap wire.Gap, told []wire.Gap) (parts []wire.Gap) {
	for _, t := range told {
		if t.LastSequence < gap.FirstSequence || t.FirstSequence > gap.LastSequence {
			continue
		}
		if t.FirstSequence > gap.FirstSequence {
			parts = append(parts, wire.Gap{FirstSequence: gap.FirstSequence, LastSequence: t.FirstSequence - 1})
		}
		gap.FirstSequence = t.LastSequence + 1
	}
	if gap.FirstSequence <= gap.LastSequence {
		parts = append(parts, gap)
	}
	return parts
}

func withGap(told []wire.Gap, gap wire.Gap) []wire.Gap {
	told = append(slices.Clone(told), gap)
	slices.SortFunc(told, func(a, b wire.Gap) int { return cmp.Compare(a.FirstSequence, b.FirstSequence) })
	if len(told) > mostGaps {
		told[1].FirstSequence = told[0].FirstSequence
		told = told[1:]
	}
	return told
}
