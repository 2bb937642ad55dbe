package dispose

import (
	"context"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/source/internal/journal"
	"github.com/sftpipe/sftpipe/source/internal/state"
)

// Check looks at a moved or watched file. It reopens the delivery of one that has changed within its upload grace,
// ends a grace that has passed, and forgets a file that is gone.
func (d *Disposer) Check(ctx context.Context, conn remote.Conn, entries *journal.Writer, e *checkpoint.File) error {
	j := d.newJob(ctx, conn, entries, e)
	graceOver := !j.inGrace() // asked before the stat, which must come after the grace to end it
	here, err := stat(ctx, conn, j.where())
	switch {
	case err != nil:
		return err
	case here == nil || e.State == checkpoint.Done:
		return j.forget()
	case e.GraceUntil.IsZero():
		return nil
	}
	same, err := j.isSame(j.where(), *here, false)
	switch {
	case err != nil:
		return err
	case !same:
		return j.changed(*here)
	case !graceOver:
		return nil
	case state.EndGrace(j.entry):
		return j.forget()
	}
	return j.save()
}
