package format

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/transform"
)

// columns are a file's, in order. They never change once a file has them.
type columns struct {
	names []string
	index map[string]int
}

func newColumns(names []string) *columns {
	c := &columns{names: slices.Clone(names), index: make(map[string]int, len(names))}
	for i, name := range names {
		c.index[name] = i
	}
	return c
}

// find returns the column of the key at a position in its object.
func (c *columns) find(key []byte, position int) (column int, found bool) {
	if position < len(c.names) && c.names[position] == string(key) {
		return position, true
	}
	column, found = c.index[string(key)]
	return column, found
}

// objectRows makes a row of each JSON object, with a column for each key.
type objectRows struct {
	delimited *delimited
	// fixed says that the options name the columns. unlisted is then told of each other key.
	fixed    bool
	unlisted func(key []byte)

	compact []byte
	decoded []byte // the keys and strings that had escapes
	members []member
	cells   []transform.Cell
	filled  []bool
}

// member is a key and its value, as the text of cells.
type member struct{ key, value []byte }

func (o *objectRows) appendRow(dst []byte, event *expr.Env, next *state) ([]byte, error) {
	if err := o.parse(event.Payload); err != nil {
		return nil, err
	}
	if len(o.members) == 0 && !o.fixed {
		return nil, fmt.Errorf("an object of 0 keys, where a row has from 1 to %d columns", maxColumns)
	}
	err := o.fillCells(next.columns)
	if errors.Is(err, ErrNewColumn) && next.mayWiden {
		next.columns = o.widen(next.columns)
		if n := len(next.columns.names); n > maxColumns {
			return nil, fmt.Errorf("its keys would make %d columns, where a row has from 1 to %d", n, maxColumns)
		}
		err = o.fillCells(next.columns)
	}
	if err != nil {
		return nil, err
	}
	return o.delimited.appendCells(dst, o.cells, next), nil
}

// widen returns the known columns, which may be nil, and then the object's other keys.
func (o *objectRows) widen(known *columns) *columns {
	wider := newColumns(nil)
	if known != nil {
		wider = newColumns(known.names)
	}
	for _, m := range o.members {
		if _, found := wider.index[string(m.key)]; !found {
			wider.index[string(m.key)] = len(wider.names)
			wider.names = append(wider.names, string(m.key))
		}
	}
	return wider
}

func (o *objectRows) fillCells(c *columns) error {
	if c == nil {
		return ErrNewColumn
	}
	n := len(c.names)
	o.cells = slices.Grow(o.cells[:0], n)[:n]
	o.filled = slices.Grow(o.filled[:0], n)[:n]
	clear(o.cells)
	clear(o.filled)
	for i, m := range o.members {
		column, found := c.find(m.key, i)
		switch {
		case !found && !o.fixed:
			return ErrNewColumn
		case !found:
			o.unlisted(m.key)
		case o.filled[column]:
			return fmt.Errorf("the key %.80q occurs twice", m.key)
		default:
			o.cells[column].Text = m.value
			o.filled[column] = true
		}
	}
	return nil
}

// parse fills members. The library checks the syntax, so that here only the ends of compact tokens need finding.
func (o *objectRows) parse(payload []byte) error {
	object, err := appendCompact(o.compact[:0], payload)
	if err != nil {
		return err
	}
	o.compact = object
	if object[0] != '{' {
		return errors.New("not a JSON object, which a row is made from; payloadFormat: text writes payloads as rows")
	}
	o.members, o.decoded = o.members[:0], o.decoded[:0]
	for rest := object[1:]; len(rest) > 1; {
		keyEnd := stringEnd(rest)
		valueEnd := keyEnd + 1 + valueEnd(rest[keyEnd+1:])
		key, keyErr := o.cellText(rest[:keyEnd])
		value, valueErr := o.cellText(rest[keyEnd+1 : valueEnd])
		if keyErr != nil || valueErr != nil {
			return errors.New("a string holds half of a surrogate pair, which is no character")
		}
		o.members = append(o.members, member{key, value})
		rest = rest[valueEnd+1:]
	}
	return nil
}

// cellText is a string's own text, nothing for null, and the JSON of any other value.
func (o *objectRows) cellText(value []byte) (text []byte, err error) {
	switch {
	case value[0] == 'n':
		return nil, nil
	case value[0] != '"':
		return value, nil
	case bytes.IndexByte(value, '\\') < 0:
		return value[1 : len(value)-1], nil
	}
	start := len(o.decoded)
	o.decoded, err = jsontext.AppendUnquote(o.decoded, value)
	return o.decoded[start:], err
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

// valueEnd returns the offset of the comma or brace that follows a member's value.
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
