package sftptest

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

// habits is the state behind the [Options] that make the server inside the process behave like other people's servers.
type habits struct {
	mu          sync.Mutex
	openFiles   map[string]int
	openDirs    int
	mostOpen    int
	uploading   map[string]bool
	openedOnce  map[string]bool
	rangesGiven map[string][]byteRange
	taken       []TakenFile
}

type byteRange struct{ start, end int64 }

// TakenFile is an upload that the server removed because of [Options.TakesOnClose].
type TakenFile struct {
	Name string
	Data []byte
}

func newHabits() *habits {
	return &habits{
		openFiles:   map[string]int{},
		uploading:   map[string]bool{},
		openedOnce:  map[string]bool{},
		rangesGiven: map[string][]byteRange{},
	}
}

// Taken returns the uploads that the server has removed on close, in order.
func (s *Server) Taken() []TakenFile {
	s.habits.mu.Lock()
	defer s.habits.mu.Unlock()
	return slices.Clone(s.habits.taken)
}

// OpenFiles counts the files that clients have open at the server inside the process.
func (s *Server) OpenFiles() int {
	s.habits.mu.Lock()
	defer s.habits.mu.Unlock()
	return s.habits.handles() - s.habits.openDirs
}

// MostOpen returns the largest number of files and directories that were open at once.
func (s *Server) MostOpen() int {
	s.habits.mu.Lock()
	defer s.habits.mu.Unlock()
	return s.habits.mostOpen
}

func (h *habits) handles() int {
	n := h.openDirs
	for _, handles := range h.openFiles {
		n += handles
	}
	return n
}

func (h *habits) closed(r *Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if r.Op != Close {
		h.openDirs--
		return
	}
	h.openFiles[r.Path]--
	if h.openFiles[r.Path] == 0 {
		delete(h.openFiles, r.Path)
	}
}

func (s *Server) performWithHabits(r *Request, perform func() error) error {
	s.habits.mu.Lock()
	defer s.habits.mu.Unlock()
	if err := s.beforeRequest(r); err != nil {
		return err
	}
	if r.Op == Read && s.options.Mailbox {
		return s.readFromMailbox(r, perform)
	}
	if err := perform(); err != nil {
		return err
	}
	return s.afterRequest(r)
}

// beforeRequest alters or refuses a request.
func (s *Server) beforeRequest(r *Request) error {
	o, h := s.options, s.habits
	opens := r.Op == Open || r.Op == Create || r.Op == List
	switch {
	case o.UploadOnly && r.Op != Create && r.Op != Write && r.Op != Close:
		return fs.ErrPermission
	case opens && o.OpenLimit > 0 && h.handles() >= o.OpenLimit:
		return syscall.EMFILE
	case r.Op == Read && o.MaxRead > 0:
		r.Length = min(r.Length, o.MaxRead)
	case r.Op == Rename && o.RenameOverwrites:
		r.Overwrite = true
	case r.Op == Replace && o.NoPosixRename:
		return errors.ErrUnsupported
	case r.Op == Open && h.openedOnce[r.Path]:
		return fs.ErrPermission
	case r.Op == Stat && o.NoStatWhileOpen && h.openFiles[r.Path] > 0:
		return syscall.EBUSY
	}
	return nil
}

// afterRequest follows up a request that has succeeded.
func (s *Server) afterRequest(r *Request) error {
	o, h := s.options, s.habits
	switch r.Op {
	case Open, Create:
		h.openFiles[r.Path]++
		h.mostOpen = max(h.mostOpen, h.handles())
		if o.ReadOnce {
			h.openedOnce[r.Path] = r.Op == Open
		}
		if o.TakesOnClose {
			h.uploading[r.Path] = r.Op == Create
		}
	case List:
		h.openDirs++
		h.mostOpen = max(h.mostOpen, h.handles())
	case Rename, Replace:
		if o.RenameCopies {
			return os.Chtimes(s.Path(r.Target), time.Now(), time.Now())
		}
	case Close:
		if !s.Has(r.Path) {
			delete(h.rangesGiven, r.Path)
		}
		if h.uploading[r.Path] {
			delete(h.uploading, r.Path)
			return s.take(r.Path)
		}
	}
	return nil
}

func (s *Server) take(name string) error {
	data, err := os.ReadFile(s.Path(name))
	if err != nil {
		return err
	}
	s.habits.taken = append(s.habits.taken, TakenFile{Name: name, Data: data})
	return os.Remove(s.Path(name))
}

// readFromMailbox gives each byte once, and removes the file with its last byte. The open handle stays usable.
func (s *Server) readFromMailbox(r *Request, perform func() error) error {
	err := perform()
	given := byteRange{r.Offset, r.Offset + int64(r.Transferred)}
	for _, earlier := range s.habits.rangesGiven[r.Path] {
		if max(given.start, earlier.start) < min(given.end, earlier.end) {
			return errors.New("the mailbox gives each byte once")
		}
	}
	s.habits.rangesGiven[r.Path] = append(s.habits.rangesGiven[r.Path], given)
	if info, statErr := os.Stat(s.Path(r.Path)); statErr == nil && given.end == info.Size() {
		_ = os.Remove(s.Path(r.Path)) // the test may have been quicker
	}
	return err
}

// describe applies the options that change what the server says of a file.
func (s *Server) describe(path string, info fs.FileInfo, listed bool) fs.FileInfo {
	o := s.options
	d := description{FileInfo: info, name: info.Name(), size: info.Size(), modTime: info.ModTime()}
	if o.ReportedSize != nil && info.Mode().IsRegular() {
		d.size = o.ReportedSize(d.size)
	}
	if listed && o.ListsMinutes {
		d.modTime = d.modTime.Truncate(time.Minute)
	}
	if listed && o.ListsPaths {
		d.name = "/" + path
	}
	return d
}

type description struct {
	fs.FileInfo
	name    string
	size    int64
	modTime time.Time
}

func (d description) Name() string       { return d.name }
func (d description) Size() int64        { return d.size }
func (d description) ModTime() time.Time { return d.modTime }
