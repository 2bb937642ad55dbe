package source

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// overdueTopic is the problem of a run that is past its deadline.
const overdueTopic = "overdue"

// sourceRecord is what the source remembers apart from its files.
type sourceRecord struct {
	checkpoint.Source
	cell    *checkpoint.Cell[checkpoint.Source]
	changed bool
	// active is set when a file has ended since LastFile.
	active bool
}

// tend moves the clocks of the batch and of expectEvery on, and stores the record. It runs before any job is started,
// so nothing is done on the strength of a state that a crash could lose.
func (s *session) tend(now time.Time) error {
	if s.planner != nil && s.planner.Tick(now) {
		s.pollBy(now)
	}
	err := s.listenForSilence(now)
	if err == nil {
		err = s.storeRecord()
	}
	if errors.Is(err, checkpoint.ErrConflict) && s.planner == nil {
		// Instances that share the source write the same things, so another's record is as good.
		s.record.Source, _, err = s.record.cell.Load(s.ctx)
	}
	if err != nil || s.planner == nil {
		return err
	}
	if run := s.planner.Open(); run != nil && run.Overdue {
		s.Board.SetOverdue(1)
		s.Board.Stuck(overdueTopic, wire.Line(fmt.Sprintf("the run %s is past its deadline%s", run.ID, lacks(s.planner.Missing(run)))))
	} else if s.Board.Clear(overdueTopic) {
		s.Board.SetOverdue(0)
	}
	return nil
}

func lacks(missing []wire.Path) string {
	if len(missing) == 0 {
		return ""
	}
	names := make([]string, min(len(missing), shownWaiting))
	for i := range names {
		names[i] = missing[i].String()
	}
	return " and lacks " + strings.Join(names, ", ")
}

// storeRecord saves the record if it has changed, and then sends its notices and hands on its spent markers.
func (s *session) storeRecord() error {
	r, b := &s.record, &s.record.Batch
	for changed := s.planner != nil && s.planner.Changed() || r.changed; ; changed = true {
		if r.changed = false; changed {
			if err := r.cell.Save(s.ctx, r.Source); err != nil {
				return err
			}
		}
		switch {
		case len(b.Notices) > 0:
			if err := s.announceRun(b.Notices[0]); err != nil {
				return err
			}
			b.Notices = b.Notices[1:]
		case len(b.Spent) > 0 && !s.jobs.owns(string(b.Spent[0].Path)):
			if err := s.spend(b.Spent[0]); err != nil {
				return err
			}
			b.Spent = b.Spent[1:]
		default:
			return nil
		}
	}
}

func (s *session) announceRun(n wire.Notice) error {
	switch n.Kind {
	case wire.BatchCompleted:
		s.Logger.Info("a run is complete", "run", n.Batch, "files", len(n.Files), "skipped", n.Missing)
	case wire.BatchOverdue:
		s.Logger.Warn("a run is overdue", "run", n.Batch, "missing", n.Missing)
	default:
		s.Logger.Error("a run has failed", "run", n.Batch, "missing", n.Missing, "error", n.Error)
		if s.sweep != nil {
			s.sweep.troubles = append(s.sweep.troubles, fmt.Errorf("the run %s has failed: %s", n.Batch, n.Error))
		}
	}
	return s.lanes.notices.stream.Announce(s.ctx, n.Batch+"-"+string(n.Kind), n)
}

// spend has a run's marker or manifest moved or deleted, if that is what becomes of its files.
func (s *session) spend(seen checkpoint.Seen) error {
	// An earlier version that is still to be tidied has been overwritten by this one.
	old := s.entries[string(seen.Path)]
	if !s.cfg.Delete && s.cfg.Move.IsZero() || s.jobs.untidy[string(seen.Path)] && old.Version == seen.Version {
		return nil
	}
	spent := old.Succeed(checkpoint.File{Seen: seen, State: checkpoint.Spent, Delivery: wire.NewID()})
	if err := s.files.Save(s.ctx, spent); err != nil {
		return err
	}
	s.remember(spent.Place(), spent)
	s.pollBy(time.Now())
	return nil
}

// listenForSilence sends source.silent once for each time that no file comes for expectEvery.
func (s *session) listenForSilence(now time.Time) error {
	r, every := &s.record, s.cfg.ExpectEvery
	switch {
	case every == 0:
		r.changed = r.changed || !r.LastFile.IsZero()
		r.LastFile, r.Silent = time.Time{}, false
	case r.LastFile.IsZero(), r.active && (s.idle() || r.Silent || now.Sub(r.LastFile) >= every):
		r.LastFile, r.Silent, r.active, r.changed = now, false, false, true
	case !r.Silent && now.Sub(r.LastFile) >= every && s.mayBeSilent():
		// Saving first finds out whether another instance has had a file.
		if err := r.cell.Save(s.ctx, r.Source); err != nil {
			return err
		}
		s.Logger.Warn("no new file has come", "since", r.LastFile.Round(time.Second))
		r.Silent, r.changed = true, true
		id := fmt.Sprintf("%s-silent-%d", s.cfg.Name, r.LastFile.UnixNano())
		return s.lanes.notices.stream.Announce(s.ctx, id, wire.Notice{Kind: wire.SourceSilent, Workflow: s.cfg.Name, Since: r.LastFile.UTC()})
	}
	return nil
}

// mayBeSilent is false while a file is on its way, and before this session has had a look.
func (s *session) mayBeSilent() bool {
	return s.idle() && !s.polls.arriving && (s.polls.touched != nil || !s.awake())
}

// recordDue returns when tend has next something to do by the clock, or the zero time.
func (s *session) recordDue(now time.Time) (due time.Time) {
	if s.planner != nil {
		due = s.planner.Due(now)
	}
	if at := s.record.LastFile.Add(s.cfg.ExpectEvery); at.After(now) && (due.IsZero() || at.Before(due)) {
		due = at
	}
	return due
}
