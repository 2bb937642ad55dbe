package transform

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/option"
	"github.com/sftpipe/sftpipe/internal/xpath"
)

const (
	maxScale = 38
	// maxPosition bounds a fixed-width record.
	maxPosition = 1 << 20
)

// compiler checks options and compiles fields. It collects mistakes, so that all are reported at once.
type compiler struct {
	writing      bool // the fields are a file's columns, and are read from events
	notation     notation
	allowed      expr.Kinds // the placeholders of an expression that is evaluated for each record
	namespaces   map[string]string
	contextNames []string

	paths    []*path
	used     expr.Kinds // the placeholders in the fields' values
	mistakes []error
}

func newCompiler(decimalSeparator string, allowed expr.Kinds) *compiler {
	c := &compiler{allowed: allowed}
	var err error
	c.notation, err = notationOf(decimalSeparator)
	c.check("decimalSeparator", err)
	return c
}

func (c *compiler) fail(name, format string, args ...any) {
	c.mistakes = append(c.mistakes, option.Errorf(name, format, args...))
}

func (c *compiler) check(name string, err error) {
	if err != nil {
		c.fail(name, "%w", err)
	}
}

// expression is a template or a predicate.
type expression interface {
	Placeholders(expr.Kinds) []string
	Names(expr.Kinds) []string
}

func (c *compiler) checkPlaceholders(name string, e expression, allowed expr.Kinds) {
	if found := e.Placeholders(expr.Now &^ allowed); found != nil {
		c.fail(name, "%s would give other results when a file is resumed; the present time cannot be used here", found[0])
	} else if found := e.Placeholders(^allowed); found != nil {
		c.fail(name, "%s has no value here", found[0])
	}
	for _, context := range e.Names(expr.Context & allowed) {
		c.check(name, CheckContext(context, c.contextNames))
	}
}

// CheckContext says what is wrong if the name of a context value is not among the known ones.
func CheckContext(name string, known []string) error {
	switch {
	case slices.Contains(known, name):
		return nil
	case name == expr.RecordType:
		return errors.New("${recordType} needs recordTypes")
	case slices.Contains(known, expr.RecordType):
		return fmt.Errorf("${context.%s} must name a type of recordTypes and one of its fields, as in ${context.batch.company}", name)
	}
	return fmt.Errorf("${context.%s} needs a path of that name under context", name)
}

func (c *compiler) template(name, text string, allowed expr.Kinds) expr.Template {
	t, err := expr.Parse(text)
	c.check(name, err)
	c.checkPlaceholders(name, t, allowed)
	return t
}

func (c *compiler) predicate(name, text string) expr.Predicate {
	p, err := expr.ParsePredicate(text)
	c.check(name, err)
	c.checkPlaceholders(name, p, c.allowed)
	return p
}

// object compiles the fields under an option such as "fields".
func (c *compiler) object(name string, declared []Field, keepOthers bool) *object {
	o := &object{}
	var read []string
	for _, d := range declared {
		f := c.field(name+"."+d.Name, d, keepOthers)
		c.check(name+"."+d.Name, o.add(strings.Split(d.Name, "."), f))
		o.fields = append(o.fields, f)
		read = append(read, d.Each)
		for _, p := range f.paths {
			read = append(read, p.text)
		}
	}
	if keepOthers {
		o.keepOthers(read)
	}
	return o
}

// add places a field at its dotted name.
func (o *object) add(names []string, f *field) error {
	label, err := jsontext.AppendQuote(nil, names[0])
	if err != nil || names[0] == "" {
		return errors.New("a field's name is text, in which a dot stands between two names")
	}
	existing := o.member(names[0])
	if existing != nil && (existing.field != nil || len(names) == 1) {
		return fmt.Errorf("%s is already a member of the event", names[0])
	}
	added := member{name: names[0], label: append(label, ':')}
	switch {
	case existing != nil:
		return existing.nested.add(names[1:], f)
	case len(names) == 1:
		added.field = f
	default:
		added.nested = &object{}
		err = added.nested.add(names[1:], f)
	}
	o.members = append(o.members, added)
	return err
}

func (o *object) keepOthers(read []string) {
	o.readPaths = map[string]bool{}
	for _, text := range read {
		o.readPaths[text] = true
	}
	for _, m := range o.members {
		if m.nested == nil {
			continue
		}
		var below []string
		for _, text := range read {
			if rest, ok := strings.CutPrefix(text, m.name+"."); ok {
				below = append(below, rest)
			}
		}
		m.nested.keepOthers(below)
	}
}

