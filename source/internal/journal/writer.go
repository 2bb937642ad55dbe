package journal

import (
	"context"
	"errors"

	"github.com/sftpipe/sftpipe/checkpoint"
)

// Writer is one job's access to the entries. It notes what it learns is stored, for the event loop to take over.
type Writer struct {
	journal *Journal
	// Changes holds the entry of each place that the job has read or written, or nil where there is none.
	Changes map[string]*checkpoint.File
}

// Writer returns a Writer that has noted nothing.
func (j *Journal) Writer() *Writer {
	return &Writer{journal: j, Changes: map[string]*checkpoint.File{}}
}

// Get returns the stored entry of a place, or nil.
func (w *Writer) Get(ctx context.Context, place string) (*checkpoint.File, error) {
	e, err := w.journal.files.Get(ctx, place)
	if err != nil {
		return nil, w.journal.broken(err)
	}
	w.Changes[place] = e
	return e, nil
}

// Save stores an entry. It fails with checkpoint.ErrConflict if another has been stored since e was read.
func (w *Writer) Save(ctx context.Context, e *checkpoint.File) error {
	if err := w.journal.files.Save(ctx, e); err != nil {
		return w.failed(ctx, e, err)
	}
	w.Changes[e.Place()] = e.Clone()
	return nil
}

// Remove removes an entry, on the same condition as Save.
func (w *Writer) Remove(ctx context.Context, e *checkpoint.File) error {
	if err := w.journal.files.Remove(ctx, e); err != nil {
		return w.failed(ctx, e, err)
	}
	w.Changes[e.Place()] = nil
	return nil
}

// failed learns after a conflict what another instance or a command has made of an entry.
func (w *Writer) failed(ctx context.Context, e *checkpoint.File, err error) error {
	if !errors.Is(err, checkpoint.ErrConflict) {
		return w.journal.broken(err)
	}
	_, getErr := w.Get(ctx, e.Place())
	return errors.Join(err, getErr)
}
