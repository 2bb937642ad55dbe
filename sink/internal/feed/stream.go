package feed

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// FindStream returns the stream that a sink reads. The error is broker.ErrNoStream if there is none yet.
func FindStream(ctx context.Context, b *broker.Broker, cfg *config.Sink) (*broker.Stream, error) {
	subject, name := cfg.Subject, cfg.Stream
	found, err := b.Overlapping(ctx, subject)
	switch {
	case err != nil:
		return nil, err
	case name == "" && len(found) == 0:
		return nil, fmt.Errorf("%w takes the subject %s: create one, start the source that does, or set stream to one that "+
			"holds it through a mirror, a source or a subject transform", broker.ErrNoStream, subject)
	case name == "" && len(found) == 1:
		return found[0], nil
	case name == "":
		return nil, &broker.StreamConfigError{Reason: fmt.Sprintf(
			"the subject %s is spread over the streams %s and %s, and a sink reads one: narrow the subject, or set stream",
			subject, found[0].Name(), found[1].Name())}
	}
	stream, err := b.StreamIfAny(ctx, name)
	if err != nil {
		return nil, err
	}
	if stream == nil {
		return nil, fmt.Errorf("%w is named %s: create it, or correct stream", broker.ErrNoStream, name)
	}
	if !holdsUnlistedSubjects(stream.Info.Config) && !slices.ContainsFunc(found, func(s *broker.Stream) bool { return s.Name() == name }) {
		return nil, &broker.StreamConfigError{Reason: fmt.Sprintf(
			"the stream %s takes %q, and so holds nothing on the subject %s", name, stream.Info.Config.Subjects, subject)}
	}
	return stream, nil
}

func holdsUnlistedSubjects(c jetstream.StreamConfig) bool {
	return c.Mirror != nil || len(c.Sources) > 0 || c.SubjectTransform != nil
}

// MissedSubjects returns a filter for the events that are published on a part of the sink's subject and stored outside
// it, or "" if there are none.
func MissedSubjects(stream *broker.Stream, subject string) string {
	transform := stream.Info.Config.SubjectTransform
	if transform == nil {
		return ""
	}
	source := cmp.Or(transform.Source, ">")
	if broker.Overlaps(source, subject) && !broker.Covers(source, subject) && !broker.Covers(subject, stream.StoredAs(source)) {
		return stream.StoredAs(source)
	}
	return ""
}

// Locate returns the checkpoint's position in the stream as it is now, which may be new to the sink or have changed.
func Locate(ctx context.Context, stream *broker.Stream, cfg *config.Sink, record checkpoint.Sink, log *slog.Logger) (
	checkpoint.SinkStream, checkpoint.Place, error,
) {
	was, through, state := record.Stream, record.Through, stream.Info.State
	fresh := checkpoint.SinkStream{Name: stream.Name(), Created: stream.Info.Created, Subject: cfg.Subject, Epoch: wire.NewID()}
	if was.Name != fresh.Name {
		if cfg.Deliver == config.DeliverNew && state.LastSeq > 0 {
			fresh.Floor = state.LastSeq
			return fresh, checkpoint.Place{Sequence: state.LastSeq, Time: state.LastTime}, nil
		}
		return fresh, checkpoint.Place{Sequence: max(state.FirstSeq, 1) - 1}, nil
	}
	same, err := sameSequences(ctx, stream, record)
	if err != nil {
		return was, through, err
	}
	if same {
		if was.Subject != cfg.Subject {
			was.Subject = cfg.Subject
			was.Floor = record.ReadAfter()
		}
		return was, through, nil
	}
	sequence, err := stream.Before(ctx, stream.SinkFilter(cfg.Subject), through.Time.Add(time.Nanosecond))
	if err != nil {
		return was, through, err
	}
	if sequence == through.Sequence && sequence >= state.FirstSeq && state.Msgs > 0 && was.Subject == cfg.Subject {
		was.Created = fresh.Created // a restore from a backup, or a server that forgot the date
		return was, through, nil
	}
	log.Warn("the stream was recreated or went backwards; resuming with the events stored since the last one read",
		"stream", fresh.Name, "was", through.Sequence, "sequence", sequence)
	fresh.Floor = sequence
	through.Sequence = sequence
	return fresh, through, nil
}

// sameSequences reports whether the stream's sequences still mean what they meant to the checkpoint.
func sameSequences(ctx context.Context, stream *broker.Stream, record checkpoint.Sink) (bool, error) {
	through, state := record.Through, stream.Info.State
	if !stream.Info.Created.Equal(record.Stream.Created) || state.LastSeq < through.Sequence {
		return false, nil
	}
	// The message itself is fetched only where it can tell more, since it may be large.
	if through.Sequence < max(state.FirstSeq, 1) || through.Time.IsZero() || !state.LastTime.After(through.Time) {
		return true, nil
	}
	m, err := stream.Next(ctx, stream.SinkFilter(record.Stream.Subject), through.Sequence-1)
	return m == nil || m.Sequence != through.Sequence || !m.Time.After(through.Time), err
}
