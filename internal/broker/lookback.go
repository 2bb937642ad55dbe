package broker

import (
	"context"
	"slices"
	"time"
)

// Until returns the stream as if it ended at a sequence, which bounds a Scan.
func (s *Stream) Until(sequence uint64) *Stream {
	info := *s.Info
	info.State.LastSeq = min(info.State.LastSeq, sequence)
	return &Stream{Info: &info, broker: s.broker}
}

// Before returns a sequence after which a subject has just the messages that were stored at or after a time.
func (s *Stream) Before(ctx context.Context, subject string, t time.Time) (uint64, error) {
	low, high := max(s.Info.State.FirstSeq, 1)-1, s.Info.State.LastSeq
	for low < high {
		middle := low + (high-low)/2
		m, err := s.Next(ctx, subject, middle)
		switch {
		case err != nil:
			return 0, err
		case m != nil && m.Time.Before(t):
			low = m.Sequence
		default:
			high = middle
		}
	}
	return low, nil
}

// Latest returns a subject's last n messages after a sequence, oldest first, without reading the whole stream.
func (s *Stream) Latest(ctx context.Context, subject string, after uint64, n int) ([]*Stored, error) {
	end := s.Info.State.LastSeq
	if !s.remote() { // Last could be too large for a leaf node
		last, err := s.Last(ctx, subject)
		if err != nil || last == nil {
			return nil, err
		}
		end = min(end, last.Sequence)
	}
	after = max(after+1, s.Info.State.FirstSeq) - 1
	var latest []*Stored
	for span := uint64(n); end > after && len(latest) < n; span *= 4 {
		begin := end - min(span, end-after)
		var earlier []*Stored
		err := s.Until(end).Scan(ctx, subject, begin, func(m *Stored) {
			earlier = append(earlier, m)
			if len(earlier)+len(latest) > n {
				earlier = slices.Delete(earlier, 0, 1)
			}
		})
		if err != nil {
			return nil, err
		}
		latest = append(earlier, latest...)
		end = begin
	}
	return latest, nil
}

// Count returns the number of a subject's messages after a sequence. It is for limits streams, as it makes a consumer.
func (s *Stream) Count(ctx context.Context, subject string, after uint64) (uint64, error) {
	if after >= s.Info.State.LastSeq {
		return 0, nil
	}
	c, err := s.openCursor(ctx, subject, after)
	if err != nil {
		return 0, err
	}
	c.close(ctx)
	return c.pending, nil
}
