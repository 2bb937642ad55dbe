package history

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sftpipe/sftpipe/internal/broker"
)

// ErrCursor means that a cursor is not one that a search of these streams has returned.
var ErrCursor = errors.New("the cursor is not valid: start from the first page")

// concurrentRequests is how many requests the broker is asked at once.
const concurrentRequests = 16

// filter selects messages by what the index holds of them.
type filter struct {
	subject string
	// keyOf returns what is indexed of a message, as one line. It must be the same function whenever subject is.
	keyOf       func(*broker.Stored) string
	match       func(subject, key string) bool
	since       time.Time
	oldestFirst bool
}

// search gives accept the matching messages of all streams that take the filter's subject, merged by time.
// It returns the cursor of those that were not accepted, or "" if there are none.
func (x *Index) search(ctx context.Context, b *broker.Broker, f filter, r Range, accept func(*broker.Stored) bool) (string, error) {
	searches, err := x.begin(ctx, b, f, r.Cursor)
	if err != nil {
		return "", err
	}
	for {
		var first *streamSearch
		for _, s := range searches {
			for len(s.fetched) == 0 && s.hasMore() {
				if err := s.advance(ctx); err != nil {
					return "", err
				}
				if len(s.fetched) == 0 && s.hasMore() && !r.Deadline.IsZero() && time.Now().After(r.Deadline) {
					return cursorOf(searches), nil
				}
			}
			if len(s.fetched) > 0 && (first == nil || s.fetched[0].Time.Before(first.fetched[0].Time) == f.oldestFirst) {
				first = s
			}
		}
		if first == nil {
			return "", nil
		}
		if !accept(first.fetched[0]) {
			return cursorOf(searches), nil
		}
		first.fetched = first.fetched[1:]
	}
}

// begin returns a search for each stream. A cursor has the next sequence of each, in the order of their names.
func (x *Index) begin(ctx context.Context, b *broker.Broker, f filter, cursor string) ([]*streamSearch, error) {
	streams, err := b.Overlapping(ctx, f.subject)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(streams, func(a, b *broker.Stream) int { return cmp.Compare(a.Name(), b.Name()) })
	positions := strings.Split(cursor, "-")
	if cursor != "" && len(positions) != len(streams) {
		return nil, ErrCursor
	}
	var searches []*streamSearch
	for i, stream := range streams {
		s, err := x.beginStream(ctx, stream, f)
		if err != nil {
			return nil, err
		}
		if cursor != "" {
			position, err := strconv.ParseUint(positions[i], 10, 64)
			if err != nil {
				return nil, ErrCursor
			}
			s.seek(position)
		}
		searches = append(searches, s)
	}
	return searches, nil
}

func (x *Index) beginStream(ctx context.Context, stream *broker.Stream, f filter) (*streamSearch, error) {
	index, err := x.open(ctx, stream, f.subject)
	if err != nil {
		return nil, err
	}
	state := stream.Info.State
	s := &streamSearch{owner: x, index: index, stream: stream, filter: f, low: max(state.FirstSeq, 1), high: state.LastSeq}
	if !f.since.IsZero() {
		before, err := stream.Before(ctx, f.subject, f.since)
		if err != nil {
			return nil, err
		}
		s.low = max(s.low, before+1)
	}
	return s, nil
}

func cursorOf(searches []*streamSearch) string {
	positions := make([]string, len(searches))
	for i, s := range searches {
		positions[i] = strconv.FormatUint(s.position(), 10)
	}
	return strings.Join(positions, "-")
}

// streamSearch is a search of one stream. A message goes from the range low..high to found, and from there to fetched.
type streamSearch struct {
	owner  *Index
	index  *streamIndex
	stream *broker.Stream
	filter filter

	// low and high are the first and last sequences that are yet to be looked up.
	low, high uint64
	// found and fetched are in the order of the results.
	found   []uint64
	fetched []*broker.Stored
}

func (s *streamSearch) hasMore() bool { return len(s.found) > 0 || s.low <= s.high }

// position returns the sequence at which the search would continue.
func (s *streamSearch) position() uint64 {
	switch {
	case len(s.fetched) > 0:
		return s.fetched[0].Sequence
	case len(s.found) > 0:
		return s.found[0]
	case s.filter.oldestFirst:
		return s.low
	}
	return s.high
}

func (s *streamSearch) seek(position uint64) {
	if s.filter.oldestFirst {
		s.low = max(s.low, position)
	} else {
		s.high = min(s.high, position)
	}
}

// advance looks the next block up unless something is found already, and fetches the first of what is found.
func (s *streamSearch) advance(ctx context.Context) error {
	if len(s.found) == 0 {
		if err := s.lookUpNextBlock(ctx); err != nil {
			return err
		}
	}
	const mostMessages, mostBytes = 256, 1 << 20
	state := s.stream.Info.State
	fitting := max(1, mostBytes*state.Msgs/max(1, state.Bytes))
	count := min(uint64(len(s.found)), fitting, mostMessages)
	messages, err := fetch(ctx, s.stream, s.filter.subject, s.found[:count])
	s.found = s.found[count:]
	s.fetched = messages
	return err
}

func (s *streamSearch) lookUpNextBlock(ctx context.Context) error {
	number := blockOf(s.position())
	found, err := s.owner.lookUp(ctx, s.index, s.stream, s.filter, number)
	if err != nil {
		return err
	}
	s.found = slices.DeleteFunc(found, func(sequence uint64) bool { return sequence < s.low || sequence > s.high })
	if s.filter.oldestFirst {
		s.low = min((number+1)*blockLength, s.high) + 1
	} else {
		s.high = number * blockLength
		slices.Reverse(s.found)
	}
	return nil
}

// fetch returns the messages at some sequences, in the same order. Those that have been removed are left out.
func fetch(ctx context.Context, stream *broker.Stream, subject string, sequences []uint64) ([]*broker.Stored, error) {
	if len(sequences) == 0 {
		return nil, nil
	}
	messages := make([]*broker.Stored, len(sequences))
	keep := func(m *broker.Stored) {
		if i := slices.Index(sequences, m.Sequence); i >= 0 {
			messages[i] = m
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentRequests)
	// A scan reads about this many messages in the time of one request for a single message.
	const scanAdvantage = 8
	first, last := slices.Min(sequences), slices.Max(sequences)
	if last-first < scanAdvantage*uint64(len(sequences)) {
		group.Go(func() error { return stream.Until(last).Scan(ctx, subject, first-1, keep) })
	} else {
		for _, sequence := range sequences {
			group.Go(func() error { return stream.Until(sequence).Scan(ctx, subject, sequence-1, keep) })
		}
	}
	err := group.Wait()
	return slices.DeleteFunc(messages, func(m *broker.Stored) bool { return m == nil }), err
}
