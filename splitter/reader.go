package splitter

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"unicode/utf8"

	"github.com/sftpipe/sftpipe/internal/codec"
	"github.com/sftpipe/sftpipe/splitter/internal/record"
	"github.com/sftpipe/sftpipe/splitter/internal/table"
)

// Reader gives the records of one file. It is not safe for concurrent use.
type Reader struct {
	splitter *Splitter
	name     string
	layers   codec.Layers
	source   source
	spool    *localCopy // nil unless the file is needed twice or at random
	archive  *archive   // nil unless the file is an archive
	document document   // the file itself, or the current entry

	seeker io.Seeker // set by Resume, as is resume
	resume Position

	cellTypes []table.Type // set by RestoreTypes

	checker  Checker // set by Precheck
	checking bool    // the checker is being shown the file

	begun     bool
	documents int
	number    int64
	current   record.Record
	summary   Summary
	notes     record.Notes
	err       error
}

// Split reads the file called name from r. The name's extensions say what the options leave open.
// Nothing is read before the first call of Next. The caller closes the Reader.
func (s *Splitter) Split(name string, r io.Reader) *Reader {
	return &Reader{splitter: s, name: name, layers: s.layersOf(name), source: source{r: r, maxExpansion: int64(s.options.MaxExpansion)}}
}

// Resume is Split, but begins with the record after a position that a Splitter with the same Fingerprint gave for
// the same file. r stands at the file's first byte: the head is read again, and then r seeks once, from the start.
func (s *Splitter) Resume(name string, r io.ReadSeeker, at Position) *Reader {
	reader := s.Split(name, r)
	reader.seeker = r
	reader.resume = at
	return reader
}

// StopWith makes Next fail with the context's error once that is done. It must come before Next. Without it only the
// underlying reader can interrupt, and that has been read to its end while a large file is validated or unzipped.
func (r *Reader) StopWith(ctx context.Context) { r.source.stopped = ctx.Err }

// Next returns the next record, or io.EOF after the last. Once it has returned an error it returns that again.
func (r *Reader) Next() (Record, error) {
	if !r.begun && r.err == nil {
		r.begun = true
		r.err = r.explain(r.begin())
	}
	if r.err != nil {
		return Record{}, r.err
	}
	if err := r.read(r.splitter.options.StopOnException); err != nil {
		r.err = r.explain(err)
		return Record{}, r.err
	}
	var next Record
	r.count(&next)
	return next, nil
}

// count gives the current record its number, and fills in out.
func (r *Reader) count(out *Record) {
	next, d := &r.current, &r.document
	r.number++
	out.Number = r.number
	out.Payload = next.Payload
	out.Line = next.Line
	out.Reject = next.Reject
	// Conversion replaces the bytes that it cannot read.
	out.Truncated = next.Truncated || next.Reject != "" && d.converted && !utf8.Valid(next.Payload)
	out.Entry = d.entry
	out.Last = d.chunks != nil && d.chunks.last
	out.Unended = next.Unended && d.unwrapped
}

func (r *Reader) begin() error {
	validate := r.splitter.options.Validate && r.splitter.options.FileType != Binary || r.checker != nil
	if r.layers.PGP || r.layers.IsArchive() || validate {
		if err := r.fillSpool(); err != nil {
			return err
		}
	}
	if validate {
		if err := r.precheck(); err != nil {
			return err
		}
	}
	if err := r.rewind(); err != nil || r.resume.Record == 0 {
		return err
	}
	r.number = r.resume.Record
	return r.skipDelivered()
}

// content is the file after PGP, and the way to seek in it.
func (r *Reader) content() (io.Reader, io.Seeker) {
	if r.spool == nil {
		return &r.source, r.seeker
	}
	section := io.NewSectionReader(r.spool, 0, r.spool.Size())
	return section, section
}

// rewind goes to before the file's first record.
func (r *Reader) rewind() error {
	r.closeDocument()
	r.summary = Summary{}
	r.number = 0
	r.source.expanded = 0
	r.notes = record.Notes{}
	if r.layers.IsArchive() {
		return r.openArchive()
	}
	content, _ := r.content()
	return r.openDocument(r.layers, content)
}

