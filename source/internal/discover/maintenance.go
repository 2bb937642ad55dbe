package discover

import (
	"errors"
	"io/fs"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/source/internal/state"
)

const (
	// forgetAfter is how long a file must be absent to be forgotten. Some servers answer a listing that they forbid with
	// an empty one, and it may take a long weekend for anyone to notice.
	forgetAfter = 7 * 24 * time.Hour
	// checkEvery is how often a moved file is looked for once its upload grace is over.
	checkEvery = time.Hour
)

// Chore is work on an entry other than a delivery.
type Chore struct {
	Kind  ChoreKind
	Entry *checkpoint.File
}

// ChoreKind says what is to be done.
type ChoreKind int

const (
	// Dispose moves or deletes a file.
	Dispose ChoreKind = iota + 1
	// Check looks whether a moved or watched file has changed or gone. It may wait for all other work.
	Check
	// Abandon ends the delivery of a file that has gone.
	Abandon
	// Forget removes the entry.
	Forget
	// MarkAbsent notes that listings lack the file from now on.
	MarkAbsent
	// MarkPresent notes that the file is listed as its entry has it.
	MarkPresent
)

func (v *survey) addChore(kind ChoreKind, e *checkpoint.File) {
	v.work.Chores = append(v.work.Chores, Chore{kind, e})
}

// OwedLocations returns the moved files that have to be read, of which the next listing needs stats.
func OwedLocations(entries *state.Entries) (locations []wire.Path) {
	for _, e := range entries.Tracked() {
		if e.Location != "" && state.IsOwed(e) {
			locations = append(locations, e.Location)
		}
	}
	return locations
}

// findMoved makes candidates of the moved files that have to be read. It returns the number of all moved files.
func (v *survey) findMoved() (count int) {
	for place, e := range v.in.Entries.Tracked() {
		if e.Location == "" {
			continue
		}
		count++
		stat, asked := v.in.Listing.Moved[e.Location]
		successor := v.in.Entries.Get(string(e.Path))
		continued := successor != nil && successor.Delivery == e.Delivery
		switch {
		case !asked || !state.IsOwed(e) || v.in.Stale[place] || continued:
		case stat.Err == nil:
			c := &Candidate{Seen: checkpoint.Seen{Path: e.Path, Version: stat.Version}, Prior: e}
			v.add(c, v.in.Rules.Need(e, stat.Version))
			v.pollBy(c.ReadyAt)
		case !errors.Is(stat.Err, fs.ErrNotExist):
			if !v.now.Before(v.in.BackoffUntil(place)) {
				v.work.Unreachable[e] = stat.Err
			}
		case state.IsBegun(e):
			v.addChore(Abandon, e)
		default:
			v.addChore(Forget, e)
		}
	}
	return count
}

// findAbsent deals with the entries whose files the listing lacks.
func (v *survey) findAbsent() {
	for place, e := range v.in.Entries.All() {
		checkedByStat := e.Location != "" || e.State == checkpoint.Watched || state.IsDisposable(e)
		if checkedByStat || v.in.Stale[place] || !v.in.Listing.lacks(e.Path) {
			continue
		}
		switch {
		case state.IsBegun(e), e.State == checkpoint.Reading && e.Announced != "":
			v.addChore(Abandon, e)
		case e.State == checkpoint.Reading, e.Absent != 0 && v.now.Sub(time.Unix(e.Absent, 0)) > forgetAfter:
			v.addChore(Forget, e)
		case e.Absent == 0 || e.Ask != "":
			v.addChore(MarkAbsent, e)
		}
	}
}

// findDisposable finds the files to move or delete. A marker goes only when no file needs it.
func (v *survey) findDisposable() {
	for _, e := range v.in.Entries.Disposable() {
		if e.Marker != nil {
			v.wanted[string(e.Marker.Path)] = true
		}
	}
	for place, e := range v.in.Entries.Disposable() {
		needed := e.State == checkpoint.Spent && v.wanted[place]
		if !needed && !v.now.Before(v.in.BackoffUntil(place)) {
			v.addChore(Dispose, e)
		}
	}
}

// findChecks finds the tracked files that are due for a stat, and returns when each is next due.
func (v *survey) findChecks(due map[string]time.Time, once bool) (next map[string]time.Time) {
	next = make(map[string]time.Time, len(due))
	for place, e := range v.in.Entries.Tracked() {
		if state.IsOwed(e) || v.wanted[place] {
			continue
		}
		v.pollBy(e.GraceUntil)
		at, checked := due[place]
		if backoffUntil := v.in.BackoffUntil(place); !backoffUntil.IsZero() {
			at = backoffUntil
		} else if checked && once {
			at = v.now.Add(checkEvery)
		}
		if !v.now.Before(at) && !v.in.Stale[place] {
			v.addChore(Check, e)
			at = v.nextCheck(e)
		}
		next[place] = at
	}
	return next
}

// nextCheck spaces a file's checks further apart as its upload grace runs out, since thousands may be watched.
func (v *survey) nextCheck(e *checkpoint.File) time.Time {
	if e.GraceUntil.IsZero() {
		return v.now.Add(checkEvery)
	}
	left := e.GraceUntil.Sub(v.now)
	wait := max(v.cfg.ReadLockCheckInterval, (v.cfg.UploadGrace-left)/4)
	if left > 0 {
		wait = min(wait, left)
	}
	return v.now.Add(min(wait, checkEvery))
}
