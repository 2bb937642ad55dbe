package deliver

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/source/internal/journal"
	"github.com/sftpipe/sftpipe/source/internal/state"
	"github.com/sftpipe/sftpipe/splitter"
)

// outcome is how reading a file has ended.
type outcome int

const (
	completed outcome = iota
	failed
	duplicate
	// paused is for temporary trouble, and held for the upload grace. Neither has a notice.
	paused
	held
)

// ending is an outcome with its cause, and where the file goes.
type ending struct {
	outcome outcome
	cause   error
	// destination is valid once planned is closed. Finding it takes a round trip, which the next file need not wait for.
	destination state.Destination
	planned     chan struct{}
}

func newEnding(o outcome, cause error) *ending {
	return &ending{outcome: o, cause: cause, planned: make(chan struct{})}
}

func (e *ending) isFinal() bool { return e.outcome != paused && e.outcome != held }

func (e *ending) reason() string { return wire.Line(e.cause.Error()) }

// temporary are the errors that pause a delivery.
var temporary = []error{
	ErrHalted, ErrStopped, context.Canceled, journal.ErrStale, journal.ErrBroken, remote.ErrConnection, remote.ErrChanged, fs.ErrNotExist,
}

func endingOf(err error) *ending {
	if err == nil {
		return newEnding(completed, nil)
	}
	if _, isHeld := errors.AsType[*heldError](err); isHeld {
		return newEnding(held, err)
	}
	if _, isDuplicate := errors.AsType[*duplicateError](err); isDuplicate {
		return newEnding(duplicate, err)
	}
	for _, kind := range temporary {
		if errors.Is(err, kind) || journal.IsRefusedForNow(err) {
			return newEnding(paused, err)
		}
	}
	return newEnding(failed, err)
}

// endTrack hands the delivery's end to the journal. The channel is closed once that is stored.
func (d *delivery) endTrack(end *ending) <-chan struct{} {
	if !end.isFinal() {
		return d.track.End(nil)
	}
	if end.outcome == failed && d.shared.Config.FileType == config.FileTypeBinary && d.track.Sent().Last() > 0 {
		// If this fails, the context ends before the channel is closed.
		_ = d.track.SendAbort(d.ctx, d.newComposer(&d.claimed, nil), end.reason())
	}
	return d.track.End(func(e *checkpoint.File) (string, wire.Notice) {
		<-end.planned
		return d.notice(e, end)
	})
}

func (d *delivery) notice(e *checkpoint.File, end *ending) (id string, n wire.Notice) {
	n = wire.Notice{Kind: wire.FileCompleted, Batch: e.Batch, File: &wire.File{
		Path: e.Path, Delivery: e.Delivery, Size: d.size(), Records: e.Stored.Events.Count, Rejected: e.Stored.Rejects.Count,
		Subject: d.shared.Journal.Subject(e), FirstSequence: e.FirstSequence, LastSequence: e.LastSequence,
		Filtered: d.summary.Filtered, Notes: d.summary.Notes,
	}}
	if !end.destination.Delete {
		n.MovedTo = wire.Path(end.destination.Target)
	}
	if e.Archived {
		n.MovedTo = e.Location
	}
	same, isDuplicate := errors.AsType[*duplicateError](end.cause)
	switch {
	case isDuplicate:
		n.Kind = wire.FileDuplicate
		n.DuplicateOf = same.of.Path
		return fmt.Sprintf("%s-duplicate-%d", e.Delivery, e.Size), n
	case end.outcome == failed:
		n.Kind = wire.FileFailed
		n.Error = end.reason()
		return e.Delivery + "-failed-" + shortHash(fmt.Sprint(e.Stored.Last(), n.Error)), n
	case e.Announced == state.CompletedIDOfFormat1(e):
		return "", n
	}
	return state.CompletedID(e), n
}

// size is the file's real size if it has been read to its end, and else the listed one.
func (d *delivery) size() int64 {
	if d.input != nil && d.input.end != nil {
		return d.input.end.Size
	}
	return d.claimed.Size
}

