package expr

import (
	"path"
	"regexp"
	"strings"
)

// Matcher recognises the names that a template can produce. The zero value matches none.
type Matcher struct {
	dir      string // if set, names are relative to it, and may have been through Renumber
	baseOnly bool
	forms    []form
}

// form is one pattern of names.
type form struct {
	literal string // text that every match holds, so that most names need no regular expression
	pattern *regexp.Regexp
}

// An outline is a name in which each placeholder is a regular expression between two NULs, with \x01 for its slashes.
// Cleaning an outline as a path therefore treats a placeholder as part of one name.
func wildcard(pattern string) string {
	return "\x00" + strings.ReplaceAll(pattern, "/", "\x01") + "\x00"
}

func (t Template) outline(name, parent string) string {
	var b strings.Builder
	for _, p := range t.parts {
		switch p.field {
		case literal:
			b.WriteString(withoutNUL(p.text))
		case workflow:
			b.WriteString(withoutNUL(name))
		case fileParent:
			b.WriteString(parent)
		case filePath:
			b.WriteString(parent + "/" + wildcard(`[^/]+`))
		case fileName:
			b.WriteString(wildcard(`.+`))
		case fileExt, fileDir:
			b.WriteString(wildcard(`[^/]*`))
		case fileSize, fileModified:
			b.WriteString(wildcard(`-?\d+`))
		case index:
			b.WriteString(wildcard(`\d{6,}`))
		case dateNow, dateFile, dateWindow:
			b.WriteString(wildcard(withoutNUL(p.date.regexp())))
		default:
			b.WriteString(wildcard(`[^/]+`))
		}
	}
	return b.String()
}

func withoutNUL(s string) string { return strings.ReplaceAll(s, "\x00", "") }

// quoteBytes is regexp.QuoteMeta for text that may not be UTF-8: to a regular expression, each such byte is U+FFFD.
func quoteBytes(s string) string { return regexp.QuoteMeta(string([]rune(s))) }

func (m *Matcher) add(outline string) {
	var s form
	var b strings.Builder
	for i, piece := range strings.Split(outline, "\x00") {
		if i%2 == 1 {
			b.WriteString(strings.ReplaceAll(piece, "\x01", "/"))
			continue
		}
		b.WriteString(quoteBytes(piece))
		piece = strings.Trim(piece, "/")
		if len(piece) > len(s.literal) {
			s.literal = piece
		}
	}
	// A folder whose whole name is empty, as ${file:dir.1} is for a file in the start directory, is not there.
	source := strings.ReplaceAll("/"+b.String(), `/[^/]*/`, `/(?:[^/]+/)?`)[1:]
	// The pieces are valid, so only a template too large for any file system fails to compile; it produces no name.
	s.pattern, _ = regexp.Compile(`(?s)^` + source + `$`)
	if s.pattern != nil {
		m.forms = append(m.forms, s)
	}
}

// Matcher returns a matcher for what Render and Path produce in this workflow.
func (t Template) Matcher(workflow string) Matcher {
	var m Matcher
	if !t.IsZero() {
		m.add(t.outline(workflow, wildcard(`.+`)))
	}
	return m
}

// MarkerMatcher returns a matcher for what Marker produces, in any folder.
func (t Template) MarkerMatcher(workflow string) Matcher {
	m := t.Matcher(workflow)
	m.baseOnly = true
	return m
}

// MoveMatcher returns a matcher for what MoveTarget and Renumber produce. It takes names relative to the start
// directory dir. To recognise the targets of an absolute template, dir must be absolute too.
func (t Template) MoveMatcher(workflow, dir string) Matcher {
	if t.IsZero() {
		return Matcher{}
	}
	m := Matcher{dir: path.Clean(withoutNUL(dir))}
	// Each ".." may undo one of the moved file's folders, so each depth up to their number has a form of its own.
	depths := 0
	if t.kinds == 0 || strings.Contains(t.outline("", "\x02"), "\x02") {
		depths = min(strings.Count(t.text, ".."), 8) + 1
	}
	for depth := range depths + 1 {
		parent := m.dir
		if depth > 0 {
			parent = path.Join(parent, wildcard(`.+`), strings.Repeat(wildcard(`[^/]+`)+"/", depth-1))
		}
		outline := t.outline(workflow, parent)
		if t.movesToFolder() {
			outline += "/" + wildcard(`.+`)
		}
		switch {
		case t.isAbsolute() || t.startsAtDir():
			m.add(path.Clean(outline))
		case t.kinds == 0:
			m.add(path.Join(parent, outline))
		default:
			m.add(path.Join(m.dir, outline))
		}
	}
	return m
}

// Match reports whether the template can produce this name.
func (m Matcher) Match(name string) bool {
	if len(m.forms) == 0 {
		return false
	}
	if m.baseOnly {
		_, name = splitName(name)
	}
	if m.dir == "" {
		return m.matchesForm(name)
	}
	var buf [128]byte
	name = string(appendBelow(buf[:0], m.dir, name))
	if m.matchesForm(name) {
		return true
	}
	dot := extensionAt(name, firstDot)
	stem := strings.TrimRight(name[:dot], "0123456789")
	return len(stem) < dot && strings.HasSuffix(stem, "-") && m.matchesForm(stem[:len(stem)-1]+name[dot:])
}

// Covers reports whether any file in this folder would match, whatever its name, so that it need not be listed.
func (m Matcher) Covers(folder string) bool { return !m.baseOnly && m.Match(folder+"/\x02") }

func (m Matcher) matchesForm(name string) bool {
	for _, s := range m.forms {
		if strings.Contains(name, s.literal) && s.pattern.MatchString(name) {
			return true
		}
	}
	return false
}
