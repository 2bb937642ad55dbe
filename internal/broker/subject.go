package broker

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

// Covers reports whether every subject that matches narrow also matches wide.
func Covers(wide, narrow string) bool {
	w, n := strings.Split(wide, "."), strings.Split(narrow, ".")
	for i, token := range w {
		switch {
		case i == len(n):
			return false
		case token == ">":
			return true
		case n[i] == ">", token != "*" && token != n[i]:
			return false
		}
	}
	return len(w) == len(n)
}

// Overlaps reports whether some subject matches both a and b.
func Overlaps(a, b string) bool {
	x, y := strings.Split(a, "."), strings.Split(b, ".")
	for i := range min(len(x), len(y)) {
		switch {
		case x[i] == ">" || y[i] == ">":
			return true
		case x[i] != y[i] && x[i] != "*" && y[i] != "*":
			return false
		}
	}
	return len(x) == len(y)
}

// anySubjectOf returns one subject that matches a filter.
func anySubjectOf(filter string) string {
	return strings.NewReplacer("*", "_", ">", "_").Replace(filter)
}

// The mapping functions of a subject transform that are told apart. All others yield one token.
var (
	wildcardFunction  = regexp.MustCompile(`^(?:\$(\d+)|{{\s*[wW]ildcard\s*\(\s*(\d+)\s*\)\s*}})$`)
	partitionFunction = regexp.MustCompile(`{{\s*(?:[pP]artition|[rR]andom)\s*\(\s*(\d{1,4})\b[^}]*}}`)
	splitFunction     = regexp.MustCompile(`{{\s*[sS](?:plit|lice)`)
)

// StoredAs returns a filter that matches all that is published on a subject once the stream's subject transform has
// renamed it. The subject may hold wildcards. The filter may match other messages too.
func (s *Stream) StoredAs(subject string) string {
	transform := s.Info.Config.SubjectTransform
	if transform == nil {
		return subject
	}
	return transformSubject(subject, transform.Source, transform.Destination)
}

// SinkFilter returns the filter for a sink's subject, which may be given as it is published or as it is stored.
func (s *Stream) SinkFilter(subject string) string {
	transform := s.Info.Config.SubjectTransform
	if transform == nil {
		return subject
	}
	source := cmp.Or(transform.Source, ">")
	if Covers(source, subject) && !Overlaps(s.StoredAs(source), subject) {
		return s.StoredAs(subject)
	}
	return subject
}

// storedAsOneOf is StoredAs with one filter for each partition, if the transform has any.
func (s *Stream) storedAsOneOf(subject string) []string {
	transform := s.Info.Config.SubjectTransform
	if transform == nil {
		return []string{subject}
	}
	partition := partitionFunction.FindStringSubmatch(transform.Destination)
	if partition == nil {
		return []string{s.StoredAs(subject)}
	}
	count, _ := strconv.Atoi(partition[1]) // the pattern takes only digits
	filters := make([]string, max(count, 1))
	for i := range filters {
		destination := strings.Replace(transform.Destination, partition[0], strconv.Itoa(i), 1)
		filters[i] = transformSubject(subject, transform.Source, destination)
	}
	return filters
}

func transformSubject(subject, source, destination string) string {
	source = cmp.Or(source, ">")
	if destination == "" || !Overlaps(source, subject) {
		return subject
	}
	if !Covers(source, subject) {
		return ">" // some messages are renamed, and others are not
	}
	tokens := strings.Split(subject, ".")
	var wildcards, rest []string
	for i, token := range strings.Split(source, ".") {
		switch token {
		case "*":
			wildcards = append(wildcards, tokens[i])
		case ">":
			rest = tokens[i:]
		}
	}
	var stored []string
	for token := range strings.SplitSeq(destination, ".") {
		wildcard := wildcardFunction.FindStringSubmatch(token)
		switch {
		case token == ">":
			stored = append(stored, rest...)
		case wildcard != nil:
			// The server has checked that the source has this wildcard.
			number, _ := strconv.Atoi(wildcard[1] + wildcard[2])
			stored = append(stored, wildcards[number-1])
		case splitFunction.MatchString(token):
			return strings.Join(append(stored, ">"), ".")
		case strings.HasPrefix(token, "{{"):
			stored = append(stored, "*")
		default:
			stored = append(stored, token)
		}
	}
	return strings.Join(stored, ".")
}