// lookUp returns the field that groupBy or a sum names. Without fields, the name is a column or a path.
func (c *compiler) lookUp(name string, event *object, fieldName string, kind Type) *field {
	if f := event.fieldNamed(fieldName); f != nil {
		return f
	}
	if event != nil && event.readPaths == nil {
		c.fail(name, "there is no field %s; the fields are %s", fieldName, strings.Join(fieldNames([]*object{event}), ", "))
	}
	return &field{name: fieldName, kind: kind, notation: c.notation, paths: []*path{c.path(name, fieldName)}}
}

func (c *compiler) path(name, text string) *path {
	p := &path{id: len(c.paths), option: name, text: text}
	switch {
	case strings.TrimSpace(text) == "":
		c.fail(name, "is empty")
	case strings.HasPrefix(text, "$.") || strings.HasPrefix(text, "$["):
		c.fail(name, "takes a gjson path, not JSONPath: write it like items.0.id")
	case strings.Contains(text, "${"):
		c.fail(name, "takes a name or a path; an expression belongs under value")
	}
	if !c.writing {
		p.xpath, p.xpathErr = xpath.Compile(text, c.namespaces)
	}
	c.paths = append(c.paths, p)
	return p
}

func (c *compiler) field(name string, d Field, keepOthers bool) *field {
	f := &field{name: d.Name, valueKind: textValue, kind: d.Type, notation: c.notation, scale: d.Scale, patterns: d.Format, required: d.Required}
	c.checkKeys(name, d)
	c.compileOrigin(name, d, f, keepOthers)
	if d.Type == Decimal {
		c.compileNumberFormat(name, d, f)
	} else {
		c.compileDateFormats(name, d, f)
	}
	if d.Timezone != "" {
		var err error
		f.location, err = time.LoadLocation(d.Timezone)
		if err != nil || d.Timezone == "Local" {
			c.fail(name+".timezone", "unknown time zone %.40q: write it like Europe/Zurich or UTC", d.Timezone)
		}
	}
	if d.Default != nil {
		f.fallback = c.literal(name+".default", f, d.Default)
	}
	if len(d.Values) > 0 {
		f.inEvent = map[string][]byte{}
	}
	for _, r := range d.Values {
		r.InEvent = c.literal(name+".values."+r.InFile, f, r.InEvent)
		f.values = append(f.values, r)
		f.inEvent[strings.TrimSpace(r.InFile)] = r.InEvent
	}
	f.isPlainText = f.kind == "" && f.values == nil && f.fallback == nil && !f.required
	c.checkConstant(name, f)
	return f
}

func (c *compiler) compileDateFormats(name string, d Field, f *field) {
	for _, pattern := range d.Format {
		format, err := expr.ParseDatePattern(pattern)
		if err == nil && !c.writing {
			err = format.CheckReadable()
		}
		c.check(name+".format", err)
		f.formats = append(f.formats, format)
	}
}

var numberFormat = regexp.MustCompile(`^0\.0{1,38}$`)

func (c *compiler) compileNumberFormat(name string, d Field, f *field) {
	switch {
	case len(d.Format) == 0:
	case len(d.Format) > 1 || !numberFormat.MatchString(d.Format[0]):
		c.fail(name+".format", "for a decimal, write one pattern such as 0.00, with a zero for each decimal; decimalSeparator sets the mark")
	case d.Scale != 0:
		c.fail(name+".format", "cannot go with scale, which already says how many decimals there are")
	default:
		f.decimals = len(d.Format[0]) - len("0.")
	}
}

