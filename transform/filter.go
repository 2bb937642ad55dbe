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

// checkFilter checks a filter against the declared fields.
func (c *compiler) checkFilter(filter expr.Predicate, event *object) {
	if usesXML(filter) {
		c.fail("filterRecord", "tests the event, which fields make JSON; use ${json.NAME}")
	}
	for _, path := range filter.JSONPaths() {
		if plainPath.MatchString(path) && !event.mayHave(strings.Split(path, ".")) {
			c.fail("filterRecord", "the event has no %s; the fields are %s", path, strings.Join(event.names(), ", "))
		}
	}
}

func usesXML(filter expr.Predicate) bool {
	return len(filter.Names(expr.Payload)) > len(filter.JSONPaths())
}

func (o *object) mayHave(names []string) bool {
	m := o.member(names[0])
	if m == nil {
		return o.readPaths != nil
	}
	return m.nested == nil || len(names) == 1 || m.nested.mayHave(names[1:])
}

func (o *object) names() []string {
	names := make([]string, len(o.fields))
	for i, f := range o.fields {
		names[i] = f.name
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
		if plainPath.MatchString(path) && !declared && !numbered && !slices.Contains(header, name) {
			return fmt.Errorf("filterRecord tests ${json.%s}, but no column has exactly that name; %s", path, describeColumns(header))
		}
	}
	return nil
}
