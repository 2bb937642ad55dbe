package source

import (
	"fmt"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/source/internal/journal"
	"github.com/sftpipe/sftpipe/source/internal/schedule"
)

// overdueTopic is the problem of a run that is past its deadline.
const overdueTopic = "overdue"

// recordState is what the source remembers apart from its files.
type recordState struct {
	stored          checkpoint.Source
	changed, saving bool
	// fileEnded is set when a file has ended since stored.LastFile.
	fileEnded bool
	// left is set once a single pass has left the batch.
	left bool
}

func (r *recordState) markPolled() {
	r.changed = r.changed || !r.stored.Polled
	r.stored.Polled = true
}

// updateRecord advances the clocks of the batch and of expectEvery, and starts to store the record if it has changed.
func (s *session) updateRecord(now time.Time) {
	r := &s.record
	if r.saving {
		return
	}
	if !r.left && s.runs.Tick(now) {
		s.polls.Request(now)
	}
	if overdue := s.runs.Overdue(); overdue != "" {
		s.deps.Board.SetOverdue(1)
		s.deps.Board.Stuck(overdueTopic, overdue)
	} else if s.deps.Board.Clear(overdueTopic) {
		s.deps.Board.SetOverdue(0)
	}
	if habits := s.deliverer.Habits(); habits != r.stored.Habits && !s.queue.IsReading() {
		r.stored.Habits = habits
		r.changed = true
	}
	update := journal.RecordUpdate{Silent: s.checkSilence(now)}
	for _, file := range r.stored.Batch.Spent {
		if s.queue.IsLocked(string(file.Path)) {
			break
		}
		s.queue.Lock(string(file.Path))
		update.Spent++
	}
	changed := s.runs.Changed() || r.changed
	if !changed && !update.Silent && update.Spent+len(r.stored.Batch.Notices) == 0 {
		return
	}
	r.changed = false
	r.saving = true
	update.Record = r.stored.Clone()
	ctx, j, entries := s.ctx, s.journal, s.journal.Writer()
	s.start(func() report {
		theirs, err := j.SaveRecord(ctx, entries, update)
		return recordSaved{update, theirs, entries.Changes, err}
	})
}

// checkSilence keeps the time of the last file, and reports whether to send source.silent.
func (s *session) checkSilence(now time.Time) bool {
	r, every := &s.record, s.cfg.ExpectEvery
	overdue := now.Sub(r.stored.LastFile) >= every
	var lastFile time.Time
	switch {
	case every == 0:
	case r.stored.LastFile.IsZero(), r.fileEnded && (s.isIdle() || r.stored.Silent || overdue):
		lastFile = now
	default:
		// A source is not silent while a file is on its way, nor before this session has had a look.
		looked := s.poll.stale != nil || !s.wantsPolls()
		return overdue && !r.stored.Silent && s.isIdle() && !s.poll.arriving && looked
	}
	r.changed = r.changed || !lastFile.Equal(r.stored.LastFile)
	r.stored.LastFile = lastFile
	r.stored.Silent = false
	r.fileEnded = false
	return false
}

// recordDue returns when updateRecord has next something to do by the clock, or the zero time.
func (s *session) recordDue(now time.Time) time.Time {
	if silent := s.record.stored.LastFile.Add(s.cfg.ExpectEvery); silent.After(now) {
		return schedule.Earliest(silent, s.runs.Due(now))
	}
	return s.runs.Due(now)
}

type recordSaved struct {
	update  journal.RecordUpdate
	theirs  *checkpoint.Source
	changes map[string]*checkpoint.File
	err     error
}

func (r recordSaved) apply(s *session) error {
	s.record.saving = false
	if r.err != nil {
		return r.err
	}
	for _, file := range r.update.Record.Batch.Spent[:r.update.Spent] {
		s.queue.Unlock(string(file.Path))
	}
	if r.theirs != nil {
		s.record.stored = *r.theirs // instances that share the source write the same things
		return nil
	}
	r.update.Apply(&s.record.stored)
	s.applyChanges("", r.changes, nil)
	log := s.deps.Logger
	if r.update.Silent {
		log.Warn("no new file has come", "since", r.update.Record.LastFile.Round(time.Second))
	}
	for _, n := range r.update.Record.Batch.Notices {
		switch n.Kind {
		case wire.BatchCompleted:
			log.Info("a run is complete", "run", n.Batch, "files", len(n.Files), "skipped", n.Missing)
		case wire.BatchOverdue:
			log.Warn("a run is overdue", "run", n.Batch, "missing", n.Missing)
		default:
			log.Error("a run has failed", "run", n.Batch, "missing", n.Missing, "error", n.Error)
			s.once.Fail(fmt.Errorf("the run %s has failed: %s", n.Batch, n.Error))
		}
	}
	return nil
}

// forgetDelivered has the files that skipDuplicates no longer needs forgotten, once an hour. It returns when it next will.
func (s *session) forgetDelivered(now time.Time) time.Time {
	if s.cfg.SkipDuplicates > 0 && !now.Before(s.nextForget) {
		s.nextForget = now.Add(time.Hour)
		ctx, j, before := s.ctx, s.journal, now.Add(-s.cfg.SkipDuplicates)
		s.start(func() report { return deliveredForgotten{j.ForgetDelivered(ctx, before)} })
	}
	return s.nextForget
}

type deliveredForgotten struct{ err error }

func (r deliveredForgotten) apply(*session) error { return r.err }
