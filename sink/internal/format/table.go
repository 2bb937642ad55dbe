package format

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// table is the scratch space for making rows.
type table struct {
	special [256]bool // a cell with one of these bytes is quoted
	compact []byte
	decoded []byte // the keys and strings that had escapes
	members []member
	cells   [][]byte
	filled  []bool
}

// member is a key and its value, as the text of cells.
type member struct{ key, value []byte }

func (t *table) markSpecial(delimiters string) {
	for _, c := range []byte("\"\r\n" + delimiters) {
		t.special[c] = true
	}
}

// appendObject adds a JSON object as a row, after a header if it is the object that gives the file its columns.
func (e *Encoder) appendObject(dst []byte, l *Layout, payload []byte) ([]byte, *Layout, error) {
	t := &e.table
	if err := t.parse(payload); err != nil {
		return nil, nil, err
	}
	if l.columns == nil {
		if n := len(t.members); n == 0 || n > maxColumns {
			return nil, nil, fmt.Errorf("an object of %d keys, where a row has from 1 to %d columns", n, maxColumns)
		}
		columns := make([]string, len(t.members))
		for i, m := range t.members {
			columns[i] = string(m.key)
		}
		if l, dst = newLayout(columns), e.appendHeader(dst, columns); len(l.index) < len(columns) {
			return nil, nil, errors.New("a key occurs twice")
		}
	}
	if err := e.sortIntoColumns(l); err != nil {
		return nil, nil, err
	}
	for i, cell := range t.cells {
		if i > 0 {
			dst = append(dst, e.Separator...)
		}
		// A row of one empty cell would be a blank line.
		dst = e.appendCell(dst, cell, len(cell) == 0 && len(t.cells) == 1)
	}
	return dst, l, nil
}

func (e *Encoder) sortIntoColumns(l *Layout) error {
	t, n := &e.table, len(l.columns)
	if len(t.members) == 0 && e.Columns == nil {
		return fmt.Errorf("an object of 0 keys, where a row has from 1 to %d columns", maxColumns)
	}
	t.cells, t.filled = slices.Grow(t.cells[:0], n)[:n], slices.Grow(t.filled[:0], n)[:n]
	clear(t.cells)
	clear(t.filled)
	for i, m := range t.members {
		column, known := i, i < n && l.columns[i] == string(m.key)
		if !known {
			column, known = l.index[string(m.key)]
		}
		switch {
		case !known && e.Columns == nil:
			return ErrNewColumn
		case !known && e.Unlisted != nil:
			e.Unlisted(m.key)
		case !known:
		case t.filled[column]:
			return fmt.Errorf("the key %.80q occurs twice", m.key)
		default:
			t.cells[column], t.filled[column] = m.value, true
		}
	}
	return nil
}

// parse fills members. The library checks the syntax, so that here only the ends of compact tokens need finding.
func (t *table) parse(payload []byte) error {
	object, err := appendCompact(t.compact[:0], payload)
	if err != nil {
		return err
	}
	if t.compact = object; object[0] != '{' {
		return errors.New("not a JSON object, which a row is made from; payloadFormat: text writes payloads as rows")
	}
	t.members, t.decoded = t.members[:0], t.decoded[:0]
	for rest := object[1:]; len(rest) > 1; {
		keyEnd := stringEnd(rest)
		valueEnd := keyEnd + 1 + valueEnd(rest[keyEnd+1:])
		key, keyErr := t.cellText(rest[:keyEnd])
		value, valueErr := t.cellText(rest[keyEnd+1 : valueEnd])
		if keyErr != nil || valueErr != nil {
			return errors.New("a string holds half of a surrogate pair, which is no character")
		}
		t.members, rest = append(t.members, member{key, value}), rest[valueEnd+1:]
	}
	return nil
}

// cellText is a string's own text, nothing for null, and the JSON of any other value.
func (t *table) cellText(value []byte) (text []byte, err error) {
	switch {
	case value[0] == 'n':
		return nil, nil
	case value[0] != '"':
		return value, nil
	case bytes.IndexByte(value, '\\') < 0:
		return value[1 : len(value)-1], nil
	}
	start := len(t.decoded)
	t.decoded, err = jsontext.AppendUnquote(t.decoded, value)
	return t.decoded[start:], err
}

func stringEnd(text []byte) int {
	i := 1
	for ; text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	return i + 1
}

// valueEnd returns the place of the comma or brace that follows a member's value.
func valueEnd(text []byte) int {
	for i, depth := 0, 0; ; i++ {
		switch c := text[i]; {
		case c == '"':
			i += stringEnd(text[i:]) - 1
		case depth == 0 && (c == ',' || c == '}'):
			return i
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		}
	}
}

func (e *Encoder) appendHeader(dst []byte, columns []string) []byte {
	if !e.HeaderLine || len(columns) == 0 {
		return dst
	}
	for i, name := range columns {
		if i > 0 {
			dst = append(dst, e.Separator...)
		}
		// Readers guess the separator from this line, and take a first "sep=" or byte order mark for theirs.
		misleads := strings.ContainsAny(name, ",;\t|\uFEFF") || name == "" || strings.HasPrefix(strings.ToLower(name), "sep=")
		dst = e.appendCell(dst, []byte(name), misleads)
	}
	return append(dst, e.LineEnd...)
}

func (e *Encoder) appendCell(dst, cell []byte, quote bool) []byte {
	for i := 0; i < len(cell) && !quote; i++ {
		quote = e.table.special[cell[i]]
	}
	escape := e.EscapeFormulas && isFormula(cell)
	if quote = quote || escape && e.table.special['\'']; quote {
		dst = append(dst, '"')
	}
	if escape {
		dst = append(dst, '\'')
		e.escaped++
	}
	if !quote {
		return append(dst, cell...)
	}
	for _, c := range cell {
		if dst = append(dst, c); c == '"' {
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}
