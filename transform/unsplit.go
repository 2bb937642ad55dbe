package transform

import (
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/sftpipe/sftpipe/internal/xpath"
)

// maxSearched bounds the objects or elements in which checkSplit looks for fields.
const maxSearched = 1000

// checkSplit fails a document that has no jsonPath or xPath although its records lie below the top. It would
// otherwise become one event of nulls, and might then be deleted.
func (c *converter) checkSplit() error {
	t := c.transformer
	if t.event == nil || len(t.paths) == 0 {
		return nil
	}
	var parts []input
	var advice string
	switch in := c.input.(type) {
	case jsonInput:
		if t.split.JSONPath != "" || t.event.findsAny(in) {
			return nil
		}
		parts = nestedObjects(nil, gjson.Parse(string(in)))
		advice = "jsonPath to the records, such as $[*] or $.orders[*]"
	case xmlInput:
		if t.split.XPath != "" || t.event.findsAny(in) {
			return nil
		}
		parts = nestedElements(nil, in.node)
		advice = "xPath to the records, such as //order"
	}
	for _, part := range parts {
		if t.event.findsAny(part) {
			return fmt.Errorf("the fields are not at the top of the document but further down; set %s", advice)
		}
	}
	return nil
}

// findsAny reports whether any field has a value or an item in a record.
func (o *object) findsAny(in input) bool {
	for _, f := range o.fields {
		if f.each != nil {
			if items, _ := in.each(f.each); len(items) > 0 {
				return true
			}
		}
		for _, p := range f.paths {
			if v, _ := in.get(p); v.kind != missingValue {
				return true
			}
		}
	}
	return false
}

func nestedObjects(found []input, parent gjson.Result) []input {
	for _, child := range parent.ForEach {
		if len(found) >= maxSearched {
			break
		}
		if child.Type == gjson.JSON {
			found = nestedObjects(append(found, jsonInput(child.Raw)), child)
		}
	}
	return found
}

func nestedElements(found []input, parent xpath.Node) []input {
	for _, child := range below(parent, childElements) {
		if len(found) >= maxSearched {
			break
		}
		found = nestedElements(append(found, xmlInput{child}), child)
	}
	return found
}
