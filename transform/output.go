package transform

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/cockroachdb/apd/v3"
	"github.com/tidwall/gjson"

	"github.com/sftpipe/sftpipe/internal/expr"
)

// The placeholders that have a value for an event that is written, and for the file that it is written to.
const (
	ofEvent  = expr.Workflow | expr.Payload | expr.Subject | expr.Header | expr.Record
	ofOutput = expr.Workflow | expr.Now | expr.Window | expr.Index | expr.FileName
)

// OutputOptions say how events become the cells and the trailer of a file.
type OutputOptions struct {
	// Fields are the columns. From is a gjson path into the event, and the other keys apply in reverse.
	Fields []Field
	// DecimalSeparator is "." or ",". Thousands are never separated.
	DecimalSeparator string
	// Trailer is the file's last line or lines, with ${count} and ${sum:FIELD}. Without Fields, FIELD is a gjson path.
	Trailer string
	// BlockLines, if not 0, is how many lines make a block, of which ${blocks} counts those that are begun. HeaderLines
	// is how many lines come before the records.
	BlockLines, HeaderLines int
}

// Output is the reverse of a Transformer: what it writes, a Transformer with the same fields and trailer reads back.
// It is safe for concurrent use.
type Output struct {
	fields  []*field
	trailer *trailer
	blocks  blocks
}

// blocks describes a file whose lines are counted in blocks.
type blocks struct {
	lines int64 // in a block; 0 if there are no blocks
	other int64 // the lines that are no records
}

// count returns the blocks that a file has begun, and the lines that the last one lacks.
func (b blocks) count(totals Totals) (begun, missingLines int64) {
	if b.lines == 0 {
		return 0, 0
	}
	lines := totals.Count + b.other
	begun = (lines + b.lines - 1) / b.lines
	return begun, begun*b.lines - lines
}

// Column describes a field of an Output.
type Column struct {
	Name string
	// At is zero unless the field has a fixed place.
	At Range
}

// Cell is a value as a file has it, before any quoting or padding.
type Cell struct {
	Text []byte
	// Numeric marks a number, which is padded on the left and is never taken for a formula. An empty cell is not one.
	Numeric bool
}

// Row holds the cells of one event. Using it again saves allocations, and overwrites the cells.
type Row struct {
	Cells []Cell
	text  []byte
}

// NewOutput checks the options. Its error joins one [*splitter.OptionError] for each mistake.
func NewOutput(o OutputOptions) (*Output, error) {
	c := newCompiler(o.DecimalSeparator, ofEvent)
	c.writing = true
	out := &Output{blocks: blocks{lines: int64(o.BlockLines), other: int64(o.HeaderLines)}}
	var columns *object
	for _, d := range o.Fields {
		out.fields = append(out.fields, c.field("fields."+d.Name, d, false))
		columns = &object{fields: out.fields}
	}
	if o.Trailer != "" {
		out.trailer = c.trailer(o.Trailer, columns, ofOutput)
		out.blocks.other += int64(1 + strings.Count(out.trailer.text, "\n"))
		out.trailer.blocks = out.blocks
		if o.BlockLines == 0 && slices.ContainsFunc(out.trailer.parts, func(p trailerPart) bool { return p.kind == blocksPart }) {
			c.fail("trailer", "${blocks} needs blockingFactor")
		}
	}
	if err := errors.Join(c.mistakes...); err != nil {
		return nil, err
	}
	return out, nil
}

// Columns returns the fields in order.
func (o *Output) Columns() []Column {
	columns := make([]Column, len(o.fields))
	for i, f := range o.fields {
		columns[i] = Column{Name: f.name, At: f.at}
	}
	return columns
}

