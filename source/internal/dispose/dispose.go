// Package dispose moves and deletes files whose deliveries have ended, and their markers.
//
// Its invariants:
//
//   - A file is deleted only after a check that it is the version that was read, and never within its upload grace.
//     The check is made under a name of our own, unless the server refuses the rename.
//   - A name is stored in the entry before the file is given it, so each step can be repeated after a break.
//   - A move never overwrites.
package dispose

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/source/internal/journal"
	"github.com/sftpipe/sftpipe/source/internal/state"
)

// Disposer holds what the disposals of one session share. It is safe for concurrent use once its fields are set.
type Disposer struct {
	Config  *config.Source
	Journal *journal.Journal
	Lease   *checkpoint.Lease
	Now     func() time.Time

	names    names
	versions versions
}

// RefusedError is an answer of the server that keeps a file where it is.
type RefusedError struct{ Err error }

func (e *RefusedError) Error() string { return e.Err.Error() }

func refused(err error) error {
	if err == nil || errors.Is(err, remote.ErrConnection) {
		return err
	}
	return &RefusedError{err}
}

// job is the disposal of one file.
type job struct {
	shared  *Disposer
	conn    remote.Conn
	entries *journal.Writer
	entry   *checkpoint.File
	// ctx is for the broker. remoteCtx outlasts the lease, since a file that was renamed wrongly must be put back.
	ctx, remoteCtx context.Context
}

func (d *Disposer) newJob(ctx context.Context, conn remote.Conn, entries *journal.Writer, e *checkpoint.File) *job {
	return &job{shared: d, conn: conn, entries: entries, entry: e.Clone(), ctx: ctx, remoteCtx: context.WithoutCancel(ctx)}
}

// Plan returns where a file goes, and reserves a free name for it there. If the server does not say which names are
// free, it returns the one that the options give, and Dispose looks again.
func (d *Disposer) Plan(ctx context.Context, conn remote.Conn, e *checkpoint.File) state.Destination {
	to := state.DestinationOf(d.Config, e, d.Now())
	if to.Target != "" && !to.Delete {
		if free, err := d.names.reserve(ctx, conn, to.Target, e.Place()); err == nil {
			to.Target = free
		}
	}
	return to
}

// Dispose moves or deletes a file.
func (d *Disposer) Dispose(ctx context.Context, conn remote.Conn, entries *journal.Writer, e *checkpoint.File) error {
	return d.newJob(ctx, conn, entries, e).run()
}

func (j *job) where() string { return state.Where(j.shared.Config, j.entry) }
func (j *job) inGrace() bool { return j.shared.Now().Before(j.entry.GraceUntil) }
func (j *job) save() error   { return j.entries.Save(j.ctx, j.entry) }
func (j *job) forget() error { return j.entries.Remove(j.ctx, j.entry) }

func (j *job) run() error {
	e := j.entry
	defer j.shared.names.release(e.Place())
	if e.Owner != j.shared.Lease.ID() {
		e.Owner = j.shared.Lease.ID()
		if err := j.save(); err != nil {
			return err
		}
	}
	err := j.dispose()
	refusal, isRefused := errors.AsType[*RefusedError](err)
	switch {
	case !isRefused:
		return err
	case e.State == checkpoint.Taken && e.Location != e.Target:
		return j.moveEntry(state.Undeletable(e, refusal.Error()))
	case e.Refusal != refusal.Error():
		e.Refusal = refusal.Error()
		return errors.Join(err, j.save())
	}
	return err
}

func (j *job) dispose() error {
	e := j.entry
	if err := j.spendMarker(); err != nil {
		return err
	}
	// After a power cut the entry must not be older than what has been done to the file.
	if err := j.shared.Journal.Sync(); err != nil {
		return err
	}
	if e.State == checkpoint.Taken {
		return j.delete(string(e.Target))
	}
	here, there, err := j.look()
	if err != nil {
		return refused(err)
	}
	if there != nil && *there == e.LastStat() {
		return j.finishEarlierRename(there)
	}
	same := false
	if here != nil {
		if same, err = j.isSame(j.where(), *here, false); err != nil {
			return refused(err)
		}
	}
	switch {
	case same:
		e.Stat = here
		return j.relocate(there == nil)
	case there != nil:
		return j.finishEarlierRename(there)
	case here == nil:
		return j.forget()
	}
	return j.changed(*here)
}