// finish stores how the delivery has ended, once its records and its notice are stored.
func (d *delivery) finish(end *ending, stored <-chan struct{}) error {
	if end.isFinal() {
		future := d.claimed
		future.Truncated = d.track.IsTruncated()
		d.apply(&future, end)
		end.destination = d.shared.Plan(d.reading, d.job.Conn, &future)
	}
	close(end.planned)
	if err := journal.Await(d.ctx, stored); err != nil {
		return err
	}
	if end.outcome == completed {
		if err := d.rememberBytes(); err != nil {
			return err
		}
	}
	e := d.entry
	d.apply(e, end)
	if end.isFinal() && end.destination == (state.Destination{}) {
		state.Stay(e)
	} else if end.isFinal() {
		state.Aim(e, end.destination)
	}
	if err := d.job.Entries.Save(d.ctx, e); err != nil {
		return err
	}
	if end.outcome == paused {
		return end.cause
	}
	d.report(end)
	return nil
}

func (d *delivery) apply(e *checkpoint.File, end *ending) {
	switch end.outcome {
	case paused:
		state.Pause(e)
		return
	case held:
		state.Hold(e, end.reason())
	case completed, duplicate:
		state.Complete(e, d.summary.Unselected)
	case failed:
		_, inContent := errors.AsType[*splitter.Error](end.cause)
		state.Fail(e, end.reason(), !inContent)
	}
	if d.input != nil {
		d.input.describe(e, !d.job.File.UnreliableTime)
	}
}

// report logs and counts the delivery's end.
func (d *delivery) report(end *ending) {
	e, prior := d.entry, d.job.File.Prior
	switch end.outcome {
	case held:
		d.log(slog.LevelInfo, "the end of a file waits for uploadGrace, since its upload may have paused",
			slog.String("why", e.Held), slog.Time("until", e.GraceUntil.Round(time.Second)))
	case duplicate:
		d.shared.Board.Add(health.Counts{Completed: 1})
		d.log(slog.LevelInfo, "skipped as a duplicate", slog.String("why", end.reason()))
	case failed:
		// A file that stays unreadable is tried again and again, and reported once by each process.
		if !e.Unreadable || !d.job.File.Troubled || prior == nil || prior.Error != e.Error {
			d.shared.Board.Add(health.Counts{Failed: 1})
			d.log(slog.LevelError, "a file has failed", slog.String("error", e.Error))
		}
	default:
		d.shared.Board.Add(health.Counts{Completed: 1})
		d.reportCompleted()
	}
}

func (d *delivery) reportCompleted() {
	e, prior, cfg := d.entry, d.job.File.Prior, d.shared.Config
	details := []slog.Attr{
		slog.Int64("bytes", d.size()),
		slog.Duration("took", d.shared.Now().Sub(d.began).Round(time.Millisecond)),
	}
	if d.summary.Filtered > 0 {
		details = append(details, slog.Int64("filtered", d.summary.Filtered))
	}
	if len(d.summary.Notes) > 0 {
		details = append(details, slog.Any("notes", d.summary.Notes))
	}
	if d.summary.Unnamed {
		details = append(details, slog.String("hint", "the columns have no names: set ignoreHeaderLine if the first row holds them, or paramNames"))
	}
	repeated := prior != nil && prior.Ask == "" && prior.Delivery != e.Delivery && prior.Options == e.Options &&
		prior.Content != nil && e.Content != nil && *prior.Content == *e.Content
	level := slog.LevelWarn
	var message string
	switch {
	case e.Unselected && !cfg.AllowEmpty:
		message = "the path selects nothing from a file that has content; it is not deleted unless allowEmpty is set"
	case e.Truncated:
		message = "delivered, but a reject could not be kept whole, so the file is not deleted"
	case repeated:
		message = "delivered again, although only its modification time has changed; if that never stops changing, set onChange: ignore, move or delete"
	case e.Stored.Rejects.Count > 0:
		message = "delivered with rejects"
		details = append(details, slog.String("see", "sftpipe rejects list "+cfg.Name))
	default:
		level = slog.LevelInfo
		message = "delivered"
	}
	d.log(level, message, details...)
}

// log writes a line about the file.
func (d *delivery) log(level slog.Level, message string, details ...slog.Attr) {
	e := d.entry
	attrs := append(make([]slog.Attr, 0, 8),
		slog.String("file", e.Path.String()), slog.Int64("records", e.Stored.Events.Count), slog.Int64("rejected", e.Stored.Rejects.Count))
	d.shared.Logger.LogAttrs(d.ctx, level, message, append(attrs, details...)...)
}
