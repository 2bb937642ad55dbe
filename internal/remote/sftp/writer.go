package sftp

import (
	"context"
	"io/fs"
	"os"

	"github.com/pkg/sftp"

	"github.com/sftpipe/sftpipe/internal/remote"
)

// maxWrites is how many writes of one file are in flight, which fills the window of an SSH channel.
const maxWrites = maxWindow / blockSize

// writer implements remote.Writer.
type writer struct {
	ctx  context.Context
	conn *Conn
	path string
	file *handle // nil once closed

	block  *[blockSize]byte // nil while nothing is buffered
	filled int
	offset int64 // of the block in the file
	sent   []*call
	err    error
}

// Create implements remote.Conn.
func (c *Conn) Create(ctx context.Context, name string) (remote.Writer, error) {
	return c.create(ctx, name, &claim{})
}

// TryCreate implements remote.Conn.
func (c *Conn) TryCreate(ctx context.Context, name string) (remote.Writer, error) {
	return c.create(ctx, name, &claim{noWait: true})
}

func (c *Conn) create(ctx context.Context, name string, w *claim) (remote.Writer, error) {
	// The library's Create opens for reading too, which servers on object stores refuse.
	file, err := c.openFile(ctx, name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, w, func() {})
	if err != nil {
		return nil, remote.PathError("create", name, err)
	}
	return &writer{ctx: ctx, conn: c, path: name, file: file}, nil
}

// Write waits only while there is no room for another request.
func (w *writer) Write(p []byte) (int, error) {
	written := 0
	for written < len(p) && w.err == nil {
		if w.block == nil {
			w.block = blocks.Get().(*[blockSize]byte)
		}
		n := copy(w.block[w.filled:], p[written:])
		w.filled += n
		written += n
		if w.filled == blockSize {
			w.send()
			w.collect(maxWrites)
		}
	}
	return written, w.err
}

func (w *writer) send() {
	block := w.block
	data := block[:w.filled]
	offset := w.offset
	w.sent = append(w.sent, w.file.start(w.ctx, func(file *sftp.File) error {
		defer blocks.Put(block)
		_, err := file.WriteAt(data, offset)
		return err
	}))
	w.offset += int64(len(data))
	w.block = nil
	w.filled = 0
}

// collect checks the answers that have come, and waits until no more than keep are outstanding.
func (w *writer) collect(keep int) {
	for w.err == nil && len(w.sent) > 0 && (len(w.sent) > keep || isClosed(w.sent[0].done)) {
		w.err = remote.PathError("write", w.path, w.sent[0].wait(w.ctx))
		w.sent = w.sent[1:]
	}
}

func (w *writer) Flush() error {
	if w.err == nil && w.block != nil {
		w.send()
	}
	w.collect(0)
	return w.err
}

func (w *writer) Close() error {
	defer w.Abort()
	if err := w.Flush(); err != nil {
		return err
	}
	w.err = remote.PathError("sync", w.path, w.sync())
	if w.err != nil {
		return w.err
	}
	closed := w.file.close()
	w.file = nil
	w.err = remote.PathError("close", w.path, closed.wait(w.ctx))
	return w.err
}

// sync has the server sync the file, if it offers that and has not refused it before.
func (w *writer) sync() error {
	if w.conn.syncRefused.Load() {
		return nil
	}
	err := w.file.start(w.ctx, (*sftp.File).Sync).wait(w.ctx)
	if isForbidden(err) {
		w.conn.syncRefused.Store(true)
		return nil
	}
	return err
}

func (w *writer) Abort() {
	if w.file != nil {
		w.file.close()
		w.file = nil
	}
	w.block = nil
	if w.err == nil {
		w.err = remote.PathError("write", w.path, fs.ErrClosed)
	}
}
