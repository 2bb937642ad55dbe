package config

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/yamltree"
)

// keyStart is as much of an unknown key as may be quoted: "password:hunter2" without a space is a key too.
var keyStart = regexp.MustCompile(`^[\w.-]{0,64}`)

// decodeSection fills the struct v from its defaults and from, which may be nil.
func (s scope) decodeSection(v reflect.Value, from *setting) {
	options := optionsOf(v.Type())
	for _, entry := range s.entries(from) {
		known := slices.ContainsFunc(options, func(o keyedField) bool { return o.key == entry.key })
		// As in Compose, a key at the top that starts with x- is a place for anchors.
		if !known && (s.path != "" || !strings.HasPrefix(entry.key, "x-")) {
			key := cmp.Or(keyStart.FindString(entry.key), "?")
			p := s.problem(key, "unknown option; "+suggestion(key, v.Type()))
			p.Place = entry.place
			s.problems = append(s.problems, p)
		}
	}
	scale := time.Millisecond
	if unit := from.get("timeUnit"); !unit.unset() {
		scale = cmp.Or(timeUnits[strings.ToUpper(strings.TrimSpace(unit.text))], scale)
	}
	for _, o := range options {
		field, entry, r := v.FieldByIndex(o.Index), from.get(o.key), valueReader{o, time.Millisecond}
		if text := o.Tag.Get("default"); text != "" {
			s.in(o.key).decodeValue(field, &setting{kind: yamltree.Scalar, text: text}, r)
		}
		if o.is("scaled") {
			r.unit = scale
		}
		// YAML's ~ means nothing, but it is also a common delimiter.
		if entry != nil && entry.text == "~" && o.is("exact") {
			entry.kind = yamltree.Scalar
		}
		if !entry.unset() {
			s.places[s.pathOf(o.key)] = entry.place
			s.in(o.key).decodeValue(field, entry, r)
		} else if o.Type.Kind() == reflect.Struct && sectionOf(o.Type) != nil {
			s.in(o.key).decodeSection(field, nil)
		}
	}
}

// entries returns the entries of a map, each key once.
func (s scope) entries(from *setting) []*setting {
	if from.unset() {
		return nil
	}
	if from.expand(); from.kind != yamltree.Map {
		if from.plain {
			s.fail("", `must be a map in JSON, such as {"name": "value"}`)
		} else {
			s.fail("", "must be a map of names and values")
		}
		return nil
	}
	var entries []*setting
	first := map[string]*setting{}
	for _, entry := range from.children {
		if earlier := first[entry.key]; earlier != nil {
			p := s.problem(keyStart.FindString(entry.key), "is given twice, first at "+earlier.place)
			p.Place = entry.place
			s.problems = append(s.problems, p)
			continue
		}
		first[entry.key], entries = entry, append(entries, entry)
	}
	return entries
}

// decodeValue stores from in v, the option that s stands for.
func (s scope) decodeValue(v reflect.Value, from *setting, r valueReader) {
	if d, ok := v.Addr().Interface().(selfDecoder); ok {
		d.decode(s, from)
		return
	}
	switch t := v.Type(); {
	case sectionOf(t) != nil:
		if t.Kind() == reflect.Pointer {
			v.Set(reflect.New(t.Elem()))
		}
		s.decodeSection(reflect.Indirect(v), from)
	case t == reflect.TypeFor[[]Dependency]():
		v.Set(reflect.ValueOf(s.decodeDependencies(from, r)))
	case t == reflect.TypeFor[[]Notify]():
		v.Set(reflect.ValueOf(s.decodeNotify(from)))
	case t.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(t))
		for _, entry := range s.entries(from) {
			item := reflect.New(t.Elem()).Elem()
			s.places[s.pathOf(entry.key)] = entry.place
			s.in(entry.key).decodeValue(item, entry, r)
			v.SetMapIndex(reflect.ValueOf(entry.key), item)
		}
	case t.Kind() == reflect.Slice:
		v.SetZero() // drops the default
		for _, entry := range listItems(from, r.is("exact")) {
			item := reflect.New(t.Elem()).Elem()
			s.decodeValue(item, entry, r)
			v.Set(reflect.Append(v, item))
		}
	case from.kind == yamltree.List || from.kind == yamltree.Map:
		if r.key == "url" && t == reflect.TypeFor[Secret]() && from.kind == yamltree.List {
			var urls []string
			s.decodeValue(reflect.ValueOf(&urls).Elem(), from, r)
			v.Set(reflect.ValueOf(NewSecret(strings.Join(urls, ","))))
			return
		}
		s.fail("", "takes one value, not a list or a map; a value that starts with [ or { needs quotes")
	default:
		if err := r.read(v, from.text); err != nil {
			s.fail("", "%v", err)
		}
	}
}

func listItems(from *setting, exact bool) []*setting {
	if from.unset() {
		return nil
	}
	if from.expand(); from.kind == yamltree.List {
		return from.children
	}
	if exact || from.kind != yamltree.Scalar {
		return []*setting{from}
	}
	var items []*setting
	for _, text := range splitList(from.text) {
		items = append(items, &setting{kind: yamltree.Scalar, text: text})
	}
	return items
}

func (s scope) decodeDependencies(from *setting, r valueReader) []Dependency {
	var all []Dependency
	for _, entry := range s.entries(from) {
		s.places[s.pathOf(entry.key)] = entry.place
		file, err := expr.Parse(entry.key)
		if err != nil {
			s.fail(entry.key, "%v", err)
			continue
		}
		d := Dependency{File: file}
		s.in(entry.key).decodeValue(reflect.ValueOf(&d.Needs).Elem(), entry, r)
		all = append(all, d)
	}
	slices.SortFunc(all, func(a, b Dependency) int { return strings.Compare(a.File.String(), b.File.String()) })
	return all
}
