package sink

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/remote"
)

// finishSealed takes the sealed files through their remaining steps, each of which may have been taken before.
// If they were sealed just now, unsealed is the checkpoint as it was.
func (r *run) finishSealed(unsealed *checkpoint.Sink) (err error) {
	sealed := r.record.Sealed
	if len(sealed.Files) == 0 {
		return nil
	}
	if r.outputs.conn, err = r.Server.Connect(r.ctx); err != nil {
		return err
	}
	// A seal that the broker forgot would have a file written again after its receiver has taken it.
	if err := r.Broker.Sync(); err != nil {
		return err
	}
	if err := r.renameSealed(unsealed); err != nil {
		return err
	}
	for _, f := range sealed.Files {
		if err := r.mark(f); err != nil {
			return err
		}
	}
	if err := r.announceFiles(sealed); err != nil {
		return err
	}
	r.record.Sealed = checkpoint.SinkFiles{}
	if err := r.save(); err != nil {
		return err
	}
	r.Board.Clear(health.Ended)
	return r.reached(stepFinished)
}

func (r *run) renameSealed(unsealed *checkpoint.Sink) error {
	files := r.record.Sealed.Files
	var staged []int
	for i, f := range files {
		if f.File.Temp != "" && f.Error == "" {
			staged = append(staged, i)
		}
	}
	gone := make([]bool, len(files))
	together := sideBySide
	if r.cfg.NoTempFile {
		together = 1 // a copy writes the checkpoint
	}
	err := each(staged, together, func(i int) (err error) {
		if gone[i], err = r.rename(files[i].File, files[i].Override); r.renamesNoMore(err) {
			err = r.copySealed(&files[i])
		}
		if err != nil {
			return err
		}
		return r.reached(stepRenamed)
	})
	first := slices.Index(gone, true)
	if unsealed == nil || first < 0 {
		return err
	}
	// This run has not renamed them before. If it can still write the checkpoint, then no successor has either.
	if !slices.Contains(gone, false) {
		r.record = *unsealed
		return errors.Join(errVanished(files[first].File.Temp), r.save())
	}
	for i := range files {
		if gone[i] {
			files[i].Error = errVanished(files[i].File.Temp).Error()
		}
	}
	return errors.Join(err, r.save())
}

// rename gives a file its final name, and reports whether it was gone already.
func (r *run) rename(s checkpoint.Staged, override bool) (gone bool, err error) {
	conn, from, to := r.outputs.conn, string(s.Temp), string(s.Final)
	if path.Dir(from) != path.Dir(to) {
		if err := conn.MkdirAll(r.ctx, path.Dir(to)); err != nil {
			return false, err
		}
	}
	if err := r.lease.Check(); err != nil {
		return false, err
	}
	move := remote.Conn.Rename
	if override || r.cfg.FileExist == config.FileExistOverride {
		move = remote.Conn.Replace
	}
	if err = move(conn, r.ctx, from, to); err == nil || !r.refused(err) {
		return false, err
	}
	// Only "no such file", said of the temporary name itself, means that it was delivered.
	if _, statErr := conn.Stat(r.ctx, from); errors.Is(statErr, fs.ErrNotExist) {
		return true, nil
	}
	if there, statErr := conn.Stat(r.ctx, to); statErr == nil && there.IsDir {
		return false, fmt.Errorf("%s is a folder, and the sink waits for the name to be free: take that folder away", s.Final)
	}
	if errors.Is(err, fs.ErrExist) {
		return false, &takenError{s.Final}
	}
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) {
		err = fmt.Errorf("%w; if the server refuses all renames, set tempFileName: none", err)
	}
	return false, err
}

func (r *run) mark(f checkpoint.SinkFile) (err error) {
	switch {
	case f.Marker.Final == "":
		return nil
	case f.Error != "":
		return r.remove(r.outputs.conn, f)
	case f.Marker.Temp == "":
		err = r.createEmpty(string(f.Marker.Final))
	default:
		if _, err = r.rename(f.Marker, true); r.renamesNoMore(err) {
			if err = r.createEmpty(string(f.Marker.Final)); err == nil {
				err = r.removeTemp(f.Marker.Temp)
			}
		}
	}
	if err != nil {
		return err
	}
	return r.reached(stepMarked)
}
