package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/splitter"
)

// errDiffers means that a file does not begin with what its delivery has stored.
var errDiffers = errors.New("superseded")

// delivery is the job of reading one file: claim, open, publish in turn, end.
type delivery struct {
	*session
	candidate *candidate
	conn      remote.Conn
	turn      *turn

	// The outbox writes to entry while the file is read, so reading goes by snapshot, the entry as it was claimed.
	entry    *checkpoint.File
	snapshot checkpoint.File
	file     remote.Reader
	openErr  error
	track    *track
	summary  splitter.Summary
	began    time.Time
	// untouched holds while putting the prior entry back would undo the claim.
	untouched bool
}

// run returns the file's entry afterwards, and the passing trouble that kept it from ending, if any.
// A failure of the broker ends the session's context.
func (d *delivery) run() (*checkpoint.File, error) {
	claimErr := d.claim()
	err := errors.Join(claimErr, d.turn.take(d.reading))
	if err == nil {
		d.began = time.Now()
		err = d.read()
	}
	if d.file != nil {
		_ = d.file.Close()
	}
	end := endingOf(err, d.summary.Notes)
	var stored <-chan struct{}
	if claimErr == nil && d.ctx.Err() == nil && (end.kind != "" || d.track.sent != d.snapshot.Stored) {
		stored = d.close(end)
	}
	d.turn.leave(errors.Is(err, remote.ErrConnection) || d.reading.Err() != nil)
	inProcess.aheadBytes.Add(-d.candidate.fetchedAhead())
	d.reports <- report{left: d.candidate}
	switch {
	case claimErr != nil || d.ctx.Err() != nil:
		return nil, errors.Join(claimErr, context.Cause(d.ctx))
	case stored == nil && d.untouched:
		return d.withdraw(err)
	case stored == nil:
		stored = d.close(end)
	}
	if err := await(d.ctx, stored); err != nil {
		return nil, err
	}
	return d.finish(end, err)
}

// endingOf sorts the error that ended a reading. Passing trouble is a pause, with no notice.
func endingOf(err error, notes []string) ending {
	switch {
	case err == nil:
		return ending{kind: wire.FileCompleted, notes: notes}
	case errors.Is(err, errHalted), errors.Is(err, context.Canceled), errors.Is(err, errStopped),
		errors.Is(err, remote.ErrConnection), errors.Is(err, remote.ErrChanged), errors.Is(err, fs.ErrNotExist):
		return ending{}
	}
	return ending{kind: wire.FileFailed, reason: wire.Line(err.Error()), notes: notes}
}

// claim stores the entry that says that this lease reads the file, and then starts fetching it.
func (d *delivery) claim() error {
	c, prior := d.candidate, d.candidate.prior
	d.untouched = true
	if goesOn(prior, c.Version, d.options, d.cfg.OnChange, d.binary()) {
		next := *prior
		if prior.Version != c.Version || prior.Options != d.options {
			next.Unverified, next.Bookmark = true, nil
		}
		return d.begin(prior.Succeed(next))
	}
	if prior != nil && prior.State == checkpoint.Reading && prior.Stored.Last() > 0 {
		// Its notice must be stored before its entry is replaced.
		d.follow(prior.Succeed(*prior))
		d.entry.Owner, d.entry.Floor, d.untouched = d.lease.ID(), d.outbox.floor.Load(), false
		if err := d.files.Save(d.ctx, d.entry); err != nil {
			return err
		}
		return d.supersede()
	}
	return d.begin(d.fresh(prior))
}

// fresh returns the entry of a new delivery that replaces old, which may be nil.
func (d *delivery) fresh(old *checkpoint.File) *checkpoint.File {
	next := checkpoint.File{Seen: d.candidate.Seen, Delivery: wire.NewID()}
	if old != nil {
		next.Location, next.Archived = old.Location, old.Archived
		if old.State == checkpoint.Reading {
			next.Batch = old.Batch
		}
	}
	return old.Succeed(next)
}

func (d *delivery) begin(e *checkpoint.File) error {
	c := d.candidate
	e.Version, e.State, e.Owner, e.Options, e.Floor = c.Version, checkpoint.Reading, d.lease.ID(), d.options, d.outbox.floor.Load()
	e.Error, e.Unreadable, e.Unselected, e.Ask, e.Absent, e.Target, e.Delete, e.Refusal = "", false, false, "", 0, "", false, ""
	if c.run != nil && (c.planned || e.Batch == "") {
		e.Batch = c.run.ID
	}
	if c.marker != nil {
		e.Marker = c.marker
	}
	if err := d.files.Save(d.ctx, e); err != nil {
		return err
	}
	d.follow(e)
	d.open()
	return nil
}

func (d *delivery) follow(e *checkpoint.File) {
	d.entry, d.snapshot = e, *e
	d.track = &track{entry: e, sent: e.Stored, truncated: e.Truncated}
}

