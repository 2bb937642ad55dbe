package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/schedule"
	"github.com/sftpipe/sftpipe/internal/wire"
)

var update = flag.Bool("update", false, "write the option reference and the schema")

// TestReference generates the option reference and the JSON Schema from the structs and their comments.
func TestReference(t *testing.T) {
	r := reference{t, fieldComments(t)}
	for name, want := range map[string][]byte{"../docs/options.md": r.markdown(), "../docs/sftpipe.schema.json": r.schema()} {
		if *update {
			if err := os.WriteFile(name, want, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := os.ReadFile(name); err != nil || !bytes.Equal(bytes.ReplaceAll(got, []byte("\r\n"), []byte("\n")), want) {
			t.Errorf("%s is stale; run: go generate ./config", name)
		}
	}
}

// fieldComments returns the comment above each field, by "Type.Field".
func fieldComments(t *testing.T) map[string]string {
	comments := map[string]string{}
	names, _ := filepath.Glob("*.go")
	for _, name := range names {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.TypeSpec)
			if !ok {
				continue
			}
			if s, ok := spec.Type.(*ast.StructType); ok {
				for _, f := range s.Fields.List {
					for _, field := range f.Names {
						comments[spec.Name.Name+"."+field.Name] = strings.Join(strings.Fields(f.Doc.Text()), " ")
					}
				}
			}
		}
	}
	return comments
}

type reference struct {
	t        *testing.T
	comments map[string]string
}

func (r reference) meaning(section reflect.Type, o keyedField) string {
	owner := section
	if len(o.Index) > 1 {
		owner = section.FieldByIndex(o.Index[:len(o.Index)-1]).Type
	}
	text := r.comments[owner.Name()+"."+o.Name]
	if text == "" {
		r.t.Errorf("%s.%s has no comment", owner.Name(), o.Name)
	}
	return text
}

var typeNames = map[reflect.Type]string{
	reflect.TypeFor[bool](): "true or false", reflect.TypeFor[int](): "number", reflect.TypeFor[int64](): "number",
	reflect.TypeFor[*bool](): "true or false", reflect.TypeFor[*int](): "number",
	reflect.TypeFor[time.Duration](): "duration", reflect.TypeFor[Size](): "size", reflect.TypeFor[Secret](): "secret",
	reflect.TypeFor[URL](): "URL", reflect.TypeFor[*regexp.Regexp](): "regular expression", reflect.TypeFor[*time.Location](): "time zone",
	reflect.TypeFor[expr.Template](): "expression", reflect.TypeFor[expr.Predicate](): "predicate", reflect.TypeFor[expr.SortOrder](): "order",
	reflect.TypeFor[schedule.Schedule](): "cron", reflect.TypeFor[fs.FileMode](): "mode", reflect.TypeFor[[]Dependency](): "map of lists",
	reflect.TypeFor[[]string](): "list", reflect.TypeFor[[]wire.Kind](): "list", reflect.TypeFor[[]expr.Template](): "list of expressions",
	reflect.TypeFor[RecordTypes](): "map of record types",
	reflect.TypeFor[Fields]():      "map of fields", reflect.TypeFor[Replacements](): "map", reflect.TypeFor[Literal](): "any value",
	reflect.TypeFor[map[string]string](): "map", reflect.TypeFor[map[string]expr.Template](): "map of expressions",
}

func choices(o keyedField) []string {
	if o.Type == reflect.TypeFor[slog.Level]() {
		return []string{"debug", "info", "warn", "error"}
	}
	return strings.Fields(o.Tag.Get("oneof"))
}

func (r reference) markdown() []byte {
	var b bytes.Buffer
	b.WriteString(`# Options

<!-- Generated from the structs in config/ by "go generate ./config". -->

[configuration.md](configuration.md) says how to write these in a file or the environment, and
[expressions.md](expressions.md) describes expressions, predicates, orders and cron.
`)
	for _, table := range []struct {
		heading, prefix string
		section         any
	}{
		{"## Broker", "nats.", NATS{}}, {"## Checkpoints", "checkpoint.", Checkpoint{}}, {"## HTTP", "http.", HTTP{}}, {"## Log", "log.", Log{}},
		{"## Notifications\n\n`notify` is a list. [monitoring.md](monitoring.md#notifications) explains it.", "notify[].", Notify{}},
		{"## Connection\n\nEach source and each sink has these, under `sources.NAME` or `sinks.NAME`.\n\n### Login", "", Login{}},
		{"### Session", "", Connection{}},
		{"## Source\n\n### Finding files", "", Finding{}}, {"### Knowing that a file is whole", "", Readiness{}}, {"### Splitting", "", Splitting{}},
		{"### Transforming\n\n[fields.md](fields.md) explains these.", "", Transforming{}}, {"### Fields\n\nThe keys of one field, in a source or a sink.", "fields.NAME.", Field{}},
		{"### Record types\n\n[fixed-width.md](fixed-width.md#record-types) explains these.", "recordTypes.NAME.", RecordType{}},
		{"### Publishing", "", Publishing{}}, {"### Afterwards", "", Afterwards{}}, {"### Batch", "batch.", Batch{}}, {"## Sink", "", Sink{}},
	} {
		fmt.Fprintf(&b, "\n%s\n\n| Option | Value | Default | Meaning |\n|---|---|---|---|\n", table.heading)
		section := reflect.TypeOf(table.section)
		for _, o := range optionsOf(section) {
			if len(o.Index) > 1 {
				continue
			}
			kind := cmp.Or(typeNames[o.Type], "text")
			if len(choices(o)) > 0 {
				kind = "`" + strings.Join(choices(o), "`, `") + "`"
			} else if o.is("local") {
				kind = "local path"
			}
			if low := o.Tag.Get("min"); low != "" {
				kind += " from " + low
			}
			if high := o.Tag.Get("max"); high != "" {
				kind += " up to " + high
			}
			initial := strings.NewReplacer("<", "&lt;", "$", `\$`).Replace(o.Tag.Get("shown"))
			if text := o.Tag.Get("default"); text != "" {
				initial = "`" + text + "`"
			}
			fmt.Fprintf(&b, "| `%s%s` | %s | %s | %s |\n", table.prefix, o.key, kind, initial, r.meaning(section, o))
		}
	}
	return b.Bytes()
}