// checkKeys reports the keys that cannot go together.
func (c *compiler) checkKeys(name string, d Field) {
	refuse := func(given bool, key, reason string) {
		if given {
			c.fail(name+"."+key, "%s", reason)
		}
	}
	known := []Type{"", String, Integer, Decimal, Boolean, Date, Timestamp}
	refuse(!slices.Contains(known, d.Type), "type", "is not one of string, integer, decimal, boolean, date, timestamp")
	refuse(len(d.Format) > 0 && !d.Type.isTime() && d.Type != Decimal, "format", "needs type: date, timestamp or decimal")
	refuse(d.Timezone != "" && !d.Type.isTime(), "timezone", "needs type: date or timestamp")
	refuse(d.Scale != 0 && d.Type != Decimal, "scale", "needs type: decimal")
	refuse(d.Scale < 0 || d.Scale > maxScale, "scale", "is a number from 0 to "+strconv.Itoa(maxScale))
	refuse(d.Required && d.Default != nil, "default", "cannot go with required: an empty value is either rejected or replaced")
	refuse(d.Value != "" && len(d.From) > 0, "value", "stands in place of from; keep one of them")
	refuse(d.At != "" && !c.writing && (d.Value != "" || len(d.From) > 0), "at", "stands in place of from and value; keep one of them")
	refuse(d.Each != "" && c.writing, "each", "a column holds one value, not a list")
	refuse(d.Each != "" && (d.Value != "" || len(d.From) > 0 || d.At != ""), "each", "stands in place of from, at and value; keep one of them")
	refuse(d.Each != "" && d.Default != nil, "default", "cannot go with each: a list without items is []")
	refuse(len(d.Fields) > 0 && d.Each == "", "fields", "needs each; for a nested object, put a dot in the names")
	refuse(len(d.Fields) > 0 && d.Type != "", "type", "cannot go with fields, which have types of their own")
	refuse(len(d.Fields) > 0 && len(d.Values) > 0, "values", "cannot go with fields, which have values of their own")
}

// compileOrigin compiles the keys that say where a field's value comes from.
func (c *compiler) compileOrigin(name string, d Field, f *field, keepOthers bool) {
	if d.At != "" {
		var err error
		f.at, err = parseRange(d.At)
		c.check(name+".at", err)
	}
	switch {
	case d.Each != "":
		f.each = c.path(name+".each", d.Each)
		if len(d.Fields) > 0 {
			f.item = c.object(name+".fields", d.Fields, keepOthers)
		}
	case d.Value != "":
		f.value = c.template(name+".value", d.Value, c.allowed)
		c.used |= f.value.Kinds()
	case d.At != "" && !c.writing:
		f.paths = []*path{c.path(name+".at", d.Name)}
		f.paths[0].at = f.at
		f.paths[0].isNumber = d.Type.isNumber() && len(d.Values) == 0
	case len(d.From) == 0:
		f.paths = []*path{c.path(name, d.Name)}
	}
	for _, from := range d.From {
		f.paths = append(f.paths, c.path(name+".from", from))
	}
}

func parseRange(text string) (Range, error) {
	firstText, lastText, isRange := strings.Cut(text, "-")
	if !isRange {
		lastText = firstText
	}
	first, firstErr := strconv.Atoi(strings.TrimSpace(firstText))
	last, lastErr := strconv.Atoi(strings.TrimSpace(lastText))
	if firstErr != nil || lastErr != nil || first < 1 || last < first || last > maxPosition {
		return Range{}, fmt.Errorf("%.40q is not a range such as 5-20, which counts characters from 1 up to %d and includes both ends", text, maxPosition)
	}
	return Range{First: first, Last: last}, nil
}

// literal converts a default or a replacement to the field's type. It is written as in an event, or else as in a file.
func (c *compiler) literal(name string, f *field, raw []byte) []byte {
	if !gjson.ValidBytes(raw) {
		c.fail(name, "%.40q is not JSON", raw)
		return []byte("null")
	}
	v := jsonValue(gjson.ParseBytes(raw))
	if v.kind == missingValue || v.text == "" && f.kind != "" && f.kind != String {
		return []byte("null")
	}
	converted, err := f.normalize(nil, v)
	if err != nil {
		converted, err = f.convert(nil, v)
	}
	if err != nil {
		c.fail(name, "%.40q %v", v.text, err)
	}
	return converted
}

// normalize converts a value that is written as in an event, so that no format, scale or separator applies.
// Equal values give equal bytes.
func (f *field) normalize(dst []byte, v value) ([]byte, error) {
	v.escaped = nil
	if f.kind.isNumber() && v.kind == textValue {
		v.kind = numberValue
	}
	asInEvent := field{kind: f.kind, notation: plainNotation, decimals: f.decimals, location: f.location}
	return asInEvent.convert(dst, v)
}

// checkConstant converts a value without placeholders now, so that a wrong one does not reject every record.
func (c *compiler) checkConstant(name string, f *field) {
	if f.value.IsZero() || f.value.Kinds() != 0 || len(c.mistakes) > 0 {
		return
	}
	var err error
	if c.writing {
		_, _, err = f.appendCell(nil, jsonInput(""), &Env{})
	} else {
		_, err = f.append(nil, nil, &Env{})
	}
	c.check(name+".value", err)
}
