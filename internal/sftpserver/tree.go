package sftpserver

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/pkg/sftp"
)

// Op is a kind of request.
type Op string

// The kinds of request.
const (
	Open    Op = "open"   // for reading
	Create  Op = "create" // any open for writing
	Read    Op = "read"
	Write   Op = "write"
	Close   Op = "close"    // of a file
	List    Op = "list"     // once for a whole directory
	EndList Op = "end list" // the close of a directory
	Stat    Op = "stat"     // also lstat and fstat
	Setstat Op = "setstat"
	Rename  Op = "rename"
	Replace Op = "replace" // posix-rename
	Remove  Op = "remove"
	Rmdir   Op = "rmdir"
	Mkdir   Op = "mkdir"
)

// Request is what [Options.Intercept] is told. It may lower Length or set Overwrite before the request is performed.
type Request struct {
	Op          Op
	Path        string // relative to the root, such as "in/a.csv"
	Target      string // of a rename
	Offset      int64  // of a read or write
	Length      int
	Overwrite   bool // whether a rename replaces its target
	Transferred int  // the bytes read or written, once the request is performed

	Done <-chan struct{} // closed when the connection ends
	Drop func()          // ends the connection at once
}

// tree answers one session's requests from a directory.
type tree struct {
	root       *os.Root
	intercept  func(*Request, func() error) error
	describe   func(path string, info fs.FileInfo, listed bool) fs.FileInfo
	done       <-chan struct{}
	drop       func()
	ignoreCase bool
}

func (t tree) relative(path string) string {
	if t.ignoreCase {
		path = strings.ToLower(path)
	}
	return cmp.Or(strings.TrimPrefix(path, "/"), ".")
}

// do performs a request, and puts its error in the terms that the library turns into the right status.
func (t tree) do(r *Request, perform func() error) error {
	var err error
	if t.intercept == nil {
		err = perform()
	} else {
		r.Done, r.Drop = t.done, t.drop
		err = t.intercept(r, perform)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return sftp.ErrSSHFxNoSuchFile
	case errors.Is(err, fs.ErrPermission):
		return sftp.ErrSSHFxPermissionDenied
	case errors.Is(err, errors.ErrUnsupported):
		return sftp.ErrSSHFxOpUnsupported
	}
	return err
}

func (t tree) Fileread(r *sftp.Request) (io.ReaderAt, error) { return t.open(Open, r, os.O_RDONLY) }

func (t tree) Filewrite(r *sftp.Request) (io.WriterAt, error) {
	asked, flags := r.Pflags(), os.O_WRONLY
	if asked.Creat {
		flags |= os.O_CREATE
	}
	if asked.Trunc {
		flags |= os.O_TRUNC
	}
	if asked.Excl {
		flags |= os.O_EXCL
	}
	return t.open(Create, r, flags)
}

func (t tree) open(op Op, r *sftp.Request, flags int) (*file, error) {
	f := &file{tree: t, path: t.relative(r.Filepath)}
	err := t.do(&Request{Op: op, Path: f.path}, func() (err error) {
		f.local, err = t.root.OpenFile(f.path, flags, 0o644)
		return err
	})
	if err != nil && f.local != nil {
		_ = f.Close()
	}
	return f, err
}

func (t tree) Filecmd(r *sftp.Request) error {
	path := t.relative(r.Filepath)
	switch r.Method {
	case "Rename":
		return t.rename(&Request{Op: Rename, Path: path, Target: t.relative(r.Target)})
	case "Rmdir":
		if info, err := t.root.Lstat(path); err == nil && !info.IsDir() {
			return syscall.ENOTDIR
		}
		return t.do(&Request{Op: Rmdir, Path: path}, func() error { return t.root.Remove(path) })
	case "Remove":
		return t.do(&Request{Op: Remove, Path: path}, func() error { return t.root.Remove(path) })
	case "Mkdir":
		return t.do(&Request{Op: Mkdir, Path: path}, func() error { return t.root.Mkdir(path, 0o755) })
	case "Setstat":
		return t.do(&Request{Op: Setstat, Path: path}, func() error { return t.setstat(path, r.AttrFlags(), r.Attributes()) })
	}
	return sftp.ErrSSHFxOpUnsupported
}

