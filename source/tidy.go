package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// maxRenumber bounds the search for a free name.
const maxRenumber = 1 << 20

// tidying is the job of moving or deleting one file. Each step can be repeated after a break at any other.
type tidying struct {
	*session
	conn  remote.Conn
	entry *checkpoint.File
	// sftp outlasts the lease: having renamed a file, the job must be able to put it back if it is the wrong one.
	sftp context.Context
	// others are the entries that the job has made on the way.
	others []*checkpoint.File
}

// refusal is an answer of the SFTP server that keeps a file where it is.
type refusal struct{ error }

func refused(err error) error {
	if errors.Is(err, remote.ErrConnection) {
		return err
	}
	return refusal{err}
}

// run returns the entry afterwards, which is nil once the file is gone.
func (t *tidying) run() (*checkpoint.File, error) {
	e := t.entry
	if e.Owner != t.lease.ID() {
		e.Owner = t.lease.ID()
		if err := t.files.Save(t.ctx, e); err != nil {
			return nil, err
		}
	}
	gone, err := t.dispose()
	if r, ok := errors.AsType[refusal](err); ok && e.State == checkpoint.Taken && e.Location != e.Target {
		// The entry follows the file, so that a new one under the old name need not wait until this can be deleted.
		next := *e
		next.Location, next.Marker, next.Refusal = e.Target, nil, r.Error()
		gone, err = true, t.put(next)
	} else if ok && e.Refusal != r.Error() {
		e.Refusal = r.Error()
		err = errors.Join(err, t.files.Save(t.ctx, e))
	}
	switch {
	case err != nil:
		return e, err
	case gone:
		return nil, t.files.Remove(t.ctx, e)
	}
	return e, t.files.Save(t.ctx, e)
}

// dispose reports whether the entry is to be removed. If not, it has changed it.
func (t *tidying) dispose() (gone bool, err error) {
	e := t.entry
	if err := t.spendMarker(); err != nil {
		return false, err
	}
	if e.State == checkpoint.Taken {
		return true, t.remove(string(e.Target))
	}
	here, there, err := t.look()
	switch {
	case err != nil:
		return false, refused(err)
	case there != nil && (*there == e.Version || here == nil || *here != e.Version):
		return t.check(there) // an earlier try has renamed it
	case here == nil:
		return true, nil
	case *here != e.Version:
		return t.changed(*here), nil
	}
	target, remove := t.disposal(e)
	if target == "" {
		spent := e.State == checkpoint.Spent
		stay(e)
		return spent, nil
	}
	if err := t.rename(target, remove); err != nil {
		// Some mailboxes allow deleting and no renaming. The file has just been checked, which is all that can be done there.
		if _, isRefusal := errors.AsType[refusal](err); isRefusal && remove && t.lease.Check() == nil {
			return true, t.remove(t.where(e))
		}
		return false, err
	}
	if there, err = t.stat(string(e.Target)); err != nil {
		return false, refused(err)
	}
	return t.check(there)
}

// look returns what lies at the file's own path and at its target.
func (t *tidying) look() (here, there *checkpoint.Version, err error) {
	if t.entry.Target != "" {
		if there, err = t.stat(string(t.entry.Target)); err != nil {
			return nil, nil, err
		}
	}
	here, err = t.stat(t.where(t.entry))
	return here, there, err
}

