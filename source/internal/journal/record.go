package journal

import (
	"context"
	"errors"
	"fmt"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/source/internal/state"
)

// RecordUpdate is a source's record to store, and what to do once it is stored.
type RecordUpdate struct {
	// Record shares no memory with the caller's. All notices of its batch are sent.
	Record checkpoint.Source
	// Spent is how many of the batch's spent markers and manifests are given entries.
	Spent int
	// Silent says to send source.silent.
	Silent bool
}

// SaveRecord stores the record, does what it owes, and stores it without that. If another instance that shares the
// source has been quicker, it returns that one's record. Only one call may run at a time.
func (j *Journal) SaveRecord(ctx context.Context, w *Writer, u RecordUpdate) (theirs *checkpoint.Source, err error) {
	err = j.saveRecord(ctx, w, u)
	if errors.Is(err, checkpoint.ErrConflict) && j.deps.Config.Batch == nil {
		record, _, err := j.record.Load(ctx)
		return &record, j.broken(err)
	}
	return nil, j.broken(err)
}

func (j *Journal) saveRecord(ctx context.Context, w *Writer, u RecordUpdate) error {
	record, name := u.Record, j.deps.Config.Name
	if err := j.record.Save(ctx, record); err != nil {
		return err
	}
	var notices []broker.Notice
	for _, n := range record.Batch.Notices {
		notices = append(notices, broker.Notice{ID: n.Batch + "-" + string(n.Kind), Body: n})
	}
	if u.Silent {
		notices = append(notices, broker.Notice{
			ID:   fmt.Sprintf("%s-silent-%d", name, record.LastFile.UnixNano()),
			Body: wire.Notice{Kind: wire.SourceSilent, Since: record.LastFile.UTC()},
		})
	}
	if len(notices)+u.Spent == 0 {
		return nil
	}
	if _, err := j.otherNotices.Send(ctx, notices...); err != nil {
		return err
	}
	for _, file := range record.Batch.Spent[:u.Spent] {
		if err := j.spend(ctx, w, file); err != nil {
			return err
		}
	}
	u.Apply(&record)
	return j.record.Save(ctx, record)
}

// Apply takes from a record what the update has done. Notices and spent markers may have been added to it meanwhile.
func (u RecordUpdate) Apply(record *checkpoint.Source) {
	record.Batch.Notices = record.Batch.Notices[len(u.Record.Batch.Notices):]
	record.Batch.Spent = record.Batch.Spent[u.Spent:]
	record.Silent = record.Silent || u.Silent
}

func (j *Journal) spend(ctx context.Context, w *Writer, file checkpoint.Seen) error {
	if cfg := j.deps.Config; !cfg.Delete && cfg.Move.IsZero() {
		return nil
	}
	return w.Spend(ctx, file, "")
}

// Spend has a marker or manifest moved or deleted, once no file needs it. With a failure it goes where failed files do.
func (w *Writer) Spend(ctx context.Context, file checkpoint.Seen, failure string) error {
	old, err := w.Get(ctx, string(file.Path))
	if err != nil || state.IsDisposable(old) && old.Version == file.Version {
		return err
	}
	return w.Save(ctx, old.Succeed(state.Spend(file, wire.NewID(), failure)))
}
