package splitter

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sftpipe/sftpipe/splitter/internal/delimited"
	"github.com/sftpipe/sftpipe/splitter/internal/table"
)

// none is the value that switches off quote, escape or comment.
const none = "none"

func openDelimited(s *Splitter, d *document, content io.Reader) (parser, error) {
	text, decoder, err := s.openText(d, content)
	if err != nil {
		return nil, err
	}
	if fault := refuseXML(text.head); fault != nil && !s.table.Text {
		return nil, fault
	}
	if fault := s.refuseEDI(d, text.head); fault != nil {
		return nil, fault
	}
	d.lines = s.delimited.Reader(text, delimited.File{Charset: decoder.Charset().Name(), Tabs: d.extension == ".tsv", Notes: d.notes})
	d.trailer = d.lines
	d.mark = int64(decoder.BOMSize())
	d.table = table.NewReader(d.lines, &s.table, d.notes)
	return d.table, nil
}

// tableOptions says what the rows of any table mean. It leaves out the names, which depend on the separator.
func (s *Splitter) tableOptions(m *mistakes) table.Options {
	o := s.options
	m.oneOf("payloadFormat", o.PayloadFormat, "json", "text")
	m.notNegative("skipLines", int64(valueOf(o.SkipLines)))
	m.notNegative("skipTrailingLines", int64(valueOf(o.SkipTrailingLines)))
	t := table.Options{
		FieldColumns:  o.FieldColumns,
		GuessTitles:   o.SkipLines == nil,
		GuessFooters:  o.SkipTrailingLines == nil && !o.Trailer,
		GuessComments: o.Comment == "",
		Text:          o.PayloadFormat == "text",
		MixedRows:     o.MixedRows,
		RawRows:       o.RawRows,
		Version1:      s.version == version1,
		Limits:        s.limits,
	}
	m.notNegative("recordLength", int64(o.RecordLength))
	if o.RecordLength > maxRecordLength {
		m.add("recordLength", fmt.Errorf("it is above the limit of %d", maxRecordLength))
	}
	if o.FileType == Fixed {
		t.Text = true
		t.Fixed = &table.Fixed{RecordLength: o.RecordLength, FieldsWidth: o.FieldsWidth}
	}
	switch {
	case valueOf(o.IgnoreHeaderLine):
		t.Header = table.HeaderPresent
	case o.IgnoreHeaderLine != nil || t.Version1 || t.MixedRows:
		t.Header = table.HeaderAbsent
	}
	return t
}

func valueOf[T any](pointer *T) T {
	if pointer == nil {
		var zero T
		return zero
	}
	return *pointer
}

func (s *Splitter) delimitedOptions(m *mistakes) delimited.Options {
	o := s.options
	d := delimited.Options{
		End:               s.unescape(o.EventDelimiter),
		Separator:         s.unescape(o.ParamDelimiter),
		Quote:             unlessNone(cmp.Or(o.Quote, `"`)),
		GuessQuote:        o.Quote == "",
		Escape:            unlessNone(o.Escape),
		GuessEscape:       o.Escape == "",
		Comment:           unlessNone(o.Comment),
		SkipLines:         valueOf(o.SkipLines),
		SkipTrailingLines: valueOf(o.SkipTrailingLines),
		Table:             s.tableOptions(m),
	}
	if o.Trailer {
		d.SkipTrailingLines = max(d.SkipTrailingLines, 1)
	}
	if d.Table.Text && o.Quote == "" {
		d.Quote = ""
	}
	if d.Escape == d.Quote {
		d.Escape = "" // a doubled quote is always understood
	}
	d.Table.Names, d.PreferredSeparator = delimited.SplitNames(typedNames(o, d.Separator), d.Separator)
	checkDelimited(&d, m)
	return d
}

func unlessNone(value string) string {
	if strings.EqualFold(value, none) {
		return ""
	}
	return value
}

// typedNames are ParamNames, with \t resolved in a single one that may be joined by tabs.
func typedNames(o Options, separator string) []string {
	if len(o.ParamNames) == 1 && (separator == "" || strings.Contains(separator, "\t")) {
		return []string{strings.ReplaceAll(o.ParamNames[0], `\t`, "\t")}
	}
	return o.ParamNames
}

var typedEscape = regexp.MustCompile(`\\([nrt]|u[[:xdigit:]]{4}|x[0-7][[:xdigit:]]|0[0-7]{2}|0)`)

// unescape resolves the control characters of a delimiter that are typed as \t, \0, \001, \x01 or \u0001.
func (s *Splitter) unescape(delimiter string) string {
	return typedEscape.ReplaceAllStringFunc(delimiter, func(escape string) string {
		if s.version == version1 && !strings.ContainsAny(escape[1:2], "nrt") {
			return escape
		}
		if escape == `\0` {
			return "\x00"
		}
		character, err := strconv.Unquote(`"` + escape + `"`)
		if err != nil {
			return escape
		}
		return character
	})
}

func checkDelimited(d *delimited.Options, m *mistakes) {
	if names := d.Table.Names; len(names) > table.MaxColumns {
		m.add("paramNames", fmt.Errorf("there are more than the limit of %d columns", table.MaxColumns))
	} else if !utf8.ValidString(strings.Join(names, ",")) {
		m.add("paramNames", errors.New("a name is not valid UTF-8"))
	}
	m.shortText("eventDelimiter", d.End)
	m.shortText("paramDelimiter", d.Separator)
	m.shortText("comment", d.Comment)
	if strings.ContainsAny(d.Comment, "\r\n") {
		m.add("comment", errors.New("it cannot have a line end in it"))
	}
	checkCharacter("quote", d.Quote, d, m)
	checkCharacter("escape", d.Escape, d, m)
	endsAtLineEnds := d.End == "" || d.End == "\n"
	if !d.Table.Text && d.Separator != "" && (d.Separator == d.End || endsAtLineEnds && strings.ContainsAny(d.Separator, "\r\n")) {
		m.add("paramDelimiter", errors.New("it cannot be told from eventDelimiter"))
	}
}

func checkCharacter(option, value string, d *delimited.Options, m *mistakes) {
	switch {
	case value == "":
	case utf8.RuneCountInString(value) != 1, !utf8.ValidString(value), strings.ContainsAny(value, "\r\n"):
		m.add(option, fmt.Errorf("%q is neither one character nor none", value))
	case strings.HasPrefix(d.Separator, value), strings.HasPrefix(d.End, value):
		m.add(option, fmt.Errorf("a delimiter begins with %q too; set another %s, or none", value, option))
	}
}
