package splitter

import (
	"cmp"
	"io"
	"path"
	"strings"

	"github.com/sftpipe/sftpipe/internal/charset"
	"github.com/sftpipe/sftpipe/internal/codec"
	"github.com/sftpipe/sftpipe/splitter/internal/delimited"
	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// document is a file, or an entry of an archive, being read in its format.
type document struct {
	entry   string
	records interface{ Next() (record.Record, error) }

	// At most one of these three is set, and is the same as records.
	table  *delimited.Reader
	chunks *chunker
	path   interface{ Unselected() bool }

	context   []string // the names of a record's context values
	converted bool     // the text is not in the file's own charset
	plain     bool     // the table's offsets are those of the file, but for mark
	mark      int64    // the size of the byte order mark
}

var fileTypes = map[string]string{
	".json": JSON, ".ndjson": JSON, ".jsonl": JSON, ".geojson": JSON, ".xml": XML, ".csv": Delimited, ".tsv": Delimited,
}

func extensionOf(l codec.Layers) string { return strings.ToLower(path.Ext(l.Base)) }

func (s *Splitter) fileType(extension string) string {
	o := s.options
	if t := cmp.Or(o.FileType, fileTypes[extension]); t != "" {
		return t
	}
	switch {
	case o.JSONPath != "" && o.XPath == "":
		return JSON
	case o.XPath != "" && o.JSONPath == "":
		return XML
	}
	return Delimited
}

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
	extension := extensionOf(l)
	fileType := s.fileType(extension)
	if fileType == Binary {
		d.chunks = newChunker(content, s.options.ChunkSize)
		d.records = d.chunks
		return nil
	}
	file := peek(content)
	if fault := refuseKnownFormat(file.head); fault != nil {
		return fault
	}
	if fileType == XML {
		records := s.xml.Reader(file, s.options.Charset, s.limits)
		d.records, d.path, d.context = records, records, s.xml.context
		return nil
	}
	decoded := charset.NewReader(file, s.charset)
	text := peek(decoded)
	if fault := refuseNonText(text.head, s.delimiters); fault != nil && (text.err == nil || text.err == io.EOF) {
		return fault
	}
	d.converted = !decoded.Charset().IsUTF8()
	if fileType == JSON {
		records := s.json.Reader(text, extension == ".jsonl" || extension == ".ndjson", s.limits)
		d.records, d.path, d.context = records, records, s.json.context
		return nil
	}
	d.table = s.table.Reader(text, delimited.Source{Charset: decoded.Charset().Name(), Tabs: extension == ".tsv"})
	d.records, d.mark = d.table, int64(decoded.BOMSize())
	d.plain = !d.converted && !r.layers.PGP && r.layers.Compression == codec.None
	return nil
}

func (r *Reader) closeDocument() {
	r.summary = r.Summary()
	if c, ok := r.document.records.(interface{ Close() }); ok {
		c.Close()
	}
	r.document, r.context = document{}, nil
}
