package checkpoint

import (
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/sftpipe/sftpipe/internal/wire"
)

// State is how far a file has come.
type State string

// The states of a file. docs/architecture.md has the transitions between them.
const (
	// Reading is a delivery that has been claimed and has not ended.
	Reading State = "reading"
	// Published is wholly stored, and has yet to be moved or deleted.
	Published State = "published"
	// Watched is wholly stored, and is checked for more bytes until its upload grace ends.
	Watched State = "watched"
	// Taken has been renamed and checked, and has yet to be deleted. What has its old name now is another file.
	Taken State = "taken"
	// Done stays where it is, and is remembered.
	Done State = "done"
	// Failing has failed, and has yet to be moved.
	Failing State = "failing"
	// Failed waits for a change or a retry.
	Failed State = "failed"
	// Spent is a marker or manifest that is moved or deleted after its files.
	Spent State = "spent"
)

// Ask is what an operator wants done with a file.
type Ask string

// The things that an operator can ask.
const (
	Retry  Ask = "retry"
	Replay Ask = "replay"
)

// Version tells the contents of one path apart, as far as a listing or a stat can.
type Version struct {
	Size int64 `json:"size"`
	// Modified is in seconds since 1970.
	Modified int64 `json:"modified"`
}

// Seen is a version of a path below the start directory.
type Seen struct {
	Path wire.Path `json:"path"`
	Version
}

// Content is a digest of the bytes of a file that were read, from the offset From up to To.
type Content struct {
	From   int64  `json:"from,omitempty"`
	To     int64  `json:"to"`
	Digest uint64 `json:"digest,string"`
}

// Tally sums up a sequence of records, so that a changed file can be checked against what was delivered of it.
type Tally struct {
	Count int64 `json:"count"`
	// Last is the number of the last of them.
	Last   int64  `json:"last"`
	Digest uint64 `json:"digest,string"`
}

// Add counts the next record. The arithmetic is part of the stored format.
func (t *Tally) Add(number int64, payload []byte) {
	t.Count++
	t.Last = number
	t.Digest = (t.Digest+uint64(number))*0x9E3779B97F4A7C15 ^ xxhash.Sum64(payload)
}

// Progress is a beginning of a file's events and one of its rejects. A reject is stored only after all events before it.
type Progress struct {
	Events  Tally `json:"events,omitzero"`
	Rejects Tally `json:"rejects,omitzero"`
}

// Last is the number of the record up to which all events are stored.
func (p Progress) Last() int64 { return max(p.Events.Last, p.Rejects.Last) }

// Uncounted are the records between two numbers, whose events may have left the stream before a recovery read it back.
type Uncounted struct {
	After  int64 `json:"after"`
	Before int64 `json:"before"`
}

// Position is the place after a record, as the splitter describes it.
type Position struct {
	Offset  int64 `json:"offset"`
	Line    int64 `json:"line"`
	Record  int64 `json:"record"`
	Short   bool  `json:"short,omitempty"`
	Skipped int64 `json:"skipped,omitempty"`
}

// Bookmark is where reading can resume without starting from the first byte.
type Bookmark struct {
	Position Position `json:"position"`
	Progress Progress `json:"progress"`
	// Filtered counts the records up to there that filterRecord has left out.
	Filtered int64 `json:"filtered,omitempty"`
}

// Floor says where to look for what a delivery stored after its checkpoint: above these sequences.
type Floor struct {
	Stream  string    `json:"stream"`
	Created time.Time `json:"created"`
	Subject string    `json:"subject"`
	Events  uint64    `json:"events"`
	Rejects uint64    `json:"rejects"`
	Notices uint64    `json:"notices"`
}

