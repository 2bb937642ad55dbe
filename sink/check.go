package sink

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/sink/internal/feed"
	"github.com/sftpipe/sftpipe/sink/internal/rotate"
)

// FindStream returns the stream that a sink reads. The error is broker.ErrNoStream if there is none yet.
func FindStream(ctx context.Context, b *broker.Broker, cfg *config.Sink) (*broker.Stream, error) {
	return feed.FindStream(ctx, b, cfg)
}

// CheckStream returns a *broker.StreamConfigError if a stream cannot keep a sink's events until they are in a finished
// file. The warnings name other ways in which the sink may miss some.
func CheckStream(cfg *config.Sink, stream *broker.Stream) (warnings []string, err error) {
	limits := stream.Info.Config
	if err := rotate.CheckMaxAge(cfg, limits.MaxAge, time.Now()); err != nil {
		return nil, &broker.StreamConfigError{Reason: fmt.Sprintf("the stream %s %v", stream.Name(), err)}
	}
	if threshold := limits.ConsumerLimits.InactiveThreshold; threshold > 0 && limits.Retention == jetstream.InterestPolicy {
		warnings = append(warnings, fmt.Sprintf(
			"if the sink is down for longer than %s (inactive_threshold), the interest stream %s deletes its consumer and discards its events",
			threshold, stream.Name()))
	}
	if missed := feed.MissedSubjects(stream, cfg.Subject); missed != "" {
		warnings = append(warnings, fmt.Sprintf(
			"the subject transform of the stream %s stores some events of %s as %s, and those are not written", stream.Name(), cfg.Subject, missed))
	}
	return warnings, nil
}
