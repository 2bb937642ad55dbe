package splitter

import (
	"fmt"
	"io"

	"github.com/sftpipe/sftpipe/internal/codec"
)

// freeExpansion is the size to which any file may expand, whatever Options.MaxExpansion says.
const freeExpansion = 64 << 20

// source is the caller's reader. It counts what was read, and remembers a failure, which other layers may disguise.
type source struct {
	r            io.Reader
	size         int64
	maxExpansion int64
	expanded     int64        // what the layers of compression have given, all together
	stopped      func() error // nil unless the caller gave a context
	failed       error
}

// failure is why nothing more may be read, of the source or of its copy in the spool.
func (s *source) failure() error {
	if s.failed == nil && s.stopped != nil {
		s.failed = s.stopped()
	}
	return s.failed
}

func (s *source) Read(p []byte) (int, error) {
	if err := s.failure(); err != nil {
		return 0, err
	}
	n, err := s.r.Read(p)
	s.size += int64(n)
	if err != io.EOF {
		s.failed = err
	}
	return n, err
}

// bound holds what a layer gives against the size of the source, so that layers within layers gain nothing.
func (s *source) bound(layer io.Reader, name string) io.Reader { return &bounded{s, layer, name} }

type bounded struct {
	source *source
	layer  io.Reader
	name   string
}

func (b *bounded) Read(p []byte) (int, error) {
	n, err := b.layer.Read(p)
	s := b.source
	s.expanded += int64(n)
	if s.exceedsLimit(s.expanded) {
		return 0, s.expansionError(b.name)
	}
	return n, err
}

// exceedsLimit reports whether what was read of the source may not expand to a size.
func (s *source) exceedsLimit(size int64) bool {
	return size > freeExpansion && size/s.maxExpansion > s.size
}

func (s *source) expansionError(layer string) error {
	return &codec.Error{Codec: layer, Reason: fmt.Sprintf(
		"the file expands beyond %d MiB and to more than %d times its size; raise maxExpansion if it is genuine", freeExpansion>>20, s.maxExpansion)}
}
