package transform

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sftpipe/sftpipe/internal/expr"
)

// Type is what a field's value is converted to.
type Type string

// The types. Without one, a value stays as it is.
const (
	String    Type = "string"
	Integer   Type = "integer"
	Decimal   Type = "decimal"
	Boolean   Type = "boolean"
	Date      Type = "date"
	Timestamp Type = "timestamp"
)

func (t Type) isNumber() bool { return t == Integer || t == Decimal }

func (t Type) isTime() bool { return t == Date || t == Timestamp }

// Field is one member of an event or, for an [Output], one column of a file.
type Field struct {
	// Name is the member's name, in which a dot nests.
	Name string `json:"name"`
	// From is a column's name, a gjson path or an XPath, by default Name. Of several, the first with a value is used.
	From []string `json:"from,omitempty"`
	// At is the place in a fixed-width record, such as "5-20".
	At string `json:"at,omitempty"`
	// Value is an expression that stands in place of From.
	Value string `json:"value,omitempty"`
	Type  Type   `json:"type,omitempty"`
	// Format holds Java date patterns, by default ISO 8601. The first is used for writing.
	// For a Decimal it holds one pattern such as "0.00", which gives exactly so many decimals.
	Format []string `json:"format,omitempty"`
	// Timezone is the IANA zone of the file's times.
	Timezone string `json:"timezone,omitempty"`
	// Scale is the number of implied decimals.
	Scale int `json:"scale,omitempty"`
	// Values are the values that are allowed.
	Values []Replacement `json:"values,omitempty"`
	// Required rejects a record whose value is empty or missing.
	Required bool `json:"required,omitempty"`
	// Default is the JSON that replaces an empty or missing value. It may be null.
	Default json.RawMessage `json:"default,omitempty"`
	// Each makes a list, with one item for each element that this path selects.
	Each string `json:"each,omitempty"`
	// Fields make the items objects. Their paths start at the element.
	Fields []Field `json:"fields,omitempty"`
}

// Replacement pairs a value as a file has it with its JSON in an event.
type Replacement struct {
	InFile  string          `json:"inFile"`
	InEvent json.RawMessage `json:"inEvent"`
}

// Range is a place in a fixed-width record, in characters from 1 and with both ends included.
type Range struct{ First, Last int }

// field is a compiled Field.
type field struct {
	name      string
	paths     []*path
	value     expr.Template
	valueKind valueKind // of what value gives
	at        Range
	kind      Type
	notation  notation
	scale     int
	decimals  int // of a number with a format; else 0
	formats   []expr.DatePattern
	patterns  []string // formats, as they were written
	location  *time.Location
	values    []Replacement     // with InEvent converted to kind
	inEvent   map[string][]byte // values, by InFile
	required  bool
	fallback  []byte // the default, converted to kind
	// isPlainText means that no key checks or replaces a text.
	isPlainText bool

	each *path
	item *object // nil for a list of plain values
}

var errRequired = errors.New("a value is required")

// valueError says which value of which field does not fit.
type valueError struct {
	field  string
	value  string
	reason error
}

func (e *valueError) Error() string {
	if e.value == "" {
		return fmt.Sprintf("field %s: %v", e.field, e.reason)
	}
	return fmt.Sprintf("field %s: %.200q %v", e.field, e.value, e.reason)
}

func (f *field) reject(v value, reason error) error {
	return &valueError{field: f.name, value: strings.Clone(strings.TrimSpace(v.text)), reason: reason}
}

// append adds the field's JSON for a record.
func (f *field) append(dst []byte, in input, env *Env) ([]byte, error) {
	if f.each != nil {
		return f.appendList(dst, in, env)
	}
	v, err := f.read(in, env)
	if err != nil {
		return dst, f.reject(value{}, err)
	}
	if f.isPlainText && v.isText() && !needsEscaping(v.text) {
		return appendInQuotes(dst, v.text), nil
	}
	return f.appendValue(dst, v)
}

// read returns the first alternative that has a value, or else an empty one.
func (f *field) read(in input, env *Env) (value, error) {
	if !f.value.IsZero() {
		return value{kind: f.valueKind, text: f.value.Render(env)}, nil
	}
	if len(f.paths) == 1 {
		return in.get(f.paths[0])
	}
	var found value
	for _, p := range f.paths {
		v, err := in.get(p)
		if err != nil || strings.TrimSpace(v.text) != "" {
			return v, err
		}
		if found.kind == missingValue {
			found = v
		}
	}
	return found, nil
}

