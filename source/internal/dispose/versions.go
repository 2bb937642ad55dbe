package dispose

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/source/internal/state"
)

// versions is what has been learnt of how a server describes files.
type versions struct {
	// renameKeepsTime and renameChangesTime are set once a rename has been seen to. On an object store it is a copy.
	renameKeepsTime, renameChangesTime atomic.Bool

	mu      sync.Mutex // guards the latest listing below, and is held while it is made
	dir     string
	began   time.Time
	entries []remote.Entry
}

// stat returns nil for a name that is free.
func stat(ctx context.Context, conn remote.Conn, name string) (*checkpoint.Version, error) {
	found, err := conn.Stat(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return new(state.VersionOf(found)), nil
}

// isSame reports whether the file of which a stat has just been made is the version that was read.
// renamed says that it has been renamed since its last stat.
func (j *job) isSame(name string, now checkpoint.Version, renamed bool) (bool, error) {
	e, learnt := j.entry, &j.shared.versions
	if now == e.LastStat() {
		if renamed {
			learnt.renameKeepsTime.Store(true)
		}
		return true, nil
	}
	if e.Stat == nil && e.Location == "" && !renamed {
		// Only a listing has described the file, and the server's stats may disagree with its listings.
		listed, err := j.isListedAsBefore(name)
		if listed || err != nil {
			return listed, err
		}
	}
	switch {
	case now.Size != e.LastStat().Size:
		return false, nil
	case renamed && learnt.renameChangesTime.Load():
		return true, nil
	case e.Content == nil:
		return renamed && !learnt.renameKeepsTime.Load(), nil
	}
	// Only the time differs, which a replacement of the same size would explain as well as the server would.
	same, err := j.hasContent(name, now.Size)
	if same && renamed {
		learnt.renameChangesTime.Store(true)
	}
	return same, err
}

// isListedAsBefore lists the file's folder again. Jobs that ask at the same time share a listing.
func (j *job) isListedAsBefore(name string) (bool, error) {
	latest, asked := &j.shared.versions, j.shared.Now()
	latest.mu.Lock()
	defer latest.mu.Unlock()
	if dir := path.Dir(name); dir != latest.dir || !latest.began.After(asked) {
		began := j.shared.Now()
		entries, err := j.conn.List(j.remoteCtx, dir)
		if err != nil {
			return false, err
		}
		latest.dir = dir
		latest.began = began
		latest.entries = entries
	}
	return slices.ContainsFunc(latest.entries, func(e remote.Entry) bool {
		return e.Name == path.Base(name) && state.VersionOf(e) == j.entry.Version
	}), nil
}

// hasContent reads a file again, and reports whether it has the bytes that were read and, unless it has failed, no more.
func (j *job) hasContent(name string, size int64) (bool, error) {
	want := j.entry.Content
	file, err := j.conn.Open(j.ctx, name, size, time.Time{})
	if err != nil {
		return false, err
	}
	defer file.Close()
	if _, err := file.Seek(want.From, io.SeekStart); err != nil {
		return false, err
	}
	length := want.To - want.From
	if j.entry.Error == "" {
		length++
	}
	digest := xxhash.New()
	_, err = io.Copy(digest, io.LimitReader(file, length))
	if errors.Is(err, remote.ErrChanged) {
		return false, nil
	}
	return err == nil && digest.Sum64() == want.Digest, err
}
