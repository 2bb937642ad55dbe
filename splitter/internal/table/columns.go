package table

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// columns are the names of a table's columns.
type columns struct {
	names []string
	keys  [][]byte // what comes before each value in a JSON object: `,"name":"`
	// keyText holds the keys, one after the other.
	keyText []byte
	// width is the number of members that every object has. Further columns appear only where they have a value.
	width int
	// margin is the number of empty columns to the left of the table. They, too, appear only where they have a value.
	margin int
	// order gives, for each name, the index of its cell. It is nil if the cells are in the order of the names.
	order []int
	// unnamed means that the columns are numbered, and that a longer row adds more.
	unnamed bool
}

// newColumns makes the names usable as keys: trimmed, none empty and no two alike.
func newColumns(names []string) *columns {
	// A name that the file gives is never taken by a generated one, even for an earlier column.
	owner := make(map[string]int, len(names))
	for i, name := range slices.Backward(names) {
		owner[strings.TrimSpace(name)] = i
	}
	repeats := map[string]int{}
	const usualKeySize = 16
	c := &columns{
		width:   len(names),
		names:   make([]string, 0, len(names)),
		keys:    make([][]byte, 0, len(names)),
		keyText: make([]byte, 0, usualKeySize*len(names)),
	}
	for i, name := range names {
		stem := strings.TrimSpace(name)
		if stem == "" {
			stem = numberedName(i)
		}
		name = stem
		for {
			other, taken := owner[name]
			if !taken || other == i {
				break
			}
			repeats[stem]++
			name = stem + "_" + strconv.Itoa(repeats[stem]+1)
		}
		owner[name] = i
		c.add(name)
	}
	return c
}

func numberedName(index int) string { return "column" + strconv.Itoa(index+1) }

func (c *columns) add(name string) {
	start := len(c.keyText)
	c.keyText = append(c.keyText, `,"`...)
	c.keyText = record.AppendEscaped(c.keyText, []byte(name), math.MaxInt)
	c.keyText = append(c.keyText, `":"`...)
	c.keys = append(c.keys, c.keyText[start:])
	c.names = append(c.names, name)
}

// growTo numbers more columns until there are n.
func (c *columns) growTo(n int) {
	for len(c.names) < n {
		c.add(numberedName(len(c.names)))
	}
}

// columnsOfHeader names the columns from a header, from Options.Names, or from both.
func columnsOfHeader(header shape, body *profile, o *Options) (*columns, *record.Fault) {
	names := make([]string, header.width())
	line := string(header.Text)
	for i, cell := range header.Cells {
		names[i] = line[cell.From:cell.To]
	}
	if o.Version1 || o.MixedRows {
		if len(o.Names) > 0 {
			names = o.Names
		}
		return newColumns(names), nil
	}
	// A separator at the end of each line makes no column.
	width := len(names)
	for width > 1 && header.kind(width-1) == empty && body.column(width-1).filled() == 0 {
		width--
	}
	margin := 0
	for margin < width-1 && header.kind(margin) == empty && body.column(margin).filled() == 0 {
		margin++
	}
	lacksNames := len(body.rows) >= 2 && !slices.ContainsFunc(body.rows, func(row shape) bool { return row.span() <= len(names) })
	switch {
	case len(o.Names) > 0 && lacksNames && len(o.Names) == body.width:
		return newColumns(o.Names), nil
	case len(o.Names) > 0 && len(o.Names) < width:
		return matchNames(header, margin, width, o.Names)
	case len(o.Names) > 0:
		return matchNames(header, 0, width, o.Names)
	case lacksNames && body.width == len(names)+1 && hasRowNumbers(header, body):
		return newColumns(append([]string{""}, names...)), nil
	case lacksNames:
		return nil, &record.Fault{Line: header.Line, Reason: fmt.Sprintf(
			"the header %.80q has fewer names than the rows have values; set paramNames to all %d names, or skipLines to %d if this line is a title, "+
				"or paramDelimiter if the values are split in the wrong places", header.Raw, body.width, body.rows[0].Preceding)}
	}
	c := newColumns(names)
	c.width = width
	c.margin = margin
	return c, nil
}

// hasRowNumbers recognises what R writes: quoted row numbers, which have no name, before numbers without quotes.
func hasRowNumbers(header shape, body *profile) bool {
	for i, row := range body.rows {
		if row.Cells[0].Traits&Quoted == 0 || string(row.Value(0)) != strconv.Itoa(i+1) {
			return false
		}
	}
	isBare := func(c Cell) bool { return c.Traits&Quoted == 0 }
	return !slices.ContainsFunc(header.Cells, isBare) && slices.ContainsFunc(body.rows[0].Cells, isBare)
}

// matchNames applies given names to a header: by name if it has the same ones, and otherwise by position.
func matchNames(header shape, margin, width int, given []string) (*columns, *record.Fault) {
	names := append(make([]string, margin), given...)
	if len(names) < width || len(names) > header.width() {
		return nil, &record.Fault{Line: header.Line, Reason: fmt.Sprintf(
			"the header %.200q has %d columns but paramNames has %d; correct paramNames, or leave it out to use the header's names",
			header.Raw, width-margin, len(given))}
	}
	places := map[string][]int{}
	for i := range names {
		places[header.name(i)] = append(places[header.name(i)], i)
	}
	order := make([]int, 0, len(names))
	moved := ""
	for i, name := range names {
		key := foldName(name)
		if len(places[key]) == 0 {
			continue
		}
		if header.name(i) != key {
			moved = name
		}
		order = append(order, places[key][0])
		places[key] = places[key][1:]
	}
	c := newColumns(names)
	c.margin = margin
	switch {
	case moved == "":
	case len(order) == len(names):
		c.order = order
	default:
		return nil, &record.Fault{Line: header.Line, Reason: fmt.Sprintf(
			"the header %.200q has the column %q in another place than paramNames has, and other names too; correct paramNames", header.Raw, moved)}
	}
	return c, nil
}

// reorder returns the cells in the order of the names. It reuses room.
func (c *columns) reorder(cells, room []Cell) []Cell {
	room = room[:0]
	for _, index := range c.order {
		if index < len(cells) {
			room = append(room, cells[index])
		} else {
			room = append(room, Cell{Traits: absent})
		}
	}
	return room
}
