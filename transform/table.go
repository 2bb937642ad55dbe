package transform

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/unicode/norm"

	"github.com/sftpipe/sftpipe/splitter"
)

const noColumn = -1

// tableInput is the current row of a table, with the column of each path.
type tableInput struct {
	row     splitter.Row
	columns []int // by the id of a path
	// read are the columns that the declared fields read. Those of groupBy and sums alone are not among them.
	read []int
}

// bind finds the columns of the fields. It fails for a field that has neither a column nor a default.
func (in *tableInput) bind(fields []*field, paths int) error {
	header := in.row.Columns()
	in.columns = slices.Repeat([]int{noColumn}, paths)
	for _, f := range fields {
		if f.each != nil {
			return fmt.Errorf("the field %s has each, but a row of a table holds no lists; use groupBy", f.name)
		}
		found := len(f.paths) == 0 || f.fallback != nil
		var wanted []string
		for _, p := range f.paths {
			in.columns[p.id] = findColumn(header, p.text)
			found = found || in.columns[p.id] != noColumn
			wanted = append(wanted, strconv.Quote(p.text))
		}
		if !found {
			return fmt.Errorf("there is no column %s for the field %s; %s", strings.Join(wanted, " or "), f.name, describeColumns(header))
		}
	}
	return nil
}

// markRead follows bind. It notes the columns that keepOtherFields leaves out.
func (in *tableInput) markRead(event *object) {
	in.read = nil
	for _, f := range event.fields {
		for _, p := range f.paths {
			in.read = append(in.read, in.columns[p.id])
		}
	}
}

func isUnnamed(header []string) bool { return len(header) > 0 && header[0] == "column1" }

// findColumn prefers the exact name to one that differs in case, outer spaces or the encoding of accents.
func findColumn(header []string, name string) int {
	if i := slices.Index(header, name); i >= 0 {
		return i
	}
	name = norm.NFC.String(strings.TrimSpace(name))
	for i, column := range header {
		if strings.EqualFold(norm.NFC.String(strings.TrimSpace(column)), name) {
			return i
		}
	}
	// Without a header, a later row may be longer than the first.
	digits, numbered := strings.CutPrefix(name, "column")
	n, err := strconv.Atoi(digits)
	if numbered && err == nil && n > 0 && isUnnamed(header) {
		return n - 1
	}
	return noColumn
}

func describeColumns(header []string) string {
	if isUnnamed(header) {
		return "the columns have no names, so set ignoreHeaderLine: true if the first row gives them, or use from: column1"
	}
	return fmt.Sprintf("the columns are %.1000s", strings.Join(header, ", "))
}

func (in *tableInput) get(p *path) (value, error) {
	i := in.columns[p.id]
	if i == noColumn || i >= in.row.Len() {
		return value{}, nil
	}
	kind := textValue
	switch {
	case in.row.IsNumber(i):
		kind = numberValue
	case in.row.IsDate(i):
		kind = timeValue
	}
	return value{kind: kind, text: asString(in.row.Cell(i))}, nil
}

func (in *tableInput) self() value { return value{kind: textValue, text: asString(in.row.Raw())} }

func (in *tableInput) each(*path) ([]input, error) { return nil, errors.New("a row holds no lists") }

func (in *tableInput) appendOthers(dst []byte, o *object) []byte {
	for i, name := range in.row.Columns()[:in.row.Len()] {
		if slices.Contains(in.read, i) || o.member(name) != nil {
			continue
		}
		// The splitter gives only valid UTF-8, so quoting cannot fail.
		dst, _ = jsontext.AppendQuote(append(dst, ','), name)
		dst, _ = jsontext.AppendQuote(append(dst, ':'), in.row.Cell(i))
	}
	return dst
}
