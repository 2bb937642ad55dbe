package source

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/wire"
)

const (
	// forgetAfter is how long a file must be absent to be forgotten. Some servers answer a listing that they forbid with
	// an empty one, and it may take a long weekend for anyone to notice.
	forgetAfter = 7 * 24 * time.Hour
	// revisitEvery is how often the files that lie outside the listing are looked for.
	revisitEvery = time.Hour
)

// queueChores finds the entries that a listing gives something to do for.
func (s *session) queueChores(l *listing, found *survey, stale map[string]bool) {
	for place := range s.jobs.untidy {
		if e := s.entries[place]; e.Marker != nil {
			found.needed[e.Marker.Path] = true
		}
	}
	for place := range s.jobs.untidy {
		e := s.entries[place]
		needed := e.State == checkpoint.Spent && found.needed[e.Path]
		if !needed && !l.began.Before(s.rests[place].until) {
			s.queueTidying(e)
		}
	}
	for _, e := range found.returned {
		if needOf(e, l.find(e.Path).Version, s.options, s.cfg.OnChange) == needNothing {
			s.queueChange(e, func(e *checkpoint.File) { e.Absent = 0 })
		}
	}
	for place, rest := range s.rests {
		if l.began.Sub(rest.until) > time.Hour && s.entries[place] == nil && s.arrival[wire.Path(place)] == (arrival{}) {
			delete(s.rests, place)
		}
	}
	if found.listed == len(s.entries) {
		return
	}
	for place, e := range s.entries {
		if !stale[place] && !s.jobs.untidy[place] && e.Location == "" && l.find(e.Path) == nil && l.covers(e.Path) {
			s.queueAbsent(e, l.began)
		}
	}
}

// queueAbsent deals with an entry whose file is not there.
func (s *session) queueAbsent(e *checkpoint.File, now time.Time) {
	switch {
	case e.State == checkpoint.Reading && (e.Stored.Last() > 0 || e.Announced != ""):
		s.jobs.chores = append(s.jobs.chores, chore{e, s.abandon})
	case e.State == checkpoint.Reading, e.Absent != 0 && now.Sub(time.Unix(e.Absent, 0)) > forgetAfter:
		s.queueRemoval(e)
	case e.Absent == 0 || e.Ask != "":
		s.queueChange(e, func(e *checkpoint.File) { e.Absent, e.Ask = now.Unix(), "" })
	}
}

func (s *session) queueTidying(entry *checkpoint.File) {
	conn := s.jobs.conn
	s.jobs.chores = append(s.jobs.chores, chore{entry, func(e *checkpoint.File) report {
		t := &tidying{session: s, conn: conn, entry: e, sftp: context.WithoutCancel(s.ctx)}
		after, err := t.run()
		return report{entry: after, others: t.others, err: err}
	}})
}

func (s *session) queueChange(entry *checkpoint.File, change func(*checkpoint.File)) {
	s.jobs.chores = append(s.jobs.chores, chore{entry, func(e *checkpoint.File) report {
		change(e)
		return report{entry: e, err: s.files.Save(s.ctx, e)}
	}})
}

func (s *session) queueRemoval(entry *checkpoint.File) {
	s.jobs.chores = append(s.jobs.chores, chore{entry, func(e *checkpoint.File) report {
		return report{err: s.files.Remove(s.ctx, e)}
	}})
}

// abandon ends the delivery of a file that has gone. Should the file come back, the delivery goes on.
func (s *session) abandon(e *checkpoint.File) report {
	end, cause := ending{kind: wire.FileCompleted}, error(nil)
	if e.Announced != completedID(e) {
		cause = errors.New("the file has gone before it was read to its end")
		end = ending{kind: wire.FileFailed, reason: cause.Error()}
	}
	e.Owner, e.Floor, e.Ask = s.lease.ID(), s.outbox.floor.Load(), ""
	if err := s.files.Save(s.ctx, e); err != nil {
		return report{err: err}
	}
	d := &delivery{session: s, candidate: &candidate{}, began: time.Now()}
	d.follow(e)
	if err := await(s.ctx, d.close(end)); err != nil {
		return report{err: err}
	}
	entry, err := d.finish(end, cause)
	return report{entry: entry, err: err}
}

// lookElsewhere returns the moved files that an operator has asked for. Now and then it also forgets those that are gone.
func (s *session) lookElsewhere(now time.Time) (asked []*candidate) {
	revisit := now.After(s.polls.revisit)
	if revisit {
		s.polls.revisit = now.Add(revisitEvery)
	}
	for place := range s.jobs.elsewhere {
		e := s.entries[place]
		owed := e.Ask != "" || e.State == checkpoint.Reading
		if s.jobs.owns(place) || s.jobs.untidy[place] || !owed && !revisit || now.Before(s.rests[place].until) {
			continue
		}
		found, err := s.jobs.conn.Stat(s.reading, string(e.Location))
		switch gone := errors.Is(err, fs.ErrNotExist); {
		case err == nil && owed:
			asked = append(asked, &candidate{Seen: checkpoint.Seen{Path: e.Path, Version: versionOf(found)}, prior: e})
		case gone && e.State == checkpoint.Reading && e.Stored.Last() > 0:
			s.queueAbsent(e, now)
		case gone || e.State == checkpoint.Done && !owed:
			if owed {
				s.Logger.Warn("a file that was asked for is no longer there", "file", e.Location)
			}
			s.queueRemoval(e)
		case err != nil && owed:
			s.Logger.Warn("a file that was asked for cannot be found", "file", e.Location, "error", err)
			s.rests.strike(place, 0, s.cfg.Delay)
		}
	}
	return asked
}
