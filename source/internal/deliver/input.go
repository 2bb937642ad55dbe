package deliver

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/spool"
	"github.com/sftpipe/sftpipe/source/internal/state"
	"github.com/sftpipe/sftpipe/splitter"
)

// spoolMemory is how much of a spooled file stays off the disk.
const spoolMemory = 1 << 20

// input is a remote file as the splitter reads it. It counts and digests the bytes, and enforces maxFileSize on them,
// since the listed size may be wrong.
type input struct {
	name  string
	limit int64 // 0 for none
	file  remote.Reader
	spool *spool.Spool  // nil unless the file is kept for a second reading
	from  io.ReadSeeker // the file or the spool
	meter *health.Meter
	sum   string // the SHA-256 of a kept file, in hexadecimal

	start, offset int64 // digest covers the bytes between them
	digest        xxhash.Digest
	whole         *checkpoint.Content // of a kept file
	// end is nil until the file has been read to its end. failed says that reading it has not worked.
	end    *remote.End
	failed bool
}

// openInput starts fetching a file. With anyTime, its modification time is not compared.
func openInput(ctx context.Context, conn remote.Conn, where string, file checkpoint.Seen, limit int64, anyTime bool) (*input, error) {
	if limit > 0 && file.Size > limit {
		return nil, &splitter.Error{File: string(file.Path), Reason: fmt.Sprintf("its %d bytes are more than maxFileSize, %d", file.Size, limit)}
	}
	modified := time.Unix(file.Modified, 0)
	if anyTime {
		modified = time.Time{}
	}
	reader, err := conn.Open(ctx, where, file.Size, modified)
	if err != nil {
		return nil, err
	}
	in := &input{name: string(file.Path), limit: limit, file: reader, from: reader}
	in.digest.Reset()
	return in, nil
}

func (in *input) Read(p []byte) (int, error) {
	n, err := in.from.Read(p)
	_, _ = in.digest.Write(p[:n]) // it never fails
	in.offset += int64(n)
	in.meter.Bytes.Store(in.offset)
	switch {
	case in.limit > 0 && in.offset > in.limit:
		return 0, &splitter.Error{File: in.name, Reason: fmt.Sprintf("it has more bytes than maxFileSize, %d", in.limit)}
	case err == io.EOF && in.end == nil:
		in.end = new(in.file.End())
	case err != nil && err != io.EOF && in.from == in.file:
		in.failed = true
	}
	return n, err
}

func (in *input) Seek(offset int64, whence int) (int64, error) {
	at, err := in.from.Seek(offset, whence)
	in.failed = in.failed || err != nil
	in.start = at
	in.offset = at
	in.digest.Reset()
	return at, err
}

// keep fetches all of a file that has not been read yet, so that it can be read again without asking the server.
// A mailbox gives a file out only once.
func (in *input) keep() error {
	if in.spool != nil {
		return nil
	}
	in.spool = spool.New(spoolMemory)
	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(in.spool, hash), in); err != nil {
		return in.classify(err)
	}
	in.sum = hex.EncodeToString(hash.Sum(nil))
	in.whole = &checkpoint.Content{To: in.offset, Digest: in.digest.Sum64()}
	in.from = in.spool.Reader()
	return in.rewind()
}

func (in *input) rewind() error {
	_, err := in.Seek(0, io.SeekStart)
	return err
}

// beginsWith reports whether a kept file begins with all that was read of another.
func (in *input) beginsWith(c *checkpoint.Content) (bool, error) {
	if c == nil || c.From != 0 {
		return false, nil
	}
	digest := xxhash.New()
	_, err := io.Copy(digest, io.LimitReader(in.spool.Reader(), c.To))
	return digest.Sum64() == c.Digest, in.classify(err)
}

// canReadAgain is false for a file that was gone, or could not be looked at, once it had been read to its end.
func (in *input) canReadAgain() bool { return in.end == nil || in.end.Stat != nil }

// describe writes into an entry what has been learnt of its file.
func (in *input) describe(e *checkpoint.File, trustTime bool) {
	if !in.canReadAgain() {
		return
	}
	if in.whole != nil {
		e.Content = in.whole
	} else if in.offset > 0 || in.end != nil {
		e.Content = &checkpoint.Content{From: in.start, To: in.offset, Digest: in.digest.Sum64()}
	}
	if in.end != nil {
		e.Stat = new(state.VersionOf(*in.end.Stat))
		if !trustTime {
			e.Stat.Modified = e.Modified // so that the file is not disposed of on the word of a stat alone
		}
	}
}

// close may be called on nil, and again.
func (in *input) close() {
	if in == nil {
		return
	}
	_ = in.file.Close() // nothing was written
	if in.spool != nil {
		_ = in.spool.Close()
	}
}

// localError is a failure of this machine, such as of its folder for temporary files.
type localError struct{ cause error }

func (e *localError) Error() string { return e.cause.Error() }

// classify keeps a missing local folder from being taken for a missing remote file.
func (in *input) classify(err error) error {
	if _, inContent := errors.AsType[*splitter.Error](err); err == nil || err == io.EOF || inContent || in.failed {
		return err
	}
	return &localError{err}
}
