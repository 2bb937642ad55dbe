package splitter

import (
	"bytes"
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sftpipe/sftpipe/internal/charset"
	"github.com/sftpipe/sftpipe/splitter/internal/edi"
	"github.com/sftpipe/sftpipe/splitter/internal/table"
)

// Layout is what a reject needs of its file in order to be read again without it. Its JSON form is stored.
type Layout struct {
	// Format is that of the reject's bytes. It is Delimited for a row of a workbook.
	Format string `json:"format"`
	// Charset is the one from which the bytes were converted, if any. BOM means that a byte order mark named it.
	Charset string `json:"charset,omitempty"`
	BOM     bool   `json:"bom,omitempty"`

	// Header is a table's header line.
	Header []byte `json:"header,omitempty"`
	// HeaderLost means that the table may have had a header line which was not kept.
	HeaderLost bool `json:"headerLost,omitempty"`
	// These are the table's dialect.
	Separator string `json:"separator,omitempty"`
	Quote     string `json:"quote,omitempty"`
	Escape    string `json:"escape,omitempty"`
	LineEnd   string `json:"lineEnd,omitempty"`
	// Workbook marks a row of a workbook, and Types says what each of its cells is stored as.
	Workbook bool         `json:"workbook,omitempty"`
	Types    []table.Type `json:"types,omitempty"`

	// Before and After make an EDI set a whole interchange.
	Before []byte `json:"before,omitempty"`
	After  []byte `json:"after,omitempty"`
	// Document marks JSON or XML to which the path has yet to be applied.
	Document bool `json:"document,omitempty"`
}

// Reject is a rejected record with its layout.
type Reject struct {
	Data   []byte
	Layout Layout
}

// Layout describes the record that Next has just returned. isEvent says that Next gave an event, which the caller rejects.
func (r *Reader) Layout(isEvent bool) Layout {
	d := &r.document
	o := &r.splitter.options
	l := Layout{Format: r.FileType(), BOM: d.hasBOM}
	if !d.charset.IsUTF8() {
		l.Charset = d.charset.Name()
	}
	if d.table != nil {
		l.Header = d.table.Header()
	}
	sets, isEDI := d.records.(*edi.Reader)
	switch {
	case d.lines != nil:
		l.setDialect(d.lines.Dialect())
	case l.Format == XLSX:
		return Layout{Format: Delimited, BOM: true, Header: l.Header, Separator: ",", Quote: `"`, Workbook: true, Types: d.table.RowTypes()}
	case isEDI:
		l.BOM = d.hasBOM || d.converted
		l.Before, l.After = sets.Envelope()
	case l.Format == JSON:
		l.Document = !isEvent || cmp.Or(o.JSONPath, "$") == "$"
	case l.Format == XML:
		l.Document = cmp.Or(o.XPath, "/") == "/"
	}
	return l
}

func (l *Layout) setDialect(separator, quote, escape, lineEnd string) {
	l.Separator = separator
	l.Quote = quote
	l.Escape = escape
	l.LineEnd = lineEnd
}

// Original is the text from which the event that Next has just returned was made, and which its reject must hold.
// It is valid until the next call of Next or Close.
func (r *Reader) Original() []byte {
	if row, isRow := r.Row(); isRow {
		return row.Raw()
	}
	if sets, isEDI := r.document.records.(*edi.Reader); isEDI {
		return sets.Raw()
	}
	return r.current.Payload
}

// AssumeLayout returns the layout of a reject that was stored without one. It reports false if the reject cannot be
// read without the header line of its file.
func (s *Splitter) AssumeLayout(name string, data []byte) (l Layout, complete bool) {
	l.Format = s.formatOf(extensionOf(s.layersOf(name))).name
	l.BOM = !s.charset.IsUTF8() && utf8.Valid(data) && !charset.IsASCII(data) // it has been converted already
	l.Document = l.Format == JSON
	if l.Format == Delimited && !s.table.Text {
		l.HeaderLost = s.table.Header == table.HeaderPresent && len(s.table.Names) == 0
		return l, !l.HeaderLost
	}
	return l, l.Format != XLSX && l.Format != EDI
}

// wrapper names what encloses JSON or XML records where no document can be built that the path selects them from.
const wrapper = "sftpipeRejects"

// simpleJSONPath matches the paths that select all items of one list.
var simpleJSONPath = regexp.MustCompile(`^\$((?:\.\w+)*)\[\*\]$`)

// Join makes a file of rejects that have the same format and header line. It has the charset of their file.
func (s *Splitter) Join(rejects []Reject) ([]byte, error) {
	first := rejects[0].Layout
	var text []byte
	switch first.Format {
	case JSON:
		var err error
		text, err = s.joinJSON(rejects)
		if err != nil {
			return nil, err
		}
	case XML:
		text = joinXML(rejects)
	case EDI:
		for _, r := range rejects {
			text = append(text, slices.Concat(r.Layout.Before, r.Data, r.Layout.After)...)
		}
	default:
		text = s.joinRows(rejects)
	}
	return first.encode(text)
}

