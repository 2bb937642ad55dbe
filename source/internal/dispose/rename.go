package dispose

import (
	"path"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/source/internal/state"
)

// rename stores a free name as the target, and then gives the file that name.
func (j *job) rename(to state.Destination, targetIsFree bool) error {
	e := j.entry
	switch {
	case to.Delete:
	case targetIsFree && j.shared.names.isReserved(string(e.Target), e.Place()):
		to.Target = string(e.Target)
	default:
		var err error
		if to.Target, err = j.shared.names.reserve(j.remoteCtx, j.conn, to.Target, e.Place()); err != nil {
			return refused(err)
		}
	}
	if !to.Delete {
		if err := j.conn.MkdirAll(j.remoteCtx, path.Dir(to.Target)); err != nil {
			return refused(err)
		}
	}
	if string(e.Target) != to.Target {
		state.Aim(e, to)
		if err := j.save(); err != nil {
			return err
		}
	}
	if j.goesBack() {
		// No poll may find the file among the new ones without an entry.
		if err := j.put(state.Return(e)); err != nil {
			return err
		}
	}
	if err := j.shared.Lease.Check(); err != nil {
		return err
	}
	return refused(j.conn.Rename(j.remoteCtx, j.where(), to.Target))
}

// goesBack reports whether a moved file is sent back among the new ones.
func (j *job) goesBack() bool {
	cfg := j.shared.Config
	return state.DestinationOf(cfg, j.entry, j.shared.Now()).Target == path.Join(cfg.Dir(), string(j.entry.Path))
}

// finishEarlierRename continues after a try that has renamed the file, and may have given it its new entry.
func (j *job) finishEarlierRename(there *checkpoint.Version) error {
	next := state.Follow(j.entry)
	followed, err := j.entries.Get(j.ctx, next.Place())
	if err != nil {
		return err
	}
	if followed != nil && followed.Delivery == j.entry.Delivery {
		return j.forget()
	}
	return j.checkRenamed(there)
}

// checkRenamed puts a renamed file back if it is another than the one that was read.
func (j *job) checkRenamed(there *checkpoint.Version) error {
	if there == nil {
		return j.forget()
	}
	target := string(j.entry.Target)
	same, err := j.isSame(target, *there, true)
	if err != nil {
		return refused(err)
	}
	if same {
		j.entry.Stat = there
		return j.finishRename()
	}
	back, err := j.shared.names.reserve(j.remoteCtx, j.conn, j.where(), j.entry.Place())
	if err == nil {
		err = j.conn.Rename(j.remoteCtx, target, back)
	}
	switch {
	case err != nil:
		return refused(err)
	case back != j.where():
		return j.forget()
	}
	return j.changed(*there)
}

// finishRename deals with a file that has its target name and has been checked.
func (j *job) finishRename() error {
	e := j.entry
	switch {
	case j.goesBack(): // it has its entry among the new files
		return j.forget()
	case e.State == checkpoint.Failing, j.inGrace():
		return j.moveEntry(state.Follow(e))
	case !e.Delete:
		return j.forget()
	}
	state.Take(e)
	if err := j.save(); err != nil {
		return err
	}
	return j.delete(string(e.Target))
}
