package splitter

import (
	"io"

	"github.com/sftpipe/sftpipe/splitter/internal/delimited"
	"github.com/sftpipe/sftpipe/splitter/internal/fixed"
	"github.com/sftpipe/sftpipe/splitter/internal/table"
)

// maxRecordLength bounds Options.RecordLength.
const maxRecordLength = 1 << 20

// openFixed gives the lines of a fixed-width file as text. Package transform takes the fields from them.
func openFixed(s *Splitter, d *document, content io.Reader) (parser, error) {
	head, decoder, err := s.openText(d, content)
	if err != nil {
		return nil, err
	}
	var text io.Reader = head
	if length := s.options.RecordLength; length > 0 {
		text, d.reflowed, err = fixed.Lines(text, length, s.unescape(s.options.EventDelimiter))
		if err != nil {
			return nil, err
		}
	}
	d.lines = s.delimited.Reader(text, delimited.File{Charset: decoder.Charset().Name(), Notes: d.notes})
	d.trailer = d.lines
	d.mark = int64(decoder.BOMSize())
	d.table = table.NewReader(d.lines, &s.table, d.notes)
	return d.table, nil
}
