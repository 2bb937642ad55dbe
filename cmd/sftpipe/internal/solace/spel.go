package solace

import (
	"errors"
	"regexp"
	"strings"
)

// assignment is a Spring expression of the simple kind: a target, and values that are copied, joined or made a number.
type assignment struct {
	target    term
	values    []term
	separator string
	toNumber  bool
}

// term is a path into a message's part, which is "payload" or "headers", or a text if part is empty.
type term struct {
	part string
	path []string
	text string
}

const (
	quotedPattern = `'(?:[^']|'')*'`
	stepPattern   = `\[(` + quotedPattern + `|\d+)\]|\.(\w+)`
	termPattern   = quotedPattern + `|\w+(?:` + stepPattern + `)+`
)

var (
	step        = regexp.MustCompile(stepPattern)
	anyTerm     = regexp.MustCompile(termPattern)
	listOfTerms = regexp.MustCompile(`^\s*(?:` + termPattern + `)(?:\s*[,+]\s*(?:` + termPattern + `))*\s*$`)
	call        = regexp.MustCompile(`(?s)^#(joinString|convertStringToNumber)\((.*)\)$`)

	errNotSimple = errors.New("only copies, constants, #joinString and #convertStringToNumber are converted; see fields and headers")
)

func parseAssignment(text string) (a assignment, err error) {
	left, right, _ := strings.Cut(text, "=")
	right = strings.TrimSpace(right)
	function := ""
	if m := call.FindStringSubmatch(right); m != nil {
		function, right = m[1], m[2]
	}
	targets, ok := parseTerms(left, "target")
	if !ok || len(targets) != 1 || targets[0].part == "" {
		return a, errNotSimple
	}
	a.target = targets[0]
	a.values, ok = parseTerms(right, "source")
	if !ok {
		return a, errNotSimple
	}
	a.toNumber = function == "convertStringToNumber"
	if function == "joinString" {
		if len(a.values) < 2 || a.values[0].part != "" || strings.Contains(anyTerm.ReplaceAllString(right, ""), "+") {
			return a, errNotSimple
		}
		a.separator, a.values = a.values[0].text, a.values[1:]
	}
	return a, nil
}

// parseTerms reads terms that are separated by commas or plus signs. Their paths must begin at message.
func parseTerms(text, message string) (terms []term, ok bool) {
	if !listOfTerms.MatchString(text) {
		return nil, false
	}
	for _, found := range anyTerm.FindAllString(text, -1) {
		if found[0] == '\'' {
			terms = append(terms, term{text: unquote(found)})
			continue
		}
		path := []string{found[:strings.IndexAny(found, ".[")]}
		for _, m := range step.FindAllStringSubmatch(found, -1) {
			path = append(path, unquote(m[1])+m[2])
		}
		if path[0] == message { // the older transforms say just headers.name
			path = path[1:]
		}
		if path[0] != "payload" && path[0] != "headers" {
			return nil, false
		}
		terms = append(terms, term{part: path[0], path: path[1:]})
	}
	return terms, true
}

func unquote(text string) string {
	if !strings.HasPrefix(text, "'") {
		return text
	}
	return strings.ReplaceAll(text[1:len(text)-1], "''", "'")
}
