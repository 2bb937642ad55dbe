// Package format turns events into the bytes of text, delimited, JSON and XML files. It does no I/O.
//
// Its invariants: an event is encoded whole or refused with a reason, and a file made of the pieces of accepted events
// and End is valid in its format. Encoding changes no Layout, so the caller may still put the event into another file.
package format

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sftpipe/sftpipe/internal/charset"
)

// Kind is a format.
type Kind int

// The formats.
const (
	// Text is each payload as it is.
	Text Kind = iota
	// Table makes rows of JSON objects.
	Table
	// Rows takes each payload for a row of a table.
	Rows
	// JSONArray is one array of the events.
	JSONArray
	// JSONLines is one compact event a line.
	JSONLines
	// XML is the events inside one root element.
	XML
)

// The limits of what a source reads back.
const (
	maxDepth   = 1000
	maxColumns = 20_000
)

// Options describe a file.
type Options struct {
	Kind    Kind
	Charset charset.Charset
	// LineEnd follows each event.
	LineEnd string
	// Root is the name of the element around the events of XML.
	Root string

	// Columns are those of a table. If nil, they are the keys of each file's first event.
	Columns        []string
	Separator      string
	HeaderLine     bool
	EscapeFormulas bool
	// Unlisted, if not nil, is told of each key that Columns leave out, every time.
	Unlisted func(key []byte)
}

// ErrNewColumn means that an event has a key for which the file has no column. It fits a new file.
var ErrNewColumn = errors.New("the event has a new key")

// Layout is what a file's first event has settled.
type Layout struct {
	columns []string
	index   map[string]int
}

// Piece is what one event adds to a file.
type Piece struct {
	// Bytes are valid until the Encoder's next use.
	Bytes []byte
	// Layout is the file's from now on.
	Layout *Layout
	// Escaped counts the cells that were kept from running as formulas.
	Escaped int
}

// Encoder encodes events for any number of files with the same options. It is not safe for concurrent use.
type Encoder struct {
	Options

	fixed      *Layout
	head       []byte // begins a file, where that does not depend on its first event
	end, empty []byte
	text, out  []byte
	escaped    int
	table      table
	xml        xmlChecker
}

// New fails if the charset cannot spell the options' own text.
func New(o Options) (*Encoder, error) {
	e := &Encoder{Options: o, fixed: newLayout(o.Columns)}
	e.table.markSpecial(o.Separator + o.LineEnd)
	var end, emptyEnd string
	switch o.Kind {
	case Table, Rows:
		e.head = e.appendHeader(nil, o.Columns)
	case JSONArray:
		e.head, end, emptyEnd = []byte("["+o.LineEnd), o.LineEnd+"]"+o.LineEnd, "]"+o.LineEnd
	case XML:
		name := o.Charset.Name()
		if o.Charset.IsUTF8() {
			name = "UTF-8"
		}
		e.head = fmt.Appendf(nil, `<?xml version="1.0" encoding="%s"?>%s<%s>%[2]s`, name, o.LineEnd, o.Root)
		end = "</" + o.Root + ">" + o.LineEnd
		emptyEnd = end
	case Text, JSONLines:
	}
	var errs [3]error
	e.end, errs[0] = o.Charset.Encode(nil, []byte(end))
	e.empty, errs[1] = o.Charset.Encode(slices.Clone(o.Charset.BOM()), append(slices.Clone(e.head), emptyEnd...))
	_, errs[2] = o.Charset.Encode(nil, []byte(o.Separator+o.LineEnd))
	if err := errors.Join(errs[:]...); err != nil {
		return nil, fmt.Errorf("charset cannot spell the delimiters, paramNames or rootElement: %w", err)
	}
	return e, nil
}

// End closes a file that has events.
func (e *Encoder) End() []byte { return e.end }

// Empty is the whole of a file that has none.
func (e *Encoder) Empty() []byte { return e.empty }

// Encode returns what an event adds to the file of a Layout or, if that is nil, how it begins a new file.
// Any error but ErrNewColumn says why the event fits no file.
func (e *Encoder) Encode(l *Layout, payload []byte) (Piece, error) {
	first, text := l == nil, e.text[:0]
	if e.escaped = 0; first {
		l, text = e.fixed, append(text, e.head...)
	}
	var err error
	switch e.Kind {
	case Text:
		text = append(text, payload...)
	case Table:
		text, l, err = e.appendObject(text, l, payload)
	case Rows:
		text = e.appendRow(text, payload)
	case JSONArray:
		if !first {
			text = append(append(text, ','), e.LineEnd...)
		}
		text, err = appendCompact(text, payload)
	case JSONLines:
		text, err = appendCompact(text, payload)
	case XML:
		text, err = e.xml.appendElement(text, payload)
	}
	if err != nil {
		return Piece{}, err
	}
	if e.Kind != JSONArray {
		text = append(text, e.LineEnd...)
	}
	e.text = text
	if !first && e.Charset.IsUTF8() {
		return Piece{text, l, e.escaped}, nil
	}
	if e.out = e.out[:0]; first {
		e.out = append(e.out, e.Charset.BOM()...)
	}
	if e.out, err = e.Charset.Encode(e.out, text); err != nil {
		return Piece{}, fmt.Errorf("does not fit the charset: %w", err)
	}
	return Piece{e.out, l, e.escaped}, nil
}

func newLayout(columns []string) *Layout {
	l := &Layout{columns: columns, index: make(map[string]int, len(columns))}
	for i, name := range columns {
		l.index[name] = i
	}
	return l
}
