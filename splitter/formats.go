package splitter

import (
	"io"
	"slices"

	"github.com/sftpipe/sftpipe/internal/charset"
	"github.com/sftpipe/sftpipe/splitter/internal/delimited"
	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// format is one kind of file. A new kind needs a parser and an entry in formats.
type format struct {
	// name is the value of the option fileType.
	name string
	// extensions select the format where fileType is not set.
	extensions []string
	// open starts on a document. It may read the first bytes, to refuse content of another kind.
	open func(s *Splitter, d *document, content io.Reader) (parser, error)
}

// parser gives the records of one document, and keeps the invariants of package record.
// If it has a method Close, that is called at the end.
type parser interface {
	Next() (record.Record, error)
}

var formats = []format{
	{name: Delimited, extensions: []string{".csv", ".tsv"}, open: openDelimited},
	{name: JSON, extensions: []string{".json", ".ndjson", ".jsonl", ".geojson"}, open: openJSON},
	{name: XML, extensions: []string{".xml"}, open: openXML},
	{name: Binary, open: openBinary},
}

func formatNames() []string {
	names := make([]string, len(formats))
	for i, f := range formats {
		names[i] = f.name
	}
	return names
}

// formatOfExtension returns nil if no format has the extension.
func formatOfExtension(extension string) *format {
	for i := range formats {
		if slices.Contains(formats[i].extensions, extension) {
			return &formats[i]
		}
	}
	return nil
}

// formatOf goes by fileType, then by the extension, then by a lone path.
func (s *Splitter) formatOf(extension string) *format {
	o := s.options
	byExtension := formatOfExtension(extension)
	name := Delimited
	switch {
	case o.FileType != "":
		name = o.FileType
	case byExtension != nil:
		return byExtension
	case o.JSONPath != "" && o.XPath == "":
		name = JSON
	case o.XPath != "" && o.JSONPath == "":
		name = XML
	}
	return &formats[slices.IndexFunc(formats, func(f format) bool { return f.name == name })]
}

func openDelimited(s *Splitter, d *document, content io.Reader) (parser, error) {
	text, decoder, err := s.openText(d, content)
	if err != nil {
		return nil, err
	}
	d.table = s.table.Reader(text, delimited.Source{Charset: decoder.Charset().Name(), Tabs: d.extension == ".tsv"})
	d.mark = int64(decoder.BOMSize())
	return d.table, nil
}

func openJSON(s *Splitter, d *document, content io.Reader) (parser, error) {
	text, _, err := s.openText(d, content)
	if err != nil {
		return nil, err
	}
	records := s.json.Reader(text, d.extension == ".jsonl" || d.extension == ".ndjson", s.limits)
	d.path = records
	d.context = s.json.context
	return records, nil
}

func openXML(s *Splitter, d *document, content io.Reader) (parser, error) {
	file := peek(content)
	if fault := refuseKnownFormat(file.head); fault != nil {
		return nil, fault
	}
	records := s.xml.Reader(file, s.options.Charset, s.limits)
	d.path = records
	d.context = s.xml.context
	return records, nil
}

func openBinary(s *Splitter, d *document, content io.Reader) (parser, error) {
	d.chunks = newChunker(content, s.options.ChunkSize)
	return d.chunks, nil
}

// openText converts content to UTF-8, and refuses it if it is not text.
func (s *Splitter) openText(d *document, content io.Reader) (*peeked, *charset.Reader, error) {
	file := peek(content)
	if fault := refuseKnownFormat(file.head); fault != nil {
		return nil, nil, fault
	}
	decoder := charset.NewReader(file, s.charset)
	text := peek(decoder)
	if fault := refuseNonText(text.head, s.delimiters); fault != nil && (text.err == nil || text.err == io.EOF) {
		return nil, nil, fault
	}
	d.converted = !decoder.Charset().IsUTF8()
	return text, decoder, nil
}
