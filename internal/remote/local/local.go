// Package local implements [remote.Server] for folders on this machine.
//
// Besides those of package remote, its invariant is that a change counts only once it is on the disk: a file is synced
// before its Writer's Close returns, and so is the folder of every name that is made, moved or removed.
package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"

	"github.com/sftpipe/sftpipe/internal/remote"
)

// maxOpenFiles leaves room for many workflows within the process's limit.
const maxOpenFiles = 100

// Server implements remote.Server. Its zero value is ready to use.
type Server struct {
	mu   sync.Mutex // guards conn
	conn *Conn
}

// Connect implements remote.Server.
func (s *Server) Connect(context.Context) (remote.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn == nil {
		s.conn = &Conn{done: make(chan struct{})}
	}
	return s.conn, nil
}

// Disconnect implements remote.Server.
func (s *Server) Disconnect() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn != nil {
		close(s.conn.done)
		s.conn = nil
	}
}

// Reconnects implements remote.Server. A local connection is never lost.
func (s *Server) Reconnects() int64 { return 0 }

// MaxOpenFiles implements remote.Server.
func (s *Server) MaxOpenFiles() int { return maxOpenFiles }

// Conn implements remote.Conn. A context is checked before each system call, and cannot interrupt one.
type Conn struct{ done chan struct{} }

// Done implements remote.Conn.
func (c *Conn) Done() <-chan struct{} { return c.done }

// HostKey implements remote.Conn. A local folder has none.
func (*Conn) HostKey() string { return "" }

// Err implements remote.Conn.
func (c *Conn) Err() error {
	select {
	case <-c.done:
		return fmt.Errorf("%w: disconnected", remote.ErrConnection)
	default:
		return nil
	}
}

// do runs an operation on the operating system's form of a path, unless ctx or the connection has ended.
func (c *Conn) do(ctx context.Context, op, name string, run func(path string) error) error {
	path, err := systemPath(name)
	if err == nil {
		err = errors.Join(ctx.Err(), c.Err())
	}
	if err == nil {
		err = run(path)
	}
	return remote.PathError(op, name, cause(err))
}

func systemPath(name string) (string, error) {
	if runtime.GOOS != "windows" {
		return filepath.Clean(name), nil
	}
	if strings.Contains(name, `\`) {
		return "", fmt.Errorf("%w: the name holds a backslash", fs.ErrInvalid)
	}
	if filepath.VolumeName(strings.TrimPrefix(name, "/")) != "" { // as in /C:/in
		name = strings.TrimPrefix(name, "/")
	}
	return filepath.Clean(name), nil
}

// cause drops the path that package os puts in its errors unescaped.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	} else if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		err = linkErr.Err
	}
	if errors.Is(err, syscall.ENOTDIR) {
		return fs.ErrNotExist
	}
	return err
}

// syncFolder makes the names in a folder durable. That is not possible on Windows, on some network file systems, or in
// a folder that may not be read.
func syncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(path)
	if errors.Is(err, fs.ErrPermission) {
		return nil
	} else if err != nil {
		return err
	}
	defer folder.Close()
	err = folder.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
