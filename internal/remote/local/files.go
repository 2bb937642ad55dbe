package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/sftpipe/sftpipe/internal/remote"
)

// List implements remote.Conn.
func (c *Conn) List(ctx context.Context, dir string) ([]remote.Entry, error) {
	var entries []remote.Entry
	err := c.do(ctx, "list", dir, func(path string) error {
		names, err := readNames(path)
		if err != nil {
			return err
		}
		for _, name := range names {
			entry, listed, err := describe(filepath.Join(path, name))
			if err != nil {
				return err
			}
			if listed {
				entries = append(entries, entry)
			}
		}
		return nil
	})
	return entries, remote.ListError(ctx, c, dir, err)
}

func readNames(path string) ([]string, error) {
	folder, err := os.OpenFile(path, readFlags, 0)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	names, err := folder.Readdirnames(remote.MaxNames + 1)
	if err != nil && err != io.EOF {
		return nil, err
	}
	if len(names) > remote.MaxNames {
		return nil, remote.ErrTooManyNames
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// describe follows a link. Special files, links that lead nowhere and files that have just gone are not listed.
func describe(path string) (entry remote.Entry, listed bool, err error) {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return remote.Entry{}, false, nil
	} else if err != nil {
		return remote.Entry{}, false, err
	}
	isLink := info.Mode().Type() == fs.ModeSymlink
	if isLink {
		if target, err := os.Stat(path); err == nil {
			info = target
		}
	}
	entry = entryOf(info)
	entry.IsLink = isLink
	return entry, info.Mode().IsRegular() || info.IsDir(), nil
}

func entryOf(info fs.FileInfo) remote.Entry {
	return remote.Entry{Name: info.Name(), Size: info.Size(), ModTime: time.Unix(info.ModTime().Unix(), 0), IsDir: info.IsDir()}
}

// Stat implements remote.Conn.
func (c *Conn) Stat(ctx context.Context, name string) (remote.Entry, error) {
	var entry remote.Entry
	err := c.do(ctx, "stat", name, func(path string) error {
		info, err := os.Stat(path)
		if errors.Is(err, fs.ErrPermission) {
			return fmt.Errorf("%w: %w", remote.ErrStatRefused, cause(err))
		}
		if err == nil {
			entry = entryOf(info)
		}
		return err
	})
	return entry, err
}

// Absolute implements remote.Conn.
func (c *Conn) Absolute(ctx context.Context, name string) (string, error) {
	var absolute string
	err := c.do(ctx, "resolve", name, func(path string) (err error) {
		absolute, err = filepath.Abs(path)
		return err
	})
	return filepath.ToSlash(absolute), err
}

// Rename implements remote.Conn.
func (c *Conn) Rename(ctx context.Context, from, to string) error {
	return c.move(ctx, from, to, renameToFree)
}

// RenameUnchecked implements remote.Conn. It does not overwrite either.
func (c *Conn) RenameUnchecked(ctx context.Context, from, to string) error {
	return c.Rename(ctx, from, to)
}

// Replace implements remote.Conn.
func (c *Conn) Replace(ctx context.Context, from, to string) error {
	return c.move(ctx, from, to, os.Rename)
}

func (c *Conn) move(ctx context.Context, from, to string, rename func(from, to string) error) error {
	err := c.do(ctx, "rename", from, func(fromPath string) error {
		toPath, err := systemPath(to)
		if err != nil {
			return err
		}
		if err := rename(fromPath, toPath); err != nil {
			return err
		}
		if err := syncFolder(filepath.Dir(toPath)); err != nil || filepath.Dir(toPath) == filepath.Dir(fromPath) {
			return err
		}
		return syncFolder(filepath.Dir(fromPath))
	})
	return remote.PathError("rename", from+" to "+to, errors.Unwrap(err))
}

// checkedRenames keeps the renames of this process apart where the file system cannot refuse a taken name.
var checkedRenames sync.Mutex

func renameToFree(from, to string) error {
	err := renameExclusive(from, to)
	if !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, syscall.EINVAL) {
		return err
	}
	return checkAndRename(from, to)
}

func checkAndRename(from, to string) error {
	checkedRenames.Lock()
	defer checkedRenames.Unlock()
	if _, err := os.Lstat(from); err != nil {
		return err
	}
	_, err := os.Lstat(to)
	if err == nil {
		return fs.ErrExist
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(from, to)
}

// Remove implements remote.Conn.
func (c *Conn) Remove(ctx context.Context, name string) error {
	return c.do(ctx, "remove", name, func(path string) error {
		if err := syscall.Unlink(path); err != nil { // os.Remove would remove an empty folder too
			return err
		}
		return syncFolder(filepath.Dir(path))
	})
}

// MkdirAll implements remote.Conn.
func (c *Conn) MkdirAll(ctx context.Context, dir string) error {
	return c.do(ctx, "mkdir", dir, mkdirAll)
}

func mkdirAll(path string) error {
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		return nil
	} else if err == nil {
		return fmt.Errorf("%w and is not a directory", fs.ErrExist)
	}
	parent := filepath.Dir(path)
	if parent == path {
		return err
	}
	if err := mkdirAll(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(path, 0o777); err != nil { // unlike Mkdir, it allows for somebody else being quicker
		return err
	}
	return syncFolder(parent)
}

// Chmod implements remote.Conn.
func (c *Conn) Chmod(ctx context.Context, name string, mode fs.FileMode) error {
	return c.do(ctx, "chmod", name, func(path string) error { return os.Chmod(path, mode) })
}