func (s *Splitter) joinRows(rejects []Reject) (text []byte) {
	first := rejects[0].Layout
	end := cmp.Or(s.unescape(s.options.EventDelimiter), first.LineEnd, "\n")
	if first.Workbook {
		end = "\n"
	}
	if first.Header != nil {
		text = slices.Concat(first.Header, []byte(end))
	}
	for _, r := range rejects {
		text = append(append(text, r.Data...), end...)
	}
	return text
}

// joinJSON puts the records into one list, and each document on a line of its own before that.
func (s *Splitter) joinJSON(rejects []Reject) (text []byte, err error) {
	var records [][]byte
	for _, r := range rejects {
		if r.Layout.Document {
			text = append(append(text, r.Data...), '\n')
		} else {
			records = append(records, r.Data)
		}
	}
	if len(records) == 0 {
		return text, nil
	}
	members := []string{wrapper}
	if simple := simpleJSONPath.FindStringSubmatch(s.options.JSONPath); simple != nil {
		members = strings.Split(simple[1], ".")[1:]
	} else if len(text) > 0 {
		return nil, errors.New("lines that are not JSON and records that this jsonPath has selected cannot be in one file")
	}
	for _, name := range members {
		text = append(text, `{"`+name+`":`...)
	}
	text = slices.Concat(text, []byte("[\n"), bytes.Join(records, []byte(",\n")), []byte("\n]"))
	return append(text, strings.Repeat("}", len(members))+"\n"...), nil
}

func joinXML(rejects []Reject) (text []byte) {
	for _, r := range rejects {
		text = append(append(text, r.Data...), '\n')
	}
	if !rejects[0].Layout.Document {
		text = slices.Concat([]byte("<"+wrapper+">\n"), text, []byte("</"+wrapper+">\n"))
	}
	if bytes.HasPrefix(text, []byte("<?xml")) {
		return text
	}
	return append([]byte(`<?xml version="1.0" encoding="UTF-8"?>`+"\n"), text...)
}

// encode gives text the bytes that its file had. Text that the charset cannot hold becomes UTF-8 with a byte order mark.
func (l Layout) encode(text []byte) ([]byte, error) {
	set, err := charset.Lookup(l.Charset)
	if err != nil {
		return nil, err
	}
	marked := append([]byte("\ufeff"), text...)
	if l.BOM {
		text = marked
	}
	if encoded, err := set.Encode(nil, text); err == nil {
		return encoded, nil
	}
	return marked, nil
}

// ForRejects returns the options and the name with which to read a file that Join has made, corrected or not. head is
// its beginning. What the original file had settled stays settled, and all that concerns a file as a whole is off.
func (o Options) ForRejects(l Layout, head []byte) (options Options, name string) {
	o.Compression = none
	o.Entries = nil
	o.PGPKey = nil
	o.PGPPassphrase = ""
	o.PGPSigner = nil
	o.Validate = false
	o.StopOnException = false
	o.Trailer = false
	o.SkipLines = new(0)
	o.SkipTrailingLines = new(0)
	if o.FileType == XLSX || o.FileType == EDI {
		o.FileType = l.Format
	}
	isWrapped := bytes.Contains(bytes.ReplaceAll(head, []byte{0}, nil), []byte(wrapper)) // the NULs are those of UTF-16
	switch {
	case l.Format == JSON && isWrapped:
		o.JSONPath = "$." + wrapper + "[*]"
	case l.Format == XML && isWrapped:
		o.XPath = "/" + wrapper + "/*"
	case l.Format == Delimited || l.Format == Fixed:
		o.settleTable(l, head)
		return o, "rejects.csv"
	}
	return o, "rejects." + l.Format
}

// RestoreTypes reads the columns that held numbers or dates in a workbook's rejected row as such. It must come before Next.
func (r *Reader) RestoreTypes(l Layout) { r.cellTypes = table.MergeTypes(r.cellTypes, l.Types) }

func (o *Options) settleTable(l Layout, head []byte) {
	o.Comment = cmp.Or(o.Comment, none)
	if !l.HeaderLost {
		o.IgnoreHeaderLine = new(l.Header != nil)
	}
	if l.Workbook {
		o.EventDelimiter = ""
		o.ParamDelimiter = ""
		o.Quote = l.Quote
		o.Escape = none
	}
	if l.Separator == "" {
		return
	}
	// A spreadsheet may have saved the file with another separator.
	if o.ParamDelimiter == "" && bytes.Contains(head, []byte(l.Separator)) {
		o.ParamDelimiter = l.Separator
	}
	o.Quote = cmp.Or(o.Quote, l.Quote, none)
	if l.Escape == "" {
		o.Escape = cmp.Or(o.Escape, none)
	}
}
