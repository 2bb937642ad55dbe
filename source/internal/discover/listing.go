package discover

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"log/slog"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/source/internal/state"
)

const (
	// maxParallel folders are listed at a time, which is within the handles of a connection.
	maxParallel = 96
	maxNames    = 1_000_000
	// skipHungFor is how long a folder is left out after listing it has lost the connection.
	skipHungFor = 10 * time.Minute
)

var errTooManyNames = errors.New("the folders hold more than the limit of 1,000,000 names")

// Listing is what one poll saw.
type Listing struct {
	Began, Ended time.Time
	// Folders holds the entries of each folder, sorted by name. The start directory is ".".
	Folders map[string][]remote.Entry
	// Skipped says why other folders were not entered, and Failed why some could not be listed.
	Skipped, Failed map[string]string
	// Moved holds the stats of the moved files that were asked for, by their locations.
	Moved map[wire.Path]Stat
}

// Stat is a moved file's version, or why that is not known.
type Stat struct {
	Version checkpoint.Version
	Err     error
}

func seenAt(dir string, e remote.Entry) checkpoint.Seen {
	name := e.Name
	if dir != "." {
		name = dir + "/" + name
	}
	return checkpoint.Seen{Path: wire.Path(name), Version: state.VersionOf(e)}
}

// Files yields every file.
func (l *Listing) Files() iter.Seq[checkpoint.Seen] {
	return func(yield func(checkpoint.Seen) bool) {
		for dir, entries := range l.Folders {
			for _, e := range entries {
				if !e.IsDir && !yield(seenAt(dir, e)) {
					return
				}
			}
		}
	}
}

// Find returns the file at a path, or nil.
func (l *Listing) Find(name wire.Path) *checkpoint.Seen {
	dir := path.Dir(string(name))
	entries := l.Folders[dir]
	i, ok := slices.BinarySearchFunc(entries, path.Base(string(name)), func(e remote.Entry, base string) int {
		return strings.Compare(e.Name, base)
	})
	if !ok || entries[i].IsDir {
		return nil
	}
	return new(seenAt(dir, entries[i]))
}

// lacks reports whether it is certain that there is no file at a path.
func (l *Listing) lacks(name wire.Path) bool {
	for dir := path.Dir(string(name)); dir != "."; dir = path.Dir(dir) {
		if l.Skipped[dir] != "" || l.Failed[dir] != "" {
			return false
		}
	}
	return l.Find(name) == nil
}

// Lister lists a source's folders, one poll at a time.
type Lister struct {
	selector *Selector
	log      *slog.Logger
	now      func() time.Time

	// oneByOne is set after a listing has lost its connection. The next goes folder by folder, to find one that hangs.
	oneByOne  bool
	hungUntil map[string]time.Time
	reported  map[string]string // the last listing's Failed
}

// NewLister returns a Lister of the folders that a selector enters.
func NewLister(selector *Selector, log *slog.Logger, now func() time.Time) *Lister {
	return &Lister{selector: selector, log: log, now: now, hungUntil: map[string]time.Time{}}
}

// List lists the folders, and asks for a stat of each of the moved files.
func (l *Lister) List(ctx context.Context, conn remote.Conn, moved []wire.Path) (*Listing, error) {
	if l.selector.needsLogin() {
		login, err := conn.Absolute(ctx, ".")
		if err != nil {
			return nil, err
		}
		l.selector.locate(login)
	}
	result := &Listing{Began: l.now(), Folders: map[string][]remote.Entry{}, Skipped: map[string]string{}, Failed: map[string]string{}}
	for level := []string{"."}; len(level) > 0; level = l.below(level, result) {
		if err := l.listLevel(ctx, conn, level, result); err != nil {
			l.oneByOne = errors.Is(err, remote.ErrConnection)
			return nil, err
		}
	}
	for dir, reason := range result.Failed {
		if l.reported[dir] != reason {
			l.log.Warn("a folder cannot be listed", "folder", wire.Path(dir), "error", reason)
		}
	}
	l.reported = result.Failed
	l.oneByOne = false
	result.Moved = statAll(ctx, conn, moved)
	result.Ended = l.now()
	return result, conn.Err()
}

// listLevel adds the folders of one depth to result.
func (l *Lister) listLevel(ctx context.Context, conn remote.Conn, level []string, result *Listing) error {
	names := 0
	for _, entries := range result.Folders {
		names += len(entries)
	}
	var mu sync.Mutex // guards names, result and l.hungUntil
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxParallel)
	if l.oneByOne {
		group.SetLimit(1)
	}
	for _, dir := range level {
		group.Go(func() error {
			entries, err := conn.List(ctx, path.Join(l.selector.cfg.Dir(), dir))
			mu.Lock()
			defer mu.Unlock()
			names += len(entries)
			switch {
			case names > maxNames:
				return errTooManyNames
			case err == nil:
				result.Folders[dir] = entries
			case dir == "." || ctx.Err() != nil:
				return err
			case errors.Is(err, remote.ErrConnection):
				if l.oneByOne {
					l.hungUntil[dir] = l.now().Add(skipHungFor)
				}
				return err
			case !errors.Is(err, fs.ErrNotExist):
				result.Failed[dir] = err.Error()
			}
			return nil
		})
	}
	return group.Wait()
}

// below returns the folders to enter among those that a level holds.
func (l *Lister) below(level []string, result *Listing) (next []string) {
	for _, parent := range level {
		for _, e := range result.Folders[parent] {
			if !e.IsDir {
				continue
			}
			folder := seenAt(parent, e)
			dir := string(folder.Path)
			switch reason := l.selector.folder(folder, result.Began); {
			case reason != "":
				result.Skipped[dir] = reason
			case e.IsLink:
				result.Skipped[dir] = "it is a link, which might lead in a circle"
			case result.Began.Before(l.hungUntil[dir]):
				result.Failed[dir] = "listing it has lost the connection, so it is left out for a while"
			default:
				next = append(next, dir)
			}
		}
	}
	return next
}

func statAll(ctx context.Context, conn remote.Conn, locations []wire.Path) map[wire.Path]Stat {
	stats := map[wire.Path]Stat{}
	var mu sync.Mutex // guards stats
	var group errgroup.Group
	group.SetLimit(maxParallel)
	for _, location := range locations {
		group.Go(func() error {
			found, err := conn.Stat(ctx, string(location))
			mu.Lock()
			defer mu.Unlock()
			stats[location] = Stat{state.VersionOf(found), err}
			return nil
		})
	}
	_ = group.Wait() // each error is in its Stat
	return stats
}
