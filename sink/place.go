package sink

import (
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// findPlace makes the checkpoint's place one in the stream as it is now.
func (r *run) findPlace() error {
	was, state := r.record.Stream, r.stream.Info.State
	now := checkpoint.SinkStream{Name: r.stream.Name(), Created: r.stream.Info.Created, Subject: r.cfg.Subject, Epoch: wire.NewID()}
	if was.Name != now.Name {
		r.record.Through = checkpoint.Place{Sequence: max(state.FirstSeq, 1) - 1}
		if r.cfg.Deliver == config.DeliverNew && state.LastSeq > 0 {
			r.record.Through, now.Floor = checkpoint.Place{Sequence: state.LastSeq, Time: state.LastTime}, state.LastSeq
		}
		return r.beginEpoch(now)
	}
	switch same, err := r.sequencesHold(); {
	case err != nil:
		return err
	case same && was.Subject == now.Subject:
		return nil
	case same:
		r.record.Stream.Subject, r.record.Stream.Floor = now.Subject, r.record.Through.Sequence
		for _, d := range r.record.Relay.Unfinished {
			r.record.Stream.Floor = min(r.record.Stream.Floor, d.First-1)
		}
		return r.save()
	}
	sequence, err := r.lastStoredBy(r.record.Through.Time)
	if err != nil {
		return err
	}
	if sequence == r.record.Through.Sequence && sequence >= state.FirstSeq && state.Msgs > 0 && was.Subject == now.Subject {
		r.record.Stream.Created = now.Created // a restore from a backup, or a server that forgot the date
		return r.save()
	}
	r.Logger.Warn("the stream was recreated or went backwards; going on with the events stored since the last one read",
		"stream", now.Name, "was", r.record.Through.Sequence, "sequence", sequence)
	r.record.Through.Sequence, now.Floor = sequence, sequence
	return r.beginEpoch(now)
}

func (r *run) beginEpoch(stream checkpoint.SinkStream) error {
	r.record.Stream, r.record.Gaps = stream, nil
	// Their chunks have gone with the old sequences, which the relay finds out and reports.
	for i := range r.record.Relay.Unfinished {
		r.record.Relay.Unfinished[i].First = r.record.Through.Sequence + 1
	}
	return r.save()
}

// sequencesHold reports whether the stream's sequences still mean what they meant to the checkpoint.
func (r *run) sequencesHold() (bool, error) {
	through, info := r.record.Through, r.stream.Info
	if !info.Created.Equal(r.record.Stream.Created) || info.State.LastSeq < through.Sequence {
		return false, nil
	}
	if through.Sequence == 0 || through.Time.IsZero() {
		return true, nil
	}
	m, err := r.stream.Next(r.ctx, r.record.Stream.Subject, through.Sequence-1)
	return m == nil || m.Sequence != through.Sequence || !m.Time.After(through.Time), err
}

// lastStoredBy returns the sequence after which the subject has only events that were stored after t.
func (r *run) lastStoredBy(t time.Time) (uint64, error) {
	low, high := max(r.stream.Info.State.FirstSeq, 1)-1, r.stream.Info.State.LastSeq
	for low < high {
		middle := low + (high-low)/2
		m, err := r.stream.Next(r.ctx, r.cfg.Subject, middle)
		switch {
		case err != nil:
			return 0, err
		case m != nil && !m.Time.After(t):
			low = m.Sequence
		default:
			high = middle
		}
	}
	return low, nil
}
