package sink

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// forget takes a file off the run's list, and leaves on the server whatever is there.
func (o *outputs) forget(out *output) {
	if out.upload != nil {
		out.upload.file.Abort()
	}
	out.spooled.release()
	out.meter.Close()
	o.open = slices.DeleteFunc(o.open, func(other *output) bool { return other == out })
}

// discard removes a file that will never be sealed.
func (r *run) discard(o *output) error {
	if r.outputs.forget(o); !o.listed {
		return nil
	}
	return r.remove(r.outputs.conn, o.SinkFile)
}

// removeLeftovers removes what the last run had open. The checkpoint goes on naming it until it is next written.
func (r *run) removeLeftovers() error {
	open := r.record.Open
	if len(open.Files) == 0 {
		return nil
	}
	r.outputs.inherited.opened, r.outputs.inherited.first = open.Opened, open.Files[0].FirstSequence
	conn, err := r.Server.Connect(r.ctx)
	if err != nil {
		return err
	}
	for _, f := range open.Files {
		if err := r.remove(conn, f); err != nil {
			return err
		}
	}
	r.record.Open = r.outputs.listing()
	return r.reached(stepRemoved)
}

func (r *run) remove(conn remote.Conn, f checkpoint.SinkFile) error {
	for _, name := range []string{writtenAs(f.File), string(f.Marker.Temp)} {
		if name == "" {
			continue
		}
		if err := r.lease.Check(); err != nil {
			return err
		}
		switch err := conn.Remove(r.ctx, name); {
		case err == nil, errors.Is(err, fs.ErrNotExist):
		case !r.refused(err):
			return err
		case f.File.Temp == "":
			r.outputs.inherited.stuck = append(r.outputs.inherited.stuck, f)
		default:
			// A server that refuses all writing refuses this too, though it never let the file be made.
			if _, statErr := conn.Stat(r.ctx, name); !errors.Is(statErr, fs.ErrNotExist) {
				r.Logger.Warn("a temporary file stays behind", "error", err)
			}
		}
	}
	return nil
}

// abandonOutputs ends a run's hold on its open files, and tries to remove them. No run can seal them any more, and a
// deposed run may have created one after its successor's recovery.
func (r *run) abandonOutputs() {
	ctx, cancel := context.WithTimeout(context.Background(), tidyGrace)
	defer cancel()
	abandoned := slices.Clone(r.outputs.open)
	for _, o := range abandoned {
		r.outputs.forget(o)
	}
	r.outputs.spool.close()
	if r.reached(stepAbandoned) != nil {
		return
	}
	for _, o := range abandoned {
		names := []wire.Path{o.File.Temp, o.Marker.Temp}
		if o.File.Temp == "" && r.lease.Check() == nil { // a successor uses the same name
			names[0] = o.File.Final
		}
		for _, name := range names {
			if o.listed && name != "" {
				_ = r.outputs.conn.Remove(ctx, string(name)) // the next recovery tries again
			}
		}
	}
}
