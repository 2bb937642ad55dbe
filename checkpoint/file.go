package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/splitter"
)

// State is how far a file has come.
type State string

// A file goes from Reading to Done, or by Published and Taken to having no entry, or by Failing to Failed.
const (
	// Reading is a delivery that has been claimed and has not ended.
	Reading State = "reading"
	// Published is wholly stored, and has yet to be moved or deleted.
	Published State = "published"
	// Taken has been renamed and checked, and has yet to be deleted. What has its old name now is another file.
	Taken State = "taken"
	// Done stays where it is, and is remembered.
	Done State = "done"
	// Failing has failed, and has yet to be moved.
	Failing State = "failing"
	// Failed waits for a change or a retry.
	Failed State = "failed"
	// Spent is a marker or manifest that goes once its files have.
	Spent State = "spent"
)

// Ask is what an operator wants done with a file.
type Ask string

// The things that an operator can ask.
const (
	Retry  Ask = "retry"
	Replay Ask = "replay"
)

// Version tells the contents of one path apart, as far as a listing can.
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

// Tally sums up a run of records, so that a changed file can be checked against what was delivered of it.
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

// Bookmark is where reading can go on without starting from the first byte.
type Bookmark struct {
	Position splitter.Position `json:"position"`
	Progress Progress          `json:"progress"`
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
	Seen
	// Location is the file's path on the server, if it no longer lies at Path.
	Location wire.Path `json:"location,omitempty"`
	// Archived means that Location is where a finished file went, and that it stays there after a replay.
	Archived bool  `json:"archived,omitempty"`
	State    State `json:"state"`
	// Delivery is empty for a file that is remembered and was never delivered.
	Delivery string `json:"delivery,omitempty"`
	// Owner is the lease under which the file is being worked on, if any.
	Owner string `json:"owner,omitempty"`
	// Options is the fingerprint of the options with which the file is read.
	Options string `json:"options,omitempty"`
	Batch   string `json:"batch,omitempty"`
	Marker  *Seen  `json:"marker,omitempty"`

	Stored       Progress  `json:"stored,omitzero"`
	LastSequence uint64    `json:"lastSequence,omitempty"`
	Bookmark     *Bookmark `json:"bookmark,omitempty"`
	Floor        *Floor    `json:"floor,omitempty"`
	// Unverified means that the file or the options have changed since Stored was read from it.
	Unverified bool `json:"unverified,omitempty"`
	// Announced is the id of the delivery's last notice.
	Announced string `json:"announced,omitempty"`

	// Error says why the file failed.
	Error string `json:"error,omitempty"`
	// Unreadable marks a failure that is not in the content, and may pass.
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

// Succeed returns next as the successor of f, which may be nil, so that saving it replaces f.
func (f *File) Succeed(next File) *File {
	next.revision = 0
	if f != nil && f.Place() == next.Place() {
		next.revision = f.revision
	}
	return &next
}

// Files are the entries of one source. They are safe for concurrent use, but each File has one user at a time.
type Files struct {
	store    *Store
	workflow string
}

// Files returns a source's entries.
func (s *Store) Files(workflow string) Files { return Files{s, workflow} }

func (fs Files) key(place string) string { return "file." + fs.workflow + "." + digest(place) }

// Get returns the entry of a place, or nil.
func (fs Files) Get(ctx context.Context, place string) (*File, error) {
	f, revision, err := read[File](ctx, fs.store, fs.key(place))
	if err != nil || revision == 0 {
		return nil, err
	}
	f.revision = revision
	return &f, nil
}

// Save stores an entry. It fails with ErrConflict unless the stored one is what f was read or last saved as.
func (fs Files) Save(ctx context.Context, f *File) (err error) {
	f.Updated = time.Now().Unix()
	f.revision, err = write(ctx, fs.store, fs.key(f.Place()), f, f.revision)
	return err
}

// Remove removes an entry, on the same condition as Save.
func (fs Files) Remove(ctx context.Context, f *File) error {
	return fs.store.remove(ctx, fs.key(f.Place()), f.revision)
}

// Each visits every entry. One that is rewritten meanwhile may be visited in a later form, or in both.
func (fs Files) Each(ctx context.Context, visit func(*File)) error {
	_, err := fs.Since(ctx, 0, visit)
	return err
}

// Since is Each for the entries written after a mark, and returns the next mark. Removals leave no trace.
func (fs Files) Since(ctx context.Context, after uint64, visit func(*File)) (mark uint64, err error) {
	// An entry that is rewritten during a scan moves beyond its end, so scan until little has been added since.
	for range 3 {
		stream, err := fs.store.stream.Refresh(ctx)
		if err != nil {
			return 0, err
		}
		var faults error
		found := false
		err = stream.Scan(ctx, fs.store.subject("file."+fs.workflow+".*"), after, func(m *broker.Stored) {
			if found = true; isMarker(m) {
				return
			}
			f, err := decode[File](m.Subject, m.Data)
			if err != nil {
				faults = err
				return
			}
			f.revision = m.Sequence
			visit(&f)
		})
		if err = errors.Join(err, faults); err != nil || !found {
			return stream.Info.State.LastSeq, err
		}
		after = stream.Info.State.LastSeq
	}
	return after, nil
}

// Wake tells the source's instances that a command has changed entries.
func (fs Files) Wake(ctx context.Context) error {
	for {
		_, revision, err := read[time.Time](ctx, fs.store, "wake."+fs.workflow)
		if err == nil {
			_, err = write(ctx, fs.store, "wake."+fs.workflow, time.Now(), revision)
		}
		if !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

// Wakes returns a channel that delivers after each later Wake, and a function that ends the watch.
func (fs Files) Wakes(ctx context.Context) (<-chan jetstream.KeyValueEntry, func(), error) {
	w, err := fs.store.kv.Watch(ctx, "wake."+fs.workflow, jetstream.UpdatesOnly(), jetstream.MetaOnly())
	if err != nil {
		return nil, nil, fmt.Errorf("watch the checkpoints: %w", err)
	}
	return w.Updates(), func() { stopWatching(w) }, nil
}
