package sink

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/sink/internal/feed"
)

// rejects is a run's way to the stream of rejects. It is opened at the first reject, which most runs never meet.
type rejects struct {
	publisher *broker.Publisher
	limit     int
	// stored are those that earlier runs have published for events that are read again, in order.
	stored []rejectID
	// committed is a sequence after all that this run has committed. uncommitted counts what it has published since.
	committed   uint64
	uncommitted int
	logged      bool // since the last seal
}

// rejectID names one message of a reject.
type rejectID struct {
	sequence uint64
	part     int
}

func (a rejectID) compare(b rejectID) int {
	return cmp.Or(cmp.Compare(a.sequence, b.sequence), cmp.Compare(a.part, b.part))
}

const rejectIDFormat = "-%d-%d" // after the epoch

// tenure gives a Publisher the run's id, since one lease may see several runs.
type tenure struct{ *run }

func (t tenure) ID() string   { return t.id }
func (t tenure) Check() error { return t.lease.Check() }

// reject publishes an event with the reason why it is in no file, unless an earlier run has.
func (r *run) reject(e feed.Event, reason error) error {
	if r.rejects.publisher == nil {
		if err := r.openRejects(); err != nil {
			return err
		}
	}
	parts := rejectMessages(e, wire.Line(reason.Error()), r.rejects.limit)
	for i, m := range parts {
		if _, stored := slices.BinarySearchFunc(r.rejects.stored, rejectID{e.Sequence, i}, rejectID.compare); stored {
			continue
		}
		m.Subject = wire.RejectSubject(r.cfg.Name)
		m.Header.Set(jetstream.MsgIDHeader, r.record.Stream.Epoch+fmt.Sprintf(rejectIDFormat, e.Sequence, i))
		if err := r.rejects.publisher.Publish(r.ctx, m); err != nil {
			return err
		}
		r.rejects.uncommitted++
	}
	if r.countedEpoch != r.record.Stream.Epoch || e.Sequence > r.countedReject {
		r.countedEpoch, r.countedReject = r.record.Stream.Epoch, e.Sequence
		r.Board.Add(health.Counts{Rejects: 1})
		if !r.rejects.logged {
			r.rejects.logged = true
			r.Logger.Warn("event rejected; see all with: sftpipe tail "+r.cfg.Name+" --rejects",
				"sequence", e.Sequence, "reason", wire.Line(reason.Error()))
		}
	}
	return r.reached(stepRejected)
}

// rejectMessages returns a reject as one message or, if it would pass the limit, as several, so that all of it is kept.
func rejectMessages(e feed.Event, reason string, limit int) (parts []*nats.Msg) {
	header := func() nats.Header {
		h := nats.Header{}
		for name, values := range e.Header {
			if !strings.HasPrefix(name, "Nats-") { // those would be taken for orders to the stream of rejects
				h[name] = values
			}
		}
		if broker.Size(&nats.Msg{Header: h}) > min(limit/2, 32<<10) {
			clear(h)
		}
		delete(h, wire.RejectPart)
		h.Set(wire.RejectReason, reason)
		h.Set(wire.RejectedSubject, e.Subject)
		h.Set(wire.RejectedSequence, strconv.FormatUint(e.Sequence, 10))
		return h
	}
	whole := &nats.Msg{Header: header(), Data: e.Data}
	const idAndPart = 96
	room := limit - broker.Size(&nats.Msg{Header: whole.Header}) - idAndPart
	if len(e.Data) <= room || room <= 0 {
		return []*nats.Msg{whole}
	}
	for data := range slices.Chunk(e.Data, room) {
		m := &nats.Msg{Header: header(), Data: data}
		m.Header.Set(wire.RejectPart, fmt.Sprintf("%d/%d", len(parts)+1, (len(e.Data)+room-1)/room))
		parts = append(parts, m)
	}
	return parts
}

// openRejects shuts the last publisher out, and finds what it stored.
func (r *run) openRejects() error {
	subject, last := wire.RejectSubject(r.cfg.Name), r.record.Rejects
	stream, err := r.Broker.RejectStream(r.ctx, r.cfg.Name)
	if err != nil {
		return err
	}
	if last.Publisher != "" {
		if err := stream.Fence(r.ctx, subject, last.Publisher); err != nil {
			return err
		}
		if stream, err = stream.Refresh(r.ctx); err != nil {
			return err
		}
		if last.After > stream.Info.State.LastSeq {
			last.After = 0 // the stream was recreated
		}
		err = stream.Scan(r.ctx, subject, last.After, func(m *broker.Stored) {
			if id, ours := r.rejectIDOf(m); ours {
				r.rejects.stored = append(r.rejects.stored, id)
			}
		})
		if err != nil {
			return err
		}
		slices.SortFunc(r.rejects.stored, rejectID.compare)
	} else {
		last.After = stream.Info.State.LastSeq
	}
	r.record.Rejects.After, r.record.Rejects.Publisher = last.After, r.id
	if err := r.save(); err != nil {
		return err
	}
	r.rejects.limit = stream.MaxMessage()
	r.rejects.publisher, err = stream.Publisher(subject, tenure{r}, func(m *broker.Stored) bool {
		_, ours := r.rejectIDOf(m)
		return ours
	})
	return err
}

func (r *run) rejectIDOf(m *broker.Stored) (id rejectID, ours bool) {
	rest, ours := strings.CutPrefix(m.ID(), r.record.Stream.Epoch)
	if ours {
		_, err := fmt.Sscanf(rest, rejectIDFormat, &id.sequence, &id.part)
		ours = err == nil
	}
	return id, ours
}

// commitRejects waits until all rejects so far are stored.
func (r *run) commitRejects() (err error) {
	if r.rejects.uncommitted > 0 {
		r.rejects.uncommitted = 0
		r.rejects.committed, err = r.rejects.publisher.Commit(r.ctx)
	}
	return err
}

// after returns a sequence of the stream of rejects that comes before every reject of an event after through.
func (j *rejects) after(through, was uint64) uint64 {
	j.logged = false
	if n := len(j.stored); n > 0 && j.stored[n-1].sequence > through {
		return was
	}
	j.stored = nil
	return max(was, j.committed)
}

func (j *rejects) close() {
	if j.publisher != nil {
		j.publisher.Close()
	}
}
