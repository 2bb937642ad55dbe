package transform

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sftpipe/sftpipe/internal/expr"
)

// A filter that names a value which no event has would skip every record, and the file might then be deleted.
// So its names are checked wherever the members of an event are known.

// plainPath matches the gjson paths that are names joined by dots, and nothing else.
var plainPath = regexp.MustCompile(`^[^\\*?#@|!\[{]+$`)

// checkFilter checks a filter against the fields of each kind of event that is published.
func (c *compiler) checkFilter(filter expr.Predicate, events []*object) {
	if usesXML(filter) {
		c.fail("filterRecord", "tests the event, which fields make JSON; use ${json.NAME}")
	}
	for _, path := range filter.JSONPaths() {
		mayHave := func(event *object) bool { return event.mayHave(strings.Split(path, ".")) }
		if plainPath.MatchString(path) && !slices.ContainsFunc(events, mayHave) {
			c.fail("filterRecord", "the event has no %s; the fields are %s", path, strings.Join(fieldNames(events), ", "))
		}
	}
}

// publishedEvents is for options under which all events have fields.
func (t *Transformer) publishedEvents() []*object {
	if len(t.recordTypes) == 0 {
		return []*object{t.event}
	}
	var events []*object
	for _, kind := range t.recordTypes {
		if kind.publish {
			events = append(events, kind.event)
		}
	}
	return events
}

func usesXML(filter expr.Predicate) bool {
	return len(filter.Names(expr.Payload)) > len(filter.JSONPaths())
}

func (o *object) mayHave(names []string) bool {
	m := o.member(names[0])
	if m == nil {
		return o.readPaths != nil && !o.readPaths[names[0]]
	}
	return m.nested == nil || len(names) == 1 || m.nested.mayHave(names[1:])
}

func fieldNames(events []*object) []string {
	var names []string
	for _, event := range events {
		for _, f := range event.fields {
			if !slices.Contains(names, f.name) {
				names = append(names, f.name)
			}
		}
	}
	return names
}

// checkFilterOnFile checks a filter against the format of a file's events, and against a table's header.
func (c *converter) checkFilterOnFile() error {
	t := c.transformer
	paths := t.filter.JSONPaths()
	switch {
	case c.types != nil: // each type has members of its own
		return nil
	case c.format == xmlFormat && t.event == nil && len(paths) > 0:
		return fmt.Errorf("filterRecord tests ${json.%s}, but the events are XML; use ${xml.PATH}", paths[0])
	case c.makesJSON() && usesXML(t.filter):
		return fmt.Errorf("filterRecord tests ${xml.%s}, but the events are JSON; use ${json.NAME}", t.filter.Names(expr.Payload)[0])
	case c.format != tableFormat:
		return nil
	}
	header := c.table.row.Columns()
	for _, path := range paths {
		name, _, _ := strings.Cut(path, ".")
		declared := t.event != nil && t.event.member(name) != nil
		numbered := isUnnamed(header) && numberedColumn.MatchString(name)
		column := slices.Index(header, name)
		switch {
		case !plainPath.MatchString(path) || declared || numbered:
		case column < 0:
			return fmt.Errorf("filterRecord tests ${json.%s}, but no column has exactly that name; %s", path, describeColumns(header))
		case slices.Contains(c.table.read, column):
			return fmt.Errorf("filterRecord tests ${json.%s}, but a field reads that column, so the event has it under the field's name", path)
		}
	}
	return nil
}
