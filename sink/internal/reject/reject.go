// Package reject publishes the events that fit no file, each once however often it is read.
package reject

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/sink/internal/feed"
)

// Options are what a Writer works with.
type Options struct {
	Broker   *broker.Broker
	Workflow string
	// Lease has the id of the run.
	Lease broker.Lease
	// Epoch and State are from the checkpoint, and Save stores a new State.
	Epoch   string
	State   checkpoint.SinkRejects
	Save    func(checkpoint.SinkRejects) error
	Board   *health.Board
	Logger  *slog.Logger
	Counted *Counted
}

// Counted is the last reject that a sink's runs have counted. The zero value is ready.
type Counted struct {
	epoch    string
	sequence uint64
}

// Writer serves one run, and is not safe for concurrent use. It asks nothing of the broker until the first reject.
type Writer struct {
	opts      Options
	publisher *broker.Publisher
	limit     int
	// stored are those that earlier runs have published for events that are read again, in order.
	stored []id
	// flushed is a sequence after all that this run has flushed. pending says that it has published more since.
	flushed uint64
	pending bool
	logged  bool // since the last commit
}

// id names one message of a reject.
type id struct {
	sequence uint64
	part     int
}

const idFormat = "-%d-%d" // after the epoch

func (a id) compare(b id) int {
	return cmp.Or(cmp.Compare(a.sequence, b.sequence), cmp.Compare(a.part, b.part))
}

// New returns a Writer, which must be closed.
func New(o Options) *Writer { return &Writer{opts: o} }

// Reject publishes an event with the reason why it is in no file, unless an earlier run has.
func (w *Writer) Reject(ctx context.Context, e feed.Event, reason error) error {
	// Sinks that read rejects would otherwise pass one to and fro for ever.
	if broker.Covers(wire.RejectSubjects, e.Subject) && e.Header.Get(wire.RejectedSequence) != "" {
		if e.Subject != wire.RejectSubject(w.opts.Workflow) {
			w.opts.Logger.Warn("another sink's reject fits no file, and is not rejected again", "sequence", e.Sequence, "reason", wire.Line(reason.Error()))
		}
		return nil
	}
	if w.publisher == nil {
		if err := w.open(ctx); err != nil {
			return err
		}
	}
	reject := broker.Reject{
		Workflow: w.opts.Workflow,
		Reason:   reason.Error(),
		Origin:   nats.Header{wire.RejectedSubject: {e.Subject}, wire.RejectedSequence: {strconv.FormatUint(e.Sequence, 10)}},
		Header:   e.Header,
		Data:     e.Data,
	}
	for part, m := range reject.Parts(w.limit) {
		if _, stored := slices.BinarySearchFunc(w.stored, id{e.Sequence, part}, id.compare); stored {
			continue
		}
		m.Header.Set(jetstream.MsgIDHeader, w.opts.Epoch+fmt.Sprintf(idFormat, e.Sequence, part))
		if err := w.publisher.Publish(ctx, m); err != nil {
			return err
		}
		w.pending = true
	}
	w.report(e, reason)
	return nil
}

func (w *Writer) report(e feed.Event, reason error) {
	counted := w.opts.Counted
	if counted.epoch == w.opts.Epoch && e.Sequence <= counted.sequence {
		return
	}
	*counted = Counted{epoch: w.opts.Epoch, sequence: e.Sequence}
	w.opts.Board.Add(health.Counts{Rejects: 1})
	if !w.logged {
		w.logged = true
		w.opts.Logger.Warn("event rejected; see all with: sftpipe tail "+w.opts.Workflow+" --rejects",
			"sequence", e.Sequence, "reason", wire.Line(reason.Error()))
	}
}

// open fences the last publisher, and finds what it stored.
func (w *Writer) open(ctx context.Context) error {
	subject, state := wire.RejectSubject(w.opts.Workflow), w.opts.State
	stream, err := w.opts.Broker.RejectStream(ctx, w.opts.Workflow)
	if err != nil {
		return err
	}
	if state.Publisher == "" {
		state.After = stream.Info.State.LastSeq
	} else {
		if err := stream.Fence(ctx, subject, state.Publisher); err != nil {
			return err
		}
		stream, err = stream.Refresh(ctx)
		if err != nil {
			return err
		}
		if state.After > stream.Info.State.LastSeq {
			state.After = 0 // the stream was recreated
		}
		err = stream.Scan(ctx, subject, state.After, func(m *broker.Stored) {
			if found, ours := w.idOf(m); ours {
				w.stored = append(w.stored, found)
			}
		})
		if err != nil {
			return err
		}
		slices.SortFunc(w.stored, id.compare)
	}
	state.Publisher = w.opts.Lease.ID()
	if err := w.opts.Save(state); err != nil {
		return err
	}
	w.limit = stream.MaxMessage()
	w.publisher, err = stream.Publisher(w.opts.Lease, func(m *broker.Stored) bool {
		_, ours := w.idOf(m)
		return ours
	})
	return err
}

func (w *Writer) idOf(m *broker.Stored) (found id, ours bool) {
	rest, ours := strings.CutPrefix(m.ID(), w.opts.Epoch)
	if !ours {
		return id{}, false
	}
	_, err := fmt.Sscanf(rest, idFormat, &found.sequence, &found.part)
	return found, err == nil
}

// Flush waits until all rejects so far are stored.
func (w *Writer) Flush(ctx context.Context) (err error) {
	if w.pending {
		w.pending = false
		w.flushed, err = w.publisher.Commit(ctx)
	}
	return err
}

// Commit flushes the rejects of the events up to a sequence, which are about to be sealed. It returns a sequence of
// the stream of rejects that comes before the rejects of all later events, or 0.
func (w *Writer) Commit(ctx context.Context, through uint64) (after uint64, err error) {
	w.logged = false
	if err := w.Flush(ctx); err != nil {
		return 0, err
	}
	if n := len(w.stored); n > 0 && w.stored[n-1].sequence > through {
		return 0, nil
	}
	w.stored = nil
	return w.flushed, nil
}

// Close ends publishing.
func (w *Writer) Close() {
	if w.publisher != nil {
		w.publisher.Close()
	}
}
