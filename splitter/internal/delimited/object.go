package delimited

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"
)

// columns holds the names of a table's columns as the text that comes before each value in a JSON object.
type columns struct {
	names []string
	keys  [][]byte // `{"first":"`, `,"second":"`
}

// newColumns makes the names usable as keys: trimmed, none empty and no two alike.
func newColumns(names []string) *columns {
	// A name that the file gives is never taken by one that is made up, even for an earlier column.
	owner := make(map[string]int, len(names))
	for i, name := range slices.Backward(names) {
		owner[strings.TrimSpace(name)] = i
	}
	repeats := map[string]int{}
	c := &columns{keys: make([][]byte, 0, len(names))}
	for i, name := range names {
		if name = strings.TrimSpace(name); name == "" {
			name = unnamed(i)
		}
		stem := name
		for j, taken := owner[name]; taken && j != i; j, taken = owner[name] {
			repeats[stem]++
			name = stem + "_" + strconv.Itoa(repeats[stem]+1)
		}
		owner[name] = i
		c.add(name)
	}
	return c
}

func unnamed(index int) string { return "column" + strconv.Itoa(index+1) }

func (c *columns) add(name string) {
	c.names = append(c.names, name)
	key := append(make([]byte, 0, len(name)+5), `,"`...)
	if len(c.keys) == 0 {
		key[0] = '{'
	}
	c.keys = append(c.keys, append(appendEscaped(key, []byte(name), math.MaxInt), `":"`...))
}

// appendObject appends a row as a JSON object of so many members. It may stop short once out is longer than limit.
func (c *columns) appendObject(out []byte, r *row, width int, quote string, limit int) []byte {
	for i, key := range c.keys[:width] {
		out = append(out, key...)
		if i >= len(r.cells) {
			out = append(out[:len(out)-1], "null"...)
			continue
		}
		cell := r.cells[i]
		value := r.raw[cell.from:cell.to]
		switch {
		case cell.traits&doubled != 0:
			out = appendUndoubled(out, value, quote, limit)
		case cell.traits&special != 0:
			out = appendEscaped(out, value, limit)
		default:
			out = append(out, value...)
		}
		out = append(out, '"')
	}
	return append(out, '}')
}

func appendUndoubled(out, value []byte, quote string, limit int) []byte {
	for {
		i := bytes.Index(value, []byte(quote))
		if i < 0 || len(out) > limit {
			return appendEscaped(out, value, limit)
		}
		out = appendEscaped(out, value[:i+len(quote)], limit)
		value = value[min(i+2*len(quote), len(value)):]
	}
}

// appendEscaped appends text as the inside of a JSON string. It may stop short once out is longer than limit.
func appendEscaped(out, text []byte, limit int) []byte {
	const hex = "0123456789abcdef"
	done := 0
	for i, b := range text {
		if b >= ' ' && b != '"' && b != '\\' {
			continue
		}
		if len(out) > limit {
			return out
		}
		out = append(out, text[done:i]...)
		done = i + 1
		if short := strings.IndexByte("\"\\\n\r\t\b\f", b); short >= 0 {
			out = append(out, '\\', `"\nrtbf`[short])
		} else {
			out = append(out, '\\', 'u', '0', '0', hex[b>>4], hex[b&0xf])
		}
	}
	return append(out, text[done:]...)
}

// text is a cell's value.
func (r *row) text(c cell, quote string) string {
	value := string(r.raw[c.from:c.to])
	if c.traits&doubled != 0 {
		value = strings.ReplaceAll(value, quote+quote, quote)
	}
	return value
}
