package transform

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/splitter"
)

// RecordType is one kind of line in a fixed-width or delimited file that has several.
type RecordType struct {
	// Name is the value of ${recordType}, and the TYPE of ${context.TYPE.FIELD}.
	Name string `json:"name"`
	// Match is a regular expression that is looked for in the line.
	Match string `json:"match"`
	// Unpublished makes the lines no events. Their fields are still checked, and give context values.
	Unpublished bool `json:"unpublished,omitempty"`
	// Fields follow Options.Fields in the event.
	Fields []Field `json:"fields,omitempty"`
}

// recordType is a compiled RecordType.
type recordType struct {
	name    string
	matches func(line []byte) bool
	publish bool
	event   *object // nil without fields
	// groupKey and sums are the type's own fields for groupBy and the trailer. Each is nil where it has none.
	groupKey *field
	sums     []*field
	// needs are the other types whose values the events use, and isNeeded means that any type's values use this one's.
	needs    []*recordType
	isNeeded bool
	index    int
}

// ContextNames lists each NAME for which ${context.NAME} has a value from RecordTypes, and expr.RecordType.
func (o Options) ContextNames() []string {
	var names []string
	for _, declared := range o.RecordTypes {
		fields := declared.Fields
		if !declared.Unpublished {
			fields = slices.Concat(o.Fields, fields)
		}
		for _, f := range fields {
			names = append(names, declared.Name+"."+f.Name)
		}
	}
	if len(o.RecordTypes) > 0 {
		names = append(names, expr.RecordType)
	}
	return names
}

// compileRecordTypes follows the compiling of the common fields. It returns the fields that groupBy and sums can name.
func (t *Transformer) compileRecordTypes(c *compiler) *object {
	if len(t.options.RecordTypes) == 0 {
		return t.event
	}
	published := &object{}
	for i, declared := range t.options.RecordTypes {
		kind := t.compileRecordType(c, declared)
		kind.index = i
		t.recordTypes = append(t.recordTypes, kind)
		if kind.publish && kind.event != nil {
			published.fields = append(published.fields, kind.event.fields...)
		}
	}
	if !slices.ContainsFunc(t.recordTypes, func(kind *recordType) bool { return kind.publish }) {
		c.fail("recordTypes", "no type is published, so every file would be left without events")
	}
	if t.options.KeepOtherFields {
		c.fail("keepOtherFields", "cannot go with recordTypes; a type without fields keeps all its columns")
	}
	if len(published.fields) == 0 {
		return nil
	}
	return published
}

func (t *Transformer) compileRecordType(c *compiler, declared RecordType) *recordType {
	name := "recordTypes." + declared.Name
	kind := &recordType{name: declared.Name, publish: !declared.Unpublished}
	if declared.Name == "" || strings.Contains(declared.Name, ".") || t.recordTypeNamed(declared.Name) != nil {
		c.fail(name, "each type needs a name of its own, without a dot")
	}
	if declared.Match == "" {
		c.fail(name, "needs match, a regular expression such as '^6'")
	}
	var err error
	kind.matches, err = compileMatch(declared.Match)
	c.check(name+".match", err)

	event := &object{}
	if kind.publish && t.event != nil {
		for _, f := range t.event.fields {
			_ = event.add(strings.Split(f.name, "."), f) // any mistake has been reported under fields
			event.fields = append(event.fields, f)
		}
	}
	for _, d := range declared.Fields {
		f := c.field(name+".fields."+d.Name, d, false)
		c.check(name+".fields."+d.Name, event.add(strings.Split(d.Name, "."), f))
		event.fields = append(event.fields, f)
	}
	if len(event.fields) > 0 {
		kind.event = event
	}
	return kind
}

// compileMatch tests the usual pattern, a fixed beginning, without the cost of a regular expression.
func compileMatch(pattern string) (func(line []byte) bool, error) {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	prefix, isAnchored := strings.CutPrefix(pattern, "^")
	switch {
	case !isAnchored || regexp.QuoteMeta(prefix) != prefix:
		return compiled.Match, nil
	case len(prefix) == 1:
		return func(line []byte) bool { return len(line) > 0 && line[0] == prefix[0] }, nil
	}
	return func(line []byte) bool { return strings.HasPrefix(asString(line), prefix) }, nil
}

func (t *Transformer) recordTypeNamed(name string) *recordType {
	for _, kind := range t.recordTypes {
		if kind.name == name {
			return kind
		}
	}
	return nil
}

// linkRecordTypes comes last. It gives each type its fields for groupBy and sums, and finds whose context it needs.
func (t *Transformer) linkRecordTypes(c *compiler, published *object) {
	for _, kind := range t.recordTypes {
		own := func(f *field) *field {
			if published == nil {
				return f // a column, which every type has
			}
			return kind.event.fieldNamed(f.name)
		}
		if t.groupKey != nil {
			kind.groupKey = own(t.groupKey)
		}
		if t.trailer != nil {
			for _, sum := range t.trailer.sums {
				f := own(sum)
				if f != nil && kind.publish && !f.kind.isNumber() {
					c.fail("trailer", "${sum:%s} needs that field to be an integer or a decimal in the record type %s too", f.name, kind.name)
				}
				kind.sums = append(kind.sums, f)
			}
		}
		t.linkContext(kind)
	}
}

