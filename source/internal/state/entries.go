package state

import (
	"iter"
	"maps"

	"github.com/sftpipe/sftpipe/checkpoint"
)

// Entries are a source's entries as they are stored, by place. An entry in it is never changed, only replaced.
// It is not safe for concurrent use.
type Entries struct {
	all, disposable, tracked map[string]*checkpoint.File
}

// NewEntries returns an empty set.
func NewEntries() *Entries {
	return &Entries{
		all:        map[string]*checkpoint.File{},
		disposable: map[string]*checkpoint.File{},
		tracked:    map[string]*checkpoint.File{},
	}
}

// Set notes the entry of a place, or with nil that there is none.
func (s *Entries) Set(place string, e *checkpoint.File) {
	delete(s.all, place)
	delete(s.disposable, place)
	delete(s.tracked, place)
	if e == nil {
		return
	}
	s.all[place] = e
	if IsDisposable(e) {
		s.disposable[place] = e
	} else if e.Location != "" || e.State == checkpoint.Watched {
		s.tracked[place] = e
	}
}

// IsDisposable reports whether a file is due to be moved or deleted. The entry may be nil.
func IsDisposable(e *checkpoint.File) bool {
	if e == nil {
		return false
	}
	switch e.State {
	case checkpoint.Published, checkpoint.Taken, checkpoint.Failing, checkpoint.Spent:
		return true
	}
	return false
}

// Get returns the entry of a place, or nil.
func (s *Entries) Get(place string) *checkpoint.File { return s.all[place] }

// Len counts the entries.
func (s *Entries) Len() int { return len(s.all) }

// All yields every entry.
func (s *Entries) All() iter.Seq2[string, *checkpoint.File] { return maps.All(s.all) }

// Disposable yields the entries whose files are due to be moved or deleted.
func (s *Entries) Disposable() iter.Seq2[string, *checkpoint.File] { return maps.All(s.disposable) }

// Tracked yields the other entries that are checked by a stat: those of moved files, and of watched ones.
func (s *Entries) Tracked() iter.Seq2[string, *checkpoint.File] { return maps.All(s.tracked) }

// HasWork reports whether any file has yet to be read, watched, moved or deleted.
func (s *Entries) HasWork() bool {
	for _, e := range s.all {
		if IsOwed(e) || IsDisposable(e) || e.State == checkpoint.Watched {
			return true
		}
	}
	return false
}
