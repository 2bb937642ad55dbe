package history

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
)

const (
	// LatestKept is how many messages of each subject are followed.
	LatestKept = 10
	// scansPerUpdate bounds the time of an update, since each scan makes the broker pass over the messages of all other
	// subjects. The remaining subjects have only their last message until a later update.
	scansPerUpdate = 50
)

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
		var subjects []*latestOfSubject
		for subject, count := range counts {
			if wanted(subject) {
				next[subject] = &latestOfSubject{subject: subject, count: count, stream: stream, shorten: shorten}
				subjects = append(subjects, next[subject])
			}
		}
		if err := l.read(ctx, subjects); err != nil {
			return err
		}
	}
	*l = next
	return nil
}

// read gives every subject its last message, and up to scansPerUpdate of them the messages before that.
func (l latestBySubject) read(ctx context.Context, subjects []*latestOfSubject) error {
	err := forEach(ctx, subjects, func(ctx context.Context, s *latestOfSubject) error { return s.readLast(ctx, l[s.subject]) })
	if err != nil {
		return err
	}
	// Trouble has few messages, so those with the fewest come first.
	subjects = slices.DeleteFunc(subjects, func(s *latestOfSubject) bool { return s.missing() == 0 })
	slices.SortFunc(subjects, func(a, b *latestOfSubject) int {
		return cmp.Or(cmp.Compare(a.count, b.count), cmp.Compare(a.subject, b.subject))
	})
	return forEach(ctx, subjects[:min(len(subjects), scansPerUpdate)], func(ctx context.Context, s *latestOfSubject) error { return s.readEarlier(ctx) })
}

func forEach[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentRequests)
	for _, item := range items {
		group.Go(func() error { return do(ctx, item) })
	}
	return group.Wait()
}

// latestOfSubject is one reading of one subject.
type latestOfSubject struct {
	subject  string
	stream   *broker.Stream
	shorten  func(*broker.Stored)
	count    uint64
	messages []*broker.Stored // newest first
}

// missing is how many earlier messages are yet to be read.
func (s *latestOfSubject) missing() int {
	if len(s.messages) == 0 {
		return 0
	}
	return int(min(s.count, LatestKept)) - len(s.messages)
}

// removed counts all messages that had left the stream.
func (s *latestOfSubject) removed() uint64 {
	return s.stream.Info.State.LastSeq - s.stream.Info.State.Msgs
}

// readLast reads the last message, or takes the messages of the reading before, which may be nil, if they still hold.
func (s *latestOfSubject) readLast(ctx context.Context, before *latestOfSubject) error {
	sameCount := before != nil && before.stream.Info.Created.Equal(s.stream.Info.Created) && before.count == s.count && len(before.messages) > 0
	if sameCount && before.removed() == s.removed() {
		s.messages = before.messages
		return nil
	}
	last, err := s.stream.Last(ctx, s.subject)
	if err != nil || last == nil {
		return err
	}
	if sameCount && before.messages[0].Sequence == last.Sequence {
		s.messages = before.messages
		return nil
	}
	s.shorten(last)
	s.messages = []*broker.Stored{last}
	return nil
}

// readEarlier scans ever longer ranges. The first would hold enough if the subject's messages were spread evenly.
func (s *latestOfSubject) readEarlier(ctx context.Context) error {
	first := max(s.stream.Info.State.FirstSeq, 1)
	end := s.messages[len(s.messages)-1].Sequence - 1
	span := 1 + 2*uint64(s.missing())*(end-min(first, end))/s.count
	for end >= first && s.missing() > 0 {
		after := end - min(span, end)
		var earlier []*broker.Stored
		err := s.stream.Until(end).Scan(ctx, s.subject, after, func(m *broker.Stored) {
			s.shorten(m)
			earlier = slices.Insert(earlier[:min(len(earlier), s.missing()-1)], 0, m)
		})
		if err != nil {
			return err
		}
		s.messages = slices.Concat(s.messages, earlier)
		end = after
		span *= 4
	}
	return nil
}
