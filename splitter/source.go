package splitter

import (
	"fmt"
	"io"

	"github.com/sftpipe/sftpipe/internal/codec"
)

// A file may expand to freeExpansion bytes, and beyond that to maxExpansion times the bytes read of it.
const (
	freeExpansion = 64 << 20
	maxExpansion  = 1000
)

// source is the caller's reader. It counts what was read, and remembers a failure, which other layers may disguise.
type source struct {
	r        io.Reader
	size     int64
	expanded int64        // what the layers of compression have given, all together
	stopped  func() error // nil unless the caller gave a context
	failed   error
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
	if s.expanded += int64(n); s.expanded > freeExpansion && s.expanded/maxExpansion > s.size {
		return 0, &codec.Error{Codec: b.name,
			Reason: fmt.Sprintf("the file expands more than the limit of 1,000 times beyond its first %d MiB", freeExpansion>>20)}
	}
	return n, err
}
