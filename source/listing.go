package source

import (
	"context"
	"errors"
	"io/fs"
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
)

const (
	sideBySide = 64
	maxNames   = 1_000_000
	// hungFor is how long a folder is left out after it has cost the connection.
	hungFor = 10 * time.Minute
)

var errTooManyNames = errors.New("the folders hold more than the limit of 1,000,000 names")

// listing is what one poll saw.
type listing struct {
	began, ended time.Time
	// folders holds the entries of each folder, sorted by name. The start directory is ".".
	folders map[string][]remote.Entry
	// unseen says why other folders were not listed. Nothing is known of their files.
	unseen map[string]string
}

// find returns the file at a path, or nil.
func (l *listing) find(name wire.Path) *checkpoint.Seen {
	dir := path.Dir(string(name))
	entries := l.folders[dir]
	i, ok := slices.BinarySearchFunc(entries, path.Base(string(name)), func(e remote.Entry, base string) int {
		return strings.Compare(e.Name, base)
	})
	if !ok || entries[i].IsDir {
		return nil
	}
	return new(seenAt(dir, entries[i]))
}

// covers reports whether the listing would hold a path if there were such a file.
func (l *listing) covers(name wire.Path) bool {
	for dir := path.Dir(string(name)); dir != "."; dir = path.Dir(dir) {
		if _, unseen := l.unseen[dir]; unseen {
			return false
		}
	}
	return true
}

// lister lists a source's folders, one poll at a time.
type lister struct {
	dir      string
	selector *selector
	log      *slog.Logger

	// wary is set after a listing has lost its connection. The next goes folder by folder, to find one that hangs.
	wary     bool
	hung     map[string]time.Time
	reported map[string]string // the folders that the last poll could not read, and why
}

func (l *lister) list(ctx context.Context, conn remote.Conn) (*listing, error) {
	if l.selector.needsLogin() {
		login, err := conn.Absolute(ctx, ".")
		if err != nil {
			return nil, err
		}
		l.selector.locate(login)
	}
	result := &listing{began: time.Now(), folders: map[string][]remote.Entry{}, unseen: map[string]string{}}
	failures, names := map[string]string{}, 0
	for level := []string{"."}; len(level) > 0; {
		var mu sync.Mutex // guards result, failures, names and l.hung
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(sideBySide)
		if l.wary {
			group.SetLimit(1)
		}
		for _, dir := range level {
			group.Go(func() error {
				entries, err := conn.List(ctx, path.Join(l.dir, dir))
				mu.Lock()
				defer mu.Unlock()
				switch lost := errors.Is(err, remote.ErrConnection); {
				case err == nil:
					result.folders[dir] = entries
					if names += len(entries); names > maxNames {
						return errTooManyNames
					}
				case lost && l.wary && dir != "." && ctx.Err() == nil:
					l.hung[dir] = time.Now().Add(hungFor)
					return err
				case lost || dir == "." || ctx.Err() != nil:
					return err
				case !errors.Is(err, fs.ErrNotExist):
					failures[dir] = err.Error()
				}
				return nil
			})
		}
		if err := group.Wait(); err != nil {
			l.wary = errors.Is(err, remote.ErrConnection)
			if l.hung == nil {
				l.hung = map[string]time.Time{}
			}
			return nil, err
		}
		level = l.below(level, result, failures)
	}
	for dir, reason := range failures {
		if result.unseen[dir] = reason; l.reported[dir] != reason {
			l.log.Warn("a folder cannot be listed", "folder", wire.Path(dir), "error", reason)
		}
	}
	l.reported, l.wary, result.ended = failures, false, time.Now()
	return result, nil
}

// below returns the folders to enter among those that a level holds.
func (l *lister) below(level []string, result *listing, failures map[string]string) (next []string) {
	for _, parent := range level {
		for _, e := range result.folders[parent] {
			if !e.IsDir {
				continue
			}
			folder := seenAt(parent, e)
			dir := string(folder.Path)
			switch reason := l.selector.folder(folder, result.began); {
			case reason != "":
				result.unseen[dir] = reason
			case e.IsLink:
				result.unseen[dir] = "it is a link, which might lead in a circle"
			case result.began.Before(l.hung[dir]):
				failures[dir] = "listing it has cost the connection, so it is left out for a while"
			default:
				next = append(next, dir)
			}
		}
	}
	return next
}
