package local

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/sftpipe/sftpipe/internal/remote"
)

// readFlags keeps an open from blocking if a named pipe has taken the name.
const readFlags = os.O_RDONLY | syscall.O_NONBLOCK

// reader implements remote.Reader. The file is open from the first Read to the end, or to a Seek.
type reader struct {
	ctx    context.Context
	conn   *Conn
	name   string
	listed remote.Entry

	mu       sync.Mutex // guards the rest
	file     *os.File
	buffered *bufio.Reader
	opened   fs.FileInfo // the file at the first Read
	pos      int64
	end      *remote.End
	err      error
}

// Open implements remote.Conn.
func (c *Conn) Open(ctx context.Context, name string, size int64, modTime time.Time) (remote.Reader, error) {
	if err := c.Err(); err != nil {
		return nil, remote.PathError("open", name, err)
	}
	return &reader{ctx: ctx, conn: c, name: name, listed: remote.Entry{Size: size, ModTime: modTime}}, nil
}

func (r *reader) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err != nil {
		return 0, r.err
	}
	if r.end != nil && r.pos >= r.end.Size {
		return 0, io.EOF
	}
	var n int
	r.err = r.conn.do(r.ctx, "read", r.name, func(path string) (err error) {
		n, err = r.read(path, p)
		return err
	})
	if r.err != nil {
		r.closeFile()
		return 0, r.err
	}
	if n == 0 && r.file == nil {
		return 0, io.EOF
	}
	return n, nil
}

// read looks one byte ahead, so that the last bytes are given only once the file is known not to have changed.
func (r *reader) read(path string, p []byte) (int, error) {
	if r.file == nil {
		if err := r.open(path); err != nil {
			return 0, err
		}
	}
	n, err := r.buffered.Read(p)
	r.pos += int64(n)
	if err == nil {
		_, err = r.buffered.Peek(1)
	}
	if err != io.EOF {
		return n, err
	}
	if err := r.verify(); err != nil {
		return 0, err
	}
	r.closeFile()
	r.end = &remote.End{Size: r.pos, Stat: new(entryOf(r.opened))}
	return n, nil
}

func (r *reader) open(path string) error {
	file, err := os.OpenFile(path, readFlags, 0)
	if err != nil {
		return err
	}
	r.file = file
	r.buffered = bufio.NewReader(file)
	if err := r.verify(); err != nil {
		return err
	}
	_, err = file.Seek(r.pos, io.SeekStart)
	return err
}

// verify compares the open file with the listing the first time, and after that with what it was then.
func (r *reader) verify() error {
	info, err := r.file.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	if r.opened == nil {
		r.opened = info
	}
	sameTime := info.ModTime().Unix() == r.listed.ModTime.Unix() && info.ModTime().Equal(r.opened.ModTime())
	if info.Size() != r.listed.Size || !sameTime && !r.listed.ModTime.IsZero() || !os.SameFile(info, r.opened) {
		return remote.ErrChanged
	}
	return nil
}

func (r *reader) Seek(offset int64, whence int) (int64, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if whence == io.SeekCurrent {
		offset += r.pos
	}
	if offset < 0 || whence == io.SeekEnd {
		return r.pos, remote.PathError("seek", r.name, fs.ErrInvalid)
	}
	if offset != r.pos {
		r.closeFile()
	}
	r.pos = offset
	return offset, nil
}

func (r *reader) End() remote.End {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.end == nil {
		return remote.End{}
	}
	return *r.end
}

func (r *reader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closeFile()
	r.err = remote.PathError("read", r.name, fs.ErrClosed)
	return nil
}

func (r *reader) closeFile() {
	if r.file != nil {
		_ = r.file.Close() // nothing was written
		r.file = nil
	}
}
