package codec

import (
	"bufio"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	// maxWindow is the memory that a zstd file may ask for. Levels up to 19 need 8 MiB.
	maxWindow = 64 << 20
	// writeWindow is small because a sink may have hundreds of files open.
	writeWindow = 256 << 10
	readBuffer  = 32 << 10
)

// Compress returns a writer that compresses into w. Closing it ends the stream and leaves w open.
// It starts no goroutine, so it may be dropped without being closed.
func Compress(w io.Writer, c Compression) (io.WriteCloser, error) {
	switch c {
	case None, "":
		return unclosed{w}, nil
	case Gzip:
		return gzip.NewWriter(w), nil
	case Zstd:
		return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(writeWindow),
			zstd.WithLowerEncoderMem(true), zstd.WithZeroFrames(true))
	}
	return nil, fmt.Errorf("cannot write compression %q: use gzip, zstd or none", c)
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }

// Decompress returns a reader of what the Gzip, Zstd or Bzip2 stream r holds. Streams that were joined are read as one.
// It starts no goroutine and needs no closing.
func Decompress(r io.Reader, c Compression) io.Reader {
	return &decompressor{source: source{r: r}, compression: c}
}

type decompressor struct {
	source      source
	compression Compression
	content     io.Reader
	err         error
}

func (d *decompressor) Read(p []byte) (int, error) {
	if d.content == nil && d.err == nil {
		var err error
		d.content, err = d.open()
		d.err = d.explain(err)
	}
	if d.err != nil {
		return 0, d.err
	}
	n, err := d.content.Read(p)
	d.err = d.explain(err)
	return n, d.err
}

func (d *decompressor) open() (io.Reader, error) {
	in := bufio.NewReaderSize(&d.source, readBuffer)
	switch d.compression {
	case Gzip:
		return newGzipReader(in)
	case Bzip2:
		return bzip2.NewReader(in), nil
	case Zstd:
		return zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxWindow))
	}
	return nil, errors.ErrUnsupported
}

func (d *decompressor) explain(err error) error {
	if err == nil {
		return nil
	}
	fault := &Error{Codec: string(d.compression)}
	switch {
	case d.source.failed != nil:
		return d.source.failed
	case err == io.EOF && d.source.size > 0:
		return io.EOF
	case err == io.EOF, errors.Is(err, io.ErrUnexpectedEOF):
		fault.Reason = "the file is cut off"
		fault.CutOff = true
	case errors.Is(err, gzip.ErrHeader), errors.Is(err, zstd.ErrMagicMismatch), errors.Is(err, bzip2.StructuralError("bad magic value")):
		fault.Reason = "the file is not in this format, or has other bytes after it; set compression if its name misleads"
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		fault.Reason = fmt.Sprintf("the file needs a window above the limit of %d MiB; compress it without --long or --ultra", maxWindow>>20)
	default:
		fault.Reason = "the file is damaged: " + err.Error()
	}
	return fault
}

// gzipReader reads gzip streams one after another, and allows the zeros with which tapes and mainframes fill a last block.
type gzipReader struct {
	in     *bufio.Reader
	stream *gzip.Reader
}

func newGzipReader(in *bufio.Reader) (io.Reader, error) {
	stream, err := gzip.NewReader(in)
	if err != nil {
		return nil, err
	}
	stream.Multistream(false)
	return &gzipReader{in: in, stream: stream}, nil
}

func (g *gzipReader) Read(p []byte) (int, error) {
	n, err := g.stream.Read(p)
	if err == io.EOF {
		err = g.nextStream()
	}
	return n, err
}

// nextStream returns io.EOF if nothing but zeros is left.
func (g *gzipReader) nextStream() error {
	for {
		b, err := g.in.ReadByte()
		if err != nil {
			return err
		}
		if b != 0 {
			break
		}
	}
	_ = g.in.UnreadByte() // it cannot fail after ReadByte
	err := g.stream.Reset(g.in)
	g.stream.Multistream(false)
	return err
}
