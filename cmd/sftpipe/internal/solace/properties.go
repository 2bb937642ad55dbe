package solace

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/yamltree"
)

// property is one key of the input, with its value or, for a list, its values.
type property struct {
	key    string // dotted, as it was written
	path   string // the same with Spring's relaxed spelling undone
	values []string
	line   int
	used   bool
	notes  []string
}

func (p *property) note(text string) {
	if !slices.Contains(p.notes, text) {
		p.notes = append(p.notes, text)
	}
}

func (p *property) leave(why string) { p.note("not carried over: " + why) }

// properties is a Spring configuration, in which nested and dotted keys are the same thing.
type properties struct {
	all     []*property
	current map[string]*property // by path, without those that a later one replaces
	environ map[string]string
}

var (
	relaxations = strings.NewReplacer("-", "", "_", "", ".[", ".", "[", ".", "]", "")
	listIndex   = regexp.MustCompile(`\[\d+\]$`)
	// keyStart is as much of a key as may be shown: "password=hunter2" and "password:hunter2" are keys too.
	keyStart = regexp.MustCompile(`^[\pL\pN_.\[\]/-]*`)
)

func relaxed(key string) string { return relaxations.Replace(strings.ToLower(key)) }

func readProperties(r io.Reader, environ []string) (*properties, error) {
	documents, err := yamltree.Read(r)
	if err != nil {
		return nil, err
	}
	ps := &properties{current: map[string]*property{}, environ: map[string]string{}}
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		ps.environ[name] = value
	}
	for _, document := range documents {
		if document.Kind != yamltree.Map {
			return nil, fmt.Errorf("line %d: this is not the keys and values of an application.yml", document.Line)
		}
		found := flatten(nil, "", document)
		ps.all = append(ps.all, found...)
		active := ps.isActive(found)
		for _, p := range found {
			earlier := ps.current[p.path]
			switch {
			case !active:
				p.leave("its profile is not active; name it in SPRING_PROFILES_ACTIVE")
			case earlier != nil && listIndex.MatchString(p.key) && !strings.HasSuffix(p.key, "[0]"):
				earlier.values, p.used = append(earlier.values, p.values...), true
			case earlier != nil:
				earlier.leave(fmt.Sprintf("line %d replaces it", p.line))
				fallthrough
			default:
				ps.current[p.path] = p
			}
		}
	}
	return ps, nil
}

func flatten(found []*property, key string, n *yamltree.Node) []*property {
	nested := func(c *yamltree.Node) bool { return c.Kind == yamltree.Map || c.Kind == yamltree.List }
	p := &property{key: key, path: relaxed(listIndex.ReplaceAllString(key, "")), line: n.Line}
	switch {
	case n.Kind == yamltree.Scalar:
		p.values = []string{n.Text}
	case n.Kind == yamltree.List && !slices.ContainsFunc(n.Children, nested):
		for _, item := range n.Children {
			p.values = append(p.values, item.Text)
		}
	default:
		for i, child := range n.Children {
			name := fmt.Sprintf("%s[%d]", key, i)
			if n.Kind == yamltree.Map {
				name = strings.TrimPrefix(key+"."+keyStart.FindString(child.Key), ".")
			}
			found = flatten(found, name, child)
		}
		return found
	}
	return append(found, p)
}

// isActive reports whether a document applies: one for a profile does so only if that is named.
func (ps *properties) isActive(document []*property) bool {
	i := slices.IndexFunc(document, func(p *property) bool { return p.path == "spring.config.activate.onprofile" })
	if i < 0 {
		return true
	}
	document[i].used = true
	active, ok := ps.environ["SPRING_PROFILES_ACTIVE"]
	if !ok {
		active = ps.text("spring.profiles.active")
	}
	names := func(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }
	return slices.ContainsFunc(names(strings.Join(document[i].values, ",")), func(profile string) bool {
		return slices.Contains(names(active), profile)
	})
}

// text returns the resolved value at a path, or "" if there is none.
func (ps *properties) text(path string) string {
	p := ps.current[path]
	if p == nil {
		return ""
	}
	r := resolver{properties: ps}
	p.used = true
	return strings.TrimSpace(r.resolve(strings.Join(p.values, ",")))
}

// resolver replaces Spring's placeholders in one value.
type resolver struct {
	*properties
	missing []string // names that have no value and no default
	taken   []string // environment variables that gave a value
	steps   int      // bounds placeholders that refer to themselves
}

func (r *resolver) resolve(text string) string {
	var b strings.Builder
	for {
		start := strings.Index(text, "${")
		end := closingBrace(text, start)
		if end < 0 {
			return b.String() + text
		}
		b.WriteString(text[:start] + r.lookUp(text[start:end+1]))
		text = text[end+1:]
	}
}

func closingBrace(text string, start int) int {
	for i, depth := start, 0; start >= 0 && i < len(text); i++ {
		switch text[i] {
		case '{':
			depth++
		case '}':
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return -1
}

func (r *resolver) lookUp(placeholder string) string {
	name, fallback, hasFallback := strings.Cut(placeholder[2:len(placeholder)-1], ":")
	// Spring would read ${file:name} as "name", which nobody means. Camel's manual also writes ${file.name}.
	ours := strings.Replace(placeholder, "${file.name", "${file:name", 1)
	if _, err := expr.Parse(ours); err == nil && r.current[relaxed(name)] == nil {
		return ours
	}
	if r.steps++; r.steps <= 64 {
		for _, variable := range []string{name, strings.ToUpper(strings.NewReplacer(".", "_", "-", "").Replace(name))} {
			if value, ok := r.environ[variable]; ok {
				r.taken = append(r.taken, variable)
				return value
			}
		}
		if p := r.current[relaxed(name)]; p != nil {
			p.used = true
			return r.resolve(strings.Join(p.values, ","))
		}
		if hasFallback {
			return r.resolve(fallback)
		}
	}
	r.missing = append(r.missing, name)
	return ""
}
