package sink

import (
	"bufio"
	"io"
	"slices"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/codec"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/remote"
)

// output is one file that is being written. Its bytes go to the server as they come or, where too many files are open
// for that, to the spool, from which they are sent when the file is closed.
type output struct {
	checkpoint.SinkFile

	meter *health.Meter
	// plain is set for a file that is neither compressed nor encrypted.
	plain   bool
	upload  *upload
	spooled spooled
	// listed says that the checkpoint names the file, so that it may exist on the server.
	listed bool
}

func (o *output) write(p []byte) error {
	if o.upload == nil {
		return o.spooled.write(p)
	}
	_, err := o.upload.top.Write(p)
	return err
}

// upload is an open file on the server, under its layers of buffering, compression and encryption.
type upload struct {
	file remote.Writer
	top  io.Writer
	// ends finish the layers, from the lowest up.
	ends []func() error
	size int64
}

// Write takes what the lowest layer gives.
func (u *upload) Write(p []byte) (int, error) {
	u.size += int64(len(p))
	return u.file.Write(p)
}

func (s *Sink) encrypts() bool { return !s.sealer.Recipients.Empty() || !s.sealer.Signers.Empty() }

func (s *Sink) compresses() bool {
	return s.cfg.Compression != "" && codec.Compression(s.cfg.Compression) != codec.None
}

// layer stacks the sink's layers on a new file.
func (s *Sink) layer(file remote.Writer, o *output) (*upload, error) {
	u := &upload{file: file}
	if u.top = u; o.plain {
		return u, nil
	}
	if s.encrypts() {
		message, err := s.sealer.Seal(u.top, codec.LayersOf(string(o.Name)).Armored)
		if err != nil {
			return nil, err
		}
		u.top, u.ends = message, append(u.ends, message.Close)
	}
	compressor, err := codec.Compress(u.top, codec.Compression(s.cfg.Compression))
	if err != nil {
		return nil, err
	}
	buffer := bufio.NewWriterSize(compressor, spoolBlock) // each write to a layer has a price
	u.top, u.ends = buffer, append(u.ends, compressor.Close, buffer.Flush)
	return u, nil
}

// close returns nil only if the server has the whole file.
func (u *upload) close() error {
	for _, end := range slices.Backward(u.ends) {
		if err := end(); err != nil {
			return err
		}
	}
	return u.file.Close()
}
