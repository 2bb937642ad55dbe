package splitter

import (
	"io"
	"path"
	"strings"

	"github.com/sftpipe/sftpipe/internal/charset"
	"github.com/sftpipe/sftpipe/internal/codec"
	"github.com/sftpipe/sftpipe/splitter/internal/delimited"
	"github.com/sftpipe/sftpipe/splitter/internal/record"
	"github.com/sftpipe/sftpipe/splitter/internal/table"
)

// tarCompression is the value of Options.Compression for a tar archive that is not compressed.
const tarCompression = "tar"

// document is a file, or an entry of an archive, being read in its format.
type document struct {
	entry     string
	extension string
	format    *format
	records   parser
	notes     *record.Notes
	source    *source
	spool     *localCopy // nil unless the Reader's copy holds just this document

	// A format's open sets those of these that it has.
	table     *table.Reader                         // gives cells
	lines     *delimited.Reader                     // can seek
	trailer   interface{ TrailingLines() [][]byte } // holds back the last lines
	chunks    *chunker
	path      interface{ Unselected() bool }
	context   []string        // the names of a record's context values
	converted bool            // the text is not in the file's own charset
	charset   charset.Charset // from which it was converted
	hasBOM    bool
	reflowed  bool  // line ends were added to the text
	mark      int64 // the size of the byte order mark

	// unwrapped means that the document is the file itself, which nothing but its size says to be complete.
	unwrapped bool
}

// isSeekable reports whether the offsets of the rows are those of the file, but for mark.
func (d *document) isSeekable() bool {
	return d.lines != nil && d.unwrapped && !d.converted && !d.reflowed
}

func extensionOf(l codec.Layers) string { return strings.ToLower(path.Ext(l.Base)) }

// layersOf says what must be taken off a file to get at its content.
func (s *Splitter) layersOf(name string) codec.Layers {
	l, o := codec.LayersToRead(name), s.options
	// Exports of plain text are called .asc too, and a binary file is left alone unless the options say otherwise.
	hasKey := len(o.PGPKey) > 0 || o.PGPPassphrase != ""
	if !hasKey && (l.Armored || o.FileType == Binary) {
		l.PGP = false
	}
	// Whatever its name, no file gets past a signer unsigned.
	l.PGP = l.PGP || !s.pgp.Signers.Empty()
	switch {
	case o.Compression == tarCompression:
		l.Compression = codec.None
		l.Tar = true
	case o.Compression != "":
		l.Compression = codec.Compression(o.Compression)
	case o.FileType == Binary:
		l.Compression = codec.None
	}
	l.Tar = l.Tar && o.FileType != Binary
	return l
}

// decompress takes off a compression that is a stream.
func (r *Reader) decompress(l codec.Layers, content io.Reader) (io.Reader, error) {
	if l.Compression == codec.None {
		return content, nil
	}
	file := peek(content)
	if s := identify(file.head); s != nil && s.what != string(l.Compression) {
		return nil, s.fault(string(l.Compression))
	}
	return r.source.bound(codec.Decompress(file, l.Compression), string(l.Compression)), nil
}

// openDocument starts on content from which PGP and any archive have been taken off.
func (r *Reader) openDocument(l codec.Layers, content io.Reader) error {
	s, d := r.splitter, &r.document
	content, err := r.decompress(l, content)
	if err != nil {
		return err
	}
	r.documents++
	d.extension = extensionOf(l)
	d.format = s.formatOf(d.extension)
	d.notes = &r.notes
	d.source = &r.source
	if r.archive == nil && l.Compression == codec.None {
		d.spool = r.spool
	}
	d.unwrapped = !r.layers.PGP && !r.layers.Tar && r.layers.Compression == codec.None
	r.noteUnusedOptions()
	d.records, err = d.format.open(s, d, content)
	if d.table != nil {
		d.table.RestoreTypes(r.cellTypes)
	}
	return err
}

func (r *Reader) noteUnusedOptions() {
	o, fileType := &r.splitter.options, r.document.format.name
	for _, option := range o.Unused(fileType) {
		r.notes.Add(option + " has no effect on this " + fileType + " file")
	}
	if len(o.Entries) > 0 && r.archive == nil && fileType != Binary {
		r.notes.Add("entries has no effect on a file that is not an archive")
	}
}

// endDocument is called when the document has given its last record.
func (r *Reader) endDocument() error {
	d := &r.document
	if d.path != nil && d.path.Unselected() {
		r.summary.Unselected = true
	}
	var lastLine []byte
	if d.trailer != nil {
		for _, line := range d.trailer.TrailingLines() {
			r.notes.SkipAtEnd("trailer", line)
			lastLine = line
		}
	}
	if !r.checking {
		return nil
	}
	if err := r.checker.End(lastLine); err != nil {
		return &record.Fault{Reason: err.Error()}
	}
	return nil
}

func (r *Reader) closeDocument() {
	d := &r.document
	r.summary = r.documentSummary()
	if c, ok := d.records.(interface{ Close() }); ok {
		c.Close()
	}
	if d.lines != nil {
		d.lines.Close()
	}
	r.document = document{}
	r.current = record.Record{}
}

// documentSummary is the summary so far with what the current document adds, but without the notes.
func (r *Reader) documentSummary() Summary {
	s, d := r.summary, &r.document
	if d.table != nil && d.table.Unnamed() {
		s.Unnamed = true
	}
	if d.lines != nil && d.unwrapped {
		s.LineEnded = d.lines.LineEnded()
	}
	return s
}
