package config

import (
	"reflect"
	"strings"
)

// keyedField is an option: a field that has a key. Its other tags are:
//
//	default   the value that it starts with, as a user would write it
//	shown     what the reference gives as its default, where that is not one value
//	oneof     its values, which are read in any letter case
//	min, max  its range
//	exact     white space is part of the value, and a list is not split at commas
//	local     it is a path on this machine, in which ~/ is the home directory
//	scaled    a bare number is in timeUnit
type keyedField struct {
	key string
	reflect.StructField
}

func (o keyedField) is(tag string) bool { return o.Tag.Get(tag) == "true" }

// optionsOf lists the options of a struct, with those of the structs that it embeds.
func optionsOf(t reflect.Type) []keyedField {
	var options []keyedField
	for _, f := range reflect.VisibleFields(t) {
		if key := f.Tag.Get("key"); key != "" {
			options = append(options, keyedField{key, f})
		}
	}
	return options
}

// sectionOf returns the struct whose options a field of this type holds, or nil if the field is a plain value.
func sectionOf(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() == reflect.Struct && len(optionsOf(t)) > 0 {
		return t
	}
	return nil
}

// keysOf lists the paths of a struct's options, such as "batch" and "batch.expect".
func keysOf(t reflect.Type) []string {
	var keys []string
	for _, o := range optionsOf(t) {
		keys = append(keys, o.key)
		if section := sectionOf(o.Type); section != nil {
			for _, key := range keysOf(section) {
				keys = append(keys, o.key+"."+key)
			}
		}
	}
	return keys
}

// SourceOptions lists the names of a source's options, such as "delay" and "batch.expect".
func SourceOptions() []string { return keysOf(reflect.TypeFor[Source]()) }

// SinkOptions lists the names of a sink's options.
func SinkOptions() []string { return keysOf(reflect.TypeFor[Sink]()) }

var separators = strings.NewReplacer("_", "", "-", "", ".", "")

// fold drops what does not matter in the name of a variable.
func fold(name string) string { return separators.Replace(strings.ToLower(name)) }
