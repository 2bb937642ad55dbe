package format

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"

	"github.com/sftpipe/sftpipe/internal/spool"
)

// heldMemory is how many bytes of a file's held rows stay in memory.
const heldMemory = 32 << 10

// heldRows are the rows of a file whose columns are not yet known. Each is stored as its number of cells, its length and
// its bytes, without the line end.
type heldRows struct {
	spool  *spool.Spool
	writer *bufio.Writer
	count  int64
}

func newHeldRows() *heldRows {
	s := spool.New(heldMemory)
	return &heldRows{spool: s, writer: bufio.NewWriterSize(s, heldMemory/2)}
}

func (h *heldRows) add(row []byte, cells int) error {
	h.count++
	prefix := binary.AppendUvarint(h.writer.AvailableBuffer(), uint64(cells))
	_, _ = h.writer.Write(binary.AppendUvarint(prefix, uint64(len(row)))) // the next write returns the same error
	_, err := h.writer.Write(row)
	return err
}

// writeTo writes the rows, with empty cells for the columns that came after each.
func (h *heldRows) writeTo(dst io.Writer, columns int, separator, lineEnd []byte) error {
	if err := h.writer.Flush(); err != nil {
		return err
	}
	reader := bufio.NewReaderSize(h.spool.Reader(), heldMemory)
	var row []byte
	for range h.count {
		cells, err := binary.ReadUvarint(reader)
		if err != nil {
			return err
		}
		length, err := binary.ReadUvarint(reader)
		if err != nil {
			return err
		}
		row = slices.Grow(row[:0], int(length))[:length]
		if _, err := io.ReadFull(reader, row); err != nil {
			return err
		}
		for range columns - int(cells) {
			row = append(row, separator...)
		}
		row = append(row, lineEnd...)
		if _, err := dst.Write(row); err != nil {
			return err
		}
	}
	return nil
}

func (h *heldRows) close() { _ = h.spool.Close() } // nothing in it is needed any more
