package commit

import (
	"errors"
	"slices"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/codec"
	"github.com/sftpipe/sftpipe/internal/remote"
)

const (
	// maxFiles may be open or waiting together, as long as they take no more than maxRecordBytes in the checkpoint.
	maxFiles       = 256
	maxRecordBytes = 500 << 10
	// maxLayered is how many files may each hold a compressor, which takes megabytes.
	maxLayered = 4
)

// FileOptions describe a new file.
type FileOptions struct {
	Info checkpoint.SinkFile
	// Opened is the time that a rewrite of the file should count as its opening.
	Opened time.Time
	// Size is the file's size if that is known. It is only shown.
	Size int64
	// Spool keeps the file off the server until it is committed.
	Spool bool
	// Plain exempts the file from compression and encryption.
	Plain bool
}

// HasRoom reports whether one more file can be open beside the others.
func (c *Committer) HasRoom(f checkpoint.SinkFile) bool {
	return len(c.open) == 0 || c.fits(f, nil)
}

func (c *Committer) fits(f checkpoint.SinkFile, queue []queued) bool {
	count, size := len(c.open)+1, recordSize(f)
	for _, other := range c.open {
		size += recordSize(other.Info)
	}
	for _, q := range queue {
		count += len(q.group.Files)
		size += q.size
	}
	return count <= maxFiles && size <= maxRecordBytes
}

// Open begins a file, which must then be committed or discarded.
func (c *Committer) Open(o FileOptions) (*File, error) {
	if err := c.await(func() bool { return len(c.queue) == 0 || c.fits(o.Info, c.queue) }); err != nil {
		return nil, err
	}
	server, err := c.connect()
	if err != nil {
		return nil, err
	}
	f := &File{Info: o.Info, opened: o.Opened, spooled: o.Spool, server: server}
	f.Content = &content{file: f, startUpload: c.startUpload}
	if !o.Plain {
		f.compression = codec.Compression(c.opts.Config.Compression)
		f.sealer = c.opts.Sealer
	}
	f.meter = c.opts.Board.Begin(o.Info.Name.String(), o.Size)
	c.open = append(c.open, f)

	// A name that is taken now may well be free by the time that it is needed, unless it has just stopped a run.
	if f.Info.File.Final == c.opts.Memory.takenName {
		if err := c.Wait(); err != nil {
			return nil, err
		}
		if err := c.checkFree(server, f.Info); err != nil {
			return nil, err
		}
		c.opts.Memory.takenName = ""
	}
	if c.checked {
		return f, nil
	}
	c.checked = true
	return f, c.checkAccount(f)
}

// maxUploads is how many files may be open on the server at once.
func (c *Committer) maxUploads() int {
	if layered(codec.Compression(c.opts.Config.Compression), c.opts.Sealer) {
		return min(c.opts.Server.MaxOpenFiles(), maxLayered)
	}
	return c.opts.Server.MaxOpenFiles()
}

// startUpload opens one of the caller's files on the server or, if there is no room for that, marks it as spooled.
func (c *Committer) startUpload(f *File) error {
	// The files that were handed over go first. They could wait for ever behind one that stays open.
	var held int
	err := c.await(func() bool {
		held = c.held
		waiting := 0
		for _, q := range c.queue[c.closed:] {
			if q.creates {
				return false
			}
			waiting += q.uploads
		}
		return waiting == 0 || held+waiting < c.maxUploads()
	})
	if err != nil {
		return err
	}
	if c.opts.Memory.spoolAll || held >= c.maxUploads() {
		f.spooled = true
		return nil
	}
	if err := c.list(f); err != nil {
		return err
	}
	err = f.create(held == 0)
	if errors.Is(err, remote.ErrOpenLimit) {
		f.spooled = true
		return nil
	}
	if err == nil {
		c.change(func() { c.held++ })
	}
	return err
}

// list puts files into the checkpoint, or brings their figures there up to date. That must come before anything is
// created under their names.
func (c *Committer) list(files ...*File) error {
	listed := c.store.get().Open.Files
	var changed []checkpoint.SinkFile
	for _, f := range files {
		// Once it is listed, a recovery takes whatever has this name for the sink's own.
		if !f.listed && f.Info.File.Temp == "" {
			if err := c.checkFree(f.server, f.Info); err != nil {
				return err
			}
		}
		f.listed = true
		if !slices.Contains(listed, f.Info) {
			changed = append(changed, f.Info)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	return c.store.save(func(r *checkpoint.Sink) {
		r.Open.Files = append(without(r.Open.Files, changed...), changed...)
		if r.Open.Opened.IsZero() || files[0].opened.Before(r.Open.Opened) {
			r.Open.Opened = files[0].opened
		}
	})
}

// Flush sends what the open files have buffered, which brings a refused write or a lost connection to light, and
// records how far they have come.
func (c *Committer) Flush() error {
	var uploading []*File
	for _, f := range slices.Clone(c.open) {
		f.showProgress()
		if f.upload == nil && !f.spooled {
			if err := c.startUpload(f); err != nil {
				return err
			}
		}
		if f.upload != nil {
			uploading = append(uploading, f)
		}
	}
	if err := forEach(uploading, maxParallel, (*File).flush); err != nil {
		return err
	}
	return c.list(uploading...)
}

// Discard removes an open file that will never be whole.
func (c *Committer) Discard(f *File) error {
	c.open = slices.DeleteFunc(c.open, func(other *File) bool { return other == f })
	if f.upload != nil {
		c.change(func() { c.held-- })
	}
	f.release()
	if !f.listed {
		return nil
	}
	return c.removeListed(f.server, f.Info)
}
