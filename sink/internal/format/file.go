package format

import (
	"io"

	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/transform"
)

// File is the state of one file. Each event is first encoded and then, if the caller wants it here, appended.
type File struct {
	format *Format
	env    expr.Env
	// now describes the events that were appended, and next those and the one that was last encoded.
	now, next state
	record    []byte // of that event, in the Format's buffer
	rows      *heldRows
}

// state is what a file's events have settled.
type state struct {
	events int64
	totals transform.Totals
	// columns is nil for a file that has none. mayWiden says whether an event may add to them.
	columns  *columns
	mayWiden bool
	// head comes before the first record, and body counts the records' bytes. size is that of the whole file.
	head       []byte
	body, size int64
	// cells counts the cells of all rows, of which escaped were kept from running as formulas.
	cells, escaped int64
}

// NewFile begins a file that env describes. Where columns come from the events, it has the known ones and then those
// of its first event.
func (f *Format) NewFile(env expr.Env, known []string) *File {
	file := &File{format: f, env: env, now: state{columns: f.columns, mayWiden: true}}
	if f.columns == nil && known != nil {
		file.now.columns = newColumns(known)
	}
	return file
}

// Encode prepares an event for Append, and returns the size that the file would have with it. It sets event.Record.
// Any error but ErrNewColumn and ErrFull says why the event fits no file.
func (w *File) Encode(event *expr.Env) (size int64, err error) {
	f, next := w.format, &w.next
	*next = w.now
	next.events++
	event.Record = next.events
	w.record, err = f.record(event, next)
	if err != nil {
		return 0, err
	}
	next.body += int64(len(w.record))
	next.mayWiden = f.lateHeader
	next.totals, err = f.output.Add(next.totals, event)
	if err != nil {
		return 0, err
	}
	if next.events == 1 || next.columns != w.now.columns {
		next.head, err = f.head(&w.env, next.columns)
		if err != nil {
			return 0, err
		}
	}
	tail, err := f.tail(&w.env, next)
	if err != nil {
		return 0, err
	}
	next.size = int64(len(next.head)) + next.body + int64(len(tail))
	if f.lateHeader {
		missingCells := next.events*int64(len(next.columns.names)) - next.cells
		next.size += missingCells * int64(len(f.separator))
	}
	return next.size, nil
}

// record returns the bytes of an event, which are valid until the next call.
func (f *Format) record(event *expr.Env, next *state) ([]byte, error) {
	text := f.text[:0]
	if next.events > 1 {
		text = append(text, f.syntax.between...)
	}
	text, err := f.syntax.appendRecord(text, event, next)
	if err != nil {
		return nil, err
	}
	text = append(text, f.syntax.after...)
	f.text = text
	if f.charset.IsUTF8() {
		return text, nil
	}
	f.encoded, err = f.encode(f.encoded[:0], text)
	return f.encoded, err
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
func (w *File) Finish(dst io.Writer) (err error) {
	defer w.Release()
	f := w.format
	if w.now.events == 0 {
		w.now.head, err = f.head(&w.env, f.columns)
		if err != nil {
			return err
		}
	}
	if w.now.events == 0 || w.rows != nil {
		if _, err := dst.Write(w.now.head); err != nil {
			return err
		}
	}
	if w.rows != nil {
		if err := w.rows.writeTo(dst, len(w.now.columns.names), f.separator, f.after); err != nil {
			return err
		}
	}
	tail, err := f.tail(&w.env, &w.now)
	if err != nil {
		return err
	}
	_, err = dst.Write(tail)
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
func (w *File) Size() int64 { return w.now.size }

// Escaped counts the cells that were kept from running as formulas.
func (w *File) Escaped() int64 { return w.now.escaped }

// Columns returns the names of the columns that a delimited file has after the event that was last encoded.
func (w *File) Columns() []string { return w.next.columns.names }
