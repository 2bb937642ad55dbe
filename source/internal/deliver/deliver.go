// Package deliver delivers one file: claim, open, split, publish, end.
//
// Its invariants:
//
//   - A file's entry is stored before the file is opened, and names the lease whose publisher may have events in flight.
//   - A delivery continues with another version of its file only if that begins with the records that are stored.
//   - Within the upload grace, a last record that more bytes could change is not published if there is a sign of a pause.
package deliver

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/source/internal/discover"
	"github.com/sftpipe/sftpipe/source/internal/journal"
	"github.com/sftpipe/sftpipe/source/internal/state"
	"github.com/sftpipe/sftpipe/transform"
)

// ErrStopped is why reading ends when the source does.
var ErrStopped = errors.New("stopped")

// Deliverer holds what the deliveries of one session share. It is safe for concurrent use once its fields are set.
type Deliverer struct {
	Config  *config.Source
	Format  *Format
	Journal *journal.Journal
	// Owner is the id of the lease.
	Owner string
	// Plan chooses where a file goes, given its entry as it will be once the delivery has ended.
	Plan   func(context.Context, remote.Conn, *checkpoint.File) state.Destination
	Board  *health.Board
	Logger *slog.Logger
	Now    func() time.Time

	lineEnded, keepsFiles atomic.Bool
	sums                  sumLocks
}

// Habits returns what the files so far have shown.
func (d *Deliverer) Habits() checkpoint.Habits {
	return checkpoint.Habits{LineEnded: d.lineEnded.Load(), KeepsFiles: d.keepsFiles.Load()}
}

// SetHabits says what earlier files have shown.
func (d *Deliverer) SetHabits(h checkpoint.Habits) {
	d.lineEnded.Store(h.LineEnded)
	d.keepsFiles.Store(h.KeepsFiles)
}

// Job is one file to deliver.
type Job struct {
	File    *discover.Candidate
	Conn    remote.Conn
	Entries *journal.Writer
	Turn    *Turn
	// TurnEnded is called once the file has been read as far as it will be, which is before that is stored.
	TurnEnded func()
}

// delivery is a Job in progress.
type delivery struct {
	shared *Deliverer
	job    Job
	// ctx is for the broker. reading is for the file, and also ends when the source is stopped.
	ctx, reading context.Context

	// The journal writes to entry while the file is read, so reading goes by claimed, a copy from before.
	entry   *checkpoint.File
	claimed checkpoint.File
	track   *journal.Track
	// undoable holds while putting the prior entry back would undo the claim.
	undoable bool

	input   *input
	openErr error
	summary transform.Summary
	began   time.Time
	// unlockSum is set once the bytes are known, for skipDuplicates.
	unlockSum func()
}

// Deliver returns nil if the file has been completed, has failed or is held. Otherwise it returns the temporary trouble
// that has paused the delivery. reading must end when ctx does.
func (d *Deliverer) Deliver(ctx, reading context.Context, job Job) error {
	return (&delivery{shared: d, job: job, ctx: ctx, reading: reading}).run()
}

func (d *delivery) run() error {
	claimErr := d.claim()
	err := errors.Join(claimErr, d.job.Turn.take(d.reading))
	if err == nil {
		d.began = d.shared.Now()
		err = d.read()
	}
	d.input.close()
	d.learnIfFilesAreKept()
	if d.unlockSum != nil {
		defer d.unlockSum()
	}
	if claimErr != nil || d.ctx.Err() != nil || errors.Is(err, checkpoint.ErrConflict) {
		d.leaveTurn(err)
		return errors.Join(err, context.Cause(d.ctx))
	}
	end := endingOf(err)
	if end.outcome == paused && d.undoable && d.track.Sent() == d.claimed.Stored {
		d.leaveTurn(err)
		return errors.Join(err, d.undoClaim())
	}
	stored := d.endTrack(end)
	d.leaveTurn(err)
	return d.finish(end, stored)
}

// learnIfFilesAreKept looks for a file that has been read to its end, unless the server is known to be no mailbox.
func (d *delivery) learnIfFilesAreKept() {
	if d.input == nil || d.input.end == nil || d.shared.keepsFiles.Load() && d.input.canReadAgain() {
		return
	}
	gone, err := d.isGone()
	if !errors.Is(err, remote.ErrConnection) && d.reading.Err() == nil {
		d.shared.keepsFiles.Store(!gone)
	}
}

func (d *delivery) isGone() (bool, error) {
	_, err := d.job.Conn.Stat(d.reading, state.Where(d.shared.Config, &d.claimed))
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	return false, err
}