func (f *field) appendList(dst []byte, in input, env *Env) ([]byte, error) {
	elements, err := in.each(f.each)
	if err != nil {
		return dst, f.reject(value{}, err)
	}
	if len(elements) == 0 && f.required {
		return dst, f.reject(value{}, errors.New("at least one item is required"))
	}
	dst = append(dst, '[')
	for i, element := range elements {
		if i > 0 {
			dst = append(dst, ',')
		}
		if f.item != nil {
			dst, err = f.item.append(dst, element, env)
		} else {
			dst, err = f.appendValue(dst, element.self())
		}
		if err != nil {
			return dst, fmt.Errorf("item %d of %s: %w", i+1, f.name, err)
		}
	}
	return append(dst, ']'), nil
}

// appendValue applies values, required, default and type.
func (f *field) appendValue(dst []byte, v value) ([]byte, error) {
	text := strings.TrimSpace(v.text)
	if replacement, ok := f.inEvent[text]; ok {
		return append(dst, replacement...), nil
	}
	switch {
	case text == "" && f.required:
		return dst, f.reject(v, errRequired)
	case text == "" && f.fallback != nil:
		return append(dst, f.fallback...), nil
	case text == "" && (f.kind != "" || f.values != nil || v.kind == missingValue):
		return append(dst, "null"...), nil
	case f.values != nil:
		return dst, f.reject(v, f.notAllowed(func(r Replacement) string { return r.InFile }))
	}
	converted, err := f.convert(dst, v)
	if err != nil {
		return dst, f.reject(v, err)
	}
	return converted, nil
}

func (f *field) notAllowed(side func(Replacement) string) error {
	const shown = 20
	var allowed []string
	for _, r := range f.values[:min(len(f.values), shown)] {
		allowed = append(allowed, side(r))
	}
	if len(f.values) > shown {
		allowed = append(allowed, "…")
	}
	return fmt.Errorf("is not one of the values %s", strings.Join(allowed, ", "))
}

// convert adds a value that is not empty as JSON of the field's type.
func (f *field) convert(dst []byte, v value) ([]byte, error) {
	text := strings.TrimSpace(v.text)
	switch {
	case f.kind == "" && v.isJSON:
		return append(dst, v.text...), nil
	case f.kind == "" && v.escaped != nil:
		return append(dst, *v.escaped...), nil
	case f.kind == "":
		return jsontext.AppendQuote(dst, v.text)
	case v.kind == compositeValue:
		return dst, fmt.Errorf("is an object or a list, not a %s", f.kind)
	case f.kind.isNumber():
		var digits [40]byte
		number, err := f.readNumber(digits[:0], text, v.kind)
		return number.append(dst, '.'), err
	case f.kind == Date && len(f.formats) == 0 && isPlainDate(text):
		return appendInQuotes(dst, text), nil
	case f.kind.isTime():
		t, err := f.readTime(text, v.kind)
		dst = t.appendISO(append(dst, '"'), f.kind)
		return append(dst, '"'), err
	case f.kind == Boolean:
		return appendBoolean(dst, text)
	}
	return jsontext.AppendQuote(dst, text)
}

// mayNeedEscaping marks the bytes that keep a text from being copied into a JSON string unchecked.
var mayNeedEscaping = func() (marks [256]bool) {
	for b := range marks {
		marks[b] = b < ' ' || b == '"' || b == '\\' || b >= utf8.RuneSelf
	}
	return marks
}()

func needsEscaping(text string) bool {
	for i := range len(text) {
		if mayNeedEscaping[text[i]] {
			return true
		}
	}
	return false
}

func appendInQuotes(dst []byte, text string) []byte {
	dst = append(dst, '"')
	dst = append(dst, text...)
	return append(dst, '"')
}

func appendBoolean(dst []byte, text string) ([]byte, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "y", "1":
		return append(dst, "true"...), nil
	case "false", "no", "n", "0":
		return append(dst, "false"...), nil
	}
	return dst, errors.New("is neither true nor false; list other words under values")
}
