package sftptest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Path returns where a remote name lies on the local disk.
func (s *Server) Path(name string) string { return filepath.Join(s.Root, filepath.FromSlash(name)) }

// Put makes a whole file appear in one step, with its folders. It is an hour old, as one uploaded earlier would be.
func (s *Server) Put(name string, data []byte) {
	s.t.Helper()
	s.PutAt(name, data, time.Now().Add(-time.Hour))
}

// PutAt is Put with a chosen modification time.
func (s *Server) PutAt(name string, data []byte, modified time.Time) {
	s.t.Helper()
	staged, err := os.CreateTemp(s.dir, "staged")
	check(s.t, err)
	_, err = staged.Write(data)
	check(s.t, errors.Join(err, staged.Chmod(0o644), staged.Close(), os.Chtimes(staged.Name(), modified, modified)))
	check(s.t, os.Rename(staged.Name(), s.prepare(name)))
}

// Append extends a file where it lies, or begins it, like an upload that is under way.
func (s *Server) Append(name, text string) {
	s.t.Helper()
	file, err := os.OpenFile(s.prepare(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	check(s.t, err)
	_, err = file.WriteString(text)
	check(s.t, errors.Join(err, file.Close()))
}

func (s *Server) prepare(name string) string {
	s.t.Helper()
	path := s.Path(name)
	check(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	return path
}

// Read returns the content of a file, which must exist.
func (s *Server) Read(name string) []byte {
	s.t.Helper()
	data, err := os.ReadFile(s.Path(name))
	check(s.t, err)
	return data
}

// Remove deletes a file, which must exist.
func (s *Server) Remove(name string) {
	s.t.Helper()
	check(s.t, os.Remove(s.Path(name)))
}

// Has reports whether anything has this name.
func (s *Server) Has(name string) bool {
	_, err := os.Lstat(s.Path(name))
	return !errors.Is(err, fs.ErrNotExist)
}

// Files returns the sorted names, relative to dir, of all files below it, hidden ones too. A missing dir has none.
func (s *Server) Files(dir string) []string {
	var names []string
	entries, _ := os.ReadDir(s.Path(dir)) // the product may be moving things as we look
	for _, e := range entries {
		if !e.IsDir() {
			names = append(names, e.Name())
			continue
		}
		for _, below := range s.Files(filepath.Join(dir, e.Name())) {
			names = append(names, e.Name()+"/"+below)
		}
	}
	slices.Sort(names)
	return names
}
