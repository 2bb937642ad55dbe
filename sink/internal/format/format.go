// Package format turns events into the bytes of text, delimited, JSON and XML files, with one File for each.
//
// Its invariants: an event is encoded whole or refused with a reason, and a File is valid in its format once it is
// finished. Encoding an event changes no File, so the caller may still put the event into another.
package format

import (
	"errors"
	"fmt"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/charset"
)

// The limits of what a source reads back.
const (
	maxDepth   = 1000
	maxColumns = 20_000
)

// The errors of an event that fits a new file, though not this one.
var (
	ErrNewColumn = errors.New("the event has a new key")
	ErrFull      = errors.New("the file's totals would not fit its trailer")
)

// syntax is what tells one format from another.
type syntax struct {
	// appendRecord adds an event's text, and notes in next what that changes about its file.
	appendRecord func(dst, payload []byte, next *state) ([]byte, error)
	// appendHeader, if not nil, adds the line that names a file's columns.
	appendHeader func(dst []byte, columns []string) []byte
	// A file is begin, the records with after behind each and between before each but the first, and end. Without
	// records it is begin and emptyEnd.
	begin, between, after, end, emptyEnd string
}

// Format makes the files of one sink. It and its files share buffers, and are for one goroutine.
type Format struct {
	syntax  syntax
	charset charset.Charset
	// columns are those of every file, or nil if they come from the events.
	columns *columns
	// lateHeader is set if a new key must not start a new file. Rows then wait until the columns are known.
	lateHeader bool
	// These are in the charset.
	separator, after, end, emptyEnd []byte

	text, encoded []byte
}

// New fails if the charset cannot spell the options' own text. unlisted is told of each key that paramNames leaves out.
func New(cfg *config.Sink, unlisted func(key []byte)) (*Format, error) {
	set, err := charset.Lookup(cfg.Charset)
	if err != nil {
		return nil, err
	}
	f := &Format{syntax: syntaxOf(cfg, set, unlisted), charset: set}
	if cfg.ParamNames != nil {
		f.columns = newColumns(cfg.ParamNames)
	}
	f.lateHeader = cfg.FileType == config.FileTypeDelimited && cfg.PayloadFormat != config.PayloadText && f.columns == nil && !cfg.HasIndex()

	var errs []error
	encode := func(text string) []byte {
		encoded, err := set.Encode(nil, []byte(text))
		errs = append(errs, err)
		return encoded
	}
	f.separator = encode(cfg.ParamDelimiter)
	f.after = encode(f.syntax.after)
	f.end = encode(f.syntax.end)
	f.emptyEnd = encode(f.syntax.emptyEnd)
	_, err = f.head(f.columns)
	if err := errors.Join(append(errs, err)...); err != nil {
		return nil, fmt.Errorf("charset cannot spell the delimiters, paramNames or rootElement: %w", err)
	}
	return f, nil
}

// syntaxOf is the table of formats.
func syntaxOf(cfg *config.Sink, set charset.Charset, unlisted func(key []byte)) syntax {
	lineEnd := cfg.EventDelimiter
	switch {
	case cfg.FileType == config.FileTypeDelimited:
		d := newDelimited(cfg)
		s := syntax{appendRecord: d.appendReadyRow, after: lineEnd}
		if cfg.PayloadFormat != config.PayloadText {
			objects := &objectRows{delimited: d, fixed: cfg.ParamNames != nil, unlisted: unlisted}
			s.appendRecord = objects.appendRow
		}
		if cfg.WriteHeaderLine {
			s.appendHeader = d.appendHeader
		}
		return s
	case cfg.JSONLines:
		return syntax{appendRecord: appendJSON, after: lineEnd}
	case cfg.FileType == config.FileTypeJSON:
		return syntax{appendRecord: appendJSON, begin: "[" + lineEnd, between: "," + lineEnd, end: lineEnd + "]" + lineEnd, emptyEnd: "]" + lineEnd}
	case cfg.FileType == config.FileTypeXML:
		encoding := set.Name()
		if set.IsUTF8() {
			encoding = "UTF-8"
		}
		begin := fmt.Sprintf(`<?xml version="1.0" encoding="%s"?>%s<%s>%[2]s`, encoding, lineEnd, cfg.RootElement)
		end := "</" + cfg.RootElement + ">" + lineEnd
		return syntax{appendRecord: new(xmlChecker).appendElement, begin: begin, after: lineEnd, end: end, emptyEnd: end}
	}
	return syntax{appendRecord: appendText, after: lineEnd}
}

func appendText(dst, payload []byte, _ *state) ([]byte, error) { return append(dst, payload...), nil }

// head returns all that comes before a file's first record, in the charset.
func (f *Format) head(c *columns) ([]byte, error) {
	text := []byte(f.syntax.begin)
	if f.syntax.appendHeader != nil && c != nil {
		text = f.syntax.appendHeader(text, c.names)
	}
	return f.charset.Encode(append([]byte(nil), f.charset.BOM()...), text)
}
