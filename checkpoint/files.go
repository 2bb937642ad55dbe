package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/sftpipe/sftpipe/internal/broker"
)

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
	return fs.store.erase(ctx, fs.key(f.Place()), f.revision)
}

// Load is Each for the source itself. It also finishes the removals that a break has left half done.
func (fs Files) Load(ctx context.Context, visit func(*File)) error {
	removals, ctx := errgroup.WithContext(ctx)
	removals.SetLimit(64)
	_, err := fs.scan(ctx, 0, func(_ string, f *File) { visit(f) }, func(marker *broker.Stored) {
		removals.Go(func() error {
			if err := fs.store.erase(ctx, strings.TrimPrefix(marker.Subject, fs.store.subject("")), marker.Sequence); !errors.Is(err, ErrConflict) {
				return err
			}
			return nil
		})
	})
	return errors.Join(removals.Wait(), err)
}

// Each visits every entry. One that is rewritten meanwhile may be visited in a later form, or in both.
func (fs Files) Each(ctx context.Context, visit func(*File)) error {
	_, err := fs.Since(ctx, 0, func(_ string, f *File) { visit(f) })
	return err
}

// Since is Each for the entries written after a mark, and returns the next mark. Removals leave no trace.
// On Files("*") it visits those of every source.
func (fs Files) Since(ctx context.Context, after uint64, visit func(workflow string, f *File)) (mark uint64, err error) {
	return fs.scan(ctx, after, visit, func(*broker.Stored) {})
}

func (fs Files) scan(ctx context.Context, after uint64, visit func(string, *File), visitMarker func(*broker.Stored)) (mark uint64, err error) {
	// An entry that is rewritten during a scan moves beyond its end, so scan until little has been added since.
	for range 3 {
		stream, err := fs.store.stream.Refresh(ctx)
		if err != nil {
			return 0, err
		}
		var faults error
		found := false
		err = stream.Scan(ctx, fs.store.subject("file."+fs.workflow+".*"), after, func(m *broker.Stored) {
			found = true
			if isMarker(m) {
				visitMarker(m)
				return
			}
			f, err := decode[File](m.Subject, m.Data)
			if err != nil {
				faults = err
				return
			}
			f.revision = m.Sequence
			visit(fs.store.workflowOf(m.Subject), &f)
		})
		err = errors.Join(err, faults)
		if err != nil || !found {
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
