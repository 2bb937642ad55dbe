package xlsx

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/sftpipe/sftpipe/internal/spool"
)

const (
	// spoolMemory is how much of each temporary file is kept in memory. Small workbooks never touch the disk.
	spoolMemory = 256 << 10
	bufferSize  = 31 << 10
	// A pagedFile caches up to cachedPages pages of pageSize bytes.
	pageSize    = 2 << 10
	cachedPages = 16 << 10
	// indexStride is how many strings share one offset in the index.
	indexStride = 8
	lengthSize  = 4
	offsetSize  = 8
)

// sharedStrings is the table of the texts that cells refer to by number. It is on disk, as it grows with the workbook.
type sharedStrings struct {
	// texts holds each string after its length, and index the offset of every indexStride-th.
	texts, index pagedFile
	count        int64
	scratch      []byte
}

func newSharedStrings() *sharedStrings {
	return &sharedStrings{texts: pagedFile{spool: spool.New(spoolMemory)}, index: pagedFile{spool: spool.New(spoolMemory)}}
}

func (s *sharedStrings) close() error {
	return errors.Join(s.texts.spool.Close(), s.index.spool.Close())
}

// read fills the table from its part.
func (s *sharedStrings) read(p *part) {
	texts := bufio.NewWriterSize(s.texts.spool, bufferSize)
	index := bufio.NewWriter(s.index.spool)
	var text []byte
	var offset uint64
	p.each("si", func() {
		// A writer keeps its first error for Flush.
		if s.count%indexStride == 0 {
			_, _ = index.Write(binary.LittleEndian.AppendUint64(index.AvailableBuffer(), offset))
		}
		text = p.appendString(text[:0])
		_, _ = texts.Write(binary.LittleEndian.AppendUint32(texts.AvailableBuffer(), uint32(len(text))))
		_, _ = texts.Write(text)
		offset += uint64(lengthSize + len(text))
		s.count++
	})
	if err := errors.Join(texts.Flush(), index.Flush()); err != nil {
		p.err = err
	}
}

// appendString appends the string whose number is below count.
func (s *sharedStrings) appendString(dst []byte, number int64) ([]byte, error) {
	var err error
	s.scratch, err = s.index.appendAt(s.scratch[:0], number/indexStride*offsetSize, offsetSize)
	if err != nil {
		return dst, err
	}
	offset := int64(binary.LittleEndian.Uint64(s.scratch))
	for before := number % indexStride; ; before-- {
		s.scratch, err = s.texts.appendAt(s.scratch[:0], offset, lengthSize)
		if err != nil {
			return dst, err
		}
		length := int(binary.LittleEndian.Uint32(s.scratch))
		if before == 0 {
			return s.texts.appendAt(dst, offset+lengthSize, length)
		}
		offset += int64(lengthSize + length)
	}
}

// pagedFile reads a finished spool through a cache of bounded size.
type pagedFile struct {
	spool *spool.Spool
	pages []page // a page's place is its number modulo the length
}

type page struct {
	number int64
	bytes  []byte // empty if the place is unused
}

// appendAt appends bytes that lie within the file.
func (f *pagedFile) appendAt(dst []byte, offset int64, size int) ([]byte, error) {
	for size > 0 {
		content, err := f.page(offset / pageSize)
		if err != nil {
			return dst, err
		}
		content = content[offset%pageSize:]
		n := min(len(content), size)
		dst = append(dst, content[:n]...)
		offset += int64(n)
		size -= n
	}
	return dst, nil
}

func (f *pagedFile) page(number int64) ([]byte, error) {
	if f.pages == nil {
		f.pages = make([]page, min(f.spool.Size()/pageSize+1, cachedPages))
	}
	p := &f.pages[number%cachedPages]
	if p.number == number && len(p.bytes) > 0 {
		return p.bytes, nil
	}
	room := slices.Grow(p.bytes[:0], pageSize)[:pageSize]
	n, err := f.spool.ReadAt(room, number*pageSize)
	if err != nil && err != io.EOF {
		return nil, err
	}
	*p = page{number: number, bytes: room[:n]}
	return p.bytes, nil
}
