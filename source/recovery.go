package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// lane is a stream and the subject that a source publishes on in it.
type lane struct {
	stream  *broker.Stream
	subject string
}

// lanes are where a source's messages go.
type lanes struct{ events, rejects, notices lane }

func (s *Source) lanes(ctx context.Context) (*lanes, error) {
	l := &lanes{
		events: lane{subject: s.subject}, rejects: lane{subject: wire.RejectSubject(s.cfg.Name)},
		notices: lane{subject: wire.NoticeSubject(s.cfg.Name, wire.AnyKind)},
	}
	// Whichever answer comes first, the same trouble gives the same error, which is then logged once.
	var errs [3]error
	var group sync.WaitGroup
	group.Go(func() { l.events.stream, errs[0] = s.eventStream(ctx) })
	group.Go(func() { l.rejects.stream, errs[1] = s.Broker.RejectStream(ctx, s.cfg.Name) })
	group.Go(func() { l.notices.stream, errs[2] = s.Broker.NoticeStream(ctx, s.cfg.Name) })
	group.Wait()
	return l, cmp.Or(errs[:]...)
}

// floor is where the streams ended when they were looked up.
func (l *lanes) floor() *checkpoint.Floor {
	events := l.events.stream.Info
	return &checkpoint.Floor{
		Stream: events.Config.Name, Created: events.Created, Subject: l.events.subject, Events: events.State.LastSeq,
		Rejects: l.rejects.stream.Info.State.LastSeq, Notices: l.notices.stream.Info.State.LastSeq,
	}
}

// orphans are unfinished entries whose leases have ended, by their deliveries.
type orphans map[string]*checkpoint.File

// readBack closes the batches of the orphans' owners, and visits the messages that they stored above their floors.
// It leaves the lane's stream as looked up after the closing, so that a publisher starts where the reading ended.
func (o orphans) readBack(ctx context.Context, l *lane, floor func(*checkpoint.File) uint64, visit func(*checkpoint.File, *broker.Stored)) (err error) {
	fenced := map[string]bool{}
	for _, f := range o {
		if !fenced[f.Owner] {
			if err := l.stream.Fence(ctx, l.subject, f.Owner); err != nil {
				return err
			}
			fenced[f.Owner] = true
		}
	}
	if l.stream, err = l.stream.Refresh(ctx); err != nil {
		return err
	}
	lowest := l.stream.Info.State.LastSeq
	for _, f := range o {
		if floor(f) > l.stream.Info.State.LastSeq {
			lowest = 0 // it is another stream under the same name
		}
		lowest = min(lowest, floor(f))
	}
	return l.stream.Scan(ctx, l.subject, lowest, func(m *broker.Stored) {
		if f := o[deliveryOf(m)]; f != nil {
			visit(f, m)
		}
	})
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

// recover finds out how far the deliveries of ended leases came, and makes them this lease's.
// It returns those deliveries.
func (s *session) recover(l *lanes) (orphans, error) {
	all, byLane := orphans{}, map[lane]orphans{}
	streams := map[string]*broker.Stream{l.events.stream.Name(): l.events.stream}
	for _, f := range s.entries {
		if f.State != checkpoint.Reading {
			continue
		}
		stream, err := s.streamOf(f, streams)
		if err != nil {
			return nil, err
		}
		if f.Owner == "" {
			continue
		}
		// The subject may have been changed since, and then the events lie where the entry says.
		theirs := lane{stream, f.Floor.Subject}
		if stream == nil {
			theirs, f.Floor = l.events, new(*f.Floor)
			f.Floor.Events = 0
		}
		if byLane[theirs] == nil {
			byLane[theirs] = orphans{}
		}
		all[f.Delivery], byLane[theirs][f.Delivery] = f, f
	}
	if len(all) == 0 {
		return nil, nil
	}
	for theirs, group := range byLane {
		present := theirs == l.events
		if err := group.readBack(s.ctx, &theirs, func(f *checkpoint.File) uint64 { return f.Floor.Events }, takeEvent); err != nil {
			return nil, err
		}
		if present {
			defer func() { l.events = theirs }()
		}
	}
	return all, errors.Join(
		all.readBack(s.ctx, &l.rejects, func(f *checkpoint.File) uint64 { return f.Floor.Rejects },
			func(f *checkpoint.File, m *broker.Stored) { extend(&f.Stored.Rejects, m) }),
		all.readBack(s.ctx, &l.notices, func(f *checkpoint.File) uint64 { return f.Floor.Notices },
			func(f *checkpoint.File, m *broker.Stored) { f.Announced = m.ID() }),
	)
}

func takeEvent(f *checkpoint.File, m *broker.Stored) {
	if m.Header.Get(wire.FileAbort) != "" {
		f.Options = "" // no options go on with a binary delivery that has been given up
	} else if extend(&f.Stored.Events, m) {
		f.LastSequence = m.Sequence
	}
}

// adopt stores what was recovered. Another instance may have been quicker, and then the file is its own.
func (s *session) adopt(all orphans, floor *checkpoint.Floor) error {
	group, ctx := errgroup.WithContext(s.ctx)
	group.SetLimit(sideBySide)
	for _, f := range all {
		f.Owner, f.Floor = s.lease.ID(), floor
		group.Go(func() error { return s.files.Save(ctx, f) })
	}
	err := group.Wait()
	if errors.Is(err, checkpoint.ErrConflict) {
		return errRegroup
	}
	return err
}

// isSame reports whether a stream, which may be nil, is the one that a file's floor lies in. The date of its creation is
// not enough: an old server changes it when a stream is edited between two restarts.
func (s *session) isSame(stream *broker.Stream, f *checkpoint.File) (bool, error) {
	if stream == nil {
		return false, nil
	}
	info := stream.Info
	if info.Created.Equal(f.Floor.Created) || info.State.Msgs > 0 && info.State.FirstTime.Before(info.Created) {
		return true, nil
	}
	m, err := stream.Next(s.ctx, f.Floor.Subject, max(f.LastSequence, 1)-1)
	return m != nil && m.Sequence <= f.Floor.Events && deliveryOf(m) == f.Delivery, err
}

// streamOf returns the stream that holds an unfinished file's events, or nil if that is lost and the file may go on regardless.
func (s *session) streamOf(f *checkpoint.File, known map[string]*broker.Stream) (*broker.Stream, error) {
	stream, ok := known[f.Floor.Stream]
	if !ok {
		var err error
		if stream, err = s.Broker.Stream(s.ctx, f.Floor.Stream); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return nil, err
		}
		known[f.Floor.Stream] = stream
	}
	same, err := s.isSame(stream, f)
	if err != nil {
		return nil, err
	}
	var fate string
	switch {
	case stream == nil:
		fate = "was deleted"
	case !same:
		fate = "was recreated"
	case stream.Info.State.LastSeq < f.Floor.Events:
		fate = "went backwards"
	default:
		return stream, nil
	}
	if f.Ask != "" || f.Stored.Events.Count == 0 {
		return nil, nil
	}
	return nil, fmt.Errorf("the stream %s %s while %s was unfinished, so events of it may be gone: run `sftpipe replay %s %q` "+
		"to deliver it from its start, or `sftpipe retry` with the same arguments to go on after record %d",
		f.Floor.Stream, fate, f.Path, s.cfg.Name, f.Path.String(), f.Stored.Last())
}
