// Package state is the file state machine. It does no I/O and reads no clock.
//
// It is the only writer of an entry's State: every transition is a function here, and docs/architecture.md draws them.
// A transition changes the entry that it is given, or returns a new one. The caller stores it.
package state

import (
	"path"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// Claim says who is about to read which version of a file.
type Claim struct {
	checkpoint.Seen
	Owner   string
	Options string
	Floor   *checkpoint.Floor
	// Batch and Marker replace the entry's, unless they are empty.
	Batch      string
	Marker     *checkpoint.Seen
	GraceUntil time.Time
	// Verify says to compare the records with the stored ones even if nothing seems to have changed.
	Verify bool
}

// Begin returns the entry of a new delivery, which replaces prior. That may be nil.
func Begin(prior *checkpoint.File, delivery string, c Claim) *checkpoint.File {
	next := checkpoint.File{Seen: c.Seen, Delivery: delivery}
	if prior != nil {
		next.Location = prior.Location
		next.Archived = prior.Archived
		next.Replayed = prior.Ask == checkpoint.Replay
		if prior.State == checkpoint.Reading {
			next.Batch = prior.Batch
		}
	}
	e := prior.Succeed(next)
	c.apply(e)
	return e
}

// Resume returns the entry that continues prior's delivery.
func Resume(prior *checkpoint.File, c Claim) *checkpoint.File {
	e := prior.Clone()
	if !IsVersion(prior, c.Version) || prior.Options != c.Options || c.Verify {
		distrustProgress(e)
	}
	if !IsVersion(prior, c.Version) && c.Size <= prior.Size {
		e.Uncounted = nil // a file that was rewritten may differ in just those records
	}
	c.apply(e)
	return e
}

func (c Claim) apply(e *checkpoint.File) {
	Reopen(e, c.Floor)
	e.Version = c.Version
	e.Stat = nil
	e.Content = nil
	e.Unlisted = false
	e.Owner = c.Owner
	e.Options = c.Options
	e.GraceUntil = c.GraceUntil
	e.Held = ""
	e.Unselected = false
	e.Ask = ""
	e.Absent = 0
	if c.Batch != "" {
		e.Batch = c.Batch
	}
	if c.Marker != nil {
		e.Marker = c.Marker
	}
}

// distrustProgress makes the next reader start at the first byte, and compare the records with those that are stored.
func distrustProgress(e *checkpoint.File) {
	e.Unverified = true
	e.Bookmark = nil
}

// Reopen makes a delivery unfinished again. Nobody owns it yet.
func Reopen(e *checkpoint.File, floor *checkpoint.Floor) {
	e.State = checkpoint.Reading
	e.Floor = floor
	e.Error = ""
	e.Unreadable = false
	release(e)
}

// release ends a lease's work on a file, and forgets the rename that it planned.
func release(e *checkpoint.File) {
	e.Owner = ""
	e.Refusal = ""
	Aim(e, Destination{})
}

// Adopt gives an unfinished delivery to a lease.
func Adopt(e *checkpoint.File, owner string, floor *checkpoint.Floor) {
	e.Owner = owner
	e.Floor = floor
}

// Continue makes a delivery that has stored nothing the rest of an earlier file's delivery.
func Continue(e, earlier *checkpoint.File) {
	e.Delivery = earlier.Delivery
	e.Stored = earlier.Stored
	e.Uncounted = earlier.Uncounted
	e.GroupEnds = earlier.GroupEnds
	e.FirstSequence = earlier.FirstSequence
	e.LastSequence = earlier.LastSequence
	e.Announced = earlier.Announced
	distrustProgress(e)
}

// Detach takes its delivery from a file that another has continued. It reports whether to remove the entry.
// A file that waits to be deleted keeps one, and would be delivered from its start if it grew.
func Detach(e *checkpoint.File, delivery string) (remove bool) {
	Continue(e, &checkpoint.File{Delivery: delivery})
	return !IsHidden(e)
}

// Pause ends a lease's work on a delivery that is unfinished.
func Pause(e *checkpoint.File) { e.Owner = "" }

// Hold pauses a delivery until its upload grace ends or its file changes.
func Hold(e *checkpoint.File, why string) {
	Pause(e)
	e.Held = why
}

// Complete ends a delivery of which all is stored.
func Complete(e *checkpoint.File, unselected bool) {
	end(e, checkpoint.Published)
	e.Unverified = false
	e.Unselected = unselected
}

// Fail ends a delivery early. unreadable says that the cause is not in the file's content.
func Fail(e *checkpoint.File, reason string, unreadable bool) {
	end(e, checkpoint.Failing)
	e.Error = reason
	e.Unreadable = unreadable
}

func end(e *checkpoint.File, next checkpoint.State) {
	e.State = next
	e.Floor = nil
	e.Bookmark = nil
	e.Held = ""
}

// Destination is where a file goes once its delivery has ended. The zero value leaves it where it is.
type Destination struct {
	// Target is a path on the server.
	Target string
	// Delete says that the file is deleted once it has that name.
	Delete bool
}

// Aim notes the name to which a file may be renamed from now on.
func Aim(e *checkpoint.File, to Destination) {
	e.Target = wire.Path(to.Target)
	e.Delete = to.Delete
}

// Stay leaves a file where it is, now that its delivery has ended.
func Stay(e *checkpoint.File) {
	release(e)
	switch {
	case e.Error != "":
		e.State = checkpoint.Failed
	case e.Archived && !e.GraceUntil.IsZero():
		e.State = checkpoint.Watched
	default:
		e.State = checkpoint.Done
	}
}

// Watch keeps a delivered file, where it is, until its upload grace ends.
func Watch(e *checkpoint.File) {
	release(e)
	e.State = checkpoint.Watched
	e.Marker = nil
}

// Follow returns the entry of a file under the name to which it has been renamed: a failed file for a retry, and any
// other for the rest of its upload grace.
func Follow(e *checkpoint.File) checkpoint.File {
	next := *e
	next.Location = e.Target
	next.Marker = nil
	if e.State == checkpoint.Failing {
		Stay(&next)
	} else {
		Watch(&next)
		next.Archived = !e.Delete
	}
	return next
}

// Return returns the entry of a moved file that is about to be renamed back among the new ones.
func Return(e *checkpoint.File) checkpoint.File {
	next := *e
	next.Location = ""
	next.Path = wire.Path(path.Join(path.Dir(string(e.Path)), path.Base(string(e.Target))))
	next.Marker = nil
	next.Unlisted = true
	Stay(&next)
	return next
}

// EndGrace ends the upload grace of a file that has not changed. It reports whether to remove the entry.
func EndGrace(e *checkpoint.File) (remove bool) {
	e.GraceUntil = time.Time{}
	if e.State == checkpoint.Watched {
		e.State = checkpoint.Published
		return e.Archived
	}
	return false
}

// Take notes that the file under the target name has been checked, and only has to be deleted.
func Take(e *checkpoint.File) { e.State = checkpoint.Taken }

// Undeletable returns the entry of a taken file under its target name, so that a new file can have the old name.
func Undeletable(e *checkpoint.File, refusal string) checkpoint.File {
	next := *e
	next.Location = e.Target
	next.Marker = nil
	next.Refusal = refusal
	return next
}

// Changed deals with a file that a stat shows to be no longer the version that was read. It reports whether to remove
// the entry, which makes the file a new one.
func Changed(e *checkpoint.File, stat checkpoint.Version, floor *checkpoint.Floor) (remove bool) {
	// A server that reports every size as 0 may hide growth.
	grew := stat.Size > e.LastStat().Size || e.LastStat().Size == 0
	switch {
	case e.State == checkpoint.Spent, e.Archived && e.GraceUntil.IsZero():
		return true
	case e.Location == "" && (e.State == checkpoint.Failing || e.Refusal != ""):
		Stay(e)
	case e.Location != "" || grew:
		Reopen(e, floor)
		distrustProgress(e)
	default:
		return true
	}
	return false
}

// Remember returns the entry of a file that is not to be delivered.
func Remember(file checkpoint.Seen) *checkpoint.File {
	return &checkpoint.File{Seen: file, State: checkpoint.Done}
}

// Spend returns the entry of a marker or manifest that is to be moved or deleted. With a failure, it goes where failed files do.
func Spend(file checkpoint.Seen, delivery, failure string) checkpoint.File {
	return checkpoint.File{Seen: file, State: checkpoint.Spent, Delivery: delivery, Error: failure}
}

// MarkListed returns an entry with the news that a listing holds its file as the entry has it, or lacks it.
func MarkListed(e *checkpoint.File, listed bool, now time.Time) *checkpoint.File {
	e = e.Clone()
	if listed {
		e.Absent = 0
		e.Unlisted = false
	} else {
		e.Absent = now.Unix()
		e.Ask = ""
	}
	return e
}