func (t tree) PosixRename(r *sftp.Request) error {
	return t.rename(&Request{Op: Replace, Path: t.relative(r.Filepath), Target: t.relative(r.Target), Overwrite: true})
}

func (t tree) rename(r *Request) error {
	return t.do(r, func() error {
		if _, err := t.root.Lstat(r.Path); err != nil {
			return err
		}
		if _, err := t.root.Lstat(r.Target); err == nil && !r.Overwrite {
			return fs.ErrExist
		}
		return t.root.Rename(r.Path, r.Target)
	})
}

func (t tree) setstat(path string, set sftp.FileAttrFlags, to *sftp.FileStat) error {
	if to == nil || set.UidGid {
		return errors.ErrUnsupported
	}
	var errs []error
	if set.Size {
		f, err := t.root.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		errs = append(errs, f.Truncate(int64(to.Size)), f.Close())
	}
	if set.Permissions {
		errs = append(errs, t.root.Chmod(path, to.FileMode().Perm()))
	}
	if set.Acmodtime {
		errs = append(errs, t.root.Chtimes(path, to.AccessTime(), to.ModTime()))
	}
	return errors.Join(errs...)
}

func (t tree) Filelist(r *sftp.Request) (sftp.ListerAt, error) {
	switch r.Method {
	case "Stat":
		return t.stat(r, t.root.Stat)
	case "List":
		var infos listing
		path := t.relative(r.Filepath)
		err := t.do(&Request{Op: List, Path: path}, func() error {
			dir, err := t.root.Open(path)
			if err != nil {
				return err
			}
			defer dir.Close()
			infos, err = dir.Readdir(0)
			return err
		})
		if err != nil {
			return nil, err
		}
		for i, info := range infos {
			infos[i] = t.described(path+"/"+info.Name(), info, true)
		}
		return directory{listing: infos, tree: t, path: path}, nil
	}
	return nil, sftp.ErrSSHFxOpUnsupported
}

func (t tree) Lstat(r *sftp.Request) (sftp.ListerAt, error) { return t.stat(r, t.root.Lstat) }

func (t tree) stat(r *sftp.Request, stat func(string) (fs.FileInfo, error)) (sftp.ListerAt, error) {
	var info fs.FileInfo
	path := t.relative(r.Filepath)
	err := t.do(&Request{Op: Stat, Path: path}, func() (err error) {
		info, err = stat(path)
		return err
	})
	if err != nil {
		return nil, err
	}
	return listing{t.described(path, info, false)}, nil
}

func (t tree) described(path string, info fs.FileInfo, listed bool) fs.FileInfo {
	if t.describe == nil {
		return info
	}
	return t.describe(path, info, listed)
}

// directory is a listing that a client holds open.
type directory struct {
	listing
	tree tree
	path string
}

func (d directory) Close() error {
	return d.tree.do(&Request{Op: EndList, Path: d.path}, func() error { return nil })
}

type listing []fs.FileInfo

func (l listing) ListAt(into []fs.FileInfo, offset int64) (int, error) {
	if offset >= int64(len(l)) {
		return 0, io.EOF
	}
	return copy(into, l[offset:]), nil
}

type file struct {
	tree  tree
	path  string
	local *os.File
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	return f.transfer(Read, f.local.ReadAt, p, offset)
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	return f.transfer(Write, f.local.WriteAt, p, offset)
}

func (f *file) transfer(op Op, at func([]byte, int64) (int, error), p []byte, offset int64) (n int, err error) {
	r := &Request{Op: op, Path: f.path, Offset: offset, Length: len(p)}
	err = f.tree.do(r, func() (err error) {
		n, err = at(p[:r.Length], offset)
		r.Transferred = n
		return err
	})
	return n, err
}

func (f *file) Close() error {
	defer f.local.Close() // also if the request is made to fail
	return f.tree.do(&Request{Op: Close, Path: f.path}, f.local.Close)
}
