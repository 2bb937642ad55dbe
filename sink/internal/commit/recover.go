package commit

import (
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// Recover takes the checkpoint over, and finishes what the last run had sealed.
func (c *Committer) Recover() error {
	record, _, err := c.opts.Cell.Load(c.ctx)
	if err != nil {
		return err
	}
	cfg := c.opts.Config
	moved := record.Server != "" && record.Server != cfg.Account()
	if moved || cfg.NoTempFile || record.Vanished.TempFileName != cfg.TempFileName.String() {
		record.Vanished = checkpoint.SinkVanished{}
	}
	// From this write on no earlier run can seal, so its open files are safe to remove.
	record.Run = c.opts.Lease.ID()
	if !moved {
		record.Server = cfg.Account()
	}
	if err := c.store.save(func(r *checkpoint.Sink) { *r = record }); err != nil {
		return err
	}
	if moved {
		if err := c.changeServer(); err != nil {
			return err
		}
	}
	return c.finishSealed()
}

func (c *Committer) finishSealed() error {
	files := c.store.get().Sealed.Files
	if len(files) == 0 {
		return nil
	}
	if err := c.opts.Broker.Sync(); err != nil {
		return err
	}
	for rest := files; len(rest) > 0; {
		size := 1
		for size < len(rest) && rest[size].Index == rest[0].Index {
			size++
		}
		if err := c.renameGroup(rest[:size], renameRecovered); err != nil {
			return err
		}
		rest = rest[size:]
	}
	return c.announce(len(files))
}

// changeServer deals with the files that the checkpoint has at another address or account than the options name. A
// temporary file that is missing here was never delivered here.
func (c *Committer) changeServer() error {
	record := c.store.get()
	sameFiles, err := c.showsAny(record.Sealed.Files)
	if err != nil {
		return err
	}
	if !sameFiles && len(record.Sealed.Files) > 0 {
		c.opts.Logger.Warn("url names another server: files that were waiting for their names on the old one are written again",
			"old", record.Server, "first", record.Sealed.Files[0].Name.String())
	}
	c.opts.Memory.newServer = true
	return c.store.save(func(r *checkpoint.Sink) {
		r.Server = c.opts.Config.Account()
		// Here, what has the final name of an open file may be somebody else's.
		r.Open.Files = slices.DeleteFunc(slices.Clone(r.Open.Files), func(f checkpoint.SinkFile) bool { return f.File.Temp == "" })
		if !sameFiles {
			rewind(r)
		}
	})
}

// showsAny reports whether the server has any of the sealed files, as it does if only its address has changed.
func (c *Committer) showsAny(files []checkpoint.SinkFile) (bool, error) {
	if len(files) == 0 {
		return false, nil
	}
	s, err := c.connect()
	if err != nil {
		return false, err
	}
	for _, f := range files {
		if f.File.Temp == "" {
			continue
		}
		_, err := s.conn.Stat(c.ctx, string(f.File.Temp))
		if !s.refused(err) {
			return err == nil, err
		}
		// A name that is meant to be overwritten proves nothing.
		final, err := s.conn.Stat(c.ctx, string(f.File.Final))
		if err == nil && final.Size == f.Bytes && !f.Override {
			return true, nil
		}
	}
	return false, s.conn.Err()
}

// rewind makes a checkpoint read the events of its sealed files again, apart from those that need no rename.
func rewind(r *checkpoint.Sink) {
	var kept []checkpoint.SinkFile
	r.Relay.Unfinished = slices.Clone(r.Relay.Unfinished)
	for _, f := range r.Sealed.Files {
		if f.File.Temp == "" || f.Error != "" {
			f.Marker = checkpoint.Staged{} // it would announce a file that is not here
			kept = append(kept, f)
			continue
		}
		r.Rejects.After = 0 // the rejects among these events are stored, and must be found
		if f.Delivery != "" {
			d := checkpoint.SinkDelivery{ID: f.Delivery, Path: f.Name, Batch: f.Batch, First: f.FirstSequence}
			r.Relay.Unfinished = append(r.Relay.Unfinished, d)
			continue
		}
		r.Index = min(r.Index, f.Index-1)
		r.LastWindow = time.Time{}
		if f.Window.Before(r.Window) {
			r.Window = f.Window
		}
		if f.Events > 0 && f.FirstSequence <= r.Through.Sequence {
			r.Through = checkpoint.Place{Sequence: f.FirstSequence - 1}
		}
	}
	r.Sealed.Files = kept
	if len(kept) == 0 {
		r.Sealed = checkpoint.SinkFiles{}
	}
}

// RemoveLeftovers removes the files that the last run had open. The checkpoint names them until it is next written.
func (c *Committer) RemoveLeftovers() error {
	files := c.store.get().Open.Files
	if len(files) == 0 {
		return nil
	}
	s, err := c.connect()
	if err != nil {
		return err
	}
	return forEach(files, maxParallel, func(f checkpoint.SinkFile) error { return c.removeListed(s, f) })
}

// removeListed removes an open file from the server and from the checkpoint. One that has its final name and cannot be
// removed stays listed, and is written over.
func (c *Committer) removeListed(s server, f checkpoint.SinkFile) error {
	if f.File.Temp == "" {
		err := s.remove(f.File.Final)
		if s.refused(err) {
			return nil
		} else if err != nil {
			return err
		}
	}
	for _, name := range []wire.Path{f.File.Temp, f.Marker.Temp} {
		if err := c.removeTemp(s, name); err != nil {
			return err
		}
	}
	c.store.edit(func(r *checkpoint.Sink) {
		r.Open.Files = without(r.Open.Files, f)
		if len(r.Open.Files) == 0 {
			r.Open = checkpoint.SinkFiles{}
		}
	})
	return nil
}

// removeTemp removes a temporary file, if there is one. A refusal is only logged.
func (c *Committer) removeTemp(s server, name wire.Path) error {
	if name == "" {
		return nil
	}
	err := s.remove(name)
	if !s.refused(err) {
		return err
	}
	// A server that refuses all writing refuses this too, though it never let the file be made.
	if _, statErr := s.conn.Stat(s.ctx, string(name)); !errors.Is(statErr, fs.ErrNotExist) {
		c.opts.Logger.Warn("a temporary file stays behind", "error", err)
	}
	return nil
}

// Remove deletes a finished file, if it exists, once all groups that were handed over have their names.
func (c *Committer) Remove(name wire.Path) error {
	if err := c.Wait(); err != nil {
		return err
	}
	s, err := c.connect()
	if err != nil {
		return err
	}
	return s.remove(name)
}
