package embedded

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"
)

// syncer flushes the files of the store. The server writes a message before it acknowledges it, so this gives the
// safety of its sync_always at the cost of a few flushes a second.
type syncer struct {
	dir string

	mu        sync.Mutex // guards lastBegan, and makes flushes take turns
	lastBegan time.Time  // of the last flush that succeeded
}

// sync flushes each file that has changed since the last flush.
func (s *syncer) sync() error {
	called := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lastBegan.After(called) {
		return nil // another caller has flushed while this one waited
	}
	began := time.Now()
	since := s.lastBegan.Add(-2 * time.Second) // modification times may be that coarse
	err := filepath.WalkDir(s.dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil {
			err = syncIfChanged(name, entry, since)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	if err == nil {
		s.lastBegan = began
	}
	return err
}

func syncIfChanged(name string, entry fs.DirEntry, since time.Time) error {
	info, err := entry.Info()
	if err != nil || info.ModTime().Before(since) || entry.IsDir() && runtime.GOOS == "windows" {
		return err
	}
	mode := os.O_RDWR // Windows flushes only what is open for writing
	if entry.IsDir() {
		mode = os.O_RDONLY
	}
	f, err := os.OpenFile(name, mode, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
