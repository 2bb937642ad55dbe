package sftptest

import (
	"errors"
	"io/fs"
	"sync"
	"syscall"

	"github.com/sftpipe/sftpipe/internal/sftpserver"
)

// Request is one request to the server inside the process.
type Request = sftpserver.Request

// Op is a kind of request.
type Op = sftpserver.Op

// The kinds of request.
const (
	Open    = sftpserver.Open
	Create  = sftpserver.Create
	Read    = sftpserver.Read
	Write   = sftpserver.Write
	Close   = sftpserver.Close
	List    = sftpserver.List
	Stat    = sftpserver.Stat
	Setstat = sftpserver.Setstat
	Rename  = sftpserver.Rename
	Replace = sftpserver.Replace
	Remove  = sftpserver.Remove
	Mkdir   = sftpserver.Mkdir
)

var (
	// ErrDropBefore from a hook ends the connection without performing the request.
	ErrDropBefore = errors.New("connection dropped before the request")
	// ErrDropAfter from a hook performs the request and ends the connection, so that the answer is lost.
	ErrDropAfter = errors.New("connection dropped after the request")
)

// quirks is the state behind the server's misbehaviour.
type quirks struct {
	mu     sync.Mutex
	hook   func(Request) error
	full   bool
	open   map[string]int
	read   map[string]bool
	counts map[Op]int
}

// OnRequest has hook called before each request to the server inside the process, from several goroutines; nil
// removes it. Its result decides: nil performs the request, [ErrDropBefore] and [ErrDropAfter] end the connection, and
// any other error is the answer (fs.ErrNotExist, fs.ErrPermission and errors.ErrUnsupported as their own statuses).
// A hook that blocks holds back this answer and all later ones, and must return when the request's Done is closed.
func (s *Server) OnRequest(hook func(Request) error) {
	s.steer(func(q *quirks) { q.hook = hook })
}

// FullDisk makes every write fail, or work again. Empty files can still be made, as on a real disk.
func (s *Server) FullDisk(full bool) { s.steer(func(q *quirks) { q.full = full }) }

// Requests counts the requests of one kind that the server inside the process has had.
func (s *Server) Requests(op Op) (n int) {
	s.steer(func(q *quirks) { n = q.counts[op] })
	return n
}

// OpenFiles counts the files that clients have open at the server inside the process.
func (s *Server) OpenFiles() (n int) {
	s.steer(func(q *quirks) {
		for _, handles := range q.open {
			n += handles
		}
	})
	return n
}

func (s *Server) steer(f func(*quirks)) {
	if s.Kind != InProcess {
		s.t.Errorf("the requests of %s cannot be steered or counted", s.Kind)
	}
	s.quirks.mu.Lock()
	defer s.quirks.mu.Unlock()
	f(&s.quirks)
}

func (s *Server) intercept(r *Request, perform func() error) error {
	var hook func(Request) error
	s.steer(func(q *quirks) {
		if r.Op == Close {
			if q.open[r.Path]--; q.open[r.Path] == 0 {
				delete(q.open, r.Path)
			}
		}
		hook = q.hook
	})
	var verdict error
	if !ended(r) {
		s.steer(func(q *quirks) { q.counts[r.Op]++ })
		if hook != nil {
			verdict = hook(*r)
		}
	}
	switch {
	case errors.Is(verdict, ErrDropAfter):
		defer r.Drop()
	case errors.Is(verdict, ErrDropBefore), ended(r): // nothing that was queued behind a drop is performed
		r.Drop()
		return ErrDropBefore
	case verdict != nil:
		return verdict
	}
	var err error
	if s.steer(func(q *quirks) { err = q.apply(s.options, r) }); err == nil {
		err = perform()
	}
	if err == nil && (r.Op == Open || r.Op == Create) {
		s.steer(func(q *quirks) {
			q.open[r.Path]++
			if s.options.ReadOnce {
				q.read[r.Path] = r.Op == Open
			}
		})
	}
	return err
}

func ended(r *Request) bool {
	select {
	case <-r.Done:
		return true
	default:
		return false
	}
}

func (q *quirks) apply(o Options, r *Request) error {
	switch {
	case r.Op == Read && o.MaxRead > 0:
		r.Length = min(r.Length, o.MaxRead)
	case r.Op == Rename && o.RenameOverwrites:
		r.Overwrite = true
	case r.Op == Replace && o.NoPosixRename:
		return errors.ErrUnsupported
	case r.Op == Open && q.read[r.Path]:
		return fs.ErrPermission
	case r.Op == Stat && o.NoStatWhileOpen && q.open[r.Path] > 0:
		return syscall.EBUSY
	case r.Op == Write && q.full:
		return syscall.ENOSPC
	}
	return nil
}
