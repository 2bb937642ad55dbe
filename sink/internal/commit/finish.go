package commit

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/spool"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// renameMode says what is known of sealed files before they are renamed.
type renameMode int

const (
	// renameRecovered files were sealed by an earlier run. One that is gone was renamed by that run.
	renameRecovered renameMode = iota
	// renameSealedNow files were sealed by this run. One that is gone was taken by somebody else.
	renameSealedNow
	// renamePrepared is renameSealedNow for files whose folders and free names were checked a moment ago.
	renamePrepared
)

// prepareRenames makes the requests that come before the renames of files. After any trouble, the renames make them again.
func (c *Committer) prepareRenames(files []*File) renameMode {
	err := forEach(files, maxParallel, func(f *File) error {
		if err := f.server.makeFinalFolder(f.Info.File); err != nil {
			return err
		}
		return c.checkFree(f.server, f.Info)
	})
	if err != nil {
		return renameSealedNow
	}
	return renamePrepared
}

// renameGroup gives a group's sealed files their names, and then their markers. If somebody else has taken them all,
// the error is a *vanishedError.
func (c *Committer) renameGroup(files []checkpoint.SinkFile, mode renameMode) error {
	if len(files) == 0 {
		return nil
	}
	s, err := c.connect()
	if err != nil {
		return err
	}
	files = slices.Clone(files)
	var staged []int
	for i, f := range files {
		if f.File.Temp != "" && f.Error == "" {
			staged = append(staged, i)
		}
	}
	gone := make([]bool, len(files))
	parallel := maxParallel
	if c.opts.Config.NoTempFile {
		parallel = 1 // each may have to be copied
	}
	prepared := mode == renamePrepared
	if mayShareAName(files) {
		// A name can be seen to be taken only after the rename before it.
		parallel = 1
		prepared = false
	}
	renameErr := forEach(staged, parallel, func(i int) (err error) {
		gone[i], err = c.renameFile(s, files[i], prepared)
		return err
	})
	if mode != renameRecovered && !slices.Contains(gone, false) {
		return &vanishedError{files[0].File.Temp}
	}
	for i := range files {
		if mode == renameRecovered || !gone[i] {
			continue
		}
		// The group's other files have their names, so it cannot be written again.
		files[i].Error = (&vanishedError{files[i].File.Temp}).Error()
		if err := c.store.saveSealed(files[i].File, files[i]); err != nil {
			return err
		}
	}
	if renameErr != nil {
		return renameErr
	}
	for _, f := range files {
		if err := c.placeMarker(s, f); err != nil {
			return err
		}
	}
	return nil
}

func (c *Committer) renameFile(s server, f checkpoint.SinkFile, prepared bool) (gone bool, err error) {
	// The options may have been changed for a file that is waiting.
	f.Override = f.Override || c.opts.Config.FileExist == config.FileExistOverride && !f.Part
	gone, err = s.rename(f.File, f.Override, prepared)
	switch {
	case c.opts.Config.NoTempFile && s.refused(err):
		return false, c.copySealed(s, f)
	case errors.Is(err, fs.ErrExist):
		return false, c.taken(f)
	}
	return gone, err
}

// copySealed gives a file its final name by copying it. That is for a file that was sealed before tempFileName became
// none, on a server that refuses renames.
func (c *Committer) copySealed(s server, f checkpoint.SinkFile) error {
	if err := c.checkFree(s, f); err != nil {
		return err
	}
	// The server may allow only one open file.
	content := spool.New(bufferSize)
	defer content.Close()
	if err := download(s, f.File.Temp, content); err != nil {
		return err
	}
	paths := f.File
	f.Override = true // from here on, whatever has the name is a copy that was cut short
	if err := c.store.saveSealed(paths, f); err != nil {
		return err
	}
	file, err := s.create(paths.Final, true)
	if err != nil {
		return err
	}
	defer file.Abort()
	if _, err := io.Copy(file, content.Reader()); err != nil {
		return err
	}
	if err := s.close(file, paths.Final); err != nil {
		return err
	}
	if err := c.removeTemp(s, paths.Temp); err != nil {
		return err
	}
	f.File.Temp = ""
	return c.store.saveSealed(paths, f)
}

