package splitter

import (
	"io"
	"sync"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

var chunkPool = sync.Pool{New: func() any { return new([]byte) }}

// chunker cuts a file into pieces of one size. It reads one byte ahead, to know the last piece when it gives it.
type chunker struct {
	r      io.Reader
	size   int
	buffer *[]byte
	ahead  bool  // the buffer's last byte belongs to the next piece
	err    error // what came with that byte
	last   bool
}

func newChunker(r io.Reader, size int) *chunker {
	buffer := chunkPool.Get().(*[]byte)
	if cap(*buffer) <= size {
		*buffer = make([]byte, size+1)
	}
	return &chunker{r: r, size: size, buffer: buffer}
}

func (c *chunker) Next() (record.Record, error) {
	if c.last {
		return record.Record{}, io.EOF
	}
	buf, n := (*c.buffer)[:c.size+1], 0
	if c.ahead {
		buf[0], n = buf[c.size], 1
	}
	if c.err == nil {
		var got int
		got, c.err = fill(c.r, buf[n:])
		n += got
	}
	c.ahead = n > c.size
	if !c.ahead && c.err != io.EOF {
		return record.Record{}, c.err
	}
	c.last = !c.ahead
	n = min(n, c.size)
	return record.Record{Payload: buf[:n:n]}, nil
}

func (c *chunker) Close() { chunkPool.Put(c.buffer) }