// schemaNode is the part of JSON Schema that the configuration needs.
type schemaNode struct {
	Schema      string                 `json:"$schema,omitempty"`
	Ref         string                 `json:"$ref,omitempty"`
	AnyOf       []*schemaNode          `json:"anyOf,omitempty"`
	Definitions map[string]*schemaNode `json:"definitions,omitempty"`
	Title       string                 `json:"title,omitempty"`
	Description string                 `json:"description,omitempty"`
	Type        []string               `json:"type,omitempty"`
	Enum        []any                  `json:"enum,omitempty"`
	Default     any                    `json:"default,omitempty"`
	Minimum     json.Number            `json:"minimum,omitempty"`
	Maximum     json.Number            `json:"maximum,omitempty"`
	Items       *schemaNode            `json:"items,omitempty"`
	Properties  map[string]*schemaNode `json:"properties,omitempty"`
	Patterns    map[string]*schemaNode `json:"patternProperties,omitempty"`
	Others      any                    `json:"additionalProperties,omitempty"` // false or a *schemaNode
}

// No key is required, since the environment may give it.
func (r reference) schema() []byte {
	root := r.sectionSchema(reflect.TypeFor[Config]())
	root.Schema, root.Title = "http://json-schema.org/draft-07/schema#", "sftpipe configuration"
	field := r.sectionSchema(reflect.TypeFor[Field]())
	root.Definitions = map[string]*schemaNode{"field": {AnyOf: []*schemaNode{field, field.Properties["type"], {Type: []string{"null"}}}}}
	root.Patterns = map[string]*schemaNode{"^x-": {Description: "A place for YAML anchors."}}
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(root); err != nil {
		r.t.Fatal(err)
	}
	return b.Bytes()
}

func (r reference) sectionSchema(section reflect.Type) *schemaNode {
	n := &schemaNode{Type: []string{"object"}, Properties: map[string]*schemaNode{}, Others: false}
	for _, o := range optionsOf(section) {
		property := r.valueSchema(o.Type)
		property.Description, n.Properties[o.key] = r.meaning(section, o), property
		if shown := o.Tag.Get("shown"); shown == "required" {
			property.Description += " Required."
		} else if shown != "" {
			property.Description += " Default: " + shown + "."
		}
		for _, choice := range choices(o) {
			property.Type, property.Enum = nil, append(property.Enum, choice)
			if o.Type == reflect.TypeFor[slog.Level]() {
				property.Enum = append(property.Enum, strings.ToUpper(choice))
			}
		}
		text := o.Tag.Get("default")
		if text != "" {
			property.Default = text
		}
		switch typeNames[o.Type] {
		case "number":
			property.Minimum, property.Maximum = json.Number(cmp.Or(o.Tag.Get("min"), "0")), json.Number(o.Tag.Get("max"))
			if text != "" {
				property.Default = json.Number(text)
			}
		case "true or false":
			if on, err := strconv.ParseBool(text); err == nil {
				property.Default = on
			}
		}
	}
	return n
}

func (r reference) valueSchema(t reflect.Type) *schemaNode {
	object := []string{"object"}
	switch {
	case t == reflect.TypeFor[Fields]():
		return &schemaNode{Type: object, Others: &schemaNode{Ref: "#/definitions/field"}}
	case t == reflect.TypeFor[RecordTypes]():
		return &schemaNode{Type: object, Others: r.sectionSchema(reflect.TypeFor[RecordType]())}
	case t == reflect.TypeFor[Replacements]():
		return &schemaNode{Type: object}
	case t == reflect.TypeFor[Literal]():
		return &schemaNode{}
	case sectionOf(t) != nil:
		return r.sectionSchema(sectionOf(t))
	case t.Kind() == reflect.Map && sectionOf(t.Elem()) != nil:
		return &schemaNode{Type: object, Patterns: map[string]*schemaNode{workflowName.String(): r.valueSchema(t.Elem())}, Others: false}
	case t.Kind() == reflect.Map:
		return &schemaNode{Type: object, Others: r.valueSchema(t.Elem())}
	case t == reflect.TypeFor[[]Dependency]():
		return &schemaNode{Type: object, Others: r.valueSchema(reflect.TypeFor[[]string]())}
	case t == reflect.TypeFor[[]Notify]():
		item := r.sectionSchema(t.Elem())
		item.Type = append(item.Type, "string")
		return &schemaNode{Type: []string{"array"}, Items: item}
	case t.Kind() == reflect.Slice:
		return &schemaNode{Type: []string{"array", "string"}}
	case typeNames[t] == "true or false":
		return &schemaNode{Type: []string{"boolean"}}
	case typeNames[t] == "number":
		return &schemaNode{Type: []string{"integer"}}
	}
	return &schemaNode{Type: []string{"string", "number"}} // text is taken as typed, so a password may look like a number
}
