// Package repair finds a workflow's open rejects and closes them, with or without events in their place.
//
// Its invariants:
//
//   - A reject is open for as long as it is in its stream.
//   - One command at a time repairs a workflow, under a lease of its own, so the workflow may run meanwhile.
//   - A repair is in the checkpoint before its first event. Then come its events, its notice and the removal of its rejects.
//   - After a break, how far a repair came is read from the stream, and never guessed.
package repair

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// Reject is an open reject.
type Reject struct {
	*broker.Stored
	Stream string
	// Path is that of a source's file, or the subject of a sink's event.
	Path  wire.Path
	Entry wire.Path
	// Delivery is empty for a sink's reject.
	Delivery string
	// Record is the record's number, or the sequence of a sink's event.
	Record int64
	Reason string
}

func describe(stream string, m *broker.Stored) Reject {
	h := m.Header
	r := Reject{Stored: m, Stream: stream, Reason: wire.Line(h.Get(wire.RejectReason))}
	number := h.Get(wire.RejectedSequence)
	if number != "" {
		r.Path = wire.Path(h.Get(wire.RejectedSubject))
	} else {
		r.Path = wire.HeaderPath(h.Get(wire.FilePath))
		r.Entry = wire.HeaderPath(h.Get(wire.FileEntry))
		r.Delivery = h.Get(wire.FileDelivery)
		number = h.Get(wire.FileRecord)
	}
	r.Record, _ = strconv.ParseInt(number, 10, 64) // another publisher's message has none
	return r
}

// Follows reports whether a reject comes after another of the same delivery, so that one repair can close both.
func (r Reject) Follows(earlier Reject) bool {
	return r.Subject == earlier.Subject && r.Path == earlier.Path && r.Delivery == earlier.Delivery && r.Record > earlier.Record
}

// IsAheadOf reports whether it is the reject of an event that a sink would read again from this checkpoint.
func (r Reject) IsAheadOf(sink checkpoint.Sink) bool {
	epoch := sink.Stream.Epoch
	return epoch != "" && strings.HasPrefix(r.ID(), epoch) && uint64(r.Record) > sink.Through.Sequence
}

// AddTo adds the reject to those that a repair closes.
func (r Reject) AddTo(closed *checkpoint.RepairedRejects, filtered bool) {
	closed.Stream = r.Stream
	closed.Subject = r.Subject
	if r.Time.After(closed.Latest) {
		closed.Latest = r.Time
	}
	closed.Items = append(closed.Items, checkpoint.RepairedReject{Sequence: r.Sequence, Record: r.Record, Filtered: filtered})
}

// Rejects are those that a workflow had at one moment.
type Rejects struct{ subjects []subject }

type subject struct {
	stream *broker.Stream
	name   string
}

// Find looks up the rejects that are stored under a workflow's names.
func Find(ctx context.Context, b *broker.Broker, names []string) (Rejects, error) {
	var found Rejects
	for _, name := range names {
		stream, err := b.FindStream(ctx, wire.RejectSubject(name))
		if errors.Is(err, broker.ErrNoStream) {
			continue
		}
		if err != nil {
			return Rejects{}, err
		}
		found.subjects = append(found.subjects, subject{stream, stream.StoredAs(wire.RejectSubject(name))})
	}
	return found, nil
}

// Each visits the rejects of a path or, if that is empty, all. They come oldest first.
func (rs Rejects) Each(ctx context.Context, path wire.Path, visit func(Reject) error) error {
	for _, s := range rs.subjects {
		err := s.stream.Each(ctx, s.name, 0, func(m *broker.Stored) error {
			if r := describe(s.stream.Name(), m); path == "" || r.Path == path {
				return visit(r)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// maxReasons is how many reasons a Summary tells apart for each file.
const maxReasons = 10

// Summary counts rejects by file and reason. The zero value is empty.
type Summary struct {
	Count int64
	// Files are in the order of their first rejects.
	Files []*FileSummary

	byPath map[wire.Path]*FileSummary
}

// FileSummary counts the rejects of a source's file, or of a subject that a sink reads.
type FileSummary struct {
	Path  wire.Path `json:"path"`
	Count int64     `json:"count"`
	// Reasons are the first few, and may not add up to Count.
	Reasons []Reason `json:"reasons"`
}

// Reason counts the rejects that have one reason.
type Reason struct {
	Text  string `json:"text"`
	Count int64  `json:"count"`
	// First is the Record of the first of them.
	First int64 `json:"first"`
}

// place matches the part of a reason that says where the record is.
var place = regexp.MustCompile(`^((line|segment) \d+: )+`)

// Add counts a reject under a reason.
func (s *Summary) Add(r Reject, reason string) {
	f := s.byPath[r.Path]
	if f == nil {
		if s.byPath == nil {
			s.byPath = map[wire.Path]*FileSummary{}
		}
		f = &FileSummary{Path: r.Path}
		s.byPath[r.Path] = f
		s.Files = append(s.Files, f)
	}
	s.Count++
	f.Count++
	reason = wire.Line(place.ReplaceAllString(reason, ""))
	i := slices.IndexFunc(f.Reasons, func(known Reason) bool { return known.Text == reason })
	if i >= 0 {
		f.Reasons[i].Count++
	} else if len(f.Reasons) < maxReasons {
		f.Reasons = append(f.Reasons, Reason{Text: reason, Count: 1, First: r.Record})
	}
}
