package sink

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/wire"
)

const (
	// mostFiles may be open together, as long as they take no more than mostFileBytes in the checkpoint.
	mostFiles     = 256
	mostFileBytes = 500 << 10
	// mostLayered is how many files may each hold a compressor, which takes megabytes.
	mostLayered = 4
)

// outputs are the files that a run has open.
type outputs struct {
	open   []*output
	opened time.Time
	conn   remote.Conn // that the uploads use
	spool  spool
	tags   int
	// inherited is what the last run had open.
	inherited struct {
		opened time.Time
		first  uint64
		// stuck lie under their final names and could not be removed, so they are written over.
		stuck []checkpoint.SinkFile
	}
}

// nextTag returns a part for a temporary name that no run has used.
func (r *run) nextTag() string {
	r.outputs.tags++
	return r.tagStem() + strconv.Itoa(r.outputs.tags)
}

func (r *run) tagStem() string { return strings.ToLower(r.id[:10]) }

// untaggedError reads the same in every run that meets the same trouble, so that it is logged once.
type untaggedError struct {
	error
	stem string
}

func (e untaggedError) Error() string {
	return regexp.MustCompile(regexp.QuoteMeta(e.stem)+`\d+`).ReplaceAllLiteralString(e.error.Error(), "<tag>")
}

func (e untaggedError) Unwrap() error { return e.error }

// hasRoom reports whether one more file can be listed in the checkpoint.
func (o *outputs) hasRoom(f checkpoint.SinkFile) bool {
	size := recordSize(f)
	for _, out := range o.open {
		size += recordSize(out.SinkFile)
	}
	return len(o.open) == 0 || len(o.open) < mostFiles && size <= mostFileBytes
}

// mostUploads is how many files may be open on the server at once.
func (r *run) mostUploads() int {
	if r.compresses() || r.encrypts() {
		return min(r.Server.MaxOpenFiles(), mostLayered)
	}
	return min(r.Server.MaxOpenFiles(), mostFiles)
}

// openOutput begins a file. With spool it takes no place on the server until it is closed.
func (r *run) openOutput(f checkpoint.SinkFile, size int64, spool bool) (o *output, err error) {
	o = &output{SinkFile: f, plain: !r.compresses() && !r.encrypts(), spooled: spooled{spool: &r.outputs.spool}}
	if len(r.outputs.open) == 0 {
		if r.outputs.conn, err = r.Server.Connect(r.ctx); err != nil {
			return nil, err
		}
	}
	// A name that is taken now may well be free by the time that it is needed, unless it has just stopped a run.
	if f.File.Temp == "" || f.File.Final == r.takenName {
		if err := r.checkVacant(f); err != nil {
			return nil, err
		}
		r.takenName = ""
	}
	uploads := 0
	for _, other := range r.outputs.open {
		if other.upload != nil {
			uploads++
		}
	}
	o.meter = r.Board.Begin(f.Name.String(), size)
	r.outputs.open = append(r.outputs.open, o)
	if spool || uploads >= r.mostUploads() {
		return o, nil
	}
	if err := r.list(o); err != nil {
		return nil, err
	}
	return o, r.beginUpload(o)
}

func (r *run) checkVacant(f checkpoint.SinkFile) error {
	own := slices.ContainsFunc(r.outputs.inherited.stuck, func(s checkpoint.SinkFile) bool { return s.File.Final == f.File.Final })
	if f.Override || own {
		return nil
	}
	switch _, err := r.outputs.conn.Stat(r.ctx, string(f.File.Final)); {
	case err == nil:
		return &takenError{f.File.Final}
	case errors.Is(err, fs.ErrNotExist):
		return nil
	default:
		return fmt.Errorf("cannot tell whether the name is free, as fileExist: Fail demands: %w", err)
	}
}

// takenError means that another file has a file's final name.
type takenError struct{ name wire.Path }

func (e *takenError) Error() string {
	return e.name.String() + " already exists, and the sink waits for the name to be free: take that file away, or set fileExist: Override"
}

// list puts the names of files into the checkpoint, which must come before anything is created under them.
func (r *run) list(files ...*output) error {
	if !slices.ContainsFunc(files, func(o *output) bool { return !o.listed }) {
		return nil
	}
	for _, o := range files {
		o.listed = true
	}
	r.record.Open = r.outputs.listing()
	if err := r.save(); err != nil {
		return err
	}
	return r.reached(stepListed)
}

func (o *outputs) listing() checkpoint.SinkFiles {
	listing := checkpoint.SinkFiles{Files: slices.Clone(o.inherited.stuck)}
	for _, out := range o.open {
		if out.listed {
			if out.upload != nil {
				out.Bytes = out.upload.size
			}
			listing.Opened, listing.Files = o.opened, append(listing.Files, out.SinkFile)
		}
	}
	return listing
}

func (r *run) beginUpload(o *output) error {
	file, err := r.create(writtenAs(o.File))
	if err != nil {
		return err
	}
	if r.cfg.Chmod != 0 {
		// So that no byte is ever more widely readable than asked. Some servers do it only once the file is closed.
		_ = r.outputs.conn.Chmod(r.ctx, writtenAs(o.File), r.cfg.Chmod)
	}
	if o.upload, err = r.layer(file, o); err != nil {
		file.Abort()
		return err
	}
	return r.reached(stepCreated)
}

// create makes a file, and its folder if need be.
func (r *run) create(name string) (remote.Writer, error) {
	if err := r.lease.Check(); err != nil {
		return nil, err
	}
	file, err := r.outputs.conn.Create(r.ctx, name)
	if err == nil || !r.refused(err) {
		return file, err
	}
	// Servers differ in what they answer for a missing folder.
	if err := r.outputs.conn.MkdirAll(r.ctx, path.Dir(name)); err != nil {
		return nil, err
	}
	return r.outputs.conn.Create(r.ctx, name)
}

// refused reports whether an error is the server's answer, as opposed to the lack of one.
func (r *run) refused(err error) bool {
	return !errors.Is(err, remote.ErrConnection) && r.ctx.Err() == nil
}

// flushOutputs brings a refused write or a lost connection to light, and notes how far the open files have come.
func (r *run) flushOutputs() error {
	for _, o := range r.outputs.open {
		if o.upload != nil {
			if err := errors.Join(o.upload.file.Flush(), r.outputs.conn.Err()); err != nil {
				return err
			}
		}
	}
	if listing := r.outputs.listing(); !slices.Equal(listing.Files, r.record.Open.Files) {
		r.record.Open = listing
		return r.save()
	}
	return nil
}
