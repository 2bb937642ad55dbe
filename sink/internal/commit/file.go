package commit

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/codec"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/spool"
)

// bufferSize is how much of a file is kept in memory. One that is no larger costs its writer no request.
const bufferSize = 32 << 10

// File is a file that is being written. It belongs to the caller of Open until it is committed or discarded.
//
// Its bytes go to the server as they come or, where too many files are open for that, to a spool, from which they are
// sent when it is committed.
type File struct {
	// Info is the file's record. The caller keeps its counts up to date, apart from Bytes.
	Info checkpoint.SinkFile
	// Content takes the file's bytes, before compression and encryption.
	Content io.Writer

	server      server
	compression codec.Compression
	sealer      codec.Sealer
	opened      time.Time
	meter       *health.Meter

	written int64
	buffer  []byte
	upload  *upload // nil unless the file is open on the server
	spooled bool    // the file is not to be opened on the server before it is committed
	spool   *spool.Spool
	// listed says that the checkpoint names the file as open, so that it may exist on the server.
	listed bool
	// whole says that the server has all of the file, and that it is ready to be sealed.
	whole bool
}

// content is a File's io.Writer.
type content struct {
	file        *File
	startUpload func(*File) error
}

func (c *content) Write(p []byte) (int, error) {
	f := c.file
	f.written += int64(len(p))
	if len(f.buffer)+len(p) <= bufferSize {
		f.buffer = append(f.buffer, p...)
		return len(p), nil
	}
	f.showProgress()
	if f.upload == nil && !f.spooled {
		if err := c.startUpload(f); err != nil {
			return 0, err
		}
	}
	if err := f.drain(); err != nil {
		return 0, err
	}
	if len(p) > bufferSize {
		return f.destination().Write(p)
	}
	f.buffer = append(f.buffer, p...)
	return len(p), nil
}

func (f *File) showProgress() {
	f.meter.Records.Store(f.Info.Events)
	f.meter.Bytes.Store(f.written)
}

func (f *File) destination() io.Writer {
	if f.upload != nil {
		return f.upload.top
	}
	if f.spool == nil {
		f.spool = spool.New(0)
	}
	return f.spool
}

// drain empties the buffer.
func (f *File) drain() error {
	_, err := f.destination().Write(f.buffer)
	f.buffer = f.buffer[:0]
	return err
}

// flush waits until the server has taken what the file's layers have let through.
func (f *File) flush() error {
	if err := f.drain(); err != nil {
		return err
	}
	f.Info.Bytes = f.upload.size
	return errors.Join(f.upload.file.Flush(), f.server.conn.Err())
}

// create opens the file on the server. Unless it may wait for another file to be closed, it can fail with
// remote.ErrOpenLimit.
func (f *File) create(wait bool) error {
	file, err := f.server.create(f.Info.File.WrittenAs(), wait)
	if err != nil {
		return err
	}
	f.upload, err = newUpload(file, f.compression, f.sealer, codec.LayersOf(string(f.Info.Name)).Armored)
	if err != nil {
		file.Abort()
	}
	return err
}

// close sends the rest of the file. It returns nil only if the server has all of it.
func (f *File) close(wait bool) error {
	if f.upload == nil {
		if err := f.create(wait); err != nil {
			return err
		}
	}
	if f.spool != nil {
		if _, err := io.Copy(f.upload.top, f.spool.Reader()); err != nil {
			return err
		}
	}
	if err := f.drain(); err != nil {
		return err
	}
	for _, layer := range slices.Backward(f.upload.layers) {
		if err := layer.Close(); err != nil {
			return err
		}
	}
	if err := f.server.close(f.upload.file, f.Info.File.WrittenAs()); err != nil {
		return err
	}
	f.Info.Bytes = f.upload.size
	f.upload = nil
	return nil
}

// release frees what the file holds, and leaves on the server whatever is there.
func (f *File) release() {
	if f.upload != nil {
		f.upload.file.Abort()
	}
	if f.spool != nil {
		_ = f.spool.Close() // nothing in it is needed any more
	}
	f.upload, f.spool, f.buffer = nil, nil, nil
	f.meter.Close()
}

// removeUnsealed tries to remove a file that is still listed as open. It fails only if the server does not answer.
func (f *File) removeUnsealed(ctx context.Context) error {
	// A successor uses the same final name.
	if !f.listed || f.Info.File.Temp == "" && f.server.lease.Check() != nil {
		return nil
	}
	for _, name := range unsealedPaths(f.Info) {
		err := f.server.conn.Remove(ctx, string(name))
		if errors.Is(err, remote.ErrConnection) || ctx.Err() != nil {
			return err
		}
	}
	return nil
}

// upload is an open file on the server, under its layers of compression and encryption.
type upload struct {
	file remote.Writer
	size int64
	// layers are in order from the file upwards, and top is the last of them.
	layers []io.Closer
	top    io.Writer
}

func compresses(c codec.Compression) bool { return c != "" && c != codec.None }

func seals(s codec.Sealer) bool { return !s.Recipients.Empty() || !s.Signers.Empty() }

func layered(c codec.Compression, s codec.Sealer) bool { return compresses(c) || seals(s) }

func newUpload(file remote.Writer, compression codec.Compression, sealer codec.Sealer, armored bool) (*upload, error) {
	u := &upload{file: file}
	u.top = u
	if seals(sealer) {
		message, err := sealer.Seal(u.top, armored)
		if err != nil {
			return nil, err
		}
		u.top = message
		u.layers = append(u.layers, message)
	}
	if compresses(compression) {
		compressor, err := codec.Compress(u.top, compression)
		if err != nil {
			return nil, err
		}
		u.top = compressor
		u.layers = append(u.layers, compressor)
	}
	return u, nil
}

// Write takes what the lowest layer gives.
func (u *upload) Write(p []byte) (int, error) {
	u.size += int64(len(p))
	return u.file.Write(p)
}
