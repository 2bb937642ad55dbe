package sink

import (
	"fmt"
	"io"
	"os"
)

const spoolBlock = 32 << 10

// spool is one local file that holds the blocks of all spooled outputs. It is created when first needed, and has no
// name where the system allows that, so that a crash leaves nothing behind.
type spool struct {
	file   *os.File
	blocks int64
	free   []int64
}

// spooled is one output's bytes: whole blocks in the spool, and the rest in memory.
type spooled struct {
	spool  *spool
	blocks []int64
	rest   []byte
}

func (s *spooled) write(p []byte) error {
	for len(p) > 0 {
		n := min(len(p), spoolBlock-len(s.rest))
		if s.rest, p = append(s.rest, p[:n]...), p[n:]; len(s.rest) < spoolBlock {
			break
		}
		block, err := s.spool.store(s.rest)
		if err != nil {
			return fmt.Errorf("keep a file's bytes in the temporary directory (TMPDIR) while others are open: %w", err)
		}
		s.blocks, s.rest = append(s.blocks, block), s.rest[:0]
	}
	return nil
}

// Write implements io.Writer.
func (s *spooled) Write(p []byte) (int, error) {
	if err := s.write(p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// copyTo may run beside that of other outputs.
func (s *spooled) copyTo(w io.Writer) error {
	var buffer []byte
	if len(s.blocks) > 0 {
		buffer = make([]byte, spoolBlock)
	}
	for _, block := range s.blocks {
		if _, err := s.spool.file.ReadAt(buffer, block*spoolBlock); err != nil {
			return err
		}
		if _, err := w.Write(buffer); err != nil {
			return err
		}
	}
	_, err := w.Write(s.rest)
	return err
}

func (s *spooled) release() {
	s.spool.free = append(s.spool.free, s.blocks...)
	if s.blocks, s.rest = nil, nil; int64(len(s.spool.free)) == s.spool.blocks {
		s.spool.close()
	}
}

func (s *spool) store(data []byte) (block int64, err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "sftpipe-spool-"); err != nil {
			return 0, err
		}
		_ = os.Remove(s.file.Name()) // Windows refuses, and then close does it
	}
	if n := len(s.free); n > 0 {
		block, s.free = s.free[n-1], s.free[:n-1]
	} else {
		block = s.blocks
		s.blocks++
	}
	_, err = s.file.WriteAt(data, block*spoolBlock)
	return block, err
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
	*s = spool{}
}
