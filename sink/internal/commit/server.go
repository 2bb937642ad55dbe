package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// maxParallel is how many files are worked on at once.
const maxParallel = 64

// server makes requests on one connection, and changes nothing once the lease has ended.
type server struct {
	ctx   context.Context
	conn  remote.Conn
	lease broker.Lease
	mode  fs.FileMode // 0 leaves it to the server
}

func (c *Committer) connect() (server, error) {
	conn, err := c.opts.Server.Connect(c.ctx)
	return server{ctx: c.ctx, conn: conn, lease: c.opts.Lease, mode: c.opts.Config.Chmod}, err
}

// refused reports whether an error is the server's answer, as opposed to the lack of one.
func (s server) refused(err error) bool {
	return err != nil && !errors.Is(err, remote.ErrConnection) && s.ctx.Err() == nil && s.lease.Check() == nil
}

// exists reports whether the server says that a file exists.
func (s server) exists(name wire.Path) bool {
	_, err := s.conn.Stat(s.ctx, string(name))
	return err == nil
}

// missing reports whether the server says that a file does not exist.
func (s server) missing(name wire.Path) bool {
	_, err := s.conn.Stat(s.ctx, string(name))
	return errors.Is(err, fs.ErrNotExist)
}

// create makes a file, and its folder if need be. Unless it may wait for another file to be closed, it can fail with
// remote.ErrOpenLimit.
func (s server) create(name wire.Path, wait bool) (remote.Writer, error) {
	if err := s.lease.Check(); err != nil {
		return nil, err
	}
	create := s.conn.TryCreate
	if wait {
		create = s.conn.Create
	}
	file, err := create(s.ctx, string(name))
	if s.refused(err) {
		// Servers differ in what they answer for a missing folder.
		if mkdirErr := s.conn.MkdirAll(s.ctx, path.Dir(string(name))); mkdirErr != nil {
			return nil, errors.Join(err, mkdirErr)
		}
		file, err = create(s.ctx, string(name))
	}
	if err == nil && s.mode != 0 {
		// So that no byte is ever more widely readable than asked. Some servers do it only once the file is closed.
		_ = s.conn.Chmod(s.ctx, string(name), s.mode)
	}
	return file, err
}

// close closes a file and gives it its mode.
func (s server) close(file remote.Writer, name wire.Path) error {
	if err := file.Close(); err != nil || s.mode == 0 {
		return err
	}
	// A receiver may have taken the file at once.
	if err := s.conn.Chmod(s.ctx, string(name), s.mode); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (s server) createEmpty(name wire.Path, wait bool) error {
	file, err := s.create(name, wait)
	if err != nil {
		return err
	}
	return s.close(file, name)
}

// remove deletes a file, if it exists.
func (s server) remove(name wire.Path) error {
	if err := s.lease.Check(); err != nil {
		return err
	}
	if err := s.conn.Remove(s.ctx, string(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (s server) makeFinalFolder(paths checkpoint.Staged) error {
	folder := path.Dir(string(paths.Final))
	if folder == path.Dir(string(paths.Temp)) {
		return nil
	}
	return s.conn.MkdirAll(s.ctx, folder)
}

// rename gives a file its final name, and reports whether the temporary file was gone already. If the name is taken,
// the error is fs.ErrExist. prepared says that the folder exists and that the name was just found free.
func (s server) rename(paths checkpoint.Staged, replace, prepared bool) (gone bool, err error) {
	from, to := string(paths.Temp), string(paths.Final)
	if !prepared {
		if err := s.makeFinalFolder(paths); err != nil {
			return false, err
		}
	}
	if err := s.lease.Check(); err != nil {
		return false, err
	}
	move := s.conn.Rename
	if replace {
		move = s.conn.Replace
	} else if prepared {
		move = s.conn.RenameUnchecked
	}
	err = move(s.ctx, from, to)
	if !s.refused(err) {
		return false, err
	}
	// Only "no such file", said of the temporary name itself, means that it is gone.
	if s.missing(paths.Temp) {
		return true, nil
	}
	there, statErr := s.conn.Stat(s.ctx, to)
	if statErr == nil && there.IsDir {
		return false, fmt.Errorf("%s is a folder, and the sink waits for the name to be free: take that folder away", paths.Final)
	}
	if errors.Is(err, fs.ErrExist) || statErr == nil && !replace {
		return false, fs.ErrExist
	}
	return false, fmt.Errorf("%w; if the server refuses all renames, set tempFileName: none", err)
}

// unsealedPaths returns what may exist on the server of a file that is not sealed.
func unsealedPaths(f checkpoint.SinkFile) []wire.Path {
	if f.Marker.Temp == "" {
		return []wire.Path{f.File.WrittenAs()}
	}
	return []wire.Path{f.File.WrittenAs(), f.Marker.Temp}
}

// forEach works on up to limit items at once, and begins no more after an error.
func forEach[T any](items []T, limit int, work func(T) error) error {
	var group errgroup.Group
	var failed atomic.Bool
	group.SetLimit(limit)
	for _, item := range items {
		group.Go(func() error {
			if failed.Load() {
				return nil
			}
			err := work(item)
			if err != nil {
				failed.Store(true)
			}
			return err
		})
	}
	return group.Wait()
}