// File is the entry of one file. What its pointers point to is never changed, so a copy of the struct is a snapshot.
type File struct {
	// Seen has the version as it was listed.
	Seen
	// Stat is the same version as a stat describes it, if that is known. A server's stats and listings may disagree.
	Stat *Version `json:"stat,omitempty"`
	// Content is nil unless reading has ended and the file can be read again.
	Content *Content `json:"content,omitempty"`
	// Unlisted means that the file was moved back to Path, and that no listing has yet confirmed its version.
	Unlisted bool `json:"unlisted,omitempty"`
	// Location is the file's path on the server, if it no longer lies at Path.
	Location wire.Path `json:"location,omitempty"`
	// Archived means that Location is where a finished file went, and that it stays there if it is read again.
	Archived bool  `json:"archived,omitempty"`
	State    State `json:"state"`
	// Delivery is empty for a file that is remembered and was never delivered.
	Delivery string `json:"delivery,omitempty"`
	// Replayed means that an operator has asked for the delivery, so that it is no duplicate.
	Replayed bool `json:"replayed,omitempty"`
	// Owner is the lease under which the file is being worked on, if any.
	Owner string `json:"owner,omitempty"`
	// Options is the fingerprint of the options with which the file is read.
	Options string `json:"options,omitempty"`
	Batch   string `json:"batch,omitempty"`
	Marker  *Seen  `json:"marker,omitempty"`

	Stored        Progress  `json:"stored,omitzero"`
	FirstSequence uint64    `json:"firstSequence,omitempty"`
	LastSequence  uint64    `json:"lastSequence,omitempty"`
	Bookmark      *Bookmark `json:"bookmark,omitempty"`
	Floor         *Floor    `json:"floor,omitempty"`
	// GroupEnds are records at which a group was ended by the end of the file, which has grown since.
	GroupEnds []int64 `json:"groupEnds,omitempty"`
	// Uncounted are the places where Stored lacks events, until the file has been read that far again.
	Uncounted []Uncounted `json:"uncounted,omitempty"`
	// Unverified means that the file or the options have changed since Stored was read from it.
	Unverified bool `json:"unverified,omitempty"`
	// Announced is the id of the delivery's last notice.
	Announced string `json:"announced,omitempty"`

	// GraceUntil is how long the file may still be an upload that has paused. It is zero if the file is known to be whole.
	GraceUntil time.Time `json:"graceUntil,omitzero"`
	// Held says why the end of a file in the state Reading waits for GraceUntil.
	Held string `json:"held,omitempty"`

	// Error says why the file failed.
	Error string `json:"error,omitempty"`
	// Unreadable marks a failure that is not in the content, and may be temporary.
	Unreadable bool `json:"unreadable,omitempty"`
	// Truncated means that a reject could not be kept whole.
	Truncated bool `json:"truncated,omitempty"`
	// Unselected means that the path selected nothing from a file with content.
	Unselected bool `json:"unselected,omitempty"`

	// Target is the path on the server to which the file may have been renamed, and Delete whether to delete it there.
	Target wire.Path `json:"target,omitempty"`
	Delete bool      `json:"delete,omitempty"`
	// Refusal is the server's reason for not moving or deleting the file.
	Refusal string `json:"refusal,omitempty"`

	Ask Ask `json:"ask,omitempty"`
	// Absent is since when listings have lacked the file, in seconds since 1970.
	Absent int64 `json:"absent,omitempty"`
	// Updated is in seconds since 1970, for people to read.
	Updated int64 `json:"updated"`

	revision uint64
}

// Place identifies the entry within its workflow. It is the Path for a file that lies there.
func (f *File) Place() string {
	if f.Location != "" {
		return "\x00" + string(f.Location)
	}
	return string(f.Path)
}

// LastStat returns the version to compare a stat with. Without a stat of its own, that is the listed one.
func (f *File) LastStat() Version {
	if f.Stat != nil {
		return *f.Stat
	}
	return f.Version
}

// Counts reports whether Stored would include the event of a record before its last.
func (f *File) Counts(record int64) bool {
	return !slices.ContainsFunc(f.Uncounted, func(u Uncounted) bool { return u.After < record && record < u.Before })
}

// Clone returns a copy that can be changed, and saved in place of f.
func (f *File) Clone() *File { return f.Succeed(*f) }

// Succeed returns next as the successor of f, which may be nil, so that saving it replaces f.
func (f *File) Succeed(next File) *File {
	next.revision = 0
	if f != nil && f.Place() == next.Place() {
		next.revision = f.revision
	}
	return &next
}
