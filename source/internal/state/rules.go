package state

import (
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/remote"
)

// Rules say what a version of a file means, given its entry.
type Rules struct {
	Config *config.Source
	// Options is the fingerprint of the options that decide a file's records.
	Options string
	// PreviousOptions is their fingerprint in the previous release, if that split files by other rules.
	PreviousOptions string
}

// Need is what a listed file needs.
type Need int

const (
	// NeedNothing is for a file that is delivered, has failed as it is, or is being moved or deleted.
	NeedNothing Need = iota
	// NeedAgain is for a version that has been found ready before.
	NeedAgain
	// NeedNew is for a new file or version, which must first be found ready.
	NeedNew
)

// Need decides whether a version of a file is to be read. The entry may be nil.
func (r Rules) Need(e *checkpoint.File, version checkpoint.Version) Need {
	if e == nil {
		return NeedNew
	}
	same := IsVersion(e, version)
	otherOptions := e.Options != r.Options && (r.PreviousOptions == "" || e.Options != r.PreviousOptions)
	again := IsOwed(e)
	switch e.State {
	case checkpoint.Reading:
	case checkpoint.Failed:
		again = again || e.Unreadable || otherOptions
	case checkpoint.Done, checkpoint.Watched:
		// After a listing has lacked the file, another version is not a change but a new file under its name.
		ignored := r.Config.OnChange == config.OnChangeIgnore && e.Absent == 0
		if !again && (e.State == checkpoint.Watched || !same && ignored) {
			return NeedNothing
		}
		again = again || e.Unselected && otherOptions
	default:
		return NeedNothing
	}
	switch {
	case !same:
		return NeedNew
	case again:
		return NeedAgain
	}
	return NeedNothing
}

// CanResume reports whether a version continues the entry's delivery, provided that it begins with what was delivered.
// firstSeen is when the file was first found to differ from the entry.
func (r Rules) CanResume(e *checkpoint.File, version checkpoint.Version, firstSeen time.Time) bool {
	switch {
	case e == nil || e.Delivery == "" || e.Ask == checkpoint.Replay:
		return false
	case e.Unlisted && e.State == checkpoint.Done && e.Size == version.Size:
		return true
	case r.Config.FileType == config.FileTypeBinary:
		// The receiver has been told of the file's end, or of its failure, unless the delivery is unfinished.
		return e.State == checkpoint.Reading && e.Options == r.Options && (IsVersion(e, version) || e.Held != "")
	case e.State == checkpoint.Done || e.State == checkpoint.Watched:
		if r.Config.OnChangeExplicit {
			return e.State == checkpoint.Done && r.Config.OnChange == config.OnChangeAppend
		}
		longer := version.Size > e.Size || e.Size == 0
		return longer && r.InGrace(e, version, firstSeen)
	}
	return true
}

// InGrace reports whether a new version came within the entry's upload grace. Nothing may have been polling at the
// time, so the distance between the two modification times counts too.
func (r Rules) InGrace(e *checkpoint.File, version checkpoint.Version, firstSeen time.Time) bool {
	if e == nil || e.GraceUntil.IsZero() {
		return false
	}
	later := time.Unix(version.Modified, 0).Sub(time.Unix(e.Modified, 0))
	return firstSeen.Before(e.GraceUntil) || later > 0 && later <= r.Config.UploadGrace
}

// IsVersion reports whether a file is as its entry has it. A moved file is described by a stat, any other by a listing.
func IsVersion(e *checkpoint.File, version checkpoint.Version) bool {
	if e.Location != "" {
		return e.LastStat() == version
	}
	return e.Version == version
}

// IsOwed reports whether a file must be read, whatever a listing shows. The entry may be nil.
func IsOwed(e *checkpoint.File) bool {
	return e != nil && (e.State == checkpoint.Reading || e.Ask != "")
}

// IsBegun reports whether some of a file is stored and the rest is not. The entry may be nil.
func IsBegun(e *checkpoint.File) bool {
	return e != nil && e.State == checkpoint.Reading && e.Stored.Last() > 0
}

// hiddenPrefix begins the name under which a file is checked and then deleted.
const hiddenPrefix = ".sftpipe-"

// IsHidden reports whether a file has been renamed in order to be deleted.
func IsHidden(e *checkpoint.File) bool {
	return strings.HasPrefix(path.Base(string(e.Location)), hiddenPrefix)
}

// DestinationOf returns where the options send a file whose delivery has ended. The name may be taken.
func DestinationOf(cfg *config.Source, e *checkpoint.File, now time.Time) Destination {
	env := Env(cfg, e.Seen, now)
	failed := e.Error != ""
	switch {
	case e.Archived, failed && e.Unreadable, failed && e.Location != "" && !IsHidden(e):
		return Destination{}
	case failed && !cfg.MoveFailed.IsZero():
		return Destination{Target: cfg.MoveFailed.MoveTarget(&env)}
	case !failed && !cfg.Move.IsZero():
		return Destination{Target: cfg.Move.MoveTarget(&env)}
	case !failed && cfg.Delete && !e.Truncated && (!e.Unselected || cfg.AllowEmpty):
		return Destination{Target: path.Join(path.Dir(Where(cfg, e)), hiddenPrefix+e.Delivery), Delete: true}
	case e.Location != "":
		return Destination{Target: path.Join(cfg.Dir(), string(e.Path))}
	}
	return Destination{}
}

// Where returns a file's path on the server.
func Where(cfg *config.Source, e *checkpoint.File) string {
	if e.Location != "" {
		return string(e.Location)
	}
	return path.Join(cfg.Dir(), string(e.Path))
}

// Env returns the values of a file's placeholders.
func Env(cfg *config.Source, file checkpoint.Seen, now time.Time) expr.Env {
	return expr.Env{
		Workflow: cfg.Name, Dir: cfg.Dir(), Name: string(file.Path), Size: file.Size,
		Modified: time.Unix(file.Modified, 0), Now: now, Location: cfg.Location(),
	}
}

// VersionOf returns the version that a listing or a stat describes.
func VersionOf(e remote.Entry) checkpoint.Version {
	return checkpoint.Version{Size: e.Size, Modified: e.ModTime.Unix()}
}

// CompletedID is the id of the notice that a delivery is complete as its entry has it.
func CompletedID(e *checkpoint.File) string {
	return fmt.Sprintf("%s-completed-%d-r%d", e.Delivery, e.Size, e.Stored.Last())
}

// CompletedIDOfFormat1 is the id that the same notice had in checkpoint format 1.
func CompletedIDOfFormat1(e *checkpoint.File) string {
	return fmt.Sprintf("%s-completed-%d-%d", e.Delivery, e.Size, e.Modified)
}

// IsAnnouncedComplete reports whether the delivery's last notice said that it was complete, and nothing was stored since.
func IsAnnouncedComplete(e *checkpoint.File) bool {
	completed := strings.HasPrefix(e.Announced, e.Delivery+"-completed-")
	return completed && strings.HasSuffix(e.Announced, fmt.Sprintf("-r%d", e.Stored.Last())) || e.Announced == CompletedIDOfFormat1(e)
}
