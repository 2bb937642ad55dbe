package expr

import (
	"regexp"
	"slices"
	"strings"
)

// Predicate is a condition such as "${file:size} > 0 && ${file:ext} in 'csv,tsv'". && binds tighter than ||.
// The zero value is unset, and true of everything.
type Predicate struct {
	text  string
	anyOf [][]comparison
}

// ParsePredicate reads a predicate. Its errors are of type *SyntaxError.
func ParsePredicate(text string) (Predicate, error) {
	if strings.TrimSpace(text) == "" {
		return Predicate{}, nil
	}
	p := Predicate{text: text}
	s := scanner{text: text}
	var allOf []comparison
	for {
		c, err := s.comparison()
		if err != nil {
			return Predicate{}, err
		}
		allOf = append(allOf, c)
		if s.take("&&") {
			continue
		}
		p.anyOf = append(p.anyOf, allOf)
		allOf = nil
		if s.at == len(text) {
			return p, nil
		}
		if !s.take("||") {
			return Predicate{}, errorAt(text, s.at, "expected && or ||; a value with spaces needs quotes")
		}
	}
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Predicate) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePredicate(string(text))
	return err
}

// String returns the predicate as it was written.
func (p Predicate) String() string { return p.text }

// IsZero reports whether the predicate is unset.
func (p Predicate) IsZero() bool { return p.text == "" }

// Placeholders returns the placeholders of these kinds, as they were written.
func (p Predicate) Placeholders(k Kinds) []string {
	var found []string
	for _, c := range slices.Concat(p.anyOf...) {
		found = slices.Concat(found, c.left.Placeholders(k), c.right.Placeholders(k))
	}
	return found
}

// Names returns the X of each ${header.X}, ${context.X} or ${json.X} of these kinds.
func (p Predicate) Names(k Kinds) []string {
	var found []string
	for _, c := range slices.Concat(p.anyOf...) {
		found = slices.Concat(found, c.left.Names(k), c.right.Names(k))
	}
	return found
}

// JSONPaths returns the X of each ${json.X}.
func (p Predicate) JSONPaths() []string {
	var found []string
	for _, c := range slices.Concat(p.anyOf...) {
		for _, part := range slices.Concat(c.left.parts, c.right.parts) {
			if part.field == jsonField {
				found = append(found, part.arg)
			}
		}
	}
	return found
}

// Match reports whether the condition holds.
func (p Predicate) Match(env *Env) bool {
	return p.IsZero() || slices.ContainsFunc(p.anyOf, func(allOf []comparison) bool {
		for i := range allOf {
			if !allOf[i].holds(env) {
				return false
			}
		}
		return true
	})
}

// scanner reads a predicate from left to right.
type scanner struct {
	text string
	at   int
}

func (s *scanner) skipSpace() { s.at = len(s.text) - len(strings.TrimLeft(s.text[s.at:], " \t\r\n")) }

func (s *scanner) take(word string) bool {
	s.skipSpace()
	found := strings.HasPrefix(s.text[s.at:], word)
	if found {
		s.at += len(word)
	}
	return found
}

func (s *scanner) comparison() (c comparison, err error) {
	s.skipSpace()
	start := s.at
	from, to, _, err := s.value("=!<>")
	if err != nil {
		return c, err
	}
	if c.left, err = parseRange(s.text, from, to); err != nil {
		return c, err
	}
	if c.left.kinds == 0 || s.text[start] == '(' {
		return c, errorAt(s.text, start, "a condition starts with a placeholder, as in ${file:size} > 0, and has no brackets")
	}
	c.op, c.negated = s.operator()
	if c.op == "" {
		return c, errorAt(s.text, s.at, "expected one of == != < <= > >= contains startsWith endsWith regex in range")
	}
	s.skipSpace()
	start = s.at
	if from, to, c.quoted, err = s.value(""); err != nil {
		return c, err
	}
	if c.op == "regex" {
		if _, err := regexp.Compile(s.text[from:to]); err != nil {
			return c, errorAt(s.text, start, "%v", err)
		}
		if c.pattern, err = regexp.Compile(`(?s)^(?:` + s.text[from:to] + `)$`); err != nil {
			return c, errorAt(s.text, start, "%v", err)
		}
		return c, nil
	}
	if c.right, err = parseRange(s.text, from, to); err != nil {
		return c, err
	}
	if reason := c.mistake(); reason != "" {
		return c, errorAt(s.text, start, "%s", reason)
	}
	return c, nil
}

// operators holds each spelling and its meaning. A spelling comes before those that it starts with.
var operators = [][2]string{
	{"==", "=="}, {"=~", "=~"}, {"<=", "<="}, {">=", ">="}, {"<", "<"}, {">", ">"},
	{"contains", "contains"}, {"startsWith", "startsWith"}, {"starts with", "startsWith"},
	{"endsWith", "endsWith"}, {"ends with", "endsWith"}, {"regex", "regex"}, {"in", "in"}, {"range", "range"},
}

func (s *scanner) operator() (op string, negated bool) {
	switch {
	case s.take("!=~"):
		return "=~", true
	case s.take("!="):
		return "==", true
	}
	negated = s.take("!") || s.take("not ")
	for _, o := range operators {
		if s.take(o[0]) {
			return o[1], negated
		}
	}
	return "", false
}

// value reads a quoted text, or a bare one that ends at white space, &&, || or one of stops.
func (s *scanner) value(stops string) (from, to int, quoted bool, err error) {
	from = s.at
	if from < len(s.text) && (s.text[from] == '\'' || s.text[from] == '"') {
		s.at++
		if s.advance(func(rest string) bool { return rest[0] == s.text[from] }) {
			s.at++
			return from + 1, s.at - 1, true, nil
		}
		return 0, 0, false, errorAt(s.text, from, "this quote is not closed")
	}
	s.advance(func(rest string) bool {
		return strings.ContainsAny(rest[:1], " \t\r\n"+stops) || strings.HasPrefix(rest, "&&") || strings.HasPrefix(rest, "||")
	})
	if s.at == from {
		return 0, 0, false, errorAt(s.text, from, "a value is missing")
	}
	return from, s.at, false, nil
}

// advance moves to the first place outside placeholders where stop is true, and reports whether there is one.
func (s *scanner) advance(stop func(rest string) bool) bool {
	for s.at < len(s.text) {
		if _, end := placeholderAt(s.text, s.at); end > 0 {
			s.at = end
		} else if stop(s.text[s.at:]) {
			return true
		} else {
			s.at++
		}
	}
	return false
}
