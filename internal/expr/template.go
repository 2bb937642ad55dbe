package expr

import (
	"slices"
	"strings"
)

// Template is text with placeholders. The zero value is unset, and renders as nothing.
type Template struct {
	text  string
	parts []part
	kinds Kinds
}

// openers start a placeholder: ours, Solace's and Camel's second spelling.
var openers = []string{"${", "$#{", "$simple{"}

// Parse reads a template. Its errors are of type *SyntaxError.
func Parse(text string) (Template, error) { return parseRange(text, 0, len(text)) }

// MustParse is Parse for text that is known to be right. It panics on any other.
func MustParse(text string) Template {
	t, err := Parse(text)
	if err != nil {
		panic(err)
	}
	return t
}

// parseRange reads text[from:to], and places its errors in the whole of text.
func parseRange(text string, from, to int) (Template, error) {
	t := Template{text: text[from:to]}
	for i := from; i < to; {
		body, end := placeholderAt(text[:to], i)
		if body == 0 {
			i++
			continue
		}
		if end == 0 {
			return Template{}, errorAt(text, i, "this placeholder has no closing }")
		}
		p, err := parsePlaceholder(text[body : end-1])
		if err != nil {
			return Template{}, errorAt(text, i, "%v", err)
		}
		p.text = text[i:end]
		t.add(part{text: text[from:i]})
		t.add(p)
		from = end
		i = end
	}
	t.add(part{text: text[from:to]})
	return t, nil
}

// placeholderAt returns where the body of the placeholder at text[i] starts, and where the placeholder ends. The first
// is 0 if none starts there, the second if it is not closed.
func placeholderAt(text string, i int) (body, end int) {
	opener := slices.IndexFunc(openers, func(o string) bool { return strings.HasPrefix(text[i:], o) })
	if opener < 0 {
		return 0, 0
	}
	body = i + len(openers[opener])
	for j, depth := body, 1; j < len(text); j++ {
		switch text[j] {
		case '{': // a gjson path may hold braces
			depth++
		case '}':
			depth--
			if depth == 0 {
				return body, j + 1
			}
		}
	}
	return body, 0
}

func (t *Template) add(p part) {
	if p.text != "" {
		t.parts = append(t.parts, p)
		t.kinds |= kindOf[p.field]
	}
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Template) UnmarshalText(text []byte) (err error) {
	*t, err = Parse(string(text))
	return err
}

// String returns the template as it was written.
func (t Template) String() string { return t.text }

// IsZero reports whether the template is unset.
func (t Template) IsZero() bool { return t.text == "" }

// Kinds returns the kinds of placeholder in the template; 0 means that it is fixed text.
func (t Template) Kinds() Kinds { return t.kinds }

// Uses reports whether the template has a placeholder of any of these kinds.
func (t Template) Uses(k Kinds) bool { return t.kinds.Has(k) }

// Placeholders returns the placeholders of these kinds, as they were written.
func (t Template) Placeholders(k Kinds) []string {
	var found []string
	for _, p := range t.parts {
		if kindOf[p.field].Has(k) {
			found = append(found, p.text)
		}
	}
	return found
}

// Names returns the X of each ${header.X}, ${context.X} or ${json.X} of these kinds.
func (t Template) Names(k Kinds) []string {
	var found []string
	for _, p := range t.parts {
		if kindOf[p.field].Has(k) && p.arg != "" {
			found = append(found, p.arg)
		}
	}
	return found
}

// Literal returns the template's fixed text, with mark in the place of each placeholder.
func (t Template) Literal(mark string) string {
	var b strings.Builder
	for _, p := range t.parts {
		if p.field == literal {
			b.WriteString(p.text)
		} else {
			b.WriteString(mark)
		}
	}
	return b.String()
}

// Append adds the template to dst, with every value as it is.
func (t Template) Append(dst []byte, env *Env) []byte {
	for i := range t.parts {
		dst = t.parts[i].append(dst, env)
	}
	return dst
}

// Render returns the template with every value as it is.
func (t Template) Render(env *Env) string {
	if t.kinds == 0 {
		return t.text
	}
	if len(t.parts) == 1 && t.parts[0].field == context && env.Context != nil {
		return env.Context(t.parts[0].arg) // without a copy
	}
	var buf [128]byte
	return string(t.Append(buf[:0], env))
}
