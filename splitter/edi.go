package splitter

import (
	"bytes"
	"io"
	"strings"

	"github.com/sftpipe/sftpipe/internal/charset"
	"github.com/sftpipe/sftpipe/splitter/internal/edi"
	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// openEDI leaves the bytes as they are where it can, since a binary segment counts bytes and UNB may name the charset.
func openEDI(s *Splitter, d *document, content io.Reader) (parser, error) {
	file := peek(content)
	if signature := identify(file.head); signature != nil {
		return nil, signature.fault("X12 or EDIFACT")
	}
	o := edi.Options{Text: s.table.Text, Limits: s.limits}
	var text io.Reader = file
	d.hasBOM = charset.NewReader(bytes.NewReader(file.head), s.charset).BOMSize() > 0
	switch {
	case d.hasBOM || !s.charset.ExtendsASCII():
		decoder := charset.NewReader(file, s.charset)
		d.converted = !decoder.Charset().IsUTF8()
		text = decoder
		o.Charset = &charset.Charset{} // UTF-8
	case s.options.Charset != "":
		o.Charset = &s.charset
	}
	sets := edi.NewReader(text, o, d.notes)
	if s.options.Trailer {
		d.trailer = sets
	}
	return sets, nil
}

// refuseEDI keeps an interchange from being split as a table, unless the options show that this is meant.
func (s *Splitter) refuseEDI(d *document, head []byte) *record.Fault {
	separator, isEDI := edi.Detect(head)
	if !isEDI {
		return nil
	}
	const advice = "set fileType to edi for one event for each transaction set"
	o := s.options
	end := strings.Trim(s.unescape(o.EventDelimiter), "\r\n")
	endsSegments := end != "" && bytes.Contains(head, []byte(end))
	if o.FileType == Delimited || s.table.Text || s.unescape(o.ParamDelimiter) == separator || endsSegments || s.version == version1 {
		d.notes.Add("the content is X12 or EDIFACT, and is split as delimited; " + advice)
		return nil
	}
	return &record.Fault{Reason: "the content is not a table but X12 or EDIFACT; " + advice}
}
