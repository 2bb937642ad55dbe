package xlsx

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"

	"github.com/sftpipe/sftpipe/internal/spool"
	"github.com/sftpipe/sftpipe/splitter/internal/table"
)

// rowStore keeps the rows of a sheet on disk. They are all added, and then read in order.
type rowStore struct {
	spool  *spool.Spool
	writer *bufio.Writer
	reader *bufio.Reader
	block  []byte

	// count is the number of rows, last the number of the last, and width the columns up to the rightmost value.
	count, last int64
	width       int
}

func newRowStore() *rowStore {
	s := &rowStore{spool: spool.New(spoolMemory)}
	s.writer = bufio.NewWriterSize(s.spool, bufferSize)
	return s
}

// add stores a row as its size, its number, its flaw, its cells and their text.
func (s *rowStore) add(row *sparseRow) error {
	s.count++
	s.last = row.number
	b := binary.AppendUvarint(s.block[:0], uint64(row.number))
	b = binary.AppendUvarint(b, uint64(len(row.flaw)))
	b = append(b, row.flaw...)
	b = binary.AppendUvarint(b, uint64(len(row.cells)))
	for _, cell := range row.cells {
		s.width = max(s.width, cell.column+1)
		b = binary.AppendUvarint(b, uint64(cell.column))
		b = binary.AppendUvarint(b, uint64(cell.size))
		b = binary.AppendUvarint(b, uint64(cell.valueType))
	}
	s.block = b
	// The writer keeps its first error.
	_, _ = s.writer.Write(binary.AppendUvarint(s.writer.AvailableBuffer(), uint64(len(b)+len(row.text))))
	_, _ = s.writer.Write(b)
	_, err := s.writer.Write(row.text)
	return err
}

// rewind ends the adding and goes to the first row.
func (s *rowStore) rewind() error {
	err := s.writer.Flush()
	s.reader = bufio.NewReaderSize(s.spool.Reader(), bufferSize)
	return err
}

// next fills row, which is valid until the next call. It returns io.EOF after the last.
func (s *rowStore) next(row *sparseRow) error {
	size, err := binary.ReadUvarint(s.reader)
	if err != nil {
		return err
	}
	s.block = slices.Grow(s.block[:0], int(size))[:size]
	if _, err := io.ReadFull(s.reader, s.block); err != nil {
		return err
	}
	rest := s.block
	number := func() uint64 {
		value, n := binary.Uvarint(rest)
		rest = rest[n:]
		return value
	}
	row.number = int64(number())
	flawSize := number()
	row.flaw = string(rest[:flawSize])
	rest = rest[flawSize:]
	row.cells = row.cells[:0]
	for range number() {
		row.cells = append(row.cells, sparseCell{column: int(number()), size: int(number()), valueType: table.Type(number())})
	}
	row.text = rest
	return nil
}
