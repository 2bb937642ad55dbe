package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/sink/internal/feed"
)

// topicStream is the problem of a sink whose stream does not exist.
const topicStream = "stream"

// recover takes the checkpoint over, finishes what is sealed, removes what is not, and begins to read.
func (r *run) recover() (err error) {
	if r.record, _, err = r.cell.Load(r.ctx); err != nil {
		return err
	}
	// From this write on no earlier run can seal, so its open files are safe to remove.
	r.record.Run = r.id
	if err := r.save(); err != nil {
		return err
	}
	if err := r.finishSealed(nil); err != nil {
		r.showLagOfSealed()
		return err
	}
	// Even a sink that cannot reach its server needs a consumer, to show its lag and to make an interest stream keep events.
	filesErr := r.removeLeftovers()
	if r.stream, err = r.awaitStream(filesErr == nil); err != nil {
		return errors.Join(filesErr, err)
	}
	if err := errors.Join(filesErr, r.openFeed()); err != nil {
		return err
	}
	dial, cancel := context.WithCancel(r.ctx)
	defer cancel()
	defer context.AfterFunc(r.stop, cancel)()
	_, err = r.Server.Connect(dial)
	return err
}

func (r *run) save() error {
	if err := r.lease.Check(); err != nil {
		return err
	}
	return r.cell.Save(r.ctx, r.record)
}

func (r *run) showLagOfSealed() {
	lag, err := feed.Waiting(r.ctx, r.Broker.JetStream(), r.record.Stream.Name, r.Store.ConsumerPrefix(r.cfg.Name))
	for _, f := range r.record.Sealed.Files {
		lag += uint64(f.Events)
	}
	if err == nil {
		r.Board.SetLag(lag)
	}
}

// awaitStream waits for the stream to exist, since a source that starts at the same moment may be about to create it.
func (r *run) awaitStream(patient bool) (*broker.Stream, error) {
	defer r.Board.Clear(topicStream)
	for pause := soon; ; pause = min(2*pause, time.Second) {
		stream, err := r.findStream()
		if !patient || !errors.Is(err, broker.ErrNoStream) {
			return stream, err
		}
		if pause == time.Second && r.Board.Stuck(topicStream, wire.Line(err.Error())) {
			r.Logger.Warn("waiting for the stream", "error", err)
		}
		select {
		case <-time.After(pause):
		case <-r.drain:
			patient = false
		case <-r.stop.Done():
			return nil, err
		case <-r.ctx.Done():
			return nil, context.Cause(r.ctx)
		}
	}
}

func (r *run) findStream() (*broker.Stream, error) {
	subject, name := r.cfg.Subject, r.cfg.Stream
	found, err := r.Broker.Overlapping(r.ctx, subject)
	switch {
	case err != nil:
		return nil, err
	case name == "" && len(found) == 0:
		return nil, fmt.Errorf("%w takes the subject %s: create one, or start the source that does", broker.ErrNoStream, subject)
	case name == "" && len(found) == 1:
		return found[0], nil
	case name == "":
		return nil, &broker.StreamConfigError{Reason: fmt.Sprintf(
			"the subject %s is spread over the streams %s and %s, and a sink reads one: narrow the subject, or set stream",
			subject, found[0].Name(), found[1].Name())}
	}
	stream, err := r.Broker.Stream(r.ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, fmt.Errorf("%w is named %s: create it, or correct stream", broker.ErrNoStream, name)
	} else if err != nil {
		return nil, err
	}
	if !takesOthersSubjects(stream.Info.Config) && !slices.ContainsFunc(found, func(s *broker.Stream) bool { return s.Name() == name }) {
		return nil, &broker.StreamConfigError{Reason: fmt.Sprintf(
			"the stream %s takes %q, and so holds nothing on the subject %s", name, stream.Info.Config.Subjects, subject)}
	}
	return stream, nil
}

// takesOthersSubjects reports whether a stream may hold subjects that it does not list.
func takesOthersSubjects(c jetstream.StreamConfig) bool {
	return c.Mirror != nil || len(c.Sources) > 0 || c.SubjectTransform != nil
}

func (r *run) openFeed() error {
	if err := r.findPlace(); err != nil {
		return err
	}
	through := r.record.Through
	r.resumed, r.sequence, r.seen = through.Sequence, through.Sequence, through.Sequence
	if !through.Time.IsZero() {
		r.stored = through.Time.UnixNano()
	}
	if err := r.tellLostHead(); err != nil {
		return err
	}
	for _, d := range r.record.Relay.Unfinished {
		r.seen = min(r.seen, d.First-1)
	}
	if r.stream.Info.Config.Retention == jetstream.WorkQueuePolicy {
		r.seen = 0
	}
	var err error
	r.feed, err = feed.Open(r.ctx, r.Broker, feed.Options{
		Stream: r.stream, Subject: r.cfg.Subject, After: r.seen,
		Prefix: r.Store.ConsumerPrefix(r.cfg.Name), Run: r.id, Check: r.lease.Check, Sinks: r.Sinks,
	})
	if err == nil {
		r.Board.SetLag(r.feed.Waiting())
	}
	return err
}