// Fill sets row to the cells of the event env.Payload. Its error is the reason to reject the event.
func (o *Output) Fill(row *Row, env *Env) error {
	if !gjson.ValidBytes(env.Payload) {
		return errors.New("the event is not JSON, so it has no fields")
	}
	row.Cells = row.Cells[:0]
	row.text = row.text[:0]
	var in input = jsonInput(asString(env.Payload))
	for _, f := range o.fields {
		text, numeric, err := f.appendCell(row.text, in, env)
		if err != nil {
			return err
		}
		row.Cells = append(row.Cells, Cell{Text: slices.Clip(text[len(row.text):]), Numeric: numeric})
		row.text = text
	}
	return nil
}

// FillerLines returns how many lines must follow the trailer to complete the last block.
func (o *Output) FillerLines(totals Totals) int64 {
	_, missing := o.blocks.count(totals)
	return missing
}

// HasTrailer reports whether files end with a trailer.
func (o *Output) HasTrailer() bool { return o.trailer != nil }

// Add returns totals with the event env.Payload counted, and leaves totals as they are. Its error is the reason to
// reject the event. If that is [ErrTrailerFull], the event may still fit into a new file.
func (o *Output) Add(totals Totals, env *Env) (Totals, error) {
	next := Totals{Count: totals.Count + 1}
	if o.trailer == nil {
		return next, nil
	}
	next.Sums = make([]apd.Decimal, len(o.trailer.sums))
	for i, f := range o.trailer.sums {
		if i < len(totals.Sums) {
			next.Sums[i].Set(&totals.Sums[i])
		}
		number, v, err := f.appendEventValue(nil, jsonInput(asString(env.Payload)), env)
		if err != nil {
			return totals, err
		}
		if err := addTo(&next.Sums[i], number); err != nil {
			return totals, f.reject(v, errNotNumber)
		}
	}
	for _, part := range o.trailer.parts {
		if part.width == 0 || part.kind == anyPart {
			continue
		}
		if _, err := o.trailer.paddedFigure(part, next); err != nil {
			return totals, err
		}
	}
	return next, nil
}

// AppendTrailer adds the trailer, without a last line end. It does not fail for totals that Add has returned.
func (o *Output) AppendTrailer(dst []byte, totals Totals, env *Env) ([]byte, error) {
	if o.trailer == nil {
		return dst, nil
	}
	return o.trailer.append(dst, totals, env)
}

// appendEventValue adds an event's value as JSON of the field's type, after required and default.
func (f *field) appendEventValue(dst []byte, in input, env *Env) ([]byte, value, error) {
	v, _ := f.read(in, env) // reading JSON does not fail
	empty := strings.TrimSpace(v.text) == ""
	switch {
	case empty && f.required:
		return dst, v, f.reject(v, errRequired)
	case empty && f.fallback != nil:
		return append(dst, f.fallback...), v, nil
	case empty && (f.kind != "" || v.kind == missingValue):
		return append(dst, "null"...), v, nil
	}
	normalized, err := f.normalize(dst, v)
	if err != nil && f.kind.isTime() {
		err = errors.New("is not a " + string(f.kind) + " in ISO 8601")
	}
	if err != nil {
		return dst, v, f.reject(v, err)
	}
	return normalized, v, nil
}

// appendCell adds an event's value as a file has it.
func (f *field) appendCell(dst []byte, in input, env *Env) (cell []byte, numeric bool, err error) {
	var buffer [64]byte
	normalized, original, err := f.appendEventValue(buffer[:0], in, env)
	if err != nil {
		return dst, false, err
	}
	for _, r := range f.values {
		if bytes.Equal(r.InEvent, normalized) {
			return append(dst, r.InFile...), false, nil
		}
	}
	v := jsonValue(gjson.Parse(asString(normalized)))
	switch {
	case v.text == "":
		return dst, false, nil
	case f.values != nil:
		err = f.notAllowed(func(r Replacement) string { return string(r.InEvent) })
	case f.kind.isTime():
		dst, err = f.writeTime(dst, v.text)
	case v.kind == numberValue:
		dst, err = f.writeNumber(dst, v.text)
	default:
		dst = append(dst, v.text...)
	}
	if err != nil {
		return dst, false, f.reject(original, err)
	}
	return dst, v.kind == numberValue, nil
}