// supersede closes the delivery with a notice, if it was unfinished, and claims the file for a new one.
func (d *delivery) supersede() error {
	if prior := d.candidate.prior; prior.State == checkpoint.Reading && prior.Announced != completedID(prior) {
		d.Logger.Warn("an unfinished delivery is superseded", "file", d.entry.Path, "records", d.entry.Stored.Events.Count)
		stored := d.close(ending{kind: wire.FileFailed, reason: errDiffers.Error()})
		signal(d.outbox.hurried)
		if err := await(d.ctx, stored); err != nil {
			return err
		}
	}
	d.untouched = false
	return d.begin(d.fresh(d.entry))
}

func (d *delivery) read() error {
	if limit := int64(d.cfg.MaxFileSize); limit > 0 && d.entry.Size > limit {
		return &splitter.Error{File: string(d.entry.Path), Reason: fmt.Sprintf("its %d bytes are more than maxFileSize, %d", d.entry.Size, limit)}
	}
	err := d.pump()
	if errors.Is(err, errDiffers) {
		_ = d.file.Close()
		if err = d.supersede(); err != nil {
			return d.fail(err)
		}
		err = d.pump()
	}
	return err
}

// close hands the delivery's end to the outbox.
func (d *delivery) close(end ending) <-chan struct{} {
	if last := d.track.sent.Last(); d.binary() && end.kind == wire.FileFailed && last > 0 {
		if err := d.outbox.sendAside(d.ctx, d.newComposer(nil).abort(last, end.reason)); err != nil {
			_ = d.fail(err)
		}
	}
	return d.outbox.end(d.track, end)
}

func (d *delivery) newComposer(context func(string) string) *composer {
	c := newComposer(d.cfg, &d.snapshot, d.maxMessage, context)
	if d.binary() {
		var marker wire.Path
		if d.candidate.markerTravels {
			marker = d.candidate.marker.Path
		}
		c.chunks(d.snapshot.Size, marker)
	}
	return c
}

// withdraw undoes a claim under which nothing was sent.
func (d *delivery) withdraw(trouble error) (*checkpoint.File, error) {
	if d.candidate.prior == nil {
		return nil, errors.Join(trouble, d.files.Remove(d.ctx, d.entry))
	}
	prior := d.entry.Succeed(*d.candidate.prior)
	return prior, errors.Join(trouble, d.files.Save(d.ctx, prior))
}

// finish stores how the delivery ended, and logs it.
func (d *delivery) finish(end ending, cause error) (*checkpoint.File, error) {
	e := d.entry
	if end.kind == "" {
		e.Owner = ""
		return e, errors.Join(cause, d.files.Save(d.ctx, e))
	}
	e.Floor, e.Bookmark = nil, nil
	if end.kind == wire.FileCompleted {
		e.State, e.Unverified, e.Unselected = checkpoint.Published, false, d.summary.Unselected
	} else {
		_, inContent := errors.AsType[*splitter.Error](cause)
		e.State, e.Error, e.Unreadable = checkpoint.Failing, end.reason, !inContent
	}
	d.settle(e)
	if err := d.files.Save(d.ctx, e); err != nil {
		return nil, err
	}
	d.logEnd(end)
	return e, nil
}

func (d *delivery) logEnd(end ending) {
	e, prior := d.entry, d.candidate.prior
	attrs := []any{"file", e.Path, "records", e.Stored.Events.Count, "rejected", e.Stored.Rejects.Count}
	if end.kind == wire.FileFailed {
		// A file that stays unreadable is tried again and again, and reported once by each process.
		if !e.Unreadable || !d.candidate.rested || prior == nil || prior.Error != e.Error {
			d.Board.Add(health.Counts{Failed: 1})
			d.Logger.Error("a file has failed", append(attrs, "error", e.Error)...)
		}
		return
	}
	d.Board.Add(health.Counts{Completed: 1})
	attrs = append(attrs, "bytes", e.Size, "took", time.Since(d.began).Round(time.Millisecond))
	if len(end.notes) > 0 {
		attrs = append(attrs, "notes", end.notes)
	}
	if d.summary.Unnamed {
		attrs = append(attrs, "hint", "the columns have no names: set ignoreHeaderLine if the first row holds them, or paramNames")
	}
	switch {
	case e.Unselected && !d.cfg.AllowEmpty:
		d.Logger.Warn("the path selects nothing from a file that has content; it is not deleted unless allowEmpty is set", attrs...)
	case e.Truncated:
		d.Logger.Warn("delivered, but a reject could not be kept whole, so the file is not deleted", attrs...)
	case e.Stored.Rejects.Count > 0:
		d.Logger.Warn("delivered with rejects", append(attrs, "see", "sftpipe tail "+d.cfg.Name+" --rejects")...)
	default:
		d.Logger.Info("delivered", attrs...)
	}
}