// skipDelivered seeks to the position of Resume if it can, and otherwise reads up to it.
func (r *Reader) skipDelivered() error {
	at, d := r.resume, &r.document
	if d.isSeekable() && at.Offset > d.mark {
		state := table.State{Position: table.Position{Offset: at.Offset - d.mark, Line: at.Line}, Short: at.Short}
		return d.table.Resume(state, func() error {
			content, seeker := r.content()
			_, err := seeker.Seek(at.Offset, io.SeekStart)
			d.lines.Restart(content, state.Position)
			r.notes.Skipped = max(r.notes.Skipped, at.Skipped)
			return err
		})
	}
	for range at.Record {
		if err := r.read(false); err == io.EOF {
			return &record.Fault{Reason: "the file has fewer records than were delivered, so it is not the one that was begun"}
		} else if err != nil {
			return err
		}
	}
	return nil
}

// read makes the next record of any document the current one. If strict, a reject is a fault.
func (r *Reader) read(strict bool) (err error) {
	for {
		if r.document.records != nil {
			r.current, err = r.document.records.Next()
			if err == nil && strict && r.current.Reject != "" {
				return &record.Fault{Line: r.current.Line, Reason: r.current.Reject}
			}
			if err != io.EOF {
				return err
			}
			if err := r.endDocument(); err != nil {
				return err
			}
		}
		if r.archive == nil {
			return io.EOF
		}
		r.closeDocument()
		if err := r.openEntry(); err != nil {
			return err
		}
	}
}

// explain turns a fault of any layer into an *Error. A failure of the source or the spool wins, since it is the cause.
func (r *Reader) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case r.source.failed != nil:
		return r.source.failed
	}
	if f, ok := errors.AsType[*record.Fault](err); ok {
		return &Error{File: r.name, Entry: r.document.entry, Line: f.Line, Reason: f.Reason, CutOff: f.CutOff}
	}
	if f, ok := errors.AsType[*codec.Error](err); ok {
		return &Error{File: r.name, Entry: r.document.entry, Reason: f.Error(), CutOff: f.CutOff}
	}
	return err
}

// FileType is the format of the record that Next has just returned. The entries of an archive may differ in it.
func (r *Reader) FileType() string {
	if r.document.format == nil {
		return ""
	}
	return r.document.format.name
}

// Document is a number above 0 that changes whenever reading starts on the file or on an entry of an archive.
// It tells a caller when to look at FileType and at a row's Columns again.
func (r *Reader) Document() int { return r.documents }

// Context is the last value that the context path of this name had before the current record, or "". It is also ""
// if the record is inside a repetition of an element that the value is in.
func (r *Reader) Context(name string) string {
	if i := slices.Index(r.document.context, name); i >= 0 && i < len(r.current.Context) {
		return r.current.Context[i]
	}
	return ""
}

// Position is the place after the record that Next has just returned, if Resume can seek to it. That holds for a
// delimited UTF-8 file that is neither compressed nor encrypted, except after a last row that has no line end.
func (r *Reader) Position() (Position, bool) {
	if !r.document.isSeekable() || r.err != nil {
		return Position{}, false
	}
	at, ok := r.document.table.State()
	if !ok {
		return Position{}, false
	}
	return Position{Offset: r.document.mark + at.Offset, Line: at.Line, Record: r.number, Short: at.Short, Skipped: r.notes.Skipped}, true
}

// Summary tells what was noticed so far. It may be called after Close.
func (r *Reader) Summary() Summary {
	s := r.documentSummary()
	s.Notes = r.notes.List()
	return s
}

// Close releases buffers and the temporary file. It does not close the underlying reader.
func (r *Reader) Close() error {
	r.closeDocument()
	r.err = os.ErrClosed
	spool := r.spool
	if spool == nil {
		return nil
	}
	r.spool = nil
	r.archive = nil
	return spool.Close()
}
