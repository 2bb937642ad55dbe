// Package commit puts a sink's files on the server and records them. It is the only writer of the sink's checkpoint.
//
// The caller opens files, writes them, and hands them over as a Group. One worker takes all the groups that are waiting,
// and closes their files side by side. A second seals that batch with one write, and renames its files in order. So
// three sets of files are in progress at once.
//
// Its invariants:
//
//   - A name is in the checkpoint before anything exists under it.
//   - What is not sealed is removed and written again. What is sealed is whole, and is finished by this run or the next.
//   - A group's files get their names after those of all earlier groups, and its events are acknowledged after that.
//   - After the first error nothing more is sealed.
package commit

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/codec"
	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/wire"
)

const (
	// maxBatch is how many groups are sealed together. As many again may wait behind them.
	maxBatch = 64
	// cleanupTimeout is how long Close tries to remove the files that were not sealed.
	cleanupTimeout = time.Second
)

// ErrReadAgain ends a run so that a new one reads from the checkpoint's earliest unfinished event.
var ErrReadAgain = errors.New("events must be read again")

// Options are what a Committer works with.
type Options struct {
	Config *config.Sink
	Sealer codec.Sealer
	Server remote.Server
	Broker *broker.Broker
	Cell   *checkpoint.Cell[checkpoint.Sink]
	// Lease has the id of the run.
	Lease  broker.Lease
	Board  *health.Board
	Logger *slog.Logger
	Memory *Memory
}

// Memory is what a sink's runs have learned about the server. The zero value is ready.
type Memory struct {
	// takenName is the final name that was last found taken.
	takenName wire.Path
	// spoolAll is set once files that stayed open have kept a finished one from being written.
	spoolAll bool
	// newServer is set from a change of server until a file is committed there.
	newServer bool
	// probed is set from a test for a receiver of temporary files until a file is committed.
	probed bool
}

// Progress is the part of the checkpoint that a seal moves forward. checkpoint.Sink describes the fields.
type Progress struct {
	Through            checkpoint.Place
	Index              int64
	Window, LastWindow time.Time
	Relay              checkpoint.Relay
}

// ProgressOf returns a checkpoint's progress.
func ProgressOf(r checkpoint.Sink) Progress {
	return Progress{Through: r.Through, Index: r.Index, Window: r.Window, LastWindow: r.LastWindow, Relay: r.Relay}
}

func (p Progress) storeIn(r *checkpoint.Sink) {
	r.Through = p.Through
	r.Index = p.Index
	r.Window = p.Window
	r.LastWindow = p.LastWindow
	r.Relay = p.Relay
}

// Group is files that are finished together. It may have none, and then only records progress.
type Group struct {
	Files []*File
	// Failed are files that will never be whole.
	Failed []checkpoint.SinkFile
	// Progress is the sink's once these files are sealed. Its lists must not change afterwards.
	Progress Progress
	// RejectsAfter, if not 0, is a sequence of the stream of rejects that comes before the rejects of all later events.
	RejectsAfter uint64
	// Ack acknowledges the group's events. A worker calls it.
	Ack func() error
}

// Committer serves one run. Its methods are for one goroutine.
type Committer struct {
	opts    Options
	ctx     context.Context
	cancel  context.CancelCauseFunc
	store   *store
	notices *broker.NoticeWriter
	workers sync.WaitGroup
	// finished has a value when groups have been finished since it was last read.
	finished chan struct{}

	// These belong to the caller's goroutine.
	open    []*File
	checked bool // the account was checked before the run's first file
	proven  bool // the run has committed a file

	mu      sync.Mutex // guards all below
	changed sync.Cond
	queue   []queued // handed over and not yet finished, in order
	closed  int      // how many groups at the head of the queue have had their files closed
	held    int      // how many of the caller's files are open on the server
}

// queued is a group with figures that can be read while a worker owns its files.
type queued struct {
	group   Group
	events  int64
	size    int  // in the checkpoint
	uploads int  // files that are open on the server already
	creates bool // a worker has yet to create a file or a marker
}

// New returns a Committer, which must be closed. Its first use must be Recover.
func New(ctx context.Context, o Options) *Committer {
	c := &Committer{opts: o, notices: o.Broker.NoticeWriter(o.Config.Name, o.Lease), finished: make(chan struct{}, 1)}
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	c.store = &store{ctx: c.ctx, cell: o.Cell, lease: o.Lease}
	c.changed.L = &c.mu
	context.AfterFunc(c.ctx, func() { c.change(func() {}) })
	batches := make(chan closedBatch)
	c.workers.Go(func() { c.closeBatches(batches) })
	c.workers.Go(func() { c.cancel(c.finishBatches(batches)) })
	return c
}

// Done is closed when a commit has failed or the run's context has ended. Err then says why.
func (c *Committer) Done() <-chan struct{} { return c.ctx.Done() }

// Err returns nil until Done is closed.
func (c *Committer) Err() error { return context.Cause(c.ctx) }

// Finished has a value when groups have been finished since it was last read.
func (c *Committer) Finished() <-chan struct{} { return c.finished }

// change alters the shared state, and wakes whoever waits for that.
func (c *Committer) change(alter func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	alter()
	c.changed.Broadcast()
}

