package delimited

import (
	"strings"

	"github.com/sftpipe/sftpipe/splitter/internal/table"
)

// The traits that the scanner keeps for itself.
const (
	nonASCII table.Traits = table.FirstFreeTrait << iota // the value must be checked as UTF-8
	escaped                                              // it holds a doubled quote or an escape
	indented                                             // spaces before it were dropped
	_
	stop // a token may begin at this byte; it is the highest bit
)

const (
	ctrlZ         = 0x1a
	byteOrderMark = "\ufeff"
)

// dialect is the way in which a file writes its values.
type dialect struct {
	separator string
	quote     string // empty if values cannot be quoted
	escape    string // empty if there is none
	// escapeGuessed limits the escape to quotes, separators and itself, since nothing showed what else it does.
	escapeGuessed bool
	// trimSpaces drops the spaces after each separator.
	trimSpaces bool
}

// syntax is the tokens of one kind of row, with tables of the bytes at which to look for them.
type syntax struct {
	dialect
	end     string // empty for a line end
	comment string
	loneCR  bool // a CR alone is a line end
	padded  bool // line ends after end, and at the end of the file, are layout and not data
	// tolerant drops byte order marks before rows, and NULs at the end of the file.
	tolerant bool
	// simple means that rows end with lines and values with one byte, so that scanPlainCells applies.
	simple    bool
	quoteByte byte // the first byte of quote, or 0
	// outside and inside give the traits of each byte, outside and inside quotes.
	outside, inside [256]table.Traits
}

func newSyntax(o *Options, d dialect) *syntax {
	x := &syntax{dialect: d, end: o.End, comment: o.Comment, loneCR: o.End == "", tolerant: !o.Table.Version1}
	if o.End == "\n" && !o.Table.Text {
		x.end = "" // or the last value of each row from Windows would keep a CR
	}
	x.padded = x.end != "" && !o.Table.Text && !strings.ContainsAny(d.separator, "\r\n")
	x.simple = x.end == "" && len(d.separator) == 1 && !d.trimSpaces
	for b := range x.outside {
		switch {
		case b < ' ' || b == '"' || b == '\\':
			x.outside[b] = table.NeedsEscaping
		case b >= 0x80:
			x.outside[b] = nonASCII
		}
	}
	x.outside['\r'] |= stop
	x.outside['\n'] |= stop
	if d.escape != "" {
		x.outside[d.escape[0]] |= stop
	}
	x.inside = x.outside
	x.outside[ctrlZ] |= stop
	if x.tolerant {
		x.outside[0] |= stop
	}
	for _, token := range []string{d.separator, x.end} {
		if token != "" {
			x.outside[token[0]] |= stop
		}
	}
	if d.quote != "" {
		x.quoteByte = d.quote[0]
		x.inside[x.quoteByte] |= stop
	}
	return x
}
