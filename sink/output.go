package sink

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/sink/internal/commit"
	"github.com/sftpipe/sftpipe/sink/internal/feed"
	"github.com/sftpipe/sftpipe/sink/internal/reject"
)

// output is all that a writer can do to the server and the broker. It implements rotate.Output and relay.Output.
type output struct {
	ctx       context.Context
	committer *commit.Committer
	feed      *feed.Feed
	rejects   *reject.Writer
	skipped   feed.Acks
}

func (o *output) HasRoom(f checkpoint.SinkFile) bool              { return o.committer.HasRoom(f) }
func (o *output) Open(f commit.FileOptions) (*commit.File, error) { return o.committer.Open(f) }
func (o *output) Discard(f *commit.File) error                    { return o.committer.Discard(f) }
func (o *output) Remove(name wire.Path) error                     { return o.committer.Remove(name) }
func (o *output) Reject(e feed.Event, reason error) error         { return o.rejects.Reject(o.ctx, e, reason) }
func (o *output) Skip(e feed.Event)                               { o.skipped.Add(e) }

// Commit hands a group over once the gaps and rejects among its events are stored.
func (o *output) Commit(g commit.Group, acks ...feed.Acks) (err error) {
	if err := o.feed.CheckJumps(o.ctx, true); err != nil {
		return err
	}
	g.RejectsAfter, err = o.rejects.Commit(o.ctx, g.Progress.Through.Sequence)
	if err != nil {
		return err
	}
	g.Ack = func() error {
		for _, a := range acks {
			if err := o.feed.Ack(o.ctx, a); err != nil {
				return err
			}
		}
		return nil
	}
	return o.committer.Commit(g)
}

// flush sends all that is buffered.
func (o *output) flush() error {
	if err := o.rejects.Flush(o.ctx); err != nil {
		return err
	}
	if err := o.committer.Flush(); err != nil {
		return err
	}
	return o.ackSkipped()
}

func (o *output) ackSkipped() error {
	skipped := o.skipped
	o.skipped = feed.Acks{}
	return o.feed.Ack(o.ctx, skipped)
}

// isFeedback reports whether writing an event could cause another like it, without end. That holds for the sink's own
// rejects and notices, and for any sink's notice of a file of rejects or notices.
func isFeedback(workflow, subject string, data []byte) bool {
	if !strings.HasPrefix(subject, "sftpipe.") {
		return false
	}
	if subject == wire.RejectSubject(workflow) || broker.Covers(wire.NoticeSubject(workflow, wire.AnyKind), subject) {
		return true
	}
	var notice wire.Notice
	if !broker.Covers(wire.NoticeSubject("*", wire.FileWritten), subject) || json.Unmarshal(data, &notice) != nil || notice.File == nil {
		return false
	}
	return broker.Overlaps(notice.Subject, wire.NoticeSubjects) || broker.Overlaps(notice.Subject, wire.RejectSubjects)
}
