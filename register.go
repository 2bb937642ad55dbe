package sftpipe

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// register returns a workflow's record, and stores one at its first start. It fails as CheckProgress does.
func (c *Client) register(ctx context.Context, w config.Workflow) (checkpoint.Workflow, error) {
	feed := feedOf(c.Config, w)
	record, err := c.Store.Workflow(ctx, w.Name)
	if err != nil || record.Feed == feed || record.RenamedTo != "" {
		return record, err
	}
	if err := c.CheckProgress(ctx, w); err != nil {
		return record, err
	}
	return c.Store.UpdateWorkflow(ctx, w.Name, func(r *checkpoint.Workflow) {
		r.Feed = feed
		r.Forgotten = false
	})
}

// feedOf says what a workflow reads and where it delivers.
func feedOf(cfg *config.Config, w config.Workflow) string {
	if source := cfg.Sources[w.Name]; source != nil {
		return fmt.Sprintf("%s as %s to %s", source.URL, source.Username, source.Subject.SubjectPattern(w.Name))
	}
	sink := cfg.Sinks[w.Name]
	return fmt.Sprintf("%s to %s as %s", sink.Subject, sink.URL, sink.Username)
}

// repeatsFeed reports whether a workflow would deliver again what one with an earlier feed has delivered.
func repeatsFeed(cfg *config.Config, w config.Workflow, earlier string) bool {
	if source := cfg.Sources[w.Name]; source != nil {
		// The subject does not count, since it often changes with the name.
		return strings.HasPrefix(earlier, fmt.Sprintf("%s as %s to ", source.URL, source.Username))
	}
	sink := cfg.Sinks[w.Name]
	subject, samePlace := strings.CutSuffix(earlier, fmt.Sprintf(" to %s as %s", sink.URL, sink.Username))
	return samePlace && broker.Overlaps(subject, sink.Subject)
}

// CheckProgress returns a *StreamConfigError if a workflow has no checkpoints although it has run before, so that it
// would deliver everything again. It changes nothing.
func (c *Client) CheckProgress(ctx context.Context, w config.Workflow) error {
	if known, err := c.isKnown(ctx, w.Name); err != nil || known {
		return err
	}
	for _, look := range []func(context.Context, config.Workflow) (string, error){c.inDataDir, c.underAnotherName, c.inStreams} {
		reason, err := look(ctx, w)
		if err != nil {
			return err
		}
		if reason == "" {
			continue
		}
		// Another instance may have started the workflow meanwhile.
		if known, err := c.isKnown(ctx, w.Name); err != nil || known {
			return err
		}
		return missingCheckpointsError{&StreamConfigError{Reason: fmt.Sprintf(
			"the bucket %s has no checkpoints for it, so it would deliver everything again. %s", c.Config.Checkpoint.Bucket, reason)}}
	}
	return nil
}

// missingCheckpointsError is the refusal of CheckProgress.
type missingCheckpointsError struct{ *StreamConfigError }

func (e missingCheckpointsError) Unwrap() error { return e.StreamConfigError }

// isKnown reports whether the bucket has a workflow's progress, or the operator's consent to start without any.
func (c *Client) isKnown(ctx context.Context, workflow string) (bool, error) {
	if c.Store == nil {
		return false, nil
	}
	record, err := c.Store.Workflow(ctx, workflow)
	if err != nil || record.Feed != "" || record.Forgotten || record.RenamedTo != "" {
		return true, err
	}
	return c.Store.HasRun(ctx, workflow)
}

// bucketIsUsed reports whether any workflow has run on the bucket.
func (c *Client) bucketIsUsed(ctx context.Context) (bool, error) {
	if c.Store == nil {
		return false, nil
	}
	return c.Store.HasRun(ctx, "*")
}

func startAfresh(w config.Workflow) string {
	advice := fmt.Sprintf(`To start afresh, run "sftpipe forget %s"`, w.Name)
	if w.Kind == config.KindSource {
		return advice + ", and set startFrom: now if the files that are there must not be delivered"
	}
	return advice
}

// inDataDir looks for the checkpoints in the data of the embedded broker, which nats.url has replaced.
func (c *Client) inDataDir(ctx context.Context, w config.Workflow) (reason string, err error) {
	n := c.Config.NATS
	if n.Embedded {
		return "", nil
	}
	bucket := filepath.Join(n.DataDir, "jetstream", "$G", "streams", "KV_"+c.Config.Checkpoint.Bucket)
	if _, err := os.Stat(bucket); err != nil {
		return "", nil
	}
	if used, err := c.bucketIsUsed(ctx); err != nil || used {
		return "", err
	}
	return fmt.Sprintf(`The embedded broker's checkpoints are in %s (nats.dataDir). To carry them over, run "sftpipe backup FILE" `+
		`without nats.url and then "sftpipe restore FILE" with it. %s`, n.DataDir, startAfresh(w)), nil
}

// underAnotherName looks for a workflow that did the same job and is no longer configured.
func (c *Client) underAnotherName(ctx context.Context, w config.Workflow) (reason string, err error) {
	retired, err := c.Retired(ctx)
	if err != nil {
		return "", err
	}
	for _, name := range retired {
		record, err := c.Store.Workflow(ctx, name)
		if err != nil {
			return "", err
		}
		if repeatsFeed(c.Config, w, record.Feed) {
			return fmt.Sprintf(`The workflow %s had the same url, and is not in this configuration. To carry its progress over, run "sftpipe rename %[1]s %s". %s`,
				name, w.Name, startAfresh(w)), nil
		}
	}
	return "", nil
}

// inStreams looks for notices, rejects or events that the workflow has stored.
func (c *Client) inStreams(ctx context.Context, w config.Workflow) (reason string, err error) {
	stream, err := c.streamWithOutput(ctx, w)
	if err != nil || stream == "" {
		return "", err
	}
	return fmt.Sprintf(`The stream %s shows that it has run before. If checkpoint.bucket was changed, change it back. `+
		`If the bucket was lost, "sftpipe restore FILE" brings back a backup. %s`, stream, startAfresh(w)), nil
}

func (c *Client) streamWithOutput(ctx context.Context, w config.Workflow) (name string, err error) {
	for _, subject := range []string{wire.NoticeSubject(w.Name, wire.AnyKind), wire.RejectSubject(w.Name)} {
		stream, first, err := c.firstOn(ctx, subject)
		if err != nil || first != nil {
			return stream, err
		}
	}
	source := c.Config.Sources[w.Name]
	if source == nil {
		return "", nil
	}
	stream, first, err := c.firstOn(ctx, source.Subject.SubjectPattern(w.Name))
	if err != nil || first == nil || stream != source.Stream || first.Header.Get(wire.FileDelivery) == "" {
		return "", err
	}
	if source.StreamExplicit { // then the events may be those of another source in this bucket
		if used, err := c.bucketIsUsed(ctx); err != nil || used {
			return "", err
		}
	}
	return stream, nil
}

// firstOn returns the first message on a subject, or nil, and the name of its stream.
func (c *Client) firstOn(ctx context.Context, subject string) (name string, first *broker.Stored, err error) {
	stream, err := c.Broker.FindStream(ctx, subject)
	if errors.Is(err, broker.ErrNoStream) {
		return "", nil, nil
	}
	if err != nil {
		return "", nil, err
	}
	first, err = stream.Next(ctx, stream.StoredAs(subject), 0)
	return stream.Name(), first, err
}
