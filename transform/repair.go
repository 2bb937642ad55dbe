package transform

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"

	"github.com/sftpipe/sftpipe/splitter"
)

// Origin is what a reject needs of its file in order to be read again without it. Its JSON form is stored.
type Origin struct {
	splitter.Layout
	// Context holds the values of the context paths.
	Context map[string]string `json:"context,omitempty"`
	// Lines are the latest records of the record types that give context values, in order.
	Lines []Line `json:"lines,omitempty"`
}

// Line is a record as its file has it.
type Line struct {
	Number int64  `json:"number"`
	Text   []byte `json:"text"`
}

// Reject is a stored reject.
type Reject struct {
	Number int64
	Data   []byte
	Origin Origin
}

// Origin describes the reject that Next has just returned. For an event or a rejected group, it has only the format.
func (r *Reader) Origin() Origin {
	origin := r.origin
	if r.groups != nil {
		origin = r.current.origin
	}
	if origin == nil {
		return Origin{Layout: splitter.Layout{Format: r.records.FileType()}}
	}
	return *origin
}

// origin describes the current record. isEvent says that the splitter has not rejected it.
func (c *converter) origin(isEvent bool) *Origin {
	o := &Origin{Layout: c.records.Layout(isEvent)}
	if paths := c.transformer.split.Context; len(paths) > 0 {
		o.Context = make(map[string]string, len(paths))
		for name := range paths {
			o.Context[name] = c.env.Context(name)
		}
	}
	if c.types == nil {
		return o
	}
	for i, latest := range c.types.latest {
		if latest.line.Number > 0 && c.transformer.recordTypes[i] != c.types.current {
			o.Lines = append(o.Lines, Line{Number: latest.line.Number, Text: bytes.Clone(latest.line.Text)})
		}
	}
	slices.SortFunc(o.Lines, func(a, b Line) int { return cmp.Compare(a.Number, b.Number) })
	return o
}

// Repairer reads rejects again by a Transformer's options. It is not safe for concurrent use.
type Repairer struct {
	original *Transformer
	// last is the Transformer for lastOptions, which a file's rejects mostly share.
	last        *Transformer
	lastOptions splitter.Options
}

// Repairer returns a Repairer for these options.
func (t *Transformer) Repairer() *Repairer { return &Repairer{original: t} }

// AssumeOrigin is [splitter.Splitter.AssumeLayout].
func (p *Repairer) AssumeOrigin(name string, data []byte) (o Origin, complete bool) {
	o.Layout, complete = p.original.splitter.AssumeLayout(name, data)
	return o, complete
}

// Join makes a small file of rejects that have the same format and header line, with the lines that give them context.
func (p *Repairer) Join(rejects []Reject) ([]byte, error) {
	var records []splitter.Reject
	var last int64
	for _, r := range rejects {
		for _, line := range r.Origin.Lines {
			if line.Number > last {
				records = append(records, splitter.Reject{Data: line.Text, Layout: r.Origin.Layout})
			}
		}
		records = append(records, splitter.Reject{Data: r.Data, Layout: r.Origin.Layout})
		last = r.Number
	}
	return p.original.splitter.Join(records)
}

// Split reads a file that Join has made of rejects, corrected or not. env describes their original file. The records
// take the rejects' numbers and context values in turn. The caller closes the Reader.
func (p *Repairer) Split(env Env, rejects []Reject, file io.Reader) (*Reader, error) {
	const headSize = 4 << 10
	buffered := bufio.NewReaderSize(file, headSize)
	head, _ := buffered.Peek(headSize) // the splitter meets any error again
	options, name := p.original.split.ForRejects(rejects[0].Origin.Layout, head)
	if p.last == nil || !reflect.DeepEqual(options, p.lastOptions) {
		shape := p.original.options
		shape.Trailer = ""
		t, err := New(options, shape)
		if err != nil {
			return nil, err
		}
		p.last = t
		p.lastOptions = options
	}
	r := p.last.newReader(env, p.last.splitter.Split(name, buffered))
	for _, reject := range rejects {
		r.records.RestoreTypes(reject.Origin.Layout)
	}
	r.repair = newRepair(rejects, r.converter.env.Context)
	r.converter.env.Context = r.repair.context
	return r, nil
}

// repair is the state of a Reader that reads rejects again.
type repair struct {
	rejects []Reject
	// contextLines are in the file only to give context values.
	contextLines map[string]bool
	inFile       func(name string) string
	// count is the number of records so far, without those lines.
	count int
}

func newRepair(rejects []Reject, inFile func(string) string) *repair {
	p := &repair{rejects: rejects, contextLines: map[string]bool{}, inFile: inFile}
	for _, r := range rejects {
		for _, line := range r.Origin.Lines {
			p.contextLines[string(line.Text)] = true
		}
	}
	for _, r := range rejects {
		delete(p.contextLines, string(r.Data))
	}
	return p
}

// current is the reject that the current record stands for.
func (p *repair) current() *Reject { return &p.rejects[max(min(p.count, len(p.rejects))-1, 0)] }

func (p *repair) context(name string) string {
	origin := &p.current().Origin
	kept, isKept := origin.Context[name]
	if isKept && !origin.Document {
		return kept
	}
	return cmp.Or(p.inFile(name), kept)
}

// begin gives a record its number, and reports false for a line that only gives context.
func (p *repair) begin(record *splitter.Record, records *splitter.Reader) bool {
	if p.contextLines[string(records.Original())] {
		return false
	}
	p.count++
	record.Number = p.current().Number + int64(max(p.count-len(p.rejects), 0))
	return true
}

// checkContext rejects a record for which the options now need a context value that was not kept.
func (p *repair) checkContext(c *converter, record *splitter.Record) {
	if record.Reject != "" {
		return
	}
	origin := &p.current().Origin
	for name := range c.transformer.split.Context {
		if _, isKept := origin.Context[name]; !isKept && !origin.Document && p.inFile(name) == "" {
			c.reject(record, fmt.Errorf("the context value %s was not kept with the reject", name))
		}
	}
	if c.types == nil {
		return
	}
	for _, needed := range c.types.current.needs {
		if c.types.latest[needed.index].line.Number == 0 {
			c.reject(record, fmt.Errorf("it needs values from a %s record, and none comes before it", needed.name))
		}
	}
}

// Repaired is the number of records that a Reader of a Repairer has read, whether they were filtered, grouped or
// rejected. It fails if they cannot be matched with the rejects' context values.
func (r *Reader) Repaired() (records int, err error) {
	p := r.repair
	differs := func(other Reject) bool { return !maps.Equal(other.Origin.Context, p.rejects[0].Origin.Context) }
	if p.count != len(p.rejects) && slices.ContainsFunc(p.rejects, differs) {
		return p.count, errors.New("the rejects have different context values, so the file must have one record for each, in their order")
	}
	return p.count, nil
}
