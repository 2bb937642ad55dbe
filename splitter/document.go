package splitter

import (
	"io"
	"path"
	"strings"

	"github.com/sftpipe/sftpipe/internal/codec"
	"github.com/sftpipe/sftpipe/splitter/internal/delimited"
)

// document is a file, or an entry of an archive, being read in its format.
type document struct {
	entry     string
	extension string
	format    *format
	records   parser

	// At most one of these three is set, and is the same as records.
	table  *delimited.Reader
	chunks *chunker
	path   interface{ Unselected() bool }

	context   []string // the names of a record's context values
	converted bool     // the text is not in the file's own charset
	plain     bool     // the table's offsets are those of the file, but for mark
	mark      int64    // the size of the byte order mark
}

func extensionOf(l codec.Layers) string { return strings.ToLower(path.Ext(l.Base)) }

// layersOf says what must be taken off a file to get at its content.
func (s *Splitter) layersOf(name string) codec.Layers {
	l, o := codec.LayersOf(name), s.options
	// Exports of plain text are called .asc too, and a binary file is left alone unless the options say otherwise.
	if keyed := len(o.PGPKey) > 0 || o.PGPPassphrase != ""; !keyed && (l.Armored || o.FileType == Binary) {
		l.PGP = false
	}
	// Whatever its name, no file gets past a signer unsigned.
	l.PGP = l.PGP || !s.pgp.Signers.Empty()
	if o.Compression != "" {
		l.Compression = codec.Compression(o.Compression)
	} else if o.FileType == Binary {
		l.Compression = codec.None
	}
	return l
}

// openDocument starts on content from which PGP and zip have been taken off.
func (r *Reader) openDocument(l codec.Layers, content io.Reader) error {
	s, d := r.splitter, &r.document
	if l.Compression == codec.Gzip || l.Compression == codec.Zstd {
		content = r.source.bound(codec.Decompress(content, l.Compression), string(l.Compression))
	}
	d.extension = extensionOf(l)
	d.format = s.formatOf(d.extension)
	r.documents++
	var err error
	d.records, err = d.format.open(s, d, content)
	d.plain = d.table != nil && !d.converted && !r.layers.PGP && r.layers.Compression == codec.None
	return err
}

func (r *Reader) closeDocument() {
	r.summary = r.Summary()
	if c, ok := r.document.records.(interface{ Close() }); ok {
		c.Close()
	}
	r.document, r.context = document{}, nil
}
