package config

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/sftpipe/sftpipe/internal/yamltree"
	"github.com/sftpipe/sftpipe/transform"
)

// Fields are the members of a source's events, or the columns of a sink's files, in order.
type Fields []Field

// Field is one of Fields. A type alone is short for a field with that type.
type Field struct {
	Name string
	// In a source, a column's name, a gjson path or an XPath. In a sink, a gjson path. Of a list, the first with a value is used.
	From []string `key:"from" shown:"the field's name" exact:"true"`
	// The place in a fixed-width record, such as `5-20`: characters from 1, with both ends included.
	At string `key:"at"`
	// An expression in place of `from`.
	Value string `key:"value" exact:"true"`
	// What the value is converted to. With a type, outer spaces are trimmed and an empty value is `null`.
	Type transform.Type `key:"type" oneof:"string integer decimal boolean date timestamp" shown:"the value stays as it is"`
	// A Java date pattern, or a list of them, of which a sink writes the first. For a `decimal`, a pattern such as `0.00`
	// gives exactly so many decimals, and rejects a number that would have to be rounded.
	Format []string `key:"format" shown:"ISO 8601; a number's own decimals" exact:"true"`
	// The time zone of the file's times.
	Timezone string `key:"timezone"`
	// The number of implied decimals: `0003521` with 2 is `35.21`.
	Scale int `key:"scale" default:"0"`
	// The values that a file may have, each with its replacement in the event.
	Values Replacements `key:"values"`
	// Rejects a record whose value is empty or missing.
	Required bool `key:"required" default:"false"`
	// Replaces an empty or missing value. It may be `null`.
	Default Literal `key:"default" exact:"true"`
	// Makes a list, with one item for each element that this path selects.
	Each string `key:"each" exact:"true"`
	// The fields of each item, with paths from its element.
	Fields Fields `key:"fields"`
}

type (
	// Replacements are a field's values, in order.
	Replacements []transform.Replacement
	// Literal is a value of an event, as JSON. It is nil if none was given.
	Literal json.RawMessage
)

// List returns the fields as the package transform takes them.
func (fields Fields) List() []transform.Field {
	var list []transform.Field
	for _, f := range fields {
		list = append(list, transform.Field{
			Name:     f.Name,
			From:     f.From,
			At:       f.At,
			Value:    f.Value,
			Type:     f.Type,
			Format:   f.Format,
			Timezone: f.Timezone,
			Scale:    f.Scale,
			Values:   f.Values,
			Required: f.Required,
			Default:  json.RawMessage(f.Default),
			Each:     f.Each,
			Fields:   f.Fields.List(),
		})
	}
	return list
}

// selfDecoder is an option whose form is not that of its Go type, such as a map that keeps its order.
type selfDecoder interface {
	decode(s scope, from *setting)
}

func (fields *Fields) decode(s scope, from *setting) {
	for _, entry := range s.entries(from) {
		s.places[s.pathOf(entry.key)] = entry.place
		entry.expand()
		if entry.kind == yamltree.Scalar {
			// Arguments such as fields.a=decimal fields.a.from=A leave the other keys below the type.
			kind := &setting{kind: yamltree.Scalar, key: "type", text: entry.text, place: entry.place}
			entry = &setting{kind: yamltree.Map, key: entry.key, place: entry.place, children: append(entry.children, kind)}
		}
		f := Field{Name: entry.key}
		s.in(entry.key).decodeSection(reflect.ValueOf(&f).Elem(), entry)
		// Elsewhere null and "" mean that an option is not set.
		if given := entry.get("default"); given != nil && given.unset() {
			f.Default = jsonOf(given)
		}
		*fields = append(*fields, f)
	}
	if len(*fields) == 0 {
		s.fail("", "has no field")
	}
}

func (r *Replacements) decode(s scope, from *setting) {
	for _, entry := range s.entries(from) {
		s.places[s.pathOf(entry.key)] = entry.place
		*r = append(*r, transform.Replacement{InFile: entry.key, InEvent: jsonOf(entry)})
	}
	if len(*r) == 0 {
		s.fail("", "has no value")
	}
}

func (l *Literal) decode(_ scope, from *setting) { *l = jsonOf(from) }

// jsonOf takes a value that is not in quotes for a number, true or false if it is one in JSON. So 007 is text.
func jsonOf(from *setting) []byte {
	var parts []string
	switch from.kind {
	case yamltree.Null:
		return []byte("null")
	case yamltree.List:
		for _, item := range from.children {
			parts = append(parts, string(jsonOf(item)))
		}
		return []byte("[" + strings.Join(parts, ",") + "]")
	case yamltree.Map:
		for _, entry := range from.children {
			parts = append(parts, string(quoteJSON(entry.key))+":"+string(jsonOf(entry)))
		}
		return []byte("{" + strings.Join(parts, ",") + "}")
	}
	if !from.quoted && json.Valid([]byte(from.text)) {
		return []byte(from.text)
	}
	return quoteJSON(from.text)
}

func quoteJSON(text string) []byte {
	quoted, _ := json.Marshal(text) // any string can be encoded
	return quoted
}

// fieldOptionPath splits what follows "fields." in an argument: "to.zip.type" is the key type of the field to.zip.
func fieldOptionPath(rest string) []string {
	i := strings.LastIndexByte(rest, '.')
	if i > 0 && slices.Contains(keysOf(reflect.TypeFor[Field]()), rest[i+1:]) {
		return []string{"fields", rest[:i], rest[i+1:]}
	}
	return []string{"fields", rest}
}