// await blocks until ready, which is called with the lock held, returns true.
func (c *Committer) await(ready func() bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.Err() == nil && !ready() {
		c.changed.Wait()
	}
	return c.Err()
}

// Commit hands a group over, with its files, and usually returns before it is finished.
func (c *Committer) Commit(g Group) error {
	if err := c.await(func() bool { return len(c.queue) < 2*maxBatch }); err != nil {
		return err
	}
	q := queued{group: g}
	for _, f := range g.Failed {
		q.size += recordSize(f)
	}
	for _, f := range g.Files {
		q.events += f.Info.Events
		q.size += recordSize(f.Info)
		q.creates = q.creates || f.upload == nil || f.Info.Marker.Temp != ""
		if f.upload != nil {
			q.uploads++
		}
	}
	c.open = slices.DeleteFunc(c.open, func(f *File) bool { return slices.Contains(g.Files, f) })
	c.change(func() {
		c.queue = append(c.queue, q)
		c.held -= q.uploads
	})
	if len(g.Files) == 0 || c.mayOverlap() {
		return nil
	}
	if err := c.Wait(); err != nil {
		return err
	}
	c.proven = true
	c.opts.Memory.newServer = false
	c.opts.Memory.probed = false
	return nil
}

// mayOverlap reports whether the next file can be written while one is committed.
func (c *Committer) mayOverlap() bool {
	cfg := c.opts.Config
	// Files that only the clock tells apart would be begun within one millisecond.
	namedByClock := cfg.FileName.Uses(expr.Now) && !cfg.FileName.Uses(expr.FileName) && !cfg.HasIndex()
	// A receiver may take a file as soon as it is closed. So files overlap only under temporary names, and only once
	// one has been left alone until its rename.
	return c.proven && !cfg.NoTempFile && !namedByClock
}

// Wait returns once every group that was handed over is finished.
func (c *Committer) Wait() error {
	return c.await(func() bool { return len(c.queue) == 0 })
}

// Backlog counts the events of the groups that were handed over and are not finished. idle reports that there are no
// such groups and no open files.
func (c *Committer) Backlog() (events uint64, idle bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, q := range c.queue {
		events += uint64(q.events)
	}
	return events, len(c.queue) == 0 && len(c.open) == 0
}

// closedBatch is groups whose files are whole. If err is not nil, the group after them has failed.
type closedBatch struct {
	groups []Group
	err    error
}

// closeBatches is the first worker. It ends with the first batch that fails.
func (c *Committer) closeBatches(to chan<- closedBatch) {
	for {
		var batch []Group
		err := c.await(func() bool {
			batch = nextBatch(c.queue, c.closed)
			return len(batch) > 0
		})
		if err != nil {
			return
		}
		err = c.closeFiles(batch)
		c.change(func() { c.closed += len(batch) })
		select {
		case to <- closedBatch{groups: wholeGroups(batch), err: err}:
		case <-c.ctx.Done():
			return
		}
		if err != nil {
			return
		}
	}
}

// finishBatches is the second worker. If a group fails, those before it are still finished.
func (c *Committer) finishBatches(from <-chan closedBatch) error {
	for {
		var batch closedBatch
		select {
		case batch = <-from:
		case <-c.ctx.Done():
			return c.Err()
		}
		if err := errors.Join(c.sealAndFinish(batch.groups), batch.err); err != nil {
			return errors.Join(err, c.noteVanished(err))
		}
		c.change(func() {
			c.queue = slices.Delete(c.queue, 0, len(batch.groups))
			c.closed -= len(batch.groups)
		})
		select {
		case c.finished <- struct{}{}:
		default:
		}
	}
}

// nextBatch returns the groups to close together, after the first ones of the queue, which are closed already. A name
// that comes again waits until the earlier file has it, because only then can it be checked to be free.
func nextBatch(queue []queued, closed int) (batch []Group) {
	if len(queue) == closed {
		return nil
	}
	names := map[string]bool{}
	size := 0
	for i, q := range queue[:min(len(queue), closed+maxBatch)] {
		size += q.size
		repeats := slices.ContainsFunc(q.group.Files, func(f *File) bool { return names[nameKey(f.Info)] })
		if i > 0 && (repeats || size > maxRecordBytes) {
			break
		}
		for _, f := range q.group.Files {
			names[nameKey(f.Info)] = true
		}
		if i >= closed {
			batch = append(batch, q.group)
		}
	}
	return batch
}

// Close stops the workers, and tries to remove the files that were not sealed. No run can seal them any more, and a
// former leader may have created one after its successor's recovery.
func (c *Committer) Close() {
	c.cancel(nil)
	c.workers.Wait()
	if taken, ok := errors.AsType[*takenError](c.Err()); ok {
		c.opts.Memory.takenName = taken.name
	}
	if errors.Is(c.Err(), ErrReadAgain) {
		c.opts.Memory.spoolAll = true
	}
	files := c.open
	for _, q := range c.queue {
		files = append(files, q.group.Files...)
	}
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
	defer cancel()
	for _, f := range files {
		f.release()
	}
	// What stays behind is in the checkpoint, and the next recovery removes it.
	_ = forEach(files, maxParallel, func(f *File) error { return f.removeUnsealed(ctx) })
}
