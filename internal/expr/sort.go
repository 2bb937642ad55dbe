package expr

import (
	"cmp"
	"slices"
	"strings"
)

// SortOrder is an order of files, such as "file:modified;reverse:ignoreCase:${file:name}". The zero value is unset, and
// leaves files as they are.
type SortOrder struct {
	text   string
	groups []sortGroup
}

type sortGroup struct {
	key                 Template
	reverse, ignoreCase bool
}

// ParseSortOrder reads a sort order. Its errors are of type *SyntaxError.
func ParseSortOrder(text string) (SortOrder, error) {
	o := SortOrder{text: text}
	s := scanner{text: text}
	for s.skipSpace(); s.at < len(text); s.skipSpace() {
		g, err := s.sortGroup()
		if err != nil {
			return SortOrder{}, err
		}
		o.groups = append(o.groups, g)
		s.take(";")
	}
	return o, nil
}

func (s *scanner) sortGroup() (g sortGroup, err error) {
	g.reverse = s.take("reverse:")
	g.ignoreCase = s.take("ignoreCase:")
	g.reverse = g.reverse || s.take("reverse:")
	s.skipSpace()
	from := s.at
	s.advance(func(rest string) bool { return rest[0] == ';' })
	to := from + len(strings.TrimRight(s.text[from:s.at], " \t\r\n"))
	if from == to {
		return g, errorAt(s.text, from, "expected what to sort by, such as file:name")
	}
	if g.key, err = parseRange(s.text, from, to); err != nil {
		return g, err
	}
	if g.key.kinds != 0 {
		// Otherwise a misspelt "reversed:" would be a harmless prefix of every key.
		if first := g.key.parts[0]; first.field == literal && strings.HasSuffix(first.text, ":") {
			return g, errorAt(s.text, from, "unknown prefix %q; there are reverse: and ignoreCase:", first.text)
		}
		return g, nil
	}
	p, err := parsePlaceholder(g.key.text)
	if err != nil {
		return g, errorAt(s.text, from, "%v", err)
	}
	p.text = g.key.text
	g.key = Template{text: p.text, parts: []part{p}, kinds: kindOf[p.field]}
	return g, nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (o *SortOrder) UnmarshalText(text []byte) (err error) {
	*o, err = ParseSortOrder(string(text))
	return err
}

// String returns the order as it was written.
func (o SortOrder) String() string { return o.text }

// IsZero reports whether the order is unset.
func (o SortOrder) IsZero() bool { return len(o.groups) == 0 }

// Placeholders returns the placeholders of these kinds, as they were written.
func (o SortOrder) Placeholders(k Kinds) []string {
	var found []string
	for _, g := range o.groups {
		found = append(found, g.key.Placeholders(k)...)
	}
	return found
}

// sortKey is one group's value for one file: a number or a text.
type sortKey struct {
	number int64
	text   string
}

func (g *sortGroup) keyOf(env *Env) sortKey {
	switch {
	case g.key.isNumber() && g.key.parts[0].field == fileSize:
		return sortKey{number: env.Size}
	case g.key.isNumber():
		return sortKey{number: env.Modified.UnixMilli()}
	case g.ignoreCase:
		return sortKey{text: strings.ToLower(g.key.Render(env))}
	}
	return sortKey{text: g.key.Render(env)}
}

// Sort puts files in order, and calls describe once for each. Files that tie go by name, so that the result does not
// depend on the order in which a server lists them.
func Sort[File any](order SortOrder, files []File, describe func(File) Env) {
	if order.IsZero() || len(files) < 2 {
		return
	}
	width := len(order.groups) + 1
	keys := make([]sortKey, 0, len(files)*width)
	places := make([]int, len(files))
	for i, f := range files {
		env := describe(f)
		for g := range order.groups {
			keys = append(keys, order.groups[g].keyOf(&env))
		}
		keys = append(keys, sortKey{text: env.Name})
		places[i] = i
	}
	slices.SortFunc(places, func(i, j int) int {
		for g := range width {
			a, b := &keys[i*width+g], &keys[j*width+g]
			if g < len(order.groups) && order.groups[g].reverse {
				a, b = b, a
			}
			if c := cmp.Or(cmp.Compare(a.number, b.number), strings.Compare(a.text, b.text)); c != 0 {
				return c
			}
		}
		return i - j
	})
	unsorted := slices.Clone(files)
	for i, place := range places {
		files[i] = unsorted[place]
	}
}
