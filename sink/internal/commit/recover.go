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
	if cfg.NoTempFile || record.Vanished.TempFileName != cfg.TempFileName.String() {
		record.Vanished = checkpoint.SinkVanished{}
	}
	// From this write on no earlier run can seal, so its open files are safe to remove.
	record.Run = c.opts.Lease.ID()
	if err := c.store.save(func(r *checkpoint.Sink) { *r = record }); err != nil {
		return err
	}
	return c.finishSealed()
}

func (c *Committer) finishSealed() error {
	if len(c.store.get().Sealed.Files) == 0 {
		return nil
	}
	s, err := c.connect()
	if err != nil {
		return err
	}
	if err := c.checkServer(s); err != nil {
		return err
	}
	sealed := c.store.get().Sealed
	if sealed.Unrenamed {
		if err := c.store.save(func(r *checkpoint.Sink) { r.Sealed.Unrenamed = false }); err != nil {
			return err
		}
	}
	if err := c.opts.Broker.Sync(); err != nil {
		return err
	}
	for rest := sealed.Files; len(rest) > 0; {
		group := firstGroup(rest)
		if err := c.renameGroup(group, renameRecovered); err != nil {
			return errors.Join(err, c.noteUnrenamed(s))
		}
		rest = rest[len(group):]
	}
	return c.announce(len(sealed.Files))
}

// firstGroup returns the sealed files that are renamed before all others.
func firstGroup(files []checkpoint.SinkFile) []checkpoint.SinkFile {
	for i, f := range files {
		if f.Index != files[0].Index {
			return files[:i]
		}
	}
	return files
}

// noteUnrenamed follows a rename that failed. It records that no sealed file has had its name, if the server shows that.
func (c *Committer) noteUnrenamed(s server) error {
	group := firstGroup(c.store.get().Sealed.Files)
	mayHaveName := func(f checkpoint.SinkFile) bool { return f.File.Temp == "" || !s.exists(f.File.Temp) }
	if len(group) == 0 || slices.ContainsFunc(group, mayHaveName) {
		return nil
	}
	return c.store.save(func(r *checkpoint.Sink) { r.Sealed.Unrenamed = true })
}

// checkServer compares the server with the one that the checkpoint's paths refer to, and deals with a change. A
// temporary file that another server lacks was not delivered there.
func (c *Committer) checkServer(s server) error {
	cfg, record := c.opts.Config, c.store.get()
	was := record.Server
	now := checkpoint.SinkServer{Local: cfg.URL.IsLocal(), User: cfg.Username, Address: cfg.URL.Addr(), HostKey: s.conn.HostKey()}
	if was == now {
		return nil
	}
	// A server may change its key, and have several addresses. But one that replaces another may also take over its key.
	sameAddress := was == checkpoint.SinkServer{} || was.User == now.User && was.Address == now.Address
	sameKey := was.User == now.User && was.HostKey == now.HostKey
	if sameAddress || sameKey && !record.Sealed.Unrenamed {
		c.store.edit(func(r *checkpoint.Sink) { r.Server = now })
		return nil
	}
	sameFiles, err := showsAny(s, record.Sealed.Files)
	if err != nil {
		return err
	}
	if !sameFiles && len(record.Sealed.Files) > 0 {
		c.opts.Logger.Warn("url names another server: files that were waiting for their names on the old one are written again",
			"old", was.Address, "first", record.Sealed.Files[0].Name.String())
	}
	c.opts.Memory.newServer = true
	return c.store.save(func(r *checkpoint.Sink) {
		r.Server = now
		r.Vanished = checkpoint.SinkVanished{}
		// Here, what has the final name of an open file may be somebody else's.
		r.Open.Files = slices.DeleteFunc(slices.Clone(r.Open.Files), func(f checkpoint.SinkFile) bool { return f.File.Temp == "" })
		if !sameFiles {
			rewind(r)
		}
	})
}

// showsAny reports whether the server has any of the sealed files, as it does if only its address has changed.
func showsAny(s server, files []checkpoint.SinkFile) (bool, error) {
	for _, f := range files {
		if f.File.Temp == "" {
			continue
		}
		_, err := s.conn.Stat(s.ctx, string(f.File.Temp))
		if !s.refused(err) {
			return err == nil, err
		}
		// A name that is meant to be overwritten proves nothing.
		final, err := s.conn.Stat(s.ctx, string(f.File.Final))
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
}

// RemoveLeftovers removes the files that the last run had open. The checkpoint names them until it is next written.
func (c *Committer) RemoveLeftovers() error {
	if len(c.store.get().Open.Files) == 0 {
		return nil
	}
	s, err := c.connect()
	if err != nil {
		return err
	}
	if err := c.checkServer(s); err != nil {
		return err
	}
	return forEach(c.store.get().Open.Files, maxParallel, func(f checkpoint.SinkFile) error { return c.removeListed(s, f) })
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
	c.store.edit(func(r *checkpoint.Sink) { r.Open.Files = without(r.Open.Files, f) })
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
