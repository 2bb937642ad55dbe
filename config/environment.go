package config

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// serviceLink matches the variables that Kubernetes sets for a service with a name such as sftpipe-nats.
var serviceLink = regexp.MustCompile(`^\w+_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT_\d+_(TCP|UDP|SCTP)(_\w+)?)=|^\w+_PORT=(tcp|udp|sctp)://`)

// inQuotes matches a value, or the items of a list, in quotes that were meant for a shell or for YAML.
var inQuotes = regexp.MustCompile(`^("[^"]*"(, *"[^"]*")*|'[^']*'(, *'[^']*')*)$`)

// mapExamples has a value for each option whose entries have no variables of their own.
var mapExamples = map[string]string{
	"fields":          `{"price": {"type": "decimal"}}`,
	"recordTypes":     `{"entry": {"match": "^6"}}`,
	"headers":         `{"Partner": "acme"}`,
	"context":         `{"iban": "//Acct/Id/IBAN"}`,
	"namespaces":      `{"c": "urn:example"}`,
	"batch.dependsOn": `{"b.csv": ["a.csv"]}`,
}

// applyEnvironment lays the variables over root.
func (s scope) applyEnvironment(root *setting, environ []string) {
	values := map[string]string{}
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		if name == "NATS_URL" || strings.HasPrefix(strings.ToUpper(name), "SFTPIPE_") && !serviceLink.MatchString(variable) {
			values[name] = value
		}
	}
	setBy := map[string]string{}
	// In this order …_BATCH comes before …_BATCH_EXPECT, which adds to it.
	for _, name := range slices.Sorted(maps.Keys(values)) {
		path := s.pathOfVariable(root, name)
		if path == nil {
			continue
		}
		option := strings.Join(path, ".")
		if other, ok := setBy[option]; ok && values[other] != values[name] {
			s.problems = append(s.problems, Problem{name, option, other + " gives it another value"})
		}
		setBy[option] = name
		if inQuotes.MatchString(values[name]) {
			s.quotedVariables = append(s.quotedVariables, name)
		}
		root.override(path, values[name], name)
	}
	// NATS_URL may be meant for the nats CLI, so it yields to whatever is plainly meant for this program.
	if url := values["NATS_URL"]; url != "" && values[setBy["nats.url"]] == "" {
		if embedded := root.get("nats").get("embedded"); embedded.unset() || !booleans[strings.ToLower(embedded.text)] {
			root.override([]string{"nats", "url"}, url, "NATS_URL")
		}
	}
}

// pathOfVariable returns the option that a variable sets, or nil.
func (s scope) pathOfVariable(root *setting, name string) []string {
	rest, ours := strings.CutPrefix(strings.ToLower(name), "sftpipe_")
	if !ours {
		return nil
	}
	head, rest, _ := strings.Cut(rest, "_")
	sections := optionsOf(reflect.TypeFor[Config]())
	i := slices.IndexFunc(sections, func(o keyedField) bool { return o.key == head })
	if i < 0 {
		for _, section := range sections {
			if distance(head, section.key) == 1 && rest != "" {
				s.warnings = append(s.warnings, Problem{Place: name, Reason: "is ignored; did you mean " + Variable(section.key, rest) + "?"}.String())
			}
		}
		return nil
	}
	path, section := []string{head}, sectionOf(sections[i].Type)
	if head == "notify" {
		if rest == "" {
			return path
		}
		section = reflect.TypeFor[Notify]()
	}
	if section == nil {
		var workflow string
		workflow, rest, _ = strings.Cut(rest, "_")
		path = append(path, s.workflowOf(root.get(head), workflow, name))
		if rest == "" || workflow == "" {
			s.problems = append(s.problems, Problem{Place: name, Reason: "needs a workflow and an option, as in " + Variable(head, "orders", "url")})
			return nil
		}
		section = sectionOf(sections[i].Type.Elem())
	}
	keys := keysOf(section)
	find := func(name string) int {
		return slices.IndexFunc(keys, func(k string) bool { return fold(k) == fold(name) })
	}
	if i := find(rest); i >= 0 {
		return append(path, strings.Split(keys[i], ".")...)
	}
	hint := seeReference
	if likely := likelyOption(rest, keys); likely != "" {
		hint = "did you mean " + Variable(append(path, likely)...) + "?"
	}
	for words, n := strings.Split(rest, "_"), 1; len(path) == 2 && n < len(words); n++ {
		// A near miss is a misspelt option; anything else that ends in an option has an underscore in the workflow's name.
		if i := find(strings.Join(words[n:], "")); i >= 0 && distance(fold(rest), fold(nearest(rest, keys))) > 1 {
			hint = "did you mean " + Variable(head, path[1]+strings.Join(words[:n], ""), keys[i]) + "? A dash in a workflow's name is left out"
			break
		}
	}
	for words, n := strings.Split(rest, "_"), 1; n < len(words); n++ {
		if i := find(strings.Join(words[:n], "")); i >= 0 && mapExamples[keys[i]] != "" {
			hint = "give all of " + Variable(append(path, keys[i])...) + " as JSON, such as " + mapExamples[keys[i]]
		}
	}
	s.problems = append(s.problems, Problem{Place: name, Reason: "unknown option; " + hint})
	return nil
}

// reportQuotedVariables comes last, since the quotes may be the cause of a problem.
func (s scope) reportQuotedVariables() {
	const reason = "the quotes are part of the value; remove them unless they belong to it"
	for _, name := range s.quotedVariables {
		s.warnings = append(s.warnings, Problem{Place: name, Reason: reason}.String())
		if i := slices.IndexFunc(s.problems, func(p Problem) bool { return p.Place == name }); i >= 0 {
			s.problems[i].Reason += " (" + reason + ")"
		}
	}
}

// workflowOf returns the workflow in the file that is called word once its dashes are left out, else word.
func (s scope) workflowOf(workflows *setting, word, variable string) string {
	var found []string
	if workflows != nil {
		for _, w := range workflows.children {
			if fold(w.key) == fold(word) {
				found = append(found, w.key)
			}
		}
	}
	if len(found) > 1 {
		s.problems = append(s.problems, Problem{Place: variable, Reason: "could mean " + strings.Join(found, " or ") + "; rename one of them"})
	}
	return append(found, word)[0]
}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

// Variable returns the name of the environment variable for an option, such as "sources", "orders", "includeExt".
func Variable(path ...string) string {
	name := wordStart.ReplaceAllString(strings.Join(path, "_"), "${1}_$2")
	return "SFTPIPE_" + strings.ToUpper(strings.NewReplacer("-", "", ".", "_").Replace(name))
}
