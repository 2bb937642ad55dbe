package sink

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// lastNotice is the end of a workflow's notices of one kind. Each notice is published on the condition that the one
// before it is still the last, so one that a deposed run has on its way is refused however late it comes.
type lastNotice struct {
	sequence uint64
	id       string
}

func (r *run) lastNotice(kind wire.Kind) (last lastNotice, err error) {
	if r.notices == nil {
		if r.notices, err = r.Broker.NoticeStream(r.ctx, r.cfg.Name); err != nil {
			return last, err
		}
	}
	m, err := r.notices.Last(r.ctx, wire.NoticeSubject(r.cfg.Name, kind))
	if m != nil {
		last = lastNotice{m.Sequence, m.Header.Get(jetstream.MsgIDHeader)}
	}
	return last, err
}

func (r *run) announceAfter(last lastNotice, id string, n wire.Notice) (lastNotice, error) {
	n.Workflow = r.cfg.Name
	m, err := broker.NoticeMessage(id, n)
	if err != nil {
		return last, err
	}
	if err := r.lease.Check(); err != nil {
		return last, err
	}
	sequence, err := r.Broker.Store(r.ctx, m, jetstream.WithExpectLastSequencePerSubject(last.sequence))
	if err != nil {
		return last, fmt.Errorf("send the notice %s: %w", n.Kind, err)
	}
	if r.notices.Info.Config.Retention != jetstream.LimitsPolicy {
		return r.lastNotice(n.Kind) // it may have been consumed already
	}
	return lastNotice{sequence, id}, nil
}

// announce stores a notice unless it is the last of its kind already.
func (r *run) announce(id string, n wire.Notice) error {
	last, err := r.lastNotice(n.Kind)
	if err == nil && last.id != id {
		_, err = r.announceAfter(last, id, n)
	}
	return err
}

// announceFiles tells of each sealed file that no earlier run has told of: by a notice, in the log and in the counts.
func (r *run) announceFiles(sealed checkpoint.SinkFiles) error {
	lasts := map[wire.Kind]lastNotice{}
	for i, f := range sealed.Files {
		n := noticeOf(f)
		last, known := lasts[n.Kind]
		var err error
		if !known {
			if last, err = r.lastNotice(n.Kind); err != nil {
				return err
			}
		}
		number, ours := strings.CutPrefix(last.id, sealed.ID+"-")
		if told, _ := strconv.Atoi(number); !ours || told < i {
			if last, err = r.announceAfter(last, sealed.ID+"-"+strconv.Itoa(i), n); err != nil {
				return err
			}
			r.report(f)
		}
		lasts[n.Kind] = last
		if err := r.reached(stepAnnounced); err != nil {
			return err
		}
	}
	return nil
}

func noticeOf(f checkpoint.SinkFile) wire.Notice {
	n := wire.Notice{Kind: wire.FileWritten, Batch: f.Batch, Error: f.Error, File: &wire.File{
		Path: f.Name, Delivery: f.Delivery, Size: f.Bytes, Records: f.Events, Rejected: f.Rejected,
		FirstSequence: f.FirstSequence, LastSequence: f.LastSequence,
	}}
	if f.Error != "" {
		n.Kind = wire.FileFailed
	}
	if f.Escaped > 0 {
		n.Notes = []string{fmt.Sprintf("cells escaped so that a spreadsheet does not run them: %d", f.Escaped)}
	}
	return n
}

func (r *run) report(f checkpoint.SinkFile) {
	if f.Error != "" {
		r.Board.Add(health.Counts{Failed: 1})
		r.Logger.Error("file failed", "path", f.Name.String(), "error", f.Error)
		return
	}
	r.Board.Add(health.Counts{Events: f.Events, Bytes: f.Bytes, Completed: 1})
	log := r.Logger.With("path", f.Name.String(), "events", f.Events, "bytes", f.Bytes)
	if f.Rejected > 0 {
		log = log.With("rejected", f.Rejected)
	}
	if f.Escaped > 0 {
		log = log.With("escapedFormulas", f.Escaped)
	}
	log.Info("file written")
}