func (t *Transformer) linkContext(kind *recordType) {
	var names []string
	if kind.publish {
		names = slices.Concat(t.filter.Names(expr.Context), t.options.UsedContext)
	}
	if kind.event != nil {
		for _, f := range kind.event.fields {
			names = append(names, f.value.Names(expr.Context)...)
			t.passTypeOn(f)
		}
	}
	for _, name := range names {
		typeName, _, hasField := strings.Cut(name, ".")
		needed := t.recordTypeNamed(typeName)
		if needed == nil || !hasField {
			continue
		}
		needed.isNeeded = true
		t.carriesContext = true
		if needed != kind && !slices.Contains(kind.needs, needed) {
			kind.needs = append(kind.needs, needed)
		}
	}
}

// passTypeOn handles a field whose whole value is a number or a date from the context. That has already been
// converted, so decimalSeparator and format do not apply again.
func (t *Transformer) passTypeOn(f *field) {
	names := f.value.Names(expr.Context)
	if len(names) != 1 || f.value.String() != "${context."+names[0]+"}" {
		return
	}
	typeName, fieldName, _ := strings.Cut(names[0], ".")
	kind := t.recordTypeNamed(typeName)
	if kind == nil {
		return
	}
	switch origin := kind.event.fieldNamed(fieldName); {
	case origin == nil:
	case origin.kind.isNumber():
		f.valueKind = numberValue
	case origin.kind.isTime():
		f.valueKind = timeValue
	}
}

// allHaveFields reports whether every event is made of fields.
func (t *Transformer) allHaveFields() bool {
	return t.event != nil || len(t.recordTypes) > 0 &&
		!slices.ContainsFunc(t.recordTypes, func(kind *recordType) bool { return kind.publish && kind.event == nil })
}

// typeTracker knows the type of the current record, and the latest record of each type that is needed.
type typeTracker struct {
	transformer *Transformer
	document    int
	current     *recordType // nil if no type matches
	latest      []latestRecord
	// values are those that have been looked up in the latest records. They are too few for a map to be quicker.
	values []contextValue
}

type contextValue struct {
	name   string
	text   string
	origin *recordType
}

type latestRecord struct {
	event []byte
	// rejectedLine is set from when a record of the type is met until it has proved good.
	rejectedLine int64
	// line is the record itself, if the type is needed.
	line Line
}

// classify finds the type of a line. A row whose values are all in quotes also matches as if it had none.
func (k *typeTracker) classify(line []byte, record *splitter.Record, document int) {
	if k.document != document {
		k.document = document
		k.latest = make([]latestRecord, len(k.transformer.recordTypes))
		k.values = nil
	}
	var unquoted []byte
	if len(line) > 0 && line[0] == '"' && k.transformer.split.FileType != splitter.Fixed {
		unquoted = bytes.ReplaceAll(line, []byte(`"`), nil)
	}
	k.current = nil
	for _, kind := range k.transformer.recordTypes {
		if kind.matches(line) || unquoted != nil && kind.matches(unquoted) {
			k.current = kind
			latest := &k.latest[kind.index]
			latest.rejectedLine = record.Line
			if kind.isNeeded {
				latest.line = Line{Number: record.Number, Text: append(latest.line.Text[:0], line...)}
			}
			return
		}
	}
}

// checkContext fails if the current record needs values from one that was rejected. Those of an earlier record would be wrong.
func (k *typeTracker) checkContext() error {
	for _, needed := range k.current.needs {
		if line := k.latest[needed.index].rejectedLine; line > 0 {
			return fmt.Errorf("it needs values from the %s record at line %d, which was rejected", needed.name, line)
		}
	}
	return nil
}

// remember makes event the latest of the current type.
func (k *typeTracker) remember(event []byte) {
	latest := &k.latest[k.current.index]
	latest.rejectedLine = 0
	if k.current.isNeeded {
		latest.event = append(latest.event[:0], event...)
		k.values = slices.DeleteFunc(k.values, func(v contextValue) bool { return v.origin == k.current })
	}
}

// context is the value of ${context.NAME} or ${recordType}.
func (k *typeTracker) context(name string) string {
	if k.current == nil {
		return ""
	}
	if name == expr.RecordType {
		return k.current.name
	}
	for i := range k.values {
		if k.values[i].name == name {
			return k.values[i].text
		}
	}
	return k.lookUp(name)
}

// lookUp finds a value in the latest record of its type, and keeps it until the next one.
func (k *typeTracker) lookUp(name string) string {
	typeName, fieldName, _ := strings.Cut(name, ".")
	kind := k.transformer.recordTypeNamed(typeName)
	if kind == nil {
		return ""
	}
	parts := strings.Split(fieldName, ".")
	for i := range parts {
		parts[i] = gjson.Escape(parts[i])
	}
	text := jsonValue(gjson.GetBytes(k.latest[kind.index].event, strings.Join(parts, "."))).text
	k.values = append(k.values, contextValue{name: name, text: text, origin: kind})
	return text
}

func (t *Transformer) errNoRecordType() error {
	names := make([]string, len(t.recordTypes))
	for i, kind := range t.recordTypes {
		names[i] = kind.name
	}
	return fmt.Errorf("the line matches none of recordTypes: %s", strings.Join(names, ", "))
}
