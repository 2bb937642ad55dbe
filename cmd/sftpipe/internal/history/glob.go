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
	return Glob{pattern: fold(text), hasSlash: strings.Contains(text, "/")}, nil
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
	return name == g.pattern || doublestar.MatchUnvalidated(g.pattern, name)
}

func fold(text string) string { return strings.ToLower(norm.NFC.String(text)) }
