package sftp

import (
	"context"
	"encoding/binary"
	"io/fs"

	"github.com/sftpipe/sftpipe/internal/remote"
)

const (
	extensionFsync = "fsync@openssh.com"
	// maxBuffering is how many Writers of a connection may each keep a part-filled block, 8 MiB in all. Further ones
	// send what they are given at once.
	maxBuffering = 256
)

// Writer writes a file once, from start to end. It is for one goroutine. Its first error is final, and a write that
// the server refuses may be reported by a later call: only a Close that returns nil means that the file is whole.
type Writer struct {
	ctx  context.Context
	conn *Conn
	path string
	file *handle // nil once closed

	block  *block
	packet packet // a write request being filled, in block
	header int    // where its data begins
	offset int64  // where that goes in the file
	sent   []*call
	err    error
}

// Create opens a file for writing only, and makes or empties it. ctx governs the Writer until Close or Abort, one of
// which must be called. Create waits while [Conn.MaxOpenFiles] files are open.
func (c *Conn) Create(ctx context.Context, path string) (remote.Writer, error) {
	c.awaitClosed(ctx, path)
	file, err := c.open(ctx, path, c.files, newPacket(fxpOpen).string(path).uint32(openWrite|openCreate|openTruncate).uint32(0))
	if err != nil {
		return nil, remote.PathError("create", path, err)
	}
	return &Writer{ctx: ctx, conn: c, path: path, file: file}, nil
}

// Write implements io.Writer. It waits only while the connection has no room for another request.
func (w *Writer) Write(p []byte) (int, error) {
	written := 0
	for written < len(p) && w.err == nil {
		if w.block == nil {
			w.conn.buffering.Add(1)
			w.block = blocks.Get().(*block)
			w.packet = packet(w.block[:0]).begin(fxpWrite).string(w.file.id).offset(w.offset).uint32(0)
			w.header = len(w.packet)
		}
		n := min(len(p)-written, w.header+blockSize-len(w.packet))
		w.packet = append(w.packet, p[written:written+n]...)
		written += n
		if len(w.packet) == w.header+blockSize || w.conn.buffering.Load() > maxBuffering {
			w.send()
			w.collect(w.conn.maxRequests)
		}
	}
	return written, w.err
}

func (w *Writer) send() {
	n := len(w.packet) - w.header
	binary.BigEndian.PutUint32(w.packet[w.header-4:], uint32(n))
	w.sent = append(w.sent, w.conn.sendBlock(w.ctx, w.packet, w.block))
	w.offset += int64(n)
	w.block, w.packet = nil, nil
	w.conn.buffering.Add(-1)
}

// collect checks the answers that have come, and waits until no more than keep are outstanding.
func (w *Writer) collect(keep int) {
	for w.err == nil && len(w.sent) > 0 && (len(w.sent) > keep || w.sent[0].finished()) {
		w.err = remote.PathError("write", w.path, w.sent[0].status(w.ctx))
		w.sent = w.sent[1:]
	}
}

// Flush sends what is buffered and waits until the server has taken everything written so far.
func (w *Writer) Flush() error {
	if w.err == nil && w.block != nil {
		w.send()
	}
	w.collect(0)
	return w.err
}

// Close flushes, has the server sync the file to disk if it can and will, and closes the file.
func (w *Writer) Close() error {
	defer w.Abort()
	if err := w.Flush(); err != nil {
		return err
	}
	if w.conn.fsync.Load() {
		err := w.conn.send(w.ctx, newPacket(fxpExtended).string(extensionFsync).string(w.file.id)).status(w.ctx)
		if declined(err) {
			w.conn.fsync.Store(false)
		} else if err != nil {
			w.err = remote.PathError("sync", w.path, err)
			return w.err
		}
	}
	// In the background, so that the file is closed exactly once even if the context ends now.
	file, closed := w.file, make(chan error, 1)
	w.file = nil
	file.inBackground(func(ctx context.Context) { closed <- w.conn.send(ctx, file.packet(fxpClose)).status(ctx) })
	select {
	case err := <-closed:
		w.err = remote.PathError("close", w.path, err)
	case <-w.ctx.Done():
		w.err = remote.PathError("close", w.path, w.ctx.Err())
	}
	return w.err
}

// Abort gives the file up without waiting for the server. What was written stays there, for the caller to remove.
// After Close it does nothing.
func (w *Writer) Abort() {
	if w.block != nil {
		blocks.Put(w.block)
		w.conn.buffering.Add(-1)
	}
	if w.file != nil {
		w.file.drop()
	}
	w.file, w.block, w.packet, w.sent = nil, nil, nil, nil
	if w.err == nil {
		w.err = remote.PathError("write", w.path, fs.ErrClosed)
	}
}

// TryCreate implements [remote.Conn].
func (c *Conn) TryCreate(ctx context.Context, path string) (remote.Writer, error) {
	if c.files != nil && len(c.files) > 0 {
		return nil, remote.PathError("create", path, remote.ErrOpenLimit)
	}
	return c.Create(ctx, path)
}
