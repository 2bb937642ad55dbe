package sink

import (
	"context"
	"errors"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/backoff"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/sink/internal/commit"
	"github.com/sftpipe/sftpipe/sink/internal/feed"
	"github.com/sftpipe/sftpipe/sink/internal/naming"
	"github.com/sftpipe/sftpipe/sink/internal/reject"
	"github.com/sftpipe/sftpipe/sink/internal/relay"
	"github.com/sftpipe/sftpipe/sink/internal/rotate"
)

// topicStream is the problem of a sink whose stream does not exist.
const topicStream = "stream"

// signals are the two ways to end a run without an error. Sink.Run describes them.
type signals struct {
	stop  context.Context
	drain <-chan struct{}
}

// run is one attempt, from recovery to the first error.
func (s *Sink) run(ctx context.Context, signals signals, lease runLease, names *naming.Namer) error {
	d := s.deps
	if s.cfg.Disconnect {
		defer d.Server.Disconnect()
	}
	committer := commit.New(ctx, commit.Options{
		Config: s.cfg, Sealer: s.sealer, Server: d.Server, Broker: d.Broker, Cell: d.Store.Sink(s.cfg.Name),
		Lease: lease, Board: d.Board, Logger: d.Logger, Memory: &s.memory,
	})
	defer committer.Close()
	if err := committer.Recover(); err != nil {
		s.showLagOfSealed(ctx, committer.Record())
		return err
	}
	leftovers := committer.Record().Open

	// Even a sink that cannot reach its server needs a consumer, to show its lag and to make an interest stream keep events.
	serverErr := committer.RemoveLeftovers()
	stream, err := s.awaitStream(ctx, signals, serverErr == nil)
	if err != nil {
		return errors.Join(serverErr, err)
	}
	events, err := s.openFeed(ctx, stream, committer, lease, leftovers)
	if err != nil {
		return errors.Join(serverErr, err)
	}
	defer events.Close()
	d.Board.SetLag(events.Waiting())
	if serverErr != nil {
		return serverErr
	}
	warnings, err := CheckStream(s.cfg, stream)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		d.Logger.Warn(warning)
	}
	if err := s.connect(ctx, signals.stop); err != nil {
		return err
	}

	record := committer.Record()
	rejects := reject.New(reject.Options{
		Broker: d.Broker, Workflow: s.cfg.Name, Lease: lease, Epoch: record.Stream.Epoch, State: record.Rejects,
		Save: committer.SetRejects, Board: d.Board, Logger: d.Logger, Counted: &s.counted,
	})
	defer rejects.Close()
	out := &output{ctx: ctx, committer: committer, feed: events, rejects: rejects}
	writer := s.newWriter(names, out, commit.ProgressOf(record), leftovers.Opened)
	defer writer.Close()

	l := &loop{feed: events, writer: writer, committer: committer, output: out, board: d.Board, interval: d.PollInterval}
	if s.cfg.Disconnect {
		l.whenIdle = d.Server.Disconnect
	}
	err = l.run(ctx, signals)
	// What was handed over before an error is still finished. If that fails, it is the earlier error.
	if err := committer.Wait(); err != nil {
		return err
	}
	l.showLag()
	return errors.Join(err, out.ackSkipped())
}

func (s *Sink) newWriter(names *naming.Namer, out *output, progress commit.Progress, reopened time.Time) writer {
	if s.cfg.FileType == config.FileTypeBinary {
		return relay.New(relay.Options{Names: names, Output: out, Progress: progress, Board: s.deps.Board, Logger: s.deps.Logger, Now: time.Now})
	}
	return rotate.New(rotate.Options{
		Config: s.cfg, Format: s.format, Names: names, Output: out, Progress: progress, Reopened: reopened, Now: time.Now,
		Ignore: func(e feed.Event) bool { return isFeedback(s.cfg.Name, e.Subject, e.Data) },
	})
}

func (s *Sink) showLagOfSealed(ctx context.Context, record checkpoint.Sink) {
	if len(record.Sealed.Files) == 0 {
		return
	}
	lag, err := feed.Waiting(ctx, s.deps.Broker, record.Stream.Name, s.deps.Store.ConsumerPrefix(s.cfg.Name))
	if err != nil {
		return
	}
	for _, f := range record.Sealed.Files {
		lag += uint64(f.Events)
	}
	s.deps.Board.SetLag(lag)
}

// awaitStream finds the sink's stream. With wait it waits for one, since a source that starts at the same moment may be
// about to create it.
func (s *Sink) awaitStream(ctx context.Context, signals signals, wait bool) (*broker.Stream, error) {
	defer s.deps.Board.Clear(topicStream)
	policy := backoff.Policy{First: minPollInterval, Max: time.Second}
	for failures := 1; ; failures++ {
		stream, err := feed.FindStream(ctx, s.deps.Broker, s.cfg)
		if !wait || !errors.Is(err, broker.ErrNoStream) {
			return stream, err
		}
		delay := policy.Delay(failures)
		if delay == policy.Max && s.deps.Board.Stuck(topicStream, wire.Line(err.Error())) {
			s.deps.Logger.Warn("waiting for the stream", "error", err)
		}
		select {
		case <-time.After(delay):
		case <-signals.drain:
			wait = false
		case <-signals.stop.Done():
			return nil, err
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (s *Sink) openFeed(ctx context.Context, stream *broker.Stream, committer *commit.Committer, lease runLease, leftovers checkpoint.SinkFiles) (*feed.Feed, error) {
	d, record := s.deps, committer.Record()
	position, through, err := feed.Locate(ctx, stream, s.cfg, record, d.Logger)
	if err != nil {
		return nil, err
	}
	if position != record.Stream {
		if err := committer.SetPosition(position, through); err != nil {
			return nil, err
		}
	}
	return feed.Open(ctx, feed.Options{
		Broker: d.Broker, Stream: stream, Record: committer.Record(), Leftovers: leftovers.Files,
		Prefix: d.Store.ConsumerPrefix(s.cfg.Name), Lease: lease, Sinks: d.Sinks,
		Notices: d.Broker.NoticeWriter(s.cfg.Name, lease), SaveGaps: committer.SetGaps, Logger: d.Logger,
	})
}

// connect shows a wrong login or host key before there is anything to write.
func (s *Sink) connect(ctx, stop context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(stop, cancel)()
	_, err := s.deps.Server.Connect(ctx)
	return err
}
