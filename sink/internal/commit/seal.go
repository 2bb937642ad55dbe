package commit

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// wholeGroups returns the groups before the first one that has a file which is not ready to be sealed.
func wholeGroups(batch []Group) []Group {
	for i, g := range batch {
		if slices.ContainsFunc(g.Files, func(f *File) bool { return !f.whole }) {
			return batch[:i]
		}
	}
	return batch
}

// closeFiles does all that must come before the seal.
func (c *Committer) closeFiles(batch []Group) error {
	var uploading, waiting []*File
	for _, g := range batch {
		for _, f := range g.Files {
			if f.upload != nil {
				uploading = append(uploading, f)
			} else {
				waiting = append(waiting, f)
			}
		}
	}
	if err := c.list(waiting...); err != nil {
		return err
	}
	held := c.heldFiles(len(batch))
	parallel := max(1, min(c.maxUploads()-held, maxParallel))
	// Those that are open on the server go first, to make room for the rest.
	if err := forEach(uploading, maxParallel, func(f *File) error { return f.close(true) }); err != nil {
		return err
	}
	return readAgainIfBlocked(forEach(slices.Concat(uploading, waiting), parallel, func(f *File) error {
		if !slices.Contains(uploading, f) {
			if err := f.close(held == 0); err != nil {
				return err
			}
		}
		return c.checkClosed(f, held == 0)
	}))
}

// heldFiles counts the files that are open on the server, apart from those of the next groups to be closed. A
// worker must not wait for them to be closed.
func (c *Committer) heldFiles(skipGroups int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	held := c.held
	for _, q := range c.queue[c.closed+skipGroups:] {
		held += q.uploads
	}
	return held
}

// readAgainIfBlocked ends the run if the caller's open files take up all that the server allows. The next run spools.
func readAgainIfBlocked(err error) error {
	if errors.Is(err, remote.ErrOpenLimit) {
		return ErrReadAgain
	}
	return err
}

// checkClosed makes sure that a file can be sealed, and prepares its marker.
func (c *Committer) checkClosed(f *File, wait bool) error {
	if f.Info.File.Temp != "" {
		// A sealed file that is missing counts as delivered, so none is sealed that is gone or would have to wait.
		if f.server.missing(f.Info.File.Temp) {
			return &vanishedError{f.Info.File.Temp}
		}
		if err := c.checkFree(f.server, f.Info); err != nil {
			return err
		}
	}
	if f.Info.Marker.Temp != "" {
		// A marker is renamed into place like its file, so that a recovery can tell whether it has appeared.
		if err := f.server.createEmpty(f.Info.Marker.Temp, wait); err != nil {
			return err
		}
	}
	f.whole = true
	return nil
}

// records returns a group's files as the checkpoint has them.
func (g Group) records() []checkpoint.SinkFile {
	records := slices.Clone(g.Failed)
	for _, f := range g.Files {
		records = append(records, f.Info)
	}
	return records
}

func (c *Committer) sealAndFinish(batch []Group) error {
	if len(batch) == 0 {
		return nil
	}
	before := c.store.get()
	if err := c.seal(batch); err != nil {
		return err
	}
	var renameErr error
	groups, files := 0, 0 // that have their names
	mode := renameSealedNow
	for i, g := range batch {
		// Renames go one after another, so the requests that can go ahead of the next ones are made meanwhile.
		var ahead sync.WaitGroup
		nextMode := renameSealedNow
		if i+1 < len(batch) {
			ahead.Go(func() { nextMode = c.prepareRenames(batch[i+1].Files) })
		}
		records := g.records()
		renameErr = c.renameGroup(records, mode)
		ahead.Wait()
		mode = nextMode
		if renameErr != nil {
			break
		}
		groups++
		files += len(records)
	}
	if _, vanished := errors.AsType[*vanishedError](renameErr); vanished {
		if err := c.unsealFrom(files, before, batch[:groups]); err != nil {
			return err
		}
	}
	if err := c.announce(files); err != nil {
		return errors.Join(renameErr, err)
	}
	for _, g := range batch[:groups] {
		if err := g.Ack(); err != nil {
			return errors.Join(renameErr, err)
		}
	}
	if renameErr != nil && len(batch[groups].Files) > 0 {
		return errors.Join(renameErr, c.noteUnrenamed(batch[groups].Files[0].server))
	}
	return renameErr
}

// seal is the one write that decides that files are whole, and that their events will not be read again.
func (c *Committer) seal(batch []Group) error {
	var records []checkpoint.SinkFile
	for _, g := range batch {
		records = append(records, g.records()...)
	}
	err := c.store.save(func(r *checkpoint.Sink) {
		r.Gaps = slices.DeleteFunc(slices.Clone(r.Gaps), func(g wire.Gap) bool { return g.LastSequence <= r.Through.Sequence })
		advance(r, batch)
		if len(records) > 0 {
			r.Sealed = checkpoint.SinkFiles{ID: wire.NewID(), Files: records}
			r.Open.Files = without(r.Open.Files, records...)
			r.Open.Opened = time.Time{}
		}
	})
	for _, g := range batch {
		for _, f := range g.Files {
			// Any other write that fails may have landed, and then the file must not be removed.
			f.listed = errors.Is(err, checkpoint.ErrConflict)
			f.release()
		}
	}
	if err != nil || len(records) == 0 {
		return err
	}
	// A seal that the broker forgot would have a file written again after its receiver has taken it.
	return c.opts.Broker.Sync()
}

// advance moves a checkpoint past the events of groups.
func advance(r *checkpoint.Sink, groups []Group) {
	for _, g := range groups {
		g.Progress.storeIn(r)
		r.Rejects.After = max(r.Rejects.After, g.RejectsAfter)
	}
}

// unsealFrom takes back the seal of all but the first files, which are those of the kept groups. This run has not
// renamed the others, and if it can still write the checkpoint, then no successor has either.
func (c *Committer) unsealFrom(first int, before checkpoint.Sink, kept []Group) error {
	return c.store.save(func(r *checkpoint.Sink) {
		ProgressOf(before).storeIn(r)
		r.Rejects.After = min(r.Rejects.After, before.Rejects.After)
		advance(r, kept)
		staged := slices.DeleteFunc(slices.Clone(r.Sealed.Files[first:]), func(f checkpoint.SinkFile) bool { return f.File.Temp == "" })
		r.Open.Files = slices.Concat(staged, r.Open.Files)
		r.Sealed.Files = r.Sealed.Files[:first]
	})
}
