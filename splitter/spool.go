package splitter

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
)

// spoolMemory is how much of a file waits in memory. Most files are smaller, and never touch the disk.
const spoolMemory = 256 << 10

// spool keeps bytes that are needed twice or at random. On disk they are encrypted under a key that dies with it.
type spool struct {
	source   *source
	head     []byte   // the first spoolMemory bytes
	file     *os.File // the rest
	unlinked bool
	key      cipher.Block
	sealed   []byte
	size     int64
	failed   error // a fault of the disk, which other layers may disguise
}

// fillSpool reads the whole source, and takes PGP off it.
func (r *Reader) fillSpool() error {
	var content io.Reader = &r.source
	if r.layers.PGP {
		content = r.source.bound(r.splitter.pgp.Open(content), "PGP")
	}
	r.spool = &spool{source: &r.source}
	_, err := io.Copy(r.spool, content)
	return err
}

func (s *spool) Write(p []byte) (int, error) {
	n := min(len(p), spoolMemory-len(s.head))
	s.head = append(s.head, p[:n]...)
	s.size += int64(n)
	if n == len(p) {
		return n, nil
	}
	if s.file == nil {
		if err := s.create(); err != nil {
			return n, s.fail(err)
		}
	}
	s.sealed = append(s.sealed[:0], p[n:]...)
	s.crypt(s.sealed, s.size-spoolMemory)
	written, err := s.file.Write(s.sealed)
	s.size += int64(written)
	return n + written, s.fail(err)
}

func (s *spool) create() (err error) {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // it never fails
	if s.key, err = aes.NewCipher(key); err != nil {
		return err
	}
	if s.file, err = os.CreateTemp("", "sftpipe-spool-"); err != nil {
		return err
	}
	// Without a name it goes with the process, however that ends. Windows refuses this while the file is open.
	s.unlinked = os.Remove(s.file.Name()) == nil
	return nil
}

// crypt encrypts or decrypts, in place, bytes that lie at an offset in the file.
func (s *spool) crypt(p []byte, offset int64) {
	var counter, skipped [aes.BlockSize]byte
	binary.BigEndian.PutUint64(counter[8:], uint64(offset/aes.BlockSize))
	stream := cipher.NewCTR(s.key, counter[:])
	stream.XORKeyStream(skipped[:], skipped[:offset%aes.BlockSize])
	stream.XORKeyStream(p, p)
}

func (s *spool) ReadAt(p []byte, offset int64) (n int, err error) {
	if err := s.source.failure(); err != nil {
		return 0, err
	}
	if offset < 0 || offset >= s.size {
		return 0, io.EOF
	}
	if left := s.size - offset; int64(len(p)) > left {
		p, err = p[:left], io.EOF
	}
	if offset < spoolMemory {
		n = copy(p, s.head[offset:])
	}
	if rest, at := p[n:], offset+int64(n)-spoolMemory; len(rest) > 0 {
		if _, err := s.file.ReadAt(rest, at); err != nil {
			return n, s.fail(err)
		}
		s.crypt(rest, at)
	}
	return len(p), err
}

func (s *spool) fail(err error) error {
	if err == nil {
		return nil
	}
	s.failed = fmt.Errorf("keeping a temporary copy (TMPDIR sets where): %w", err)
	return s.failed
}

func (s *spool) Close() error {
	if s.file == nil {
		return nil
	}
	err := s.file.Close()
	if !s.unlinked {
		err = errors.Join(err, os.Remove(s.file.Name()))
	}
	return err
}
