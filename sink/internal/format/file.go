package format

import (
	"fmt"
	"io"

	"github.com/sftpipe/sftpipe/internal/expr"
)

// File is the state of one file. Each event is first encoded and then, if the caller wants it here, appended.
type File struct {
	format *Format
	// now describes the events that were appended, and next those and the one that was last encoded.
	now, next state
	record    []byte // of that event, in the Format's buffer
	rows      *heldRows
}

// state is what a file's events have settled.
type state struct {
	events int64
	// columns is nil for a file that has none. mayWiden says whether an event may add to them.
	columns  *columns
	mayWiden bool
	// head comes before the first record, and body counts the bytes from there.
	head []byte
	body int64
	// cells counts the cells of all rows, of which escaped were kept from running as formulas.
	cells, escaped int64
}

// NewFile begins a file. Where columns come from the events, it has the known ones and then those of its first event.
func (f *Format) NewFile(_ expr.Env, known []string) *File {
	file := &File{format: f, now: state{columns: f.columns, mayWiden: true}}
	if f.columns == nil && known != nil {
		file.now.columns = newColumns(known)
	}
	return file
}

// Encode prepares an event for Append, and returns the size that the file would have with it. Any error but
// ErrNewColumn and ErrFull says why the event fits no file.
func (w *File) Encode(payload []byte) (size int64, err error) {
	f := w.format
	w.next = w.now
	text := f.text[:0]
	if w.now.events > 0 {
		text = append(text, f.syntax.between...)
	}
	text, err = f.syntax.appendRecord(text, payload, &w.next)
	if err != nil {
		return 0, err
	}
	f.text = append(text, f.syntax.after...)
	w.record = f.text
	if !f.charset.IsUTF8() {
		f.encoded, err = f.charset.Encode(f.encoded[:0], f.text)
		w.record = f.encoded
	}
	if err == nil && (w.now.events == 0 || w.next.columns != w.now.columns) {
		w.next.head, err = f.head(w.next.columns)
	}
	if err != nil {
		return 0, fmt.Errorf("does not fit the charset: %w", err)
	}
	w.next.events++
	w.next.body += int64(len(w.record))
	w.next.mayWiden = f.lateHeader
	return w.sizeAt(&w.next), nil
}

// Append adds the event that was last encoded. No other File may have encoded one since.
func (w *File) Append(dst io.Writer) error {
	w.now = w.next
	if w.format.lateHeader {
		if w.rows == nil {
			w.rows = newHeldRows()
		}
		return w.rows.add(w.record[:len(w.record)-len(w.format.after)], len(w.now.columns.names))
	}
	if w.now.events == 1 {
		if _, err := dst.Write(w.now.head); err != nil {
			return err
		}
	}
	_, err := dst.Write(w.record)
	return err
}

// Finish writes the rest of the file.
func (w *File) Finish(dst io.Writer) error {
	defer w.Release()
	f := w.format
	if w.now.events == 0 {
		head, err := f.head(f.columns)
		if err == nil {
			_, err = dst.Write(append(head, f.emptyEnd...))
		}
		return err
	}
	if w.rows != nil {
		if _, err := dst.Write(w.now.head); err != nil {
			return err
		}
		if err := w.rows.writeTo(dst, len(w.now.columns.names), f.separator, f.after); err != nil {
			return err
		}
	}
	_, err := dst.Write(f.end)
	return err
}

// Release frees what a file that will not be finished holds.
func (w *File) Release() {
	if w.rows != nil {
		w.rows.close()
		w.rows = nil
	}
}

// Size is what the file would have if it were finished now.
func (w *File) Size() int64 { return w.sizeAt(&w.now) }

func (w *File) sizeAt(s *state) int64 {
	size := int64(len(s.head)) + s.body + int64(len(w.format.end))
	if w.format.lateHeader {
		missingCells := s.events*int64(len(s.columns.names)) - s.cells
		size += missingCells * int64(len(w.format.separator))
	}
	return size
}

// Escaped counts the cells that were kept from running as formulas.
func (w *File) Escaped() int64 { return w.now.escaped }

// Columns returns the names of the columns that a delimited file has after the event that was last encoded.
func (w *File) Columns() []string { return w.next.columns.names }
