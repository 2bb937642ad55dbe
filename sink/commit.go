package sink

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/sink/internal/feed"
)

// step is a point of the protocol after which a run may die.
type step string

const (
	stepListed       step = "listed"
	stepCreated      step = "created"
	stepRejected     step = "rejected"
	stepClosed       step = "closed"
	stepSealed       step = "sealed"
	stepRenamed      step = "renamed"
	stepMarked       step = "marked"
	stepAnnounced    step = "announced"
	stepFinished     step = "finished"
	stepAcknowledged step = "acknowledged"
	stepRemoved      step = "removed"
	stepGapTold      step = "gap told"
	stepAbandoned    step = "abandoned"
)

// sideBySide is how many files of one commit are worked on at once.
const sideBySide = 16

// change is what one commit makes final.
type change struct {
	files []*output
	// failed are files that will never be whole.
	failed   []checkpoint.SinkFile
	receipts *feed.Receipts
	// amend, if not nil, makes the writer's own changes to the checkpoint.
	amend func(*checkpoint.Sink)
}

// commit closes files, seals them with the run's place in the stream, gives them their names and acknowledges their events.
func (r *run) commit(c change) error {
	r.commits++
	if err := r.prepare(c.files); err != nil {
		if taken, ok := errors.AsType[*takenError](err); ok {
			r.takenName = taken.name
		}
		return err
	}
	unsealed := r.record
	unsealed.Open = r.outputs.listing()
	if err := r.seal(c); err != nil {
		return err
	}
	if err := r.finishSealed(&unsealed); err != nil {
		return err
	}
	if c.receipts != nil {
		if err := r.feed.Ack(r.ctx, c.receipts); err != nil {
			return err
		}
	}
	return r.reached(stepAcknowledged)
}

// seal is the one write that decides that files are whole, and that their events will not be read again.
func (r *run) seal(c change) error {
	if err := r.lease.Check(); err != nil {
		return err
	}
	sealed := checkpoint.SinkFiles{Files: c.failed}
	for _, o := range c.files {
		o.listed = false // a write that fails may have landed, so from here on the run must not remove the file
		r.outputs.inherited.stuck = slices.DeleteFunc(r.outputs.inherited.stuck, func(f checkpoint.SinkFile) bool { return f.File == o.File })
		sealed.Files = append(sealed.Files, o.SinkFile)
	}
	if len(sealed.Files) > 0 {
		sealed.ID = wire.NewID()
	}
	r.record.Open, r.record.Sealed = r.outputs.listing(), sealed
	r.record.Through.Sequence = r.sequence
	if r.stored != 0 {
		r.record.Through.Time = time.Unix(0, r.stored).UTC()
	}
	r.record.Rejects.After = r.rejects.after(r.sequence, r.record.Rejects.After)
	r.record.Gaps = slices.DeleteFunc(slices.Clone(r.record.Gaps), func(g wire.Gap) bool { return g.LastSequence <= r.sequence })
	if c.amend != nil {
		c.amend(&r.record)
	}
	if err := r.cell.Save(r.ctx, r.record); err != nil {
		for _, o := range c.files {
			o.listed = errors.Is(err, checkpoint.ErrConflict) // which has surely not landed
		}
		return err
	}
	for _, o := range c.files {
		r.outputs.forget(o)
	}
	return r.reached(stepSealed)
}

// prepare does all that must come before the seal.
func (r *run) prepare(files []*output) error {
	if r.jump.LastSequence != 0 {
		if err := r.refresh(); err != nil {
			return err
		}
	}
	for _, o := range files {
		// Once it is listed, a recovery takes whatever has this name for the sink's own.
		if !o.listed && o.File.Temp == "" {
			if err := r.checkVacant(o.SinkFile); err != nil {
				return err
			}
		}
	}
	if err := r.list(files...); err != nil {
		return err
	}
	// Those that are open on the server go first, to make room for the rest.
	waiting := slices.DeleteFunc(slices.Clone(files), func(o *output) bool { return o.upload != nil })
	uploading := slices.DeleteFunc(slices.Clone(files), func(o *output) bool { return o.upload == nil })
	for _, group := range [][]*output{uploading, waiting} {
		if err := each(group, min(r.mostUploads(), sideBySide), r.closeOutput); err != nil {
			return err
		}
	}
	if err := r.commitRejects(); err != nil {
		return err
	}
	return r.reached(stepClosed)
}

// each works on items side by side, and begins no more after an error.
func each[T any](items []T, limit int, work func(T) error) error {
	for chunk := range slices.Chunk(items, limit) {
		var group errgroup.Group
		for _, item := range chunk {
			group.Go(func() error { return work(item) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) closeOutput(o *output) error {
	if o.upload == nil {
		if err := r.beginUpload(o); err != nil {
			return err
		}
		if err := o.spooled.copyTo(o.upload.top); err != nil {
			return err
		}
	}
	if err := o.upload.close(); err != nil {
		return err
	}
	o.Bytes, o.upload = o.upload.size, nil
	if r.cfg.Chmod != 0 {
		if err := r.outputs.conn.Chmod(r.ctx, writtenAs(o.File), r.cfg.Chmod); err != nil {
			return err
		}
	}
	if o.File.Temp == "" {
		return nil
	}
	// A sealed file that is missing counts as delivered, so none is sealed that is gone or would have to wait.
	if _, err := r.outputs.conn.Stat(r.ctx, string(o.File.Temp)); errors.Is(err, fs.ErrNotExist) {
		return errVanished(o.File.Temp)
	}
	if err := r.checkVacant(o.SinkFile); err != nil {
		return err
	}
	if o.Marker.Temp != "" {
		// A marker is renamed into place like its file, so that a recovery can tell whether it has appeared.
		return r.createEmpty(string(o.Marker.Temp))
	}
	return nil
}

func errVanished(temp wire.Path) error {
	return fmt.Errorf("the temporary file %s was taken away: set tempFileName to a name or folder that the receiver leaves alone", temp)
}

func (r *run) createEmpty(name string) error {
	file, err := r.create(name)
	if err != nil {
		return err
	}
	return r.closeFinal(file, name)
}

// closeFinal closes a file and gives it its mode.
func (r *run) closeFinal(file remote.Writer, name string) error {
	if err := file.Close(); err != nil || r.cfg.Chmod == 0 {
		return err
	}
	// A file under its final name may be taken at once.
	if err := r.outputs.conn.Chmod(r.ctx, name, r.cfg.Chmod); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
