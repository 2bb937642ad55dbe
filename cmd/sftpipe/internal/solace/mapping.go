package solace

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// fileHeaders are the connector's headers that a placeholder can stand for.
var fileHeaders = map[string]string{
	"scst_file_name": "${file:onlyname}", "scst_file_relative_path": "${file:name}", "scst_file_parent": "${file:parent}",
	"scst_file_length": "${file:size}", "scst_file_last_modified": "${file:modified}",
}

const destinationHeader = "scst_targetDestination"

// mapping is one assignment of a workflow's transforms.
type mapping struct {
	assignment
	from *property
}

// mappingsOf returns the workflow's simple assignments, and notes the others.
func (ps *properties) mappingsOf(id int) (mappings []mapping) {
	prefix := fmt.Sprintf("solace.connector.workflows.%d.", id)
	disabled := strings.EqualFold(ps.text(prefix+"transform.enabled"), "false")
	ps.text(prefix + "transform.sourcepayload.contenttype")
	ps.text(prefix + "transform.targetpayload.contenttype")
	for _, p := range ps.all {
		text := strings.Join(p.values, ",")
		switch {
		case ps.current[p.path] != p:
			continue
		case strings.HasPrefix(p.path, prefix+"transformheaders.expressions."):
			_, header, _ := strings.Cut(p.key, "expressions.")
			text = fmt.Sprintf("target['headers']['%s'] = %s", strings.Trim(header, "[]"), text)
		case !strings.HasPrefix(p.path, prefix+"transform.expressions."):
			continue
		case disabled:
			p.leave("the transform is not enabled")
			continue
		}
		p.used = true
		if a, err := parseAssignment(text); err != nil {
			p.leave(err.Error())
		} else {
			mappings = append(mappings, mapping{a, p})
		}
	}
	return mappings
}

// convertMappings sets fields first, since headers and the subject take their values from the resulting event.
func (w *workflow) convertMappings(mappings []mapping) {
	for _, m := range mappings {
		if m.target.part == "payload" {
			m.leaveIf(w.convertField(m))
		}
	}
	for _, m := range mappings {
		if m.target.part == "headers" {
			m.leaveIf(w.convertHeader(m))
		}
	}
}

func (m mapping) leaveIf(err error) {
	if err != nil {
		m.from.leave(err.Error())
	}
}

func (w *workflow) convertField(m mapping) error {
	name := "fields." + strings.Join(m.target.path, ".")
	first := m.values[0]
	isCopy := len(m.values) == 1 && first.part == "payload"
	switch {
	case len(m.target.path) == 0 && isCopy && len(first.path) == 0:
		w.keepsOthers = m.from
	case len(m.target.path) == 0:
		return errors.New("fields cannot replace the whole payload; see jsonPath and xPath")
	case isCopy:
		definition := "from: " + yamlValue([]string{w.pathOf(first.path)})
		if m.toNumber {
			definition += ", type: decimal"
		}
		w.setField(name, m.from, "{"+definition+"}")
		w.fieldOf[gjsonPath(first.path)] = gjsonPath(m.target.path)
	case m.toNumber || slices.ContainsFunc(m.values, func(v term) bool { return v.part == "payload" }):
		return errors.New("a field takes one value of the record, and cannot join or compute them")
	default:
		text, err := w.expressionOf(m.values, m.separator)
		if err != nil {
			return err
		}
		w.setField(name, m.from, "{value: "+yamlValue([]string{text})+"}")
	}
	return nil
}

func (w *workflow) setField(name string, from *property, definition string) {
	w.set(name, from, definition)
	w.get(name).isYAML = true
	if w.keepsOthers != nil {
		w.set("keepOtherFields", w.keepsOthers, "true")
		w.keepsOthers.note("keepOtherFields keeps only the members that no field reads")
	}
}

// pathOf returns a field's from: a column's name, or a gjson path.
func (w *workflow) pathOf(path []string) string {
	if w.isSource() && w.mayBeDelimited() && len(path) == 1 {
		return path[0]
	}
	return gjsonPath(path)
}

func gjsonPath(path []string) string {
	escaped := make([]string, len(path))
	for i, member := range path {
		escaped[i] = gjson.Escape(member)
	}
	return strings.Join(escaped, ".")
}

func (w *workflow) convertHeader(m mapping) error {
	if !w.isSource() || len(m.target.path) != 1 {
		return errors.New("only a source sets headers, and one at a time")
	}
	if m.target.path[0] != destinationHeader {
		text, err := w.expressionOf(m.values, m.separator)
		if err == nil {
			w.set("headers."+m.target.path[0], m.from, text)
		}
		return err
	}
	levels := slices.Clone(m.values)
	for i := range levels {
		levels[i].text = strings.ReplaceAll(levels[i].text, "/", ".")
	}
	text, err := w.expressionOf(levels, strings.ReplaceAll(m.separator, "/", "."))
	if err == nil {
		w.set("subject", m.from, text)
	}
	return err
}

// expressionOf joins values into one of our expressions.
func (w *workflow) expressionOf(values []term, separator string) (string, error) {
	parts := make([]string, len(values))
	for i, v := range values {
		switch v.part {
		case "headers":
			parts[i] = fileHeaders[strings.Join(v.path, ".")]
			if parts[i] == "" || !w.isSource() {
				return "", errors.New("no placeholder stands for that header")
			}
		case "payload":
			path := gjsonPath(v.path)
			if len(w.fieldOf) > 0 && w.fieldOf[path] == "" && w.keepsOthers == nil {
				return "", errors.New("it reads a value that is no field of the event; add that field")
			}
			parts[i] = "${json." + cmp.Or(w.fieldOf[path], path) + "}"
		default:
			parts[i] = v.text
		}
	}
	return strings.Join(parts, separator), nil
}
