// Package format turns events into the bytes of text, delimited, fixed-width, JSON and XML files, with one File for each.
//
// Its invariants: an event is encoded whole or refused with a reason, and a File is valid in its format once it is
// finished. Encoding an event changes no File, so the caller may still put the event into another.
package format

import (
	"errors"
	"fmt"
	"io"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/charset"
	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/transform"
)

// The limits of what a source reads back.
const (
	maxDepth   = 1000
	maxColumns = 20_000
)

// The errors of an event that may fit a new file, though not this one.
var (
	ErrNewColumn = errors.New("the event has a new key")
	ErrFull      = transform.ErrTrailerFull
)

// syntax is what tells one format from another.
type syntax struct {
	// appendRecord adds an event's text, and notes in next what that changes about its file.
	appendRecord func(dst []byte, event *expr.Env, next *state) ([]byte, error)
	// appendHeader, if not nil, adds the line that names a file's columns.
	appendHeader func(dst []byte, columns []string) []byte
	// A file is begin, the records with after behind each and between before each but the first, and end. Without
	// records it is begin and emptyEnd.
	begin, between, after, end, emptyEnd string
	// lineLength is the characters of each record, if they all have the same.
	lineLength int
}

// Format makes the files of one sink. It and its files share buffers, and are for one goroutine.
type Format struct {
	syntax  syntax
	charset charset.Charset
	header  expr.Template
	// output has the fields and the trailer.
	output *transform.Output
	// recordLength and blockLines are the options recordLength and blockingFactor.
	recordLength, blockLines int
	// columns are those of every file, or nil if they come from the events.
	columns *columns
	// lateHeader is set if a new key must not start a new file. Rows then wait until the columns are known.
	lateHeader bool
	// These are in the charset.
	separator, after, end []byte

	text, encoded                  []byte
	trailer, tailText, tailEncoded []byte
}

// New fails if the options' own text does not fit the charset or the lines. unlisted is told of each key that paramNames leaves out.
func New(cfg *config.Sink, unlisted func(key []byte)) (*Format, error) {
	set, err := charset.Lookup(cfg.Charset)
	if err != nil {
		return nil, err
	}
	output, err := cfg.Output()
	if err != nil {
		return nil, err
	}
	f := &Format{
		syntax:       syntaxOf(cfg, set, output, unlisted),
		charset:      set,
		header:       cfg.Header,
		output:       output,
		recordLength: cfg.RecordLength,
		blockLines:   cfg.BlockingFactor,
	}
	names := cfg.ParamNames
	for _, field := range cfg.Fields {
		names = append(names, field.Name)
	}
	if names != nil {
		f.columns = newColumns(names)
	}
	f.lateHeader = cfg.FileType == config.FileTypeDelimited && cfg.PayloadFormat != config.PayloadText && f.columns == nil && !cfg.HasIndex()

	var errs []error
	encode := func(text string) []byte {
		encoded, err := f.encode(nil, []byte(text))
		errs = append(errs, err)
		return encoded
	}
	f.separator = encode(cfg.ParamDelimiter)
	f.after = encode(f.syntax.after)
	f.end = encode(f.syntax.end)
	sample := expr.Env{Workflow: cfg.Name, Location: cfg.Timezone}
	err = f.NewFile(sample, nil).Finish(io.Discard)
	if err := errors.Join(append(errs, err)...); err != nil {
		return nil, fmt.Errorf("the delimiters, column names, rootElement, header or trailer cannot be written: %w", err)
	}
	return f, nil
}

// syntaxOf is the table of formats.
func syntaxOf(cfg *config.Sink, set charset.Charset, output *transform.Output, unlisted func(key []byte)) syntax {
	lineEnd := cfg.EventDelimiter
	switch {
	case cfg.FileType == config.FileTypeDelimited:
		d := newDelimited(cfg)
		s := syntax{appendRecord: d.appendReadyRow, after: lineEnd}
		if cfg.Fields != nil {
			fields := &fieldRows{delimited: d, output: output}
			s.appendRecord = fields.appendRow
		} else if cfg.PayloadFormat != config.PayloadText {
			objects := &objectRows{delimited: d, fixed: cfg.ParamNames != nil, unlisted: unlisted}
			s.appendRecord = objects.appendRow
		}
		if cfg.WriteHeaderLine {
			s.appendHeader = d.appendHeader
		}
		return s
	case cfg.FileType == config.FileTypeFixed:
		fixed := newFixedRows(output, cfg.RecordLength)
		return syntax{appendRecord: fixed.appendRow, after: lineEnd, lineLength: fixed.length}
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

func appendText(dst []byte, event *expr.Env, _ *state) ([]byte, error) {
	return append(dst, event.Payload...), nil
}
