package repair

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/wire"
)

const (
	// MaxRejects is the most that one repair closes, which keeps its record far below a broker's max_payload.
	MaxRejects = 5000
	// maxParallelDeletes is how many rejects are removed at once.
	maxParallelDeletes = 32
)

// Options are what a Session works with.
type Options struct {
	Broker   *broker.Broker
	Store    *checkpoint.Store
	Workflow string
	// Names are those under which its rejects and notices are stored, oldest first.
	Names        []string
	LeaseTimeout time.Duration
	// Force takes the events of an interrupted repair for unpublished where the stream no longer tells.
	Force  bool
	Logger *slog.Logger
}

// Session is one command's right to repair a workflow. It is not safe for concurrent use.
type Session struct {
	opts    Options
	lease   *checkpoint.Lease
	cell    *checkpoint.Cell[checkpoint.Repair]
	notices *broker.NoticeWriter
	// unfinished is an interrupted repair that needs the operator, and recovered the id of any interrupted one.
	unfinished *checkpoint.Repair
	recovered  string
}

// Open waits for the lease, and finishes what an interrupted command has left, as far as it can. Close must follow.
func Open(ctx context.Context, o Options) (*Session, error) {
	lease, err := o.Store.Acquire(ctx, checkpoint.Candidate{
		Workflow: checkpoint.RepairLease(o.Workflow), Timeout: o.LeaseTimeout, Board: &health.Board{},
		Standby: func(h checkpoint.Holder) {
			o.Logger.Info("waiting for another repair command to end, or for its lease to expire", "host", h.Host, "pid", h.PID)
		},
	})
	if err != nil {
		return nil, err
	}
	s := &Session{opts: o, lease: lease, cell: o.Store.Repair(o.Workflow), notices: o.Broker.NoticeWriter(o.Workflow, lease)}
	if err := s.recover(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close releases the lease.
func (s *Session) Close() { s.lease.Release() }

// Lease is the lease under which the command works.
func (s *Session) Lease() broker.Lease { return s.lease }

// Names are those under which the workflow's rejects and notices are stored, oldest first.
func (s *Session) Names() []string { return s.opts.Names }

// Notify stores a notice, unless it is the last of its kind already.
func (s *Session) Notify(ctx context.Context, id string, n wire.Notice) error {
	_, err := s.notices.Send(ctx, broker.Notice{ID: id, Body: n})
	return err
}

// EachOpen visits the rejects of a path or, if that is empty, all. isSettled is false for one that its workflow has not
// yet counted in a checkpoint. Such a reject must stay, or a recovery of the workflow would store it again.
func (s *Session) EachOpen(ctx context.Context, path wire.Path, visit func(r Reject, isSettled bool) error) error {
	rejects, err := Find(ctx, s.opts.Broker, s.opts.Names)
	if err != nil {
		return err
	}
	// Read after the streams are looked up, so that no delivery among the rejects can be too new to be seen.
	counted := map[string]int64{}
	err = s.opts.Store.Files(s.opts.Workflow).Each(ctx, func(f *checkpoint.File) {
		if f.State == checkpoint.Reading {
			counted[f.Delivery] = f.Stored.Rejects.Last
		} else {
			delete(counted, f.Delivery)
		}
	})
	if err != nil {
		return err
	}
	sink, _, err := s.opts.Store.Sink(s.opts.Workflow).Load(ctx)
	if err != nil {
		return err
	}
	return rejects.Each(ctx, path, func(r Reject) error {
		if r.IsAheadOf(sink) {
			return visit(r, false)
		}
		last, isReading := counted[r.Delivery]
		return visit(r, !isReading || r.Record <= last)
	})
}

// Unfinished returns the interrupted repair that keeps others from beginning, with an error that says what to do, or nil.
func (s *Session) Unfinished() (*checkpoint.Repair, error) {
	r := s.unfinished
	if r == nil {
		return nil, nil
	}
	path := r.Notice.Path.Readable()
	if r.Owner != "" {
		return r, fmt.Errorf("a repair of %s was interrupted, and the stream no longer shows how far it came. If consumers have "+
			`its events, with File-Delivery %s, run "rejects dismiss" for that file; if not, repeat this command with --force`, path, r.ID)
	}
	return r, fmt.Errorf(`a corrected file for %s is partly published: repeat "rejects resubmit" with the same file, `+
		`or give up the rest with "rejects dismiss"`, path)
}

// settle ends a repair of which it is known how many events are stored, unless it is a corrected file with more to come.
func (s *Session) settle(ctx context.Context, r *checkpoint.Repair) error {
	s.unfinished = nil
	r.Owner = ""
	switch {
	case r.Stored == r.Last:
	case r.Stored == 0:
		return s.cell.Remove(ctx)
	case r.Correction != "":
		s.unfinished = r
		return s.save(ctx, r)
	default:
		shorten(r)
	}
	if err := s.save(ctx, r); err != nil {
		return err
	}
	return s.finish(ctx, r)
}

// shorten leaves the rejects open whose events are not stored.
func shorten(r *checkpoint.Repair) {
	r.Last = r.Stored
	r.Rejects.Items = slices.DeleteFunc(r.Rejects.Items, func(item checkpoint.RepairedReject) bool { return item.Record > r.Stored })
	r.Notice.Records = 0
	r.Notice.Filtered = 0
	for _, item := range r.Rejects.Items {
		if item.Filtered {
			r.Notice.Filtered++
		} else {
			r.Notice.Records++
		}
	}
}

// save makes a repair's record, and all that was stored before it, survive a power cut.
func (s *Session) save(ctx context.Context, r *checkpoint.Repair) error {
	if err := errors.Join(s.lease.Check(), s.opts.Broker.Sync()); err != nil {
		return err
	}
	if err := s.cell.Save(ctx, *r); err != nil {
		return err
	}
	return s.opts.Broker.Sync()
}

// finish does all that follows a repair's events. Each step can be repeated.
func (s *Session) finish(ctx context.Context, r *checkpoint.Repair) error {
	r.Notice.Closed = int64(len(r.Rejects.Items))
	if err := s.Notify(ctx, r.ID+"-repair", r.Notice); err != nil {
		return err
	}
	if r.Correction != "" {
		if err := s.rememberCorrection(ctx, r); err != nil {
			return err
		}
	}
	if err := s.deleteRejects(ctx, r.Rejects); err != nil {
		return fmt.Errorf("close the rejects of %s: %w", r.Notice.Path.Readable(), err)
	}
	if err := s.opts.Broker.Sync(); err != nil {
		return err
	}
	return s.cell.Remove(ctx)
}

func (s *Session) rememberCorrection(ctx context.Context, r *checkpoint.Repair) error {
	files := s.opts.Store.Files(s.opts.Workflow)
	correction := files.Correction(r.Notice.Path, r.Correction)
	if _, _, err := correction.Load(ctx); err != nil {
		return err
	}
	if err := correction.Save(ctx, time.Now().UTC()); err != nil {
		return err
	}
	export := files.Export(r.Notice.Path)
	if _, _, err := export.Load(ctx); err != nil {
		return err
	}
	return export.Remove(ctx)
}

func (s *Session) deleteRejects(ctx context.Context, rejects checkpoint.RepairedRejects) error {
	stream, err := s.opts.Broker.StreamIfAny(ctx, rejects.Stream)
	if stream == nil {
		return err
	}
	deletes, ctx := errgroup.WithContext(ctx)
	deletes.SetLimit(maxParallelDeletes)
	for _, item := range rejects.Items {
		deletes.Go(func() error { return stream.Delete(ctx, rejects.Subject, item.Sequence, rejects.Latest) })
	}
	return deletes.Wait()
}
