package sftp

import (
	"context"
	"io"
	"io/fs"
	"sync"
	"time"

	"github.com/sftpipe/sftpipe/internal/remote"
)

// reader implements remote.Reader.
type reader struct {
	cancel     context.CancelFunc
	want       func()        // closes fetch.wanted
	prefetched chan struct{} // closed once the goroutine that Open began has left fetch and err to the methods

	mu    sync.Mutex // guards the rest
	fetch fetch
	pos   int64
	err   error
}

// Open implements remote.Conn. It begins fetching as soon as a handle is to spare: all of a file of under 2 MiB, which
// is then closed at the server, and 256 KiB of a longer one. Nothing is fetched before the first Read where only one
// file can be open, or while the server may be a mailbox.
func (c *Conn) Open(ctx context.Context, name string, size int64, modTime time.Time) (remote.Reader, error) {
	if size < 0 {
		return nil, remote.PathError("open", name, fs.ErrInvalid)
	}
	if err := c.Err(); err != nil {
		return nil, remote.PathError("open", name, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	wanted := make(chan struct{})
	r := &reader{
		cancel:     cancel,
		want:       sync.OnceFunc(func() { close(wanted) }),
		prefetched: make(chan struct{}),
		fetch:      fetch{ctx: ctx, conn: c, path: name, listed: remote.Entry{Size: size, ModTime: modTime}, wanted: wanted},
	}
	if size > prefetchSize {
		r.fetch.countAsLong()
	}
	if !c.spawn(r.prefetch) {
		r.prefetch() // on a dead connection it fails at once
	}
	return r, nil
}

func (r *reader) prefetch() {
	defer close(r.prefetched)
	if err := r.fetch.prefetch(); err != nil {
		r.fail(err)
	}
}

func (r *reader) Read(p []byte) (int, error) {
	r.want()
	<-r.prefetched
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err != nil {
		return 0, r.err
	}
	data, err := r.fetch.at(r.pos)
	if err != nil {
		r.fail(err)
		return 0, r.err
	}
	if len(data) == 0 {
		return 0, io.EOF
	}
	n := copy(p, data)
	r.pos += int64(n)
	return n, nil
}

func (r *reader) Seek(offset int64, whence int) (int64, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if whence == io.SeekCurrent {
		offset += r.pos
	}
	if offset < 0 || whence == io.SeekEnd {
		return r.pos, remote.PathError("seek", r.fetch.path, fs.ErrInvalid)
	}
	r.pos = offset
	return offset, nil
}

func (r *reader) End() remote.End {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !isClosed(r.prefetched) || r.fetch.finished == nil {
		return remote.End{}
	}
	return *r.fetch.finished
}

func (r *reader) Close() error {
	r.cancel()
	<-r.prefetched
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stop(fs.ErrClosed)
	return nil
}

func (r *reader) fail(err error) { r.stop(remote.PathError("read", r.fetch.path, err)) }

func (r *reader) stop(err error) {
	r.err = err
	r.fetch.dropAll()
	r.fetch.closeFile()
}
