// Package spool keeps bytes that are needed twice, later or at random offsets.
//
// The first bytes stay in memory and the rest go to a temporary file. That file is encrypted with a key that exists only
// in memory, so nothing readable is left on disk, however the process ends.
package spool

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

// Spool is written from start to end, and read at any offset. ReadAt calls may run concurrently, but not with Write.
type Spool struct {
	memory   int
	head     []byte   // the first bytes, up to memory
	file     *os.File // the rest, or nil
	unlinked bool
	key      cipher.Block
	scratch  []byte
	size     int64
}

// Error is a failure of the local disk, as opposed to a fault in the data.
type Error struct{ Err error }

func (e *Error) Error() string {
	return fmt.Sprintf("keeping a temporary copy (TMPDIR sets where): %v", e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// New returns a Spool that keeps up to memory bytes before it uses the disk.
func New(memory int) *Spool { return &Spool{memory: memory} }

// Size is the number of bytes written.
func (s *Spool) Size() int64 { return s.size }

// Reader returns a reader of all that has been written so far.
func (s *Spool) Reader() *io.SectionReader { return io.NewSectionReader(s, 0, s.size) }

// Write appends p. It fails only with an *Error.
func (s *Spool) Write(p []byte) (int, error) {
	n := min(len(p), s.memory-len(s.head))
	s.head = append(s.head, p[:n]...)
	s.size += int64(n)
	if n == len(p) {
		return n, nil
	}
	written, err := s.writeFile(p[n:])
	s.size += int64(written)
	if err != nil {
		return n + written, &Error{err}
	}
	return len(p), nil
}

func (s *Spool) writeFile(p []byte) (int, error) {
	if s.file == nil {
		if err := s.create(); err != nil {
			return 0, err
		}
	}
	s.scratch = append(s.scratch[:0], p...)
	s.crypt(s.scratch, s.size-int64(s.memory))
	return s.file.Write(s.scratch)
}

func (s *Spool) create() (err error) {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // it never fails
	if s.key, err = aes.NewCipher(key); err != nil {
		return err
	}
	if s.file, err = os.CreateTemp("", "sftpipe-spool-"); err != nil {
		return err
	}
	// A file without a name is freed when the process ends. Windows refuses to remove an open file.
	s.unlinked = os.Remove(s.file.Name()) == nil
	return nil
}

// crypt encrypts or decrypts, in place, bytes that lie at an offset in the file.
func (s *Spool) crypt(p []byte, offset int64) {
	var counter, skipped [aes.BlockSize]byte
	binary.BigEndian.PutUint64(counter[8:], uint64(offset/aes.BlockSize))
	stream := cipher.NewCTR(s.key, counter[:])
	stream.XORKeyStream(skipped[:], skipped[:offset%aes.BlockSize])
	stream.XORKeyStream(p, p)
}

// ReadAt implements io.ReaderAt. It fails only with io.EOF or an *Error.
func (s *Spool) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < 0 || offset >= s.size {
		return 0, io.EOF
	}
	if left := s.size - offset; int64(len(p)) > left {
		p, err = p[:left], io.EOF
	}
	if offset < int64(s.memory) {
		n = copy(p, s.head[offset:])
	}
	if rest := p[n:]; len(rest) > 0 {
		at := offset + int64(n) - int64(s.memory)
		if _, err := s.file.ReadAt(rest, at); err != nil {
			return n, &Error{err}
		}
		s.crypt(rest, at)
	}
	return len(p), err
}

// Close removes the temporary file.
func (s *Spool) Close() error {
	if s.file == nil {
		return nil
	}
	err := s.file.Close()
	if !s.unlinked {
		err = errors.Join(err, os.Remove(s.file.Name()))
	}
	return err
}
