package config

import (
	"reflect"
	"slices"

	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/transform"
)

// RecordTypes are the kinds of line in a source's files, in the order in which they are tried.
type RecordTypes []RecordType

// RecordType is one of RecordTypes.
type RecordType struct {
	Name string
	// A regular expression that is looked for in the line, such as `^6`.
	Match string `key:"match" shown:"required" exact:"true"`
	// With false the lines are no events, but their fields still give `${context.TYPE.FIELD}`.
	Publish bool `key:"publish" default:"true"`
	// The type's fields, which follow the source's own `fields`.
	Fields Fields `key:"fields"`
}

func (types *RecordTypes) decode(s scope, from *setting) {
	for _, entry := range s.entries(from) {
		s.places[s.pathOf(entry.key)] = entry.place
		t := RecordType{Name: entry.key}
		s.in(entry.key).decodeSection(reflect.ValueOf(&t).Elem(), entry)
		*types = append(*types, t)
	}
	if len(*types) == 0 {
		s.fail("", "has no type")
	}
}

// List returns the types as the package transform takes them.
func (types RecordTypes) List() []transform.RecordType {
	var list []transform.RecordType
	for _, t := range types {
		list = append(list, transform.RecordType{Name: t.Name, Match: t.Match, Unpublished: !t.Publish, Fields: t.Fields.List()})
	}
	return list
}

// usedContext lists the values of record types that the subject and the headers use.
func (s *Source) usedContext() []string {
	if len(s.RecordTypes) == 0 {
		return nil
	}
	names := s.Subject.Names(expr.Context)
	for _, header := range s.Headers {
		names = append(names, header.Names(expr.Context)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
