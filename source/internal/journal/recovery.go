package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/source/internal/state"
)

const (
	// maxParallelSaves bounds the entries that are stored at one time outside of jobs.
	maxParallelSaves = 64
	// maxUncounted bounds an entry's size. With more gaps than this, a file that has changed is delivered from its start.
	maxUncounted = 64
)

// orphans are unfinished entries whose leases have ended, by their deliveries.
type orphans map[string]*checkpoint.File

// recover finds out how far the deliveries of ended leases came, makes them this lease's, and returns them.
func (j *Journal) recover(ctx context.Context, entries *state.Entries) (orphans, error) {
	all, byTopic, err := j.findOrphans(ctx, entries)
	if err != nil || len(all) == 0 {
		return nil, err
	}
	present := j.streams.events
	// incomplete are the files of which events may have left the stream.
	incomplete := map[*checkpoint.File]bool{}
	for t, group := range byTopic {
		for _, f := range group {
			incomplete[f] = !t.stream.KeepsAllAfter(f.Floor.Events)
		}
		stream, err := group.readBack(ctx, t, func(f *checkpoint.Floor) uint64 { return f.Events },
			func(f *checkpoint.File, m *broker.Stored) { countEvent(f, m, incomplete[f]) })
		if err != nil {
			return nil, err
		}
		if t == present {
			j.streams.events.stream = stream
		}
	}
	rejects, notices := &j.streams.rejects, &j.streams.notices
	rejects.stream, err = all.readBack(ctx, *rejects, func(f *checkpoint.Floor) uint64 { return f.Rejects },
		func(f *checkpoint.File, m *broker.Stored) { countReject(f, m, incomplete[f]) })
	if err != nil {
		return nil, err
	}
	notices.stream, err = all.readBack(ctx, *notices, func(f *checkpoint.Floor) uint64 { return f.Notices },
		func(f *checkpoint.File, m *broker.Stored) { f.Announced = m.ID() })
	if err != nil {
		return nil, err
	}
	var adopted []*checkpoint.File
	for _, f := range all {
		state.Adopt(f, j.deps.Lease.ID(), j.streams.floor())
		adopted = append(adopted, f)
	}
	return all, j.SaveAll(ctx, adopted)
}

// findOrphans also groups them by where their events lie, since the subject may have been changed meanwhile.
func (j *Journal) findOrphans(ctx context.Context, entries *state.Entries) (all orphans, byTopic map[topic]orphans, err error) {
	all, byTopic = orphans{}, map[topic]orphans{}
	present := j.streams.events
	known := map[string]*broker.Stream{present.stream.Name(): present.stream}
	for _, f := range entries.All() {
		if f.State != checkpoint.Reading {
			continue
		}
		stream, err := j.streamOf(ctx, f, known)
		if err != nil {
			return nil, nil, err
		}
		if f.Owner == "" {
			continue
		}
		t := topic{stream, f.Floor.Subject}
		if stream == nil {
			t = present
			f.Floor = new(*f.Floor)
			f.Floor.Events = 0
		}
		if byTopic[t] == nil {
			byTopic[t] = orphans{}
		}
		all[f.Delivery] = f
		byTopic[t][f.Delivery] = f
	}
	return all, byTopic, nil
}

// readBack closes the batches of the orphans' owners, and visits the messages that they stored above their floors.
// It returns the stream as looked up after the closing, so that a publisher starts where the reading ended.
func (o orphans) readBack(
	ctx context.Context, t topic, floor func(*checkpoint.Floor) uint64, visit func(*checkpoint.File, *broker.Stored),
) (*broker.Stream, error) {
	fenced := map[string]bool{}
	for _, f := range o {
		if !fenced[f.Owner] {
			if err := t.stream.Fence(ctx, t.subject, f.Owner); err != nil {
				return nil, err
			}
			fenced[f.Owner] = true
		}
	}
	stream, err := t.stream.Refresh(ctx)
	if err != nil {
		return nil, err
	}
	lowest := stream.Info.State.LastSeq
	for _, f := range o {
		if floor(f.Floor) > stream.Info.State.LastSeq {
			lowest = 0 // it is another stream under the same name
		}
		lowest = min(lowest, floor(f.Floor))
	}
	return stream, stream.Scan(ctx, stream.StoredAs(t.subject), lowest, func(m *broker.Stored) {
		if f := o[deliveryOf(m)]; f != nil {
			visit(f, m)
		}
	})
}

