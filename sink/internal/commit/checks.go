package commit

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/backoff"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// probeTime is how long an empty temporary file must be left alone before events are written again.
const probeTime = time.Second

// takenError means that another file has a file's final name.
type takenError struct {
	name   wire.Path
	advice string
}

func (e *takenError) Error() string {
	return fmt.Sprintf("%s already exists, and the sink waits for the name to be free: %s", e.name, e.advice)
}

// taken returns the error for a file whose name is taken. It advises overwriting only where the file in the way cannot
// be an earlier one of the sink's, with other events.
func (c *Committer) taken(f checkpoint.SinkFile) error {
	cfg := c.opts.Config
	advice := "take that file away, or set fileExist: Override"
	switch {
	case f.Part:
		advice = "it holds an earlier part of the same window, so have it collected, or set numbered: true"
	case cfg.FileType != config.FileTypeBinary && !cfg.HasIndex():
		advice = "have that file collected, or set numbered: true"
	case cfg.HasIndex():
		advice = `if the sink wrote it earlier, its checkpoint was lost and its numbers have begun again, so check nats.dataDir or ` +
			`nats.url, or run "sftpipe restore"; otherwise ` + advice
	}
	return &takenError{name: f.File.Final, advice: advice}
}

// checkFree fails if a file's final name is taken and must not be.
func (c *Committer) checkFree(s server, f checkpoint.SinkFile) error {
	// Under its final name, a listed file is the sink's own, which an earlier run could not remove.
	own := f.File.Temp == "" && indexOf(c.store.get().Open.Files, f.File) >= 0
	if f.Override || own {
		return nil
	}
	_, err := s.conn.Stat(s.ctx, string(f.File.Final))
	switch {
	case err == nil:
		return c.taken(f)
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case !s.refused(err):
		return err
	case f.Part:
		return fmt.Errorf("cannot tell whether an earlier part of the same window still has the name, so set numbered: true: %w", err)
	}
	return fmt.Errorf("cannot tell whether the name is free; for an upload-only account, set fileExist: Override and tempFileName: none: %w", err)
}

// checkAccount comes before the first file of a run is written. It fails if the file could not get its name.
func (c *Committer) checkAccount(f *File) error {
	if err := c.checkServer(f.server); err != nil {
		return err
	}
	record := c.store.get()
	if record.Vanished.Path != "" {
		return c.probeReceiver(f, record.Vanished.Path)
	}
	if record.Index > 0 && !c.opts.Memory.newServer {
		return nil
	}
	err := c.checkFree(f.server, f.Info)
	if _, taken := errors.AsType[*takenError](err); err != nil && !taken {
		return err
	}
	temp := string(f.Info.File.Temp)
	if temp == "" {
		return nil
	}
	// The file does not exist yet, and a server that allows renames says so.
	err = f.server.conn.Replace(c.ctx, temp, temp+"~")
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("the account may not rename files, so set tempFileName: none: %w", err)
	}
	return f.server.conn.Err()
}

// probeReceiver finds out with an empty file whether temporary files are still taken away, so that a receiver that
// takes every file does not get the same events again. It tries once in the life of the process.
func (c *Committer) probeReceiver(f *File, vanished wire.Path) error {
	if c.opts.Memory.probed {
		return &vanishedError{vanished}
	}
	if err := c.list(f); err != nil {
		return err
	}
	if err := f.server.createEmpty(f.Info.File.Temp, true); err != nil {
		return err
	}
	if err := backoff.Sleep(c.ctx, probeTime); err != nil {
		return err
	}
	_, err := f.server.conn.Stat(c.ctx, string(f.Info.File.Temp))
	if err != nil && !f.server.refused(err) {
		return err
	}
	c.opts.Memory.probed = true
	if errors.Is(err, fs.ErrNotExist) {
		return &vanishedError{vanished}
	}
	if err := c.removeTemp(f.server, f.Info.File.Temp); err != nil {
		return err
	}
	return c.store.save(func(r *checkpoint.Sink) { r.Vanished = checkpoint.SinkVanished{} })
}

// vanishedError means that a temporary file was gone before its rename.
type vanishedError struct{ temp wire.Path }

func (e *vanishedError) Error() string {
	return fmt.Sprintf("the temporary file %s was taken away: if the receiver takes each file as it is closed, set tempFileName: none; "+
		"else set tempFileName to a name or folder that it leaves alone, and restart", e.temp)
}

// noteVanished records in the checkpoint that a temporary file is gone, if that is what err says.
func (c *Committer) noteVanished(err error) error {
	vanished, ok := errors.AsType[*vanishedError](err)
	if !ok {
		return nil
	}
	return c.store.save(func(r *checkpoint.Sink) {
		r.Vanished = checkpoint.SinkVanished{Path: vanished.temp, TempFileName: c.opts.Config.TempFileName.String()}
	})
}