func (d *delivery) leaveTurn(err error) {
	brokeOff := errors.Is(err, remote.ErrConnection) || errors.Is(err, journal.ErrStale) || journal.IsRefusedForNow(err)
	d.job.Turn.leave(brokeOff || d.reading.Err() != nil)
	d.job.TurnEnded()
}

// claim stores the entry that says that this lease reads the file, and then starts fetching it.
func (d *delivery) claim() error {
	claim, err := d.newClaim()
	if err != nil {
		return err
	}
	switch prior := d.job.File.Prior; {
	case d.job.File.Resume:
		if d.shared.Format.isPrevious(prior) {
			claim.Options = prior.Options
			claim.Verify = true
		}
		d.undoable = true
		err = d.store(state.Resume(prior, claim))
	case state.IsBegun(prior):
		// The notice that ends its delivery must be stored before its entry is replaced.
		if err = d.adopt(prior); err == nil {
			err = d.startOver()
		}
	default:
		d.undoable = true
		err = d.store(state.Begin(prior, wire.NewID(), claim))
	}
	if err == nil {
		d.open()
	}
	return err
}

func (d *delivery) newClaim() (state.Claim, error) {
	file := d.job.File
	floor, err := d.shared.Journal.Floor(d.ctx)
	claim := state.Claim{
		Seen: file.Seen, Owner: d.shared.Owner, Options: d.shared.Format.Rules.Options, Floor: floor,
		Marker: file.Marker, GraceUntil: file.GraceUntil,
	}
	if file.Planned || file.Prior == nil || file.Prior.Batch == "" {
		claim.Batch = file.Run
	}
	return claim, err
}

// adopt makes an unfinished delivery this lease's, in order to end it.
func (d *delivery) adopt(prior *checkpoint.File) error {
	floor, err := d.shared.Journal.Floor(d.ctx)
	if err != nil {
		return err
	}
	e := prior.Clone()
	state.Adopt(e, d.shared.Owner, floor)
	return d.store(e)
}

// store saves an entry, and makes it the delivery's.
func (d *delivery) store(e *checkpoint.File) error {
	e.GroupEnds = d.shared.Format.groupEnds(e)
	if err := d.job.Entries.Save(d.ctx, e); err != nil {
		return err
	}
	d.entry = e
	d.claimed = *e
	d.track = d.shared.Journal.Track(e)
	return nil
}

func (d *delivery) open() {
	cfg := d.shared.Config
	where := state.Where(cfg, &d.claimed)
	d.input, d.openErr = openInput(d.reading, d.job.Conn, where, d.claimed.Seen, int64(cfg.MaxFileSize), d.job.File.UnreliableTime)
}

// startOver claims the file for a new delivery. An unfinished one is first closed with a notice.
func (d *delivery) startOver() error {
	d.undoable = false
	if prior := d.job.File.Prior; state.IsBegun(prior) && !state.IsAnnouncedComplete(prior) {
		d.shared.Logger.Warn("an unfinished delivery is superseded", "file", d.entry.Path, "records", d.entry.Stored.Events.Count)
		end := newEnding(failed, errDiffers)
		close(end.planned)
		stored := d.endTrack(end)
		d.shared.Journal.Hurry()
		if err := journal.Await(d.ctx, stored); err != nil {
			return err
		}
	}
	claim, err := d.newClaim()
	if err != nil {
		return err
	}
	return d.store(state.Begin(d.entry, wire.NewID(), claim))
}

// undoClaim puts back what was stored before a claim under which nothing was sent.
func (d *delivery) undoClaim() error {
	if d.job.File.Prior == nil {
		return d.job.Entries.Remove(d.ctx, d.entry)
	}
	return d.job.Entries.Save(d.ctx, d.entry.Succeed(*d.job.File.Prior))
}

// Abandon ends the delivery of a file that has gone. Should the file come back, the delivery resumes.
func (d *Deliverer) Abandon(ctx context.Context, conn remote.Conn, entries *journal.Writer, e *checkpoint.File) error {
	job := Job{File: &discover.Candidate{}, Conn: conn, Entries: entries}
	gone := &delivery{shared: d, job: job, ctx: ctx, reading: ctx, began: d.Now()}
	e = e.Clone()
	e.Ask = ""
	if err := gone.adopt(e); err != nil {
		return err
	}
	if state.IsAnnouncedComplete(e) {
		state.Complete(gone.entry, false)
		return entries.Save(ctx, gone.entry)
	}
	end := newEnding(failed, errors.New("the file has gone before it was read to its end"))
	return gone.finish(end, gone.endTrack(end))
}
