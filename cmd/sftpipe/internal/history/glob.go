package history

import (
	"fmt"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"

	"github.com/sftpipe/sftpipe/internal/wire"
)

// Glob matches a file's name or, if it has a slash, its whole path. It ignores case, and whether accents are composed.
// The zero value matches every path.
type Glob struct {
	pattern  string
	hasSlash bool
	// literal is text that every match contains. Looking for it first spares most names the slower matching.
	literal string
}

// ParseGlob accepts *, **, ?, [a-z], {a,b}, and \ before any of these.
func ParseGlob(text string) (Glob, error) {
	const maxLength, maxAlternatives = 1024, 4
	switch {
	case len(text) > maxLength:
		return Glob{}, fmt.Errorf("a glob has at most %d bytes", maxLength)
	case strings.Count(text, "{") > maxAlternatives: // each multiplies the work
		return Glob{}, fmt.Errorf("a glob has at most %d of {…}", maxAlternatives)
	case !doublestar.ValidatePattern(text):
		return Glob{}, fmt.Errorf(`%q is not a glob like "acme-*.csv"; write \ before a [ or { that is part of the name`, text)
	}
	pattern := fold(text)
	return Glob{pattern: pattern, hasSlash: strings.Contains(text, "/"), literal: longestLiteral(pattern)}, nil
}

func longestLiteral(pattern string) (longest string) {
	if i := strings.IndexAny(pattern, `[{\`); i >= 0 {
		pattern = pattern[:i]
	}
	for _, part := range strings.FieldsFunc(pattern, func(r rune) bool { return strings.ContainsRune("*?/", r) }) {
		if len(part) > len(longest) {
			longest = part
		}
	}
	return longest
}

// Match also accepts the name that is written exactly like the glob, such as "orders [1].csv".
func (g Glob) Match(path wire.Path) bool {
	if g.pattern == "" {
		return true
	}
	name := string(path)
	if !g.hasSlash {
		name = name[strings.LastIndexByte(name, '/')+1:]
	}
	name = fold(name)
	if !strings.Contains(name, g.literal) {
		return false
	}
	return name == g.pattern || doublestar.MatchUnvalidated(g.pattern, name)
}

func fold(text string) string { return strings.ToLower(norm.NFC.String(text)) }
