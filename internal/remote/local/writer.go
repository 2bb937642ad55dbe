package local

import (
	"bufio"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/sftpipe/sftpipe/internal/remote"
)

const writeBufferSize = 32 << 10

// writer implements remote.Writer.
type writer struct {
	ctx      context.Context
	conn     *Conn
	name     string
	file     *os.File
	buffered *bufio.Writer
	err      error
}

// Create implements remote.Conn. It never waits.
func (c *Conn) Create(ctx context.Context, name string) (remote.Writer, error) {
	var file *os.File
	err := c.do(ctx, "create", name, func(path string) (err error) {
		file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_NONBLOCK, 0o666)
		return err
	})
	if err != nil {
		return nil, err
	}
	return &writer{ctx: ctx, conn: c, name: name, file: file, buffered: bufio.NewWriterSize(file, writeBufferSize)}, nil
}

// TryCreate implements remote.Conn.
func (c *Conn) TryCreate(ctx context.Context, name string) (remote.Writer, error) {
	return c.Create(ctx, name)
}

func (w *writer) Write(p []byte) (int, error) {
	if w.err == nil && len(p) <= w.buffered.Available() {
		return w.buffered.Write(p)
	}
	var n int
	err := w.do("write", func(string) (err error) {
		n, err = w.buffered.Write(p)
		return err
	})
	return n, err
}

func (w *writer) Flush() error {
	return w.do("write", func(string) error { return w.buffered.Flush() })
}

func (w *writer) Close() error {
	defer w.Abort()
	if err := w.Flush(); err != nil {
		return err
	}
	return w.do("sync", func(path string) error {
		if err := w.file.Sync(); err != nil {
			return err
		}
		if err := w.file.Close(); err != nil {
			return err
		}
		return syncFolder(filepath.Dir(path))
	})
}

func (w *writer) Abort() {
	_ = w.file.Close() // it may be closed already
	if w.err == nil {
		w.err = remote.PathError("write", w.name, fs.ErrClosed)
	}
}

// do runs a step unless an earlier one has failed.
func (w *writer) do(op string, step func(path string) error) error {
	if w.err == nil {
		w.err = w.conn.do(w.ctx, op, w.name, step)
	}
	return w.err
}