// look returns what lies at the file's own path and at its target.
func (j *job) look() (here, there *checkpoint.Version, err error) {
	if target := string(j.entry.Target); target != "" && target != j.where() {
		if there, err = stat(j.remoteCtx, j.conn, target); err != nil {
			return nil, nil, err
		}
	}
	here, err = stat(j.remoteCtx, j.conn, j.where())
	return here, there, err
}

// relocate sends a file that has just been checked where the options say.
func (j *job) relocate(targetIsFree bool) error {
	e := j.entry
	to := state.DestinationOf(j.shared.Config, e, j.shared.Now())
	switch {
	case to.Target == "" && e.State == checkpoint.Spent:
		return j.forget()
	case to.Target == "":
		state.Stay(e)
		return j.save()
	case to.Target == j.where():
		state.Aim(e, to)
		return j.finishRename()
	}
	err := j.rename(to, targetIsFree)
	if _, isRefused := errors.AsType[*RefusedError](err); isRefused && to.Delete {
		return j.deleteInPlace()
	}
	if err != nil {
		return err
	}
	there, err := stat(j.remoteCtx, j.conn, string(e.Target))
	if err != nil {
		return refused(err)
	}
	return j.checkRenamed(there)
}

// deleteInPlace is for the mailboxes that allow deleting and no renaming. The refusal may also have come from an upload
// that has replaced the file, so it is checked again.
func (j *job) deleteInPlace() error {
	here, err := stat(j.remoteCtx, j.conn, j.where())
	if err != nil {
		return refused(err)
	}
	if here == nil {
		return refused(errors.New("the server has refused to rename the file, and it is no longer there")) // the next try looks at the target
	}
	same, err := j.isSame(j.where(), *here, false)
	switch {
	case err != nil:
		return refused(err)
	case !same:
		return j.changed(*here)
	case j.inGrace():
		state.Watch(j.entry)
		return j.save()
	}
	if err := j.shared.Lease.Check(); err != nil {
		return err
	}
	return j.delete(j.where())
}

func (j *job) delete(name string) error {
	if err := j.conn.Remove(j.remoteCtx, name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return refused(err)
	}
	return j.forget()
}

// changed deals with a file that is no longer the version that was read.
func (j *job) changed(now checkpoint.Version) error {
	floor, err := j.shared.Journal.Floor(j.ctx)
	if err != nil {
		return err
	}
	if state.Changed(j.entry, now, floor) {
		return j.forget()
	}
	return j.save()
}

// moveEntry replaces the entry by one that may have another place.
func (j *job) moveEntry(next checkpoint.File) error {
	if next.Place() == j.entry.Place() {
		return j.entries.Save(j.ctx, j.entry.Succeed(next))
	}
	if err := j.put(next); err != nil {
		return err
	}
	return j.forget()
}

// put stores an entry in place of any other.
func (j *job) put(next checkpoint.File) error {
	old, err := j.entries.Get(j.ctx, next.Place())
	if err != nil {
		return err
	}
	return j.entries.Save(j.ctx, old.Succeed(next))
}

// spendMarker has the file's done marker go the same way. A run spends its own.
func (j *job) spendMarker() error {
	e, cfg := j.entry, j.shared.Config
	own := cfg.DoneFileName.Uses(expr.FileName)
	if e.Marker == nil || !own && cfg.Batch != nil {
		return nil
	}
	failure := ""
	if own {
		failure = e.Error
	}
	err := j.entries.Spend(j.ctx, *e.Marker, failure)
	if errors.Is(err, checkpoint.ErrConflict) {
		return nil // another of its files has been quicker
	}
	return err
}
