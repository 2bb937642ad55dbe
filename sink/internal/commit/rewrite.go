package commit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/codec"
	"github.com/sftpipe/sftpipe/internal/spool"
)

// Rewrite puts a file on the server once more, with its marker, and returns its size there. It does not use the
// checkpoint. plain exempts the file from compression and encryption.
func Rewrite(ctx context.Context, o Options, info checkpoint.SinkFile, content *spool.Spool, plain bool) (size int64, err error) {
	conn, err := o.Server.Connect(ctx)
	if err != nil {
		return 0, err
	}
	s := server{ctx: ctx, conn: conn, lease: o.Lease, mode: o.Config.Chmod}
	errTaken := fmt.Errorf("%s is still on the server; take it away to have it written again", info.File.Final.Readable())
	if !info.Override && s.exists(info.File.Final) {
		return 0, errTaken
	}
	f := &File{Info: info, server: s}
	if !plain {
		f.compression = codec.Compression(o.Config.Compression)
		f.sealer = o.Sealer
	}
	if err := f.send(content.Reader()); err != nil {
		return 0, err
	}
	if info.File.Temp != "" {
		gone, err := s.rename(info.File, info.Override, false)
		if errors.Is(err, fs.ErrExist) {
			err = errTaken
		}
		if err != nil {
			return 0, errors.Join(err, s.remove(info.File.Temp))
		}
		if gone {
			return 0, &vanishedError{info.File.Temp}
		}
	}
	if info.Marker.Final != "" {
		err = s.createEmpty(info.Marker.Final, true)
	}
	return f.Info.Bytes, err
}

// send writes a whole file, and tries to leave no part of it after an error.
func (f *File) send(content io.Reader) error {
	if err := f.create(true); err != nil {
		return err
	}
	file := f.upload.file
	_, err := io.Copy(f.upload.top, content)
	if err == nil {
		err = f.close(true)
	}
	if err != nil {
		file.Abort()
		_ = f.server.remove(f.Info.File.WrittenAs()) // the first error says more
	}
	return err
}
