package splitter

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/sftpipe/sftpipe/internal/charset"
	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// format is one kind of file. A new kind needs a parser and an entry in formats.
type format struct {
	// name is the value of the option fileType.
	name string
	// extensions select the format where fileType is not set.
	extensions []string
	// options are those of formatOptions that have an effect on the format.
	options []string
	// open starts on a document. It may read the first bytes, to refuse content of another kind.
	open func(s *Splitter, d *document, content io.Reader) (parser, error)
}

// parser gives the records of one document, and keeps the invariants of package record.
// If it has a method Close, that is called at the end.
type parser interface {
	Next() (record.Record, error)
}

var formats = []format{
	{
		name:       Delimited,
		extensions: []string{".csv", ".tsv"},
		options: []string{"charset", "eventDelimiter", "payloadFormat", "ignoreHeaderLine", "paramNames", "paramDelimiter", "quote", "escape",
			"comment", "skipLines", "skipTrailingLines", "entries"},
		open: openDelimited,
	},
	{
		name:    Fixed,
		options: []string{"charset", "eventDelimiter", "recordLength", "payloadFormat", "ignoreHeaderLine", "comment", "skipLines", "skipTrailingLines", "entries"},
		open:    openFixed,
	},
	{
		name:       JSON,
		extensions: []string{".json", ".ndjson", ".jsonl", ".geojson"},
		options:    []string{"charset", "jsonPath", "context", "entries"},
		open:       openJSON,
	},
	{
		name:       XML,
		extensions: []string{".xml"},
		options:    []string{"charset", "xPath", "namespaces", "context", "entries"},
		open:       openXML,
	},
	{
		name:       XLSX,
		extensions: []string{".xlsx", ".xlsm"},
		options:    []string{"sheet", "payloadFormat", "ignoreHeaderLine", "paramNames", "comment", "skipLines", "skipTrailingLines", "entries"},
		open:       openXLSX,
	},
	{
		name:       EDI,
		extensions: []string{".edi", ".x12", ".edifact"},
		options:    []string{"charset", "payloadFormat", "entries"},
		open:       openEDI,
	},
	{name: Binary, open: openBinary},
}

// formatOptions are the options that only some formats have.
var formatOptions = []struct {
	name  string
	isSet func(o *Options) bool
}{
	{"charset", func(o *Options) bool { return o.Charset != "" }},
	{"eventDelimiter", func(o *Options) bool { return o.EventDelimiter != "" }},
	{"payloadFormat", func(o *Options) bool { return o.PayloadFormat == "text" }},
	{"ignoreHeaderLine", func(o *Options) bool { return valueOf(o.IgnoreHeaderLine) }},
	{"paramNames", func(o *Options) bool { return len(o.ParamNames) > 0 }},
	{"paramDelimiter", func(o *Options) bool { return o.ParamDelimiter != "" }},
	{"quote", func(o *Options) bool { return o.Quote != "" }},
	{"escape", func(o *Options) bool { return o.Escape != "" }},
	{"comment", func(o *Options) bool { return o.Comment != "" }},
	{"skipLines", func(o *Options) bool { return valueOf(o.SkipLines) > 0 }},
	{"skipTrailingLines", func(o *Options) bool { return valueOf(o.SkipTrailingLines) > 0 }},
	{"sheet", func(o *Options) bool { return o.Sheet != "" }},
	{"recordLength", func(o *Options) bool { return o.RecordLength > 0 }},
	{"jsonPath", func(o *Options) bool { return o.JSONPath != "" }},
	{"xPath", func(o *Options) bool { return o.XPath != "" }},
	{"namespaces", func(o *Options) bool { return len(o.Namespaces) > 0 }},
	{"context", func(o *Options) bool { return len(o.Context) > 0 }},
	{"entries", func(o *Options) bool { return len(o.Entries) > 0 }},
}

// Unused names the options that are set and have no effect on a file of a type, as a configuration file spells them.
func (o *Options) Unused(fileType string) []string {
	f := formatNamed(fileType)
	if f == nil {
		return nil
	}
	var unused []string
	for _, option := range formatOptions {
		// Rows that are passed on as text have no cells.
		needsCells := slices.Contains([]string{"paramNames", "paramDelimiter", "quote", "escape"}, option.name)
		if option.isSet(o) && (!slices.Contains(f.options, option.name) || needsCells && o.PayloadFormat == "text") {
			unused = append(unused, option.name)
		}
	}
	return unused
}

// formatNamed returns nil if there is no such format.
func formatNamed(name string) *format {
	for i := range formats {
		if formats[i].name == name {
			return &formats[i]
		}
	}
	return nil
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
	case byExtension != nil && (s.version != version1 || byExtension.name != EDI): // version 1 had no EDI
		return byExtension
	case o.JSONPath != "" && o.XPath == "":
		name = JSON
	case o.XPath != "" && o.JSONPath == "":
		name = XML
	}
	return formatNamed(name)
}

var arrayOfObjects = regexp.MustCompile(`\A\s*\[\s*\{`)

func openJSON(s *Splitter, d *document, content io.Reader) (parser, error) {
	text, _, err := s.openText(d, content)
	if err != nil {
		return nil, err
	}
	isLines := d.extension == ".jsonl" || d.extension == ".ndjson"
	if isLines && s.options.JSONPath == "" && arrayOfObjects.Match(text.head) {
		d.notes.Add("the file begins with a list of objects, which is one event; set jsonPath to $[*] for one event each")
	}
	records := s.json.Reader(text, isLines, s.limits)
	d.path = records
	d.context = s.json.context
	return records, nil
}

func openXML(s *Splitter, d *document, content io.Reader) (parser, error) {
	file := peek(content)
	if fault := refuseKnownFormat(file.head); fault != nil {
		return nil, fault
	}
	if fault := refuseHTML(file.head, d.extension); fault != nil && !bytes.Contains(file.head, []byte("xmlns")) {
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
	if s.charset.NeedsBOM() && decoder.BOMSize() == 0 && len(text.head) > 0 && s.version != version1 {
		return nil, nil, &record.Fault{Line: 1, Reason: fmt.Sprintf(
			"the file has no byte order mark; set charset to %sLE, as Windows writes it, or to %[1]sBE", s.charset.Name())}
	}
	if fault := refuseHTML(text.head, d.extension); fault != nil {
		return nil, nil, fault
	}
	// Fields of a mainframe's records may be filled with NULs.
	mayHaveNULs := d.format.name == Fixed && s.options.Charset != ""
	if fault := refuseNonText(text.head, s.delimiters); fault != nil && !mayHaveNULs && (text.err == nil || text.err == io.EOF) {
		return nil, nil, fault
	}
	d.converted = !decoder.Charset().IsUTF8()
	d.charset = decoder.Charset()
	d.hasBOM = decoder.BOMSize() > 0
	return text, decoder, nil
}
