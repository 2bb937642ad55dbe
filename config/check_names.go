package config

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/sftpipe/sftpipe/internal/expr"
)

// expression is a template, a predicate or a sort order.
type expression interface {
	Placeholders(expr.Kinds) []string
}

// checkPlaceholders reports a placeholder that has no value where the option is used.
func (s scope) checkPlaceholders(key string, e expression, allowed expr.Kinds) {
	found := e.Placeholders(^allowed)
	if len(found) == 0 {
		return
	}
	var usable []string
	for _, k := range []struct {
		kind expr.Kinds
		name string
	}{
		{expr.FileName, "the file's name"}, {expr.FileStat, "its size and time"}, {expr.Now, "date:now"}, {expr.Window, "date:window"},
		{expr.Workflow, "workflow"}, {expr.Index, "index"}, {expr.Subject, "subject"}, {expr.Header, "header.X"},
		{expr.Context, "context.X"}, {expr.Payload, "json.X, xml.X"},
		{expr.Delivery, "delivery"}, {expr.Record, "record"},
	} {
		if allowed.Has(k.kind) {
			usable = append(usable, k.name)
		}
	}
	s.fail(key, "%s has no value here; this option can use %s", found[0], strings.Join(usable, ", "))
}

// checkSubject checks the form of a subject, in which only a filter may have wildcards.
func (s scope) checkSubject(subject string, filter bool) {
	tokens := strings.Split(subject, ".")
	for i, token := range tokens {
		switch {
		case token == "":
			s.fail("subject", "has an empty token: a dot at its start or end, or two in a row")
		case strings.ContainsFunc(token, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }):
			s.fail("subject", "cannot hold white space")
		case !filter && strings.ContainsAny(token, "*>"):
			s.fail("subject", "cannot hold the wildcards * and >; for a token that varies, use a placeholder")
		case len(token) > 1 && strings.ContainsAny(token, "*>"), token == ">" && i < len(tokens)-1:
			s.fail("subject", "* stands for one whole token, and > for all the last ones")
		}
	}
	if len(subject) > 1024 {
		s.fail("subject", "is longer than 1024 bytes")
	}
}

func (s scope) checkStream(name string) {
	if len(name) > 255 || strings.ContainsFunc(name, func(r rune) bool { return strings.ContainsRune(` .*>/\`, r) || !unicode.IsPrint(r) }) {
		s.fail("stream", "a stream's name has no spaces, dots, slashes or wildcards")
	}
}

// checkInside reports a template whose own text does not name a file below the start directory.
func (s scope) checkInside(key string, t expr.Template) {
	name := t.Literal("x")
	if path.IsAbs(name) || path.Clean(name) == "." || strings.HasSuffix(name, "/") || strings.Contains(name, "\x00") ||
		slices.Contains(strings.FieldsFunc(name, func(r rune) bool { return r == '/' || r == '\\' }), "..") {
		s.fail(key, "%q does not name a file inside the directory of url", t)
	}
}

// anyName stands for every file, since no template's own text can hold it.
const anyName = "\x02.\x02"

func (s scope) checkMarker(t expr.Template, workflow string, allowed expr.Kinds) {
	s.checkPlaceholders("doneFileName", t, allowed)
	env := &expr.Env{Workflow: workflow, Dir: "dir", Name: anyName}
	switch marker := t.Marker(env); {
	case t.IsZero():
	case strings.Contains(marker, "/") || marker == "." || marker == "..":
		s.fail("doneFileName", "a marker lies beside its file, so its name has no folder")
	case t.MarkerMatcher(workflow).Match(anyName):
		s.fail("doneFileName", "could be the name of any file; add some fixed text, as in ${file:name}.done")
	}
}
