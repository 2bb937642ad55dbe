// Package delimited splits UTF-8 text into rows of cells, for package table.
//
// It keeps the invariants of package record. What the options leave open about a file's dialect it learns from a sample
// of fixed size at the file's head, so that reading the head again is enough to resume at any later row.
package delimited

import (
	"slices"
	"strings"

	"github.com/sftpipe/sftpipe/splitter/internal/table"
)

// separators are those that a file may use without being told, the default first.
var separators = []string{",", ";", "\t", "|"}

// Options describe a kind of file. They have been checked.
type Options struct {
	// End ends a row. Empty means LF, CRLF or CR.
	End string
	// Separator is empty if the file decides.
	Separator string
	// PreferredSeparator is the default where Separator is empty.
	PreferredSeparator string
	// Quote is empty if values cannot be quoted, and Escape if nothing is escaped.
	Quote, Escape string
	// GuessQuote and GuessEscape let the file overrule Quote and Escape.
	GuessQuote, GuessEscape bool
	// Comment begins the lines that are skipped.
	Comment string
	// SkipLines and SkipTrailingLines count the lines around the table.
	SkipLines, SkipTrailingLines int
	// Table says what the rows mean.
	Table table.Options
}

// Format is Options made ready for use. It is safe for concurrent use.
type Format struct {
	options    Options
	lines      *syntax   // whole lines, with no values and no quotes
	candidates []*syntax // one for each separator that a file may use, the default first
}

// Compile prepares a format.
func Compile(o Options) *Format {
	f := &Format{options: o, lines: newSyntax(&o, dialect{})}
	if o.Separator != "" {
		f.candidates = []*syntax{f.syntaxOf(o.Separator)}
		return f
	}
	for _, separator := range separators {
		if separator != o.End && separator != o.Quote && separator != o.Escape {
			f.candidates = append(f.candidates, f.syntaxOf(separator))
		}
	}
	f.candidates = preferring(f.candidates, o.PreferredSeparator)
	return f
}

func (f *Format) syntaxOf(separator string) *syntax {
	return newSyntax(&f.options, dialect{separator: separator, quote: f.options.Quote, escape: f.options.Escape})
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

// preferring returns the candidates with that of a separator first.
func preferring(candidates []*syntax, separator string) []*syntax {
	i := slices.IndexFunc(candidates, func(x *syntax) bool { return x.separator == separator })
	if i <= 0 {
		return candidates
	}
	return slices.Concat(candidates[i:i+1], candidates[:i], candidates[i+1:])
}
