package source

import (
	"fmt"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// arrival is what the listings have shown of a file that has yet to be delivered.
type arrival struct {
	version checkpoint.Version
	// first is when the file was first seen, and steady when this version was.
	first, steady time.Time
}

type arrivals map[wire.Path]arrival

// see returns the arrival of a file that a listing, which ended at the given time, holds.
func (a arrivals) see(file checkpoint.Seen, at time.Time) arrival {
	known, ok := a[file.Path]
	if !ok {
		known.first = at
	}
	if !ok || known.version != file.Version {
		known.version, known.steady = file.Version, at
	}
	return known
}

// readyAt returns the time from which a listing that still shows this version proves the file whole, and what is being
// waited for until then. marker is the done marker that releases the file, if one is needed.
func readyAt(rules config.Readiness, a arrival, marker *checkpoint.Seen) (at time.Time, why string) {
	mustSettle := rules.ReadLock == config.ReadLockChanged
	if marker != nil {
		mustSettle = a.version.Modified > marker.Modified // the marker may be yesterday's
	}
	if mustSettle {
		at, why = a.steady.Add(rules.ReadLockCheckInterval), fmt.Sprintf("must stay unchanged for %s", rules.ReadLockCheckInterval)
	}
	if old := time.Unix(a.version.Modified, 0).Add(rules.ReadLockMinAge); rules.ReadLockMinAge > 0 && old.After(at) {
		at, why = old, "is younger than readLockMinAge"
	}
	return at, why
}

// need is what a listed file needs, given its entry.
type need int

const (
	// nothing: it is delivered, has failed as it is, or is being cleaned up.
	needNothing need = iota
	// needAgain: this very version has been found whole before.
	needAgain
	// needNew: a new file or version, which must first be found whole.
	needNew
)

// needOf decides what a listed version means. options is the fingerprint of the options in force.
func needOf(entry *checkpoint.File, listed checkpoint.Version, options string, onChange config.OnChange) need {
	if entry == nil {
		return needNew
	}
	same, again := entry.Version == listed, entry.Ask != ""
	switch entry.State {
	case checkpoint.Reading:
		again = true
	case checkpoint.Failed:
		again = again || entry.Unreadable || entry.Options != options
	case checkpoint.Done:
		// After a listing has lacked the file, another version is not a change but a new file under its name.
		if !again && !same && onChange == config.OnChangeIgnore && entry.Absent == 0 {
			return needNothing
		}
		again = again || entry.Unselected && entry.Options != options
	default:
		return needNothing
	}
	switch {
	case !same:
		return needNew
	case again:
		return needAgain
	}
	return needNothing
}

// goesOn reports whether reading a version continues the entry's delivery, provided that it still begins with what was delivered.
func goesOn(entry *checkpoint.File, version checkpoint.Version, options string, onChange config.OnChange, binary bool) bool {
	switch {
	case entry == nil || entry.Delivery == "" || entry.Ask == checkpoint.Replay:
		return false
	case binary: // the receiver has been told the size, and of any failure
		return entry.State == checkpoint.Reading && entry.Version == version && entry.Options == options
	case entry.State == checkpoint.Done:
		return onChange == config.OnChangeAppend
	}
	return true
}

// rest keeps a file that gives trouble out of the way for a while.
type rest struct {
	strikes int
	until   time.Time
}

// rests are by a file's place.
type rests map[string]rest

// strike counts a failure. After the first free ones the file rests, twice as long each time, up to five minutes.
func (r rests) strike(place string, free int, first time.Duration) (resting bool) {
	next := rest{strikes: r[place].strikes + 1}
	if resting = next.strikes > free; resting {
		next.until = time.Now().Add(min(max(first, 10*time.Millisecond)<<min(next.strikes-free-1, 16), 5*time.Minute))
	}
	r[place] = next
	return resting
}
