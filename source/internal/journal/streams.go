package journal

import (
	"cmp"
	"context"
	"sync"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// topic is a stream and the subject, with wildcards, that a source publishes on in it.
type topic struct {
	stream  *broker.Stream
	subject string
}

// streams are where a source's messages go.
type streams struct{ events, rejects, notices topic }

// Prepare finds or creates the stream of a source's events.
func Prepare(ctx context.Context, b *broker.Broker, cfg *config.Source) error {
	_, err := b.SourceStream(ctx, cfg.Events())
	return err
}

func findStreams(ctx context.Context, b *broker.Broker, cfg *config.Source) (*streams, error) {
	s := &streams{
		events:  topic{subject: cfg.Subject.SubjectPattern(cfg.Name)},
		rejects: topic{subject: wire.RejectSubject(cfg.Name)},
		notices: topic{subject: wire.NoticeSubject(cfg.Name, wire.AnyKind)},
	}
	// Whichever answer comes first, the same trouble gives the same error, which is then logged once.
	var errs [3]error
	var group sync.WaitGroup
	group.Go(func() { s.events.stream, errs[0] = b.SourceStream(ctx, cfg.Events()) })
	group.Go(func() { s.rejects.stream, errs[1] = b.RejectStream(ctx, cfg.Name) })
	group.Go(func() { s.notices.stream, errs[2] = b.NoticeStream(ctx, cfg.Name) })
	group.Wait()
	return s, cmp.Or(errs[:]...)
}

// floor is where the streams ended when they were looked up.
func (s *streams) floor() *checkpoint.Floor {
	events := s.events.stream.Info
	return &checkpoint.Floor{
		Stream: events.Config.Name, Created: events.Created, Subject: s.events.subject, Events: events.State.LastSeq,
		Rejects: s.rejects.stream.Info.State.LastSeq, Notices: s.notices.stream.Info.State.LastSeq,
	}
}