func download(s server, name wire.Path, to io.Writer) error {
	entry, err := s.conn.Stat(s.ctx, string(name))
	if err != nil {
		return err
	}
	file, err := s.conn.Open(s.ctx, string(name), entry.Size, entry.ModTime)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(to, file)
	return err
}

func (c *Committer) placeMarker(s server, f checkpoint.SinkFile) error {
	switch {
	case f.Marker.Final == "":
		return nil
	case f.Error != "":
		return c.removeTemp(s, f.Marker.Temp)
	case f.Marker.Temp == "":
		return readAgainIfBlocked(s.createEmpty(f.Marker.Final, c.heldFiles(0) == 0))
	}
	_, err := s.rename(f.Marker, true, false)
	if !c.opts.Config.NoTempFile || !s.refused(err) {
		return err
	}
	if err := s.createEmpty(f.Marker.Final, true); err != nil {
		return err
	}
	return c.removeTemp(s, f.Marker.Temp)
}

// announce reports the first count sealed files, which have their names, and takes them out of the checkpoint.
func (c *Committer) announce(count int) error {
	if count == 0 {
		return nil
	}
	record := c.store.get()
	files := record.Sealed.Files[:count]
	notices := make([]broker.Notice, count)
	for i, f := range files {
		notices[i] = broker.Notice{ID: record.Sealed.ID + "-" + strconv.Itoa(i), Body: noticeOf(f, record.Stream)}
	}
	sent, err := c.notices.Send(c.ctx, notices...)
	for _, i := range sent {
		c.report(files[i])
	}
	if err != nil {
		return err
	}
	err = c.store.save(func(r *checkpoint.Sink) {
		r.Sealed = checkpoint.SinkFiles{ID: wire.NewID(), Files: r.Sealed.Files[count:]}
	})
	if err == nil {
		c.opts.Board.Clear(health.Ended)
	}
	return err
}

func noticeOf(f checkpoint.SinkFile, stream checkpoint.SinkStream) wire.Notice {
	n := wire.Notice{Kind: wire.FileWritten, Batch: f.Batch, Error: f.Error, File: &wire.File{
		Path: f.Name, Delivery: f.Delivery, Size: f.Bytes, Records: f.Events, Rejected: f.Rejected, Filtered: f.Filtered,
		Stream: stream.Name, Subject: stream.Subject, FirstSequence: f.FirstSequence, LastSequence: f.LastSequence,
		Index: f.Index, Opened: f.Opened.UTC(), Window: f.Window.UTC(),
	}}
	if f.Error != "" {
		n.Kind = wire.FileFailed
	}
	if f.Escaped > 0 {
		n.Notes = []string{fmt.Sprintf("cells escaped so that a spreadsheet does not run them: %d", f.Escaped)}
	}
	return n
}

func (c *Committer) report(f checkpoint.SinkFile) {
	if f.Error != "" {
		c.opts.Board.Add(health.Counts{Failed: 1})
		c.opts.Logger.Error("file failed", "path", f.Name.String(), "error", f.Error)
		return
	}
	c.opts.Board.Add(health.Counts{Events: f.Events, Bytes: f.Bytes, Completed: 1})
	log := c.opts.Logger.With("path", f.Name.String(), "events", f.Events, "bytes", f.Bytes)
	if f.Rejected > 0 {
		log = log.With("rejected", f.Rejected)
	}
	if f.Filtered > 0 {
		log = log.With("filtered", f.Filtered)
	}
	if f.Escaped > 0 {
		log = log.With("escapedFormulas", f.Escaped)
	}
	log.Info("file written")
}