func (t *tidying) stat(name string) (*checkpoint.Version, error) {
	found, err := t.conn.Stat(t.sftp, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return new(versionOf(found)), err
}

func (t *tidying) remove(name string) error {
	if err := t.conn.Remove(t.sftp, name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return refused(err)
	}
	return nil
}

// rename stores a free name as the target, and then gives the file that name.
func (t *tidying) rename(wanted string, remove bool) error {
	e, target := t.entry, wanted
	if !remove {
		// Two files that are given one name must not both find it free.
		defer t.targets.lock(wanted)()
		if err := t.conn.MkdirAll(t.sftp, path.Dir(wanted)); err != nil {
			return refused(err)
		}
		var err error
		if target, err = t.freeName(wanted); err != nil {
			return refused(err)
		}
	}
	if e.Target != wire.Path(target) {
		e.Target, e.Delete = wire.Path(target), remove
		if err := t.files.Save(t.ctx, e); err != nil {
			return err
		}
	}
	if err := t.rememberAtTarget(wanted); err != nil {
		return err
	}
	if err := t.lease.Check(); err != nil {
		return err
	}
	if err := t.conn.Rename(t.sftp, t.where(e), target); err != nil {
		return refused(err)
	}
	return nil
}

// freeName numbers a name that is taken. It doubles and then halves, since a daily file may have thousands of namesakes.
func (t *tidying) freeName(wanted string) (string, error) {
	name := func(n int) string {
		if n == 0 {
			return wanted
		}
		return expr.Renumber(wanted, n)
	}
	taken, free := -1, -1
	for free < 0 || free-taken > 1 {
		try := (taken + free) / 2
		if free < 0 {
			try = max(2*taken, taken+1)
		}
		found, err := t.stat(name(try))
		switch {
		case err != nil:
			return "", err
		case try > maxRenumber:
			return "", fmt.Errorf("no name like %s is free", wire.Path(wanted))
		case found == nil:
			free = try
		default:
			taken = try
		}
	}
	return name(free), nil
}

// rememberAtTarget gives the file an entry under its new name, before it has that name, where it must not be forgotten:
// a failed file for a retry, and a retried one that goes back among the new files.
func (t *tidying) rememberAtTarget(wanted string) error {
	e := t.entry
	next := *e
	stay(&next)
	switch home := path.Join(t.cfg.Dir(), string(e.Path)); {
	case e.State == checkpoint.Failing:
		next.Location = e.Target
	case e.State == checkpoint.Published && wanted == home:
		next.Location, next.Path = "", wire.Path(path.Join(path.Dir(string(e.Path)), path.Base(string(e.Target))))
	default:
		return nil
	}
	next.Marker = nil
	return t.put(next)
}

// put stores an entry in place of any other, and reports it to the session.
func (t *tidying) put(next checkpoint.File) error {
	old, err := t.files.Get(t.ctx, next.Place())
	if err != nil {
		return err
	}
	if old != nil && old.State == checkpoint.Spent && old.Version == next.Version {
		t.others = append(t.others, old)
		return nil
	}
	stored := old.Succeed(next)
	if err = t.files.Save(t.ctx, stored); err == nil {
		t.others = append(t.others, stored)
	}
	return err
}

// spendMarker notes that the file's done marker is to go the same way, once no file needs it. A run spends its own.
func (t *tidying) spendMarker() error {
	e, own := t.entry, t.cfg.DoneFileName.Uses(expr.FileName)
	if e.Marker == nil || !own && t.cfg.Batch != nil {
		return nil
	}
	spent := checkpoint.File{Seen: *e.Marker, State: checkpoint.Spent, Delivery: wire.NewID()}
	if own {
		spent.Error = e.Error
	}
	if err := t.put(spent); !errors.Is(err, checkpoint.ErrConflict) { // another of its files has been quicker
		return err
	}
	return nil
}

// check finishes with a file that has been renamed, unless it turns out to be another than the one that was read.
func (t *tidying) check(renamed *checkpoint.Version) (gone bool, err error) {
	e := t.entry
	if renamed != nil && *renamed != e.Version {
		back, err := t.freeName(t.where(e))
		if err == nil {
			err = t.conn.Rename(t.sftp, string(e.Target), back)
		}
		if err != nil {
			return false, refused(err)
		}
		return back != t.where(e) || t.changed(*renamed), nil
	}
	if !e.Delete {
		return true, nil
	}
	e.State = checkpoint.Taken
	if err := t.files.Save(t.ctx, e); err != nil {
		return false, err
	}
	return true, t.remove(string(e.Target))
}

// changed keeps the entry of a file that is no longer the version that was read, and reports whether to remove it instead.
func (t *tidying) changed(now checkpoint.Version) (gone bool) {
	e := t.entry
	if e.State == checkpoint.Spent || e.Location != "" {
		return true
	}
	// A file that grew at the last moment was still being uploaded, so its delivery goes on if it can.
	grew := e.State == checkpoint.Published && e.Refusal == "" && now.Size > e.Size
	remembered := e.State == checkpoint.Failing || e.Refusal != ""
	stay(e)
	if grew {
		e.State, e.Floor = checkpoint.Reading, t.outbox.floor.Load()
	}
	// Any other version is a new file under the name of one that was to be moved or deleted.
	return !grew && !remembered
}
