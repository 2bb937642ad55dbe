package source

import (
	"context"
	"errors"
	"fmt"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/repair"
	"github.com/sftpipe/sftpipe/source/internal/redeliver"
	"github.com/sftpipe/sftpipe/source/internal/state"
)

type (
	// Redeliverer retries, exports and resubmits a source's rejects.
	Redeliverer = redeliver.Redeliverer
	// Repaired says what became of rejects.
	Repaired = redeliver.Result
	// Export is rejects as a small file.
	Export = redeliver.Export
)

// Redeliverer returns the Redeliverer of one command.
func (s *Source) Redeliverer(ctx context.Context, session *repair.Session) (*Redeliverer, error) {
	return redeliver.New(ctx, redeliver.Deps{Config: s.cfg, Broker: s.Broker, Files: s.Store.Files(s.cfg.Name), Session: session, Now: s.Now})
}

// Dismiss gives up the failed files of a name. They stay where they are, and are read again only if they change.
func (s *Source) Dismiss(ctx context.Context, session *repair.Session, name wire.Path) error {
	files := s.Store.Files(s.cfg.Name)
	failed := map[string]*checkpoint.File{}
	isMoving := false
	err := files.Each(ctx, func(f *checkpoint.File) {
		delete(failed, f.Place())
		if s.isAt(f, name) && f.State == checkpoint.Failed {
			failed[f.Place()] = f
		}
		isMoving = isMoving || s.isAt(f, name) && f.State == checkpoint.Failing
	})
	switch {
	case err != nil:
		return err
	case len(failed) == 0 && isMoving:
		return fmt.Errorf("%s has yet to be moved to moveFailed; dismiss it once that is done, or remove it from the server", name.Readable())
	case len(failed) == 0:
		return fmt.Errorf(`%s is not a failed file of %s; "sftpipe status" lists those`, name.Readable(), s.cfg.Name)
	}
	for _, f := range failed {
		if err := s.dismissEntry(ctx, session, f); err != nil {
			return err
		}
	}
	return s.Broker.Sync()
}

// dismissEntry stores the notice first, so that no file leaves the status without one.
func (s *Source) dismissEntry(ctx context.Context, session *repair.Session, f *checkpoint.File) error {
	notice := wire.Notice{Kind: wire.FileDismissed, Batch: f.Batch, Error: f.Error, File: &wire.File{
		Path: f.Path, Delivery: f.Delivery, Size: f.Size, MovedTo: f.Location,
	}}
	if err := session.Notify(ctx, fmt.Sprintf("dismissed-%s-%d", f.Delivery, f.Stored.Last()), notice); err != nil {
		return err
	}
	files := s.Store.Files(s.cfg.Name)
	store := files.Save
	if state.Dismiss(f) {
		store = files.Remove
	}
	err := store(ctx, f)
	if errors.Is(err, checkpoint.ErrConflict) {
		return fmt.Errorf("%s is being tried again at this moment; repeat the command if it fails again", f.Path.Readable())
	}
	if err != nil {
		return err
	}
	return files.Wake(ctx)
}
