package sftptest

import (
	"errors"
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

// faults is what a test has asked the server inside the process to do wrong, and what it has counted.
type faults struct {
	mu     sync.Mutex
	hook   func(Request) error
	full   bool
	counts map[Op]int
}

// OnRequest has hook called before each request to the server inside the process, from several goroutines; nil
// removes it. Its result decides: nil performs the request, [ErrDropBefore] and [ErrDropAfter] end the connection, and
// any other error is the answer (fs.ErrNotExist, fs.ErrPermission and errors.ErrUnsupported as their own statuses).
// A hook that blocks holds back this answer and all later ones, and must return when the request's Done is closed.
func (s *Server) OnRequest(hook func(Request) error) {
	s.steer(func(f *faults) { f.hook = hook })
}

// FullDisk makes every write fail, or work again. Empty files can still be made, as on a real disk.
func (s *Server) FullDisk(full bool) { s.steer(func(f *faults) { f.full = full }) }

// Requests counts the requests of one kind that the server inside the process has had.
func (s *Server) Requests(op Op) (n int) {
	s.steer(func(f *faults) { n = f.counts[op] })
	return n
}

func (s *Server) steer(f func(*faults)) {
	if s.Kind != InProcess {
		s.t.Errorf("the requests of %s cannot be steered or counted", s.Kind)
	}
	s.faults.mu.Lock()
	defer s.faults.mu.Unlock()
	if s.faults.counts == nil {
		s.faults.counts = map[Op]int{}
	}
	f(&s.faults)
}

func (s *Server) intercept(r *Request, perform func() error) error {
	if r.Op == Close || r.Op == sftpserver.EndList {
		s.habits.closed(r) // a handle is gone also if its close is made to fail
	}
	if r.Op == sftpserver.EndList {
		return nil
	}
	verdict := s.verdict(r)
	switch {
	case errors.Is(verdict, ErrDropAfter):
		defer r.Drop()
	case errors.Is(verdict, ErrDropBefore), ended(r): // nothing that was queued behind a drop is performed
		r.Drop()
		return ErrDropBefore
	case verdict != nil:
		return verdict
	}
	return s.performWithHabits(r, perform)
}

// verdict counts a request and returns the fault that it is to meet, if any.
func (s *Server) verdict(r *Request) error {
	if ended(r) {
		return nil
	}
	var hook func(Request) error
	s.steer(func(f *faults) {
		f.counts[r.Op]++
		hook = f.hook
	})
	var err error
	if hook != nil {
		err = hook(*r)
	}
	s.steer(func(f *faults) {
		if err == nil && f.full && r.Op == Write {
			err = syscall.ENOSPC
		}
	})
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
