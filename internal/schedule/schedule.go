// Package schedule says when a cron expression next fires.
//
// It reads five-field cron and Quartz's six or seven fields. Times are those on the wall in the schedule's zone: one
// that a clock change skips fires once, at the change, and one that it repeats fires once, the first time. A schedule
// for every hour of the day means "every so often", and keeps its pace through both.
package schedule

import (
	"time"
	_ "time/tzdata" // zones must work in an image that has no zone files

	cron "github.com/netresearch/go-cron"
)

// Schedule is a parsed cron expression and its time zone. The zero value is unset, and never fires.
type Schedule struct {
	text     string
	wall     *cron.SpecSchedule // in UTC, which stands for a wall clock that never changes
	location *time.Location
}

// In returns the same schedule in another time zone. Without it, or with nil, the zone is the process's.
func (s Schedule) In(location *time.Location) Schedule {
	s.location = location
	return s
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Schedule) UnmarshalText(text []byte) (err error) {
	*s, err = Parse(string(text))
	return err
}

// String returns the expression as it was written.
func (s Schedule) String() string { return s.text }

// IsZero reports whether the schedule is unset.
func (s Schedule) IsZero() bool { return s.wall == nil }

// Next returns the first firing later than after, in the schedule's zone, or the zero time if there is none.
func (s Schedule) Next(after time.Time) time.Time {
	if s.IsZero() {
		return time.Time{}
	}
	location := s.location
	if location == nil {
		location = time.Local
	}
	const allHours = 1<<24 - 1
	steady := s.wall.Hour&allHours == allHours
	// Each turn searches one stretch of time in which the zone's offset is constant.
	for from := after.Truncate(time.Second).Add(time.Second).In(location); ; {
		start, end := from.ZoneBounds()
		offset := offsetAt(from)
		earliest := from.UTC().Add(offset)
		if !steady && !start.IsZero() {
			// Until the change, the wall clock had reached this time. What follows it has not fired yet.
			reached := start.UTC().Add(offsetAt(start.Add(-time.Second)))
			if from.Equal(start) || reached.After(earliest) {
				earliest = reached
			}
		}
		wall := s.wall.Next(earliest.Add(-time.Second))
		if wall.IsZero() {
			return time.Time{}
		}
		next := wall.Add(-offset).In(location)
		switch {
		case next.Before(from): // skipped by the change
			return from
		case end.IsZero() || next.Before(end) || !end.After(from):
			return next
		}
		from = end
	}
}

func offsetAt(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}
