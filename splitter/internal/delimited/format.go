// Package delimited splits UTF-8 text into rows, and turns each into a JSON object or passes it on untouched.
//
// It keeps the invariants of package record. What it learns about a file (separator, title, column names) it learns
// from a sample of fixed size at the file's head, so that reading the head again is enough to go on at any later row.
package delimited

import (
	"strings"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// MaxColumns is how many values a row may have.
const MaxColumns = 20_000

// separators are those that a file may use without being told, the default first.
var separators = []string{",", ";", "\t", "|"}

// Options describe a kind of file. They have been checked, and hold no escapes.
type Options struct {
	// End ends a row. Empty means LF, CRLF or CR.
	End string
	// Separator is empty if the file decides.
	Separator string
	// Quote is empty if values cannot be quoted.
	Quote string
	// Names name the columns. A single one is a joined list.
	Names []string
	// Header says that the first row is no record.
	Header bool
	// Text passes rows on untouched.
	Text bool
	// RawRows checks rows as usual, but builds no JSON.
	RawRows bool
	// SkipLines and SkipTrailingLines count the lines around the table.
	SkipLines, SkipTrailingLines int
}

// Format is Options made ready for use. It is safe for concurrent use.
type Format struct {
	options Options
	limits  record.Limits
	lines   *syntax   // whole lines, with no values and no quotes
	tables  []*syntax // one for each separator that a file may use, the default first
	columns *columns  // nil if the options give no names
}

// Compile prepares a format.
func Compile(o Options, limits record.Limits) *Format {
	f := &Format{options: o, limits: limits, lines: newSyntax(o, "", "")}
	names, joiner := SplitNames(o.Names, o.Separator)
	if len(names) > 0 {
		f.columns = newColumns(names)
	}
	if o.Separator != "" {
		f.tables = []*syntax{newSyntax(o, o.Separator, o.Quote)}
		return f
	}
	for _, separator := range separators {
		if separator != o.End && separator != o.Quote {
			f.tables = append(f.tables, newSyntax(o, separator, o.Quote))
		}
	}
	f.tables = preferring(f.tables, joiner)
	return f
}

// SplitNames splits a single name at the separator or, if it has none, at the one that it uses most, and tells which.
func SplitNames(names []string, separator string) (split []string, joiner string) {
	if len(names) != 1 {
		return names, ""
	}
	if names[0] == "" {
		return nil, ""
	}
	if separator != "" && strings.Contains(names[0], separator) {
		return strings.Split(names[0], separator), separator
	}
	joiner = separators[0]
	for _, s := range separators {
		if strings.Count(names[0], s) > strings.Count(names[0], joiner) {
			joiner = s
		}
	}
	return strings.Split(names[0], joiner), joiner
}

// preferring returns the tables with that of a separator first.
func preferring(tables []*syntax, separator string) []*syntax {
	for i, x := range tables {
		if x.separator == separator && i > 0 {
			return append(append([]*syntax{x}, tables[:i]...), tables[i+1:]...)
		}
	}
	return tables
}

// traits is a set of things that matter about a byte, or about any byte of a value.
type traits uint8

const (
	special  traits = 1 << iota // JSON must escape it
	nonASCII                    // it must be checked as UTF-8
	quoted                      // the value was in quotes
	doubled                     // the value holds a doubled quote
	stop                        // a token may begin here
)

const ctrlZ = 0x1a

// syntax is the tokens of one kind of row, with tables of the bytes at which to look for them.
type syntax struct {
	separator, quote string
	end              string // empty for a line end
	loneCR           bool   // a CR alone is a line end
	padded           bool   // line ends after end, and at the end of the file, are layout and not data
	outside, inside  [256]traits
}

func newSyntax(o Options, separator, quote string) *syntax {
	x := &syntax{separator: separator, quote: quote, end: o.End, loneCR: o.End == ""}
	if o.End == "\n" && !o.Text {
		x.end = "" // or the last value of each row from Windows would keep a CR
	}
	x.padded = x.end != "" && !o.Text && !strings.ContainsAny(separator, "\r\n")
	for b := range x.outside {
		switch {
		case b < ' ' || b == '"' || b == '\\':
			x.outside[b] = special
		case b >= 0x80:
			x.outside[b] = nonASCII
		}
	}
	x.outside['\r'] |= stop
	x.outside['\n'] |= stop
	x.inside = x.outside
	x.outside[ctrlZ] |= stop
	for _, token := range []string{separator, x.end} {
		if token != "" {
			x.outside[token[0]] |= stop
		}
	}
	if quote != "" {
		x.inside[quote[0]] |= stop
	}
	return x
}
