package format

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/sftpipe/sftpipe/internal/expr"
)

// head returns all that comes before a file's first record, in the charset.
func (f *Format) head(file *expr.Env, c *columns) ([]byte, error) {
	text, err := f.appendLines([]byte(f.syntax.begin), "header", f.header.AppendLines(nil, file))
	if err != nil {
		return nil, err
	}
	if f.syntax.appendHeader != nil && c != nil {
		text = f.syntax.appendHeader(text, c.names)
	}
	return f.encode(bytes.Clone(f.charset.BOM()), text)
}

// tail returns all that comes after a file's last record, in the charset. It is valid until the next call.
func (f *Format) tail(file *expr.Env, s *state) (tail []byte, err error) {
	if s.events > 0 && !f.output.HasTrailer() && f.blockLines == 0 {
		return f.end, nil
	}
	text := f.tailText[:0]
	if s.events == 0 {
		text = append(text, f.syntax.emptyEnd...)
	} else {
		text = append(text, f.syntax.end...)
	}
	f.trailer, err = f.output.AppendTrailer(f.trailer[:0], s.totals, file)
	if err != nil {
		return nil, err
	}
	text, err = f.appendLines(text, "trailer", f.trailer)
	if err != nil {
		return nil, err
	}
	for range f.output.FillerLines(s.totals) {
		text = append(appendRepeated(text, '9', f.syntax.lineLength), f.syntax.after...)
	}
	f.tailText = text
	f.tailEncoded, err = f.encode(f.tailEncoded[:0], text)
	return f.tailEncoded, err
}

// appendLines adds the lines of a header or a trailer, each with the file's own line end.
func (f *Format) appendLines(dst []byte, option string, text []byte) ([]byte, error) {
	for line := range bytes.Lines(text) {
		line = bytes.TrimRight(line, "\r\n")
		dst = append(dst, line...)
		if f.recordLength > 0 {
			length := utf8.RuneCount(line)
			if length > f.recordLength {
				return nil, fmt.Errorf("a line of the %s has %d characters, and recordLength is %d: %.200q", option, length, f.recordLength, line)
			}
			dst = appendRepeated(dst, ' ', f.recordLength-length)
		}
		dst = append(dst, f.syntax.after...)
	}
	return dst, nil
}

func (f *Format) encode(dst, text []byte) ([]byte, error) {
	dst, err := f.charset.Encode(dst, text)
	if err != nil {
		return nil, fmt.Errorf("does not fit the charset: %w", err)
	}
	return dst, nil
}