// deliveryOf returns the delivery that an event, a reject or a file's notice belongs to.
func deliveryOf(m *broker.Stored) string {
	if delivery := m.Header.Get(wire.FileDelivery); delivery != "" {
		return delivery
	}
	delivery, _, _ := strings.Cut(m.ID(), "-")
	return delivery
}

// extend adds a message to a tally, and reports whether it was new to it.
func extend(t *checkpoint.Tally, m *broker.Stored) bool {
	number, err := strconv.ParseInt(m.Header.Get(wire.FileRecord), 10, 64)
	if err != nil || number <= t.Last {
		return false
	}
	t.Add(number, m.Data)
	return true
}

func countEvent(f *checkpoint.File, m *broker.Stored, incomplete bool) {
	if m.Header.Get(wire.FileAbort) != "" {
		f.Options = "" // no options resume a binary delivery that has been aborted
		return
	}
	previous := f.Stored.Events.Last
	if !extend(&f.Stored.Events, m) {
		return
	}
	if incomplete && m.Sequence != f.LastSequence+1 {
		noteUncounted(f, previous, f.Stored.Events.Last)
	}
	f.LastSequence = m.Sequence
	if f.Stored.Events.Count == 1 {
		f.FirstSequence = m.Sequence
	}
}

// countReject comes after the events are counted. A reject shows that all events before it were stored.
func countReject(f *checkpoint.File, m *broker.Stored, incomplete bool) {
	if extend(&f.Stored.Rejects, m) && incomplete {
		noteUncounted(f, f.Stored.Events.Last, f.Stored.Rejects.Last)
	}
}

// noteUncounted notes the records between two numbers, if there are any.
func noteUncounted(f *checkpoint.File, after, before int64) {
	others := slices.DeleteFunc(slices.Clone(f.Uncounted), func(u checkpoint.Uncounted) bool { return u.After == after })
	if before > after+1 && len(others) < maxUncounted {
		others = append(others, checkpoint.Uncounted{After: after, Before: before})
		f.Uncounted = others
	}
}

// SaveAll stores entries that no job owns. It fails with ErrStale if another instance has been quicker.
func (j *Journal) SaveAll(ctx context.Context, entries []*checkpoint.File) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxParallelSaves)
	for _, e := range entries {
		group.Go(func() error { return j.files.Save(ctx, e) })
	}
	err := group.Wait()
	if errors.Is(err, checkpoint.ErrConflict) {
		return ErrStale
	}
	return err
}

// holdsFloor reports whether a stream, which may be nil, is the one that a file's floor lies in. The date of its
// creation is not enough: an old server changes it when a stream is edited between two restarts.
func holdsFloor(ctx context.Context, stream *broker.Stream, f *checkpoint.File) (bool, error) {
	if stream == nil {
		return false, nil
	}
	info := stream.Info
	if info.Created.Equal(f.Floor.Created) || info.State.Msgs > 0 && info.State.FirstTime.Before(info.Created) {
		return true, nil
	}
	m, err := stream.Next(ctx, stream.StoredAs(f.Floor.Subject), max(f.LastSequence, 1)-1)
	return m != nil && m.Sequence <= f.Floor.Events && deliveryOf(m) == f.Delivery, err
}

// streamOf returns the stream that holds an unfinished file's events, or nil if that is lost and the file may resume regardless.
func (j *Journal) streamOf(ctx context.Context, f *checkpoint.File, known map[string]*broker.Stream) (*broker.Stream, error) {
	stream, ok := known[f.Floor.Stream]
	if !ok {
		var err error
		stream, err = j.deps.Broker.Stream(ctx, f.Floor.Stream)
		if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return nil, err
		}
		known[f.Floor.Stream] = stream
	}
	same, err := holdsFloor(ctx, stream, f)
	if err != nil {
		return nil, err
	}
	var what string
	switch {
	case stream == nil:
		what = "was deleted"
	case !same:
		what = "was recreated"
	case stream.Info.State.LastSeq < f.Floor.Events:
		what = "went backwards"
	default:
		return stream, nil
	}
	if f.Ask != "" || f.Stored.Events.Count == 0 {
		return nil, nil
	}
	return nil, fmt.Errorf("the stream %s %s while %s was unfinished, so events of it may be gone: run `sftpipe replay %s %q` "+
		"to deliver it from its start, or `sftpipe retry` with the same arguments to resume after record %d",
		f.Floor.Stream, what, f.Path, j.deps.Config.Name, f.Path.String(), f.Stored.Last())
}
