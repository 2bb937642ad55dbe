package embedded

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/broker"
)

// ConvertSnapshot rewrites a stream's snapshot for a server before NATS 2.15, which cannot read the present format.
// The earlier format is an archive of the stream's folder, so a server inside this process unpacks it in a temporary one.
// Closing the result removes that folder.
func ConvertSnapshot(ctx context.Context, info *jetstream.StreamInfo, snapshot io.Reader) (io.ReadCloser, error) {
	dir, err := os.MkdirTemp("", "sftpipe-")
	if err != nil {
		return nil, err
	}
	if err := unpack(ctx, dir, info, snapshot); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	r, w := io.Pipe()
	c := &converted{PipeReader: r, dir: dir, written: make(chan struct{})}
	go func() {
		defer close(c.written)
		w.CloseWithError(archive(w, os.DirFS(filepath.Join(dir, "jetstream", "$G", "streams", info.Config.Name))))
	}()
	return c, nil
}

type converted struct {
	*io.PipeReader
	dir     string
	written chan struct{}
}

func (c *converted) Close() error {
	err := c.PipeReader.Close()
	<-c.written
	return errors.Join(err, os.RemoveAll(c.dir))
}

func unpack(ctx context.Context, dir string, info *jetstream.StreamInfo, snapshot io.Reader) error {
	b, err := Connect(ctx, Options{DataDir: dir, Listen: "127.0.0.1:0", Guest: true}, broker.Options{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	defer b.Close()
	_, err = b.RestoreStream(ctx, info, snapshot)
	return err
}

// archive writes just the files, since the server refuses an entry for a folder. It leaves out the index, whose format
// changes between versions and which the server rebuilds.
func archive(w io.Writer, folder fs.FS) error {
	compressed := s2.NewWriter(w)
	files := tar.NewWriter(compressed)
	err := fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == "index.db" {
			return err
		}
		content, err := fs.ReadFile(folder, name) // a block of messages, of a few MiB
		if err != nil {
			return err
		}
		if err := files.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(content))}); err != nil {
			return err
		}
		_, err = files.Write(content)
		return err
	})
	return errors.Join(err, files.Close(), compressed.Close())
}
