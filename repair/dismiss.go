package repair

import (
	"context"
	"fmt"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/terminal"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// keptBytes is how much of a dismissed record its notice keeps.
const keptBytes = 4 << 10

// StillReading is the reason why a reject that is not settled stays open.
const StillReading = "its file is still being delivered"

// Dismiss closes the rejects of a path or, if that is empty, all. Notices keep their reasons and their text.
// It returns how many it closed, and those that must stay open.
func (s *Session) Dismiss(ctx context.Context, path wire.Path) (closed int64, open Summary, err error) {
	if err := s.abandonUnfinished(ctx, path); err != nil {
		return 0, open, err
	}
	// JSON may spell a byte of a note with six.
	maxNoteBytes := int(min(s.opts.Broker.Conn().MaxPayload(), 1<<20) / 8)
	var batch *checkpoint.Repair
	var last Reject
	noteBytes := 0
	flush := func() error {
		if batch == nil {
			return nil
		}
		if err := s.settle(ctx, batch); err != nil {
			return err
		}
		closed += int64(len(batch.Rejects.Items))
		batch = nil
		noteBytes = 0
		return nil
	}
	err = s.EachOpen(ctx, path, func(r Reject, isSettled bool) error {
		if !isSettled {
			open.Add(r, StillReading)
			return nil
		}
		note := noteOf(r)
		if batch != nil && (!r.Follows(last) || noteBytes+len(note) > maxNoteBytes || len(batch.Rejects.Items) == MaxRejects) {
			if err := flush(); err != nil {
				return err
			}
		}
		if batch == nil {
			notice := wire.Notice{Kind: wire.RejectsDismissed, File: &wire.File{Path: r.Path, Repairs: r.Delivery}}
			batch = &checkpoint.Repair{ID: wire.NewID(), Notice: notice}
		}
		r.AddTo(&batch.Rejects, false)
		batch.Notice.Notes = append(batch.Notice.Notes, note)
		noteBytes += len(note)
		last = r
		return nil
	})
	if err == nil {
		err = flush()
	}
	return closed, open, err
}

// abandonUnfinished drops an interrupted repair of the path that needs the operator. Its rejects stay open.
func (s *Session) abandonUnfinished(ctx context.Context, path wire.Path) error {
	unfinished, advice := s.Unfinished()
	if unfinished == nil || path != "" && path != unfinished.Notice.Path {
		return advice
	}
	s.unfinished = nil
	return s.cell.Remove(ctx)
}

func noteOf(r Reject) string {
	text := terminal.Line(string(r.Data[:min(len(r.Data), keptBytes)]))
	if len(r.Data) > keptBytes {
		text += "…"
	}
	return fmt.Sprintf("#%d %s: %s", r.Record, r.Reason, text)
}
