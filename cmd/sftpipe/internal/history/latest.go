package history

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// LatestKept is how many messages of each subject are followed.
const LatestKept = 10

// LatestNotices follows the number and the last few of each workflow's notices of each kind. The zero value is ready.
// Update must not run beside any other call.
type LatestNotices struct {
	subjects latestBySubject
}

// Update reads what has changed.
func (l *LatestNotices) Update(ctx context.Context, b *broker.Broker, workflows Workflows) error {
	wanted := func(subject string) bool {
		workflow, _ := splitNoticeSubject(subject)
		return workflows[workflow] != ""
	}
	return l.subjects.update(ctx, b, wire.NoticeSubjects, wanted, func(*broker.Stored) {})
}

// Of returns how many notices of some kinds the workflows have, and the latest, newest first.
func (l *LatestNotices) Of(workflows Workflows, kinds ...wire.Kind) (count int, latest []wire.Notice) {
	var subjects []string
	for name := range workflows {
		for _, kind := range kinds {
			subjects = append(subjects, wire.NoticeSubject(name, kind))
		}
	}
	count, messages := l.subjects.of(subjects)
	for _, m := range messages {
		if n, ok := ParseNotice(m); ok {
			latest = append(latest, n)
		}
	}
	return count, latest
}

// latestBySubject holds the number and the last few of each subject's messages.
type latestBySubject map[string]*latestOfSubject

type latestOfSubject struct {
	count    uint64
	messages []*broker.Stored // newest first
	// created and removed describe the stream at the last reading. removed counts all messages that had left it.
	created time.Time
	removed uint64
}

// of merges some subjects.
func (l latestBySubject) of(subjects []string) (count int, messages []*broker.Stored) {
	for _, subject := range subjects {
		if latest := l[subject]; latest != nil {
			count += int(latest.count)
			messages = append(messages, latest.messages...)
		}
	}
	slices.SortStableFunc(messages, func(a, b *broker.Stored) int { return b.Time.Compare(a.Time) })
	return count, messages[:min(len(messages), LatestKept)]
}

// update reads the wanted subjects below a wildcard. It calls shorten on each message before keeping it.
func (l *latestBySubject) update(ctx context.Context, b *broker.Broker, wildcard string, wanted func(string) bool, shorten func(*broker.Stored)) error {
	streams, err := b.Overlapping(ctx, wildcard)
	if err != nil {
		return err
	}
	next := latestBySubject{}
	for _, stream := range streams {
		counts, err := stream.Subjects(ctx, wildcard)
		if err != nil {
			return err
		}
		// The stream is looked up after the counting, so that it reaches every message that was counted.
		stream, err = stream.Refresh(ctx)
		if err != nil {
			return err
		}
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(concurrentRequests)
		for subject, count := range counts {
			if !wanted(subject) {
				continue
			}
			state := stream.Info.State
			latest := &latestOfSubject{count: count, created: stream.Info.Created, removed: state.LastSeq - state.Msgs}
			next[subject] = latest
			group.Go(func() error { return latest.read(ctx, stream, subject, (*l)[subject], shorten) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	*l = next
	return nil
}

// read sets the messages. It takes them from the reading before, which may be nil, if they cannot have changed.
func (l *latestOfSubject) read(ctx context.Context, stream *broker.Stream, subject string, before *latestOfSubject, shorten func(*broker.Stored)) error {
	sameCount := before != nil && before.created.Equal(l.created) && before.count == l.count && len(before.messages) > 0
	if sameCount && before.removed == l.removed {
		l.messages = before.messages
		return nil
	}
	last, err := stream.Last(ctx, subject)
	if err != nil || last == nil {
		return err
	}
	if sameCount && before.messages[0].Sequence == last.Sequence {
		l.messages = before.messages
		return nil
	}
	shorten(last)
	l.messages = []*broker.Stored{last}

	// The first range is what would hold the rest if the subject's messages were spread evenly.
	want := int(min(l.count, LatestKept))
	first := max(stream.Info.State.FirstSeq, 1)
	end := last.Sequence - 1
	for span := 2 * uint64(want) * (last.Sequence - min(first, end)) / l.count; end >= first && len(l.messages) < want; span *= 4 {
		after := end - min(max(span, 1), end)
		var earlier []*broker.Stored
		err := stream.Until(end).Scan(ctx, subject, after, func(m *broker.Stored) {
			shorten(m)
			earlier = slices.Insert(earlier[:min(len(earlier), want-len(l.messages)-1)], 0, m)
		})
		if err != nil {
			return err
		}
		l.messages = append(l.messages, earlier...)
		end = after
		span = max(span, 1)
	}
	return nil
}
