package sftp

import (
	"context"
	"io"
	"io/fs"
	"sync"
	"time"

	"github.com/sftpipe/sftpipe/internal/remote"
)

// Reader reads one version of a file. Close may be called while Read is blocked.
type Reader struct {
	cancel  context.CancelFunc
	started chan struct{} // closed once the goroutine that Open began has left the fetch to Read

	mu    sync.Mutex // guards the rest
	fetch fetch
	pos   int64
	err   error
}

// Open returns a Reader that yields exactly size bytes: the version of the file that has this size and modTime, as
// List or Stat gave them. If the file is another version, Read returns [remote.ErrChanged] in place of its first bytes or,
// for a change made while it is read, of its last ones. ctx governs the Reader until it is closed, as it must be.
//
// Open does not wait for the server, so a missing or forbidden file is reported by the first Read. It begins fetching
// at once: all of a file of up to 2 MiB, which is then closed at the server, and 256 KiB of a longer one. Both are less
// while the process has many long files open.
//
// Where [Conn.MaxOpenFiles] is 1, nothing is fetched before the first Read. That waits for the one open file and keeps
// it until the end or Close, so files may be opened ahead in any number and order, but are read one after the other.
func (c *Conn) Open(ctx context.Context, path string, size int64, modTime time.Time) (remote.Reader, error) {
	if size < 0 {
		return nil, remote.PathError("open", path, fs.ErrInvalid)
	}
	if err := c.Err(); err != nil {
		return nil, remote.PathError("open", path, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	r := &Reader{cancel: cancel, started: make(chan struct{})}
	r.fetch = fetch{ctx: ctx, conn: c, path: path, size: size, modTime: modTime, readSize: int(c.readSize.Load())}
	if size > headStart {
		longFiles.Add(1)
		context.AfterFunc(ctx, func() { longFiles.Add(-1) })
	}
	if c.files != nil {
		close(r.started)
		return r, nil
	}
	go func() {
		defer close(r.started)
		if err := r.fetch.begin(0); err != nil {
			r.stop(err)
		}
	}()
	return r, nil
}

// Read implements io.Reader. The end of the file is a bare io.EOF, and any other error is final.
func (r *Reader) Read(p []byte) (int, error) {
	<-r.started
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err != nil {
		return 0, r.err
	}
	data, err := r.fetch.at(r.pos)
	if err != nil {
		r.stop(err)
		return 0, r.err
	}
	if len(data) == 0 {
		return 0, io.EOF
	}
	n := copy(p, data)
	r.pos += int64(n)
	return n, nil
}

// Seek implements io.Seeker, and costs nothing until the next Read. Going back after the end opens the file again.
func (r *Reader) Seek(offset int64, whence int) (int64, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch whence {
	case io.SeekStart:
	case io.SeekCurrent:
		offset += r.pos
	case io.SeekEnd:
		offset += r.fetch.size
	default:
		offset = -1
	}
	if offset < 0 {
		return r.pos, remote.PathError("seek", r.fetch.path, fs.ErrInvalid)
	}
	r.pos = offset
	return offset, nil
}

// Close frees the Reader without waiting for the server. It returns nil, and may be called again.
func (r *Reader) Close() error {
	r.cancel()
	<-r.started
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stop(fs.ErrClosed)
	return nil
}

func (r *Reader) stop(err error) {
	r.err = remote.PathError("read", r.fetch.path, err)
	r.fetch.discard(len(r.fetch.pieces))
	r.fetch.closeFile()
}

// End implements [remote.Reader].
func (r *Reader) End() remote.End {
	return remote.End{Size: r.fetch.size, Stat: &remote.Entry{Size: r.fetch.size, ModTime: r.fetch.modTime}}
}
