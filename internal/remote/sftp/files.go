package sftp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/pkg/sftp"

	"github.com/sftpipe/sftpipe/internal/remote"
)

// statCall is a stat or lstat that is under way.
type statCall struct {
	call *call
	info fs.FileInfo
}

func (c *Conn) startStat(ctx context.Context, stat func(string) (fs.FileInfo, error), name string) *statCall {
	if err := checkPaths(name); err != nil {
		return &statCall{call: failedCall(err)}
	}
	s := new(statCall)
	s.call = c.start(ctx, func() (err error) {
		s.info, err = stat(name)
		if err == nil && (s.info == nil || s.info.Sys() == (*sftp.FileStat)(nil)) {
			return errNoResult
		}
		return err
	})
	return s
}

func (s *statCall) result(ctx context.Context) (fs.FileInfo, error) {
	err := s.call.wait(ctx)
	if isForbidden(err) {
		return nil, fmt.Errorf("%w: %w", remote.ErrStatRefused, err)
	} else if err != nil {
		return nil, err
	}
	return s.info, nil
}

// Stat implements remote.Conn.
func (c *Conn) Stat(ctx context.Context, name string) (remote.Entry, error) {
	name = cmp.Or(name, ".")
	c.awaitClosed(ctx, name)
	info, err := c.startStat(ctx, c.sftp.Stat, name).result(ctx)
	if err != nil {
		return remote.Entry{}, remote.PathError("stat", name, err)
	}
	return entryOf(info), nil
}

// lstat describes name itself, even if it is a link that leads nowhere.
func (c *Conn) lstat(ctx context.Context, name string) (fs.FileInfo, error) {
	info, err := c.startStat(ctx, c.sftp.Lstat, name).result(ctx)
	if isForbidden(err) {
		return c.startStat(ctx, c.sftp.Stat, name).result(ctx)
	}
	return info, err
}

// Absolute implements remote.Conn.
func (c *Conn) Absolute(ctx context.Context, name string) (string, error) {
	var absolute string
	resolve := func() (err error) {
		absolute, err = c.sftp.RealPath(name)
		return err
	}
	if err := c.do(ctx, resolve, name); err != nil {
		return "", remote.PathError("resolve", name, err)
	}
	return absolute, nil
}

// Remove implements remote.Conn.
func (c *Conn) Remove(ctx context.Context, name string) error {
	c.awaitClosed(ctx, name)
	// Where a remove fails, pkg/sftp sends an rmdir.
	if info, err := c.lstat(ctx, name); err == nil && info.IsDir() {
		return remote.PathError("remove", name, &refusal{text: "it is a directory"})
	}
	return remote.PathError("remove", name, c.do(ctx, func() error { return c.sftp.Remove(name) }, name))
}

// Chmod implements remote.Conn.
func (c *Conn) Chmod(ctx context.Context, name string, mode fs.FileMode) error {
	return remote.PathError("chmod", name, c.do(ctx, func() error { return c.sftp.Chmod(name, mode) }, name))
}

// MkdirAll implements remote.Conn. If the directory is there, that takes one request. Unlike the library's, it gets
// past a parent that the account may not look at.
func (c *Conn) MkdirAll(ctx context.Context, dir string) error {
	dir = path.Clean(dir)
	if dir == "." || dir == "/" {
		return nil
	}
	entry, err := c.Stat(ctx, dir)
	switch {
	case err == nil && entry.IsDir:
		return nil
	case err == nil:
		return remote.PathError("mkdir", dir, fmt.Errorf("%w and is not a directory", fs.ErrExist))
	case !isRefusal(err):
		return err
	}
	parentErr := c.MkdirAll(ctx, path.Dir(dir))
	err = remote.PathError("mkdir", dir, c.do(ctx, func() error { return c.sftp.Mkdir(dir) }))
	if !isRefusal(err) {
		return err
	}
	entry, statErr := c.Stat(ctx, dir)
	if statErr == nil && entry.IsDir { // somebody else has made it
		return nil
	}
	if errors.Is(statErr, remote.ErrConnection) {
		return statErr
	}
	return cmp.Or(parentErr, err)
}
