package discover

import (
	"fmt"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
)

// Arrival is what the polls have shown of a file that has yet to be delivered. The zero value is for a file not yet seen.
type Arrival struct {
	version checkpoint.Version
	// first is when the file was first seen, and steady when this version was.
	first, steady time.Time
	// timeChanges counts the latest changes in a row that left the size as it was.
	timeChanges int
}

// See returns the arrival after a poll, which ended at the given time, has shown a version.
func (a Arrival) See(version checkpoint.Version, at time.Time) Arrival {
	switch {
	case a.first.IsZero():
		a.first = at
	case a.version == version:
		return a
	case a.version.Size == version.Size:
		a.timeChanges++
	default:
		a.timeChanges = 0
	}
	a.version = version
	a.steady = at
	return a
}

// timeIsUnreliable reports whether the modification time seems to be the time of the listing.
func (a Arrival) timeIsUnreliable() bool { return a.timeChanges >= 2 }

// mustSettle reports whether only staying unchanged can show that the file is whole. marker is the one that releases it, if any.
func (a Arrival) mustSettle(rules config.Readiness, marker *checkpoint.Seen) bool {
	if marker != nil {
		return a.version.Modified > marker.Modified // the marker may be yesterday's
	}
	return rules.ReadLock == config.ReadLockChanged
}

const unreliableTimeAdvice = "its modification time keeps changing while its size does not; " +
	"if the server reports no fixed time, set readLock: none, and have the sender rename each file once it is whole"

// ReadyAt returns the time from which a listing that still shows this version makes the file ready, and what it waits
// for until then.
func (a Arrival) ReadyAt(rules config.Readiness, marker *checkpoint.Seen) (at time.Time, why string) {
	if a.mustSettle(rules, marker) {
		at = a.steady.Add(rules.ReadLockCheckInterval)
		why = fmt.Sprintf("must stay unchanged for %s", rules.ReadLockCheckInterval)
		if a.timeChanges > 0 {
			why += "; " + unreliableTimeAdvice
		}
	}
	oldEnough := time.Unix(a.version.Modified, 0).Add(rules.ReadLockMinAge)
	if rules.ReadLockMinAge > 0 && oldEnough.After(at) {
		return oldEnough, "is younger than readLockMinAge"
	}
	return at, why
}

// graceUntil returns until when the file may be an upload that has paused, or the zero time.
// changed says that its entry has another version that was such an upload.
func (a Arrival) graceUntil(rules config.Readiness, marker *checkpoint.Seen, changed bool) time.Time {
	if rules.UploadGrace == 0 || rules.ReadLock != config.ReadLockChanged || !a.mustSettle(rules, marker) {
		return time.Time{}
	}
	old := a.version.Modified > 0 && a.steady.Sub(time.Unix(a.version.Modified, 0)) > rules.UploadGrace
	if old && !changed && a.steady.Equal(a.first) {
		return time.Time{}
	}
	return a.steady.Add(rules.UploadGrace)
}
