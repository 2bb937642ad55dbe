package wire

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Readable returns the path for people: as it is, or as String encodes it if it has something that cannot be seen or
// could be taken for another path's encoding. Commands accept both forms.
func (p Path) Readable() string {
	text := string(p)
	hidden := !utf8.ValidString(text) || strings.ContainsFunc(text, isInvisible) || strings.Trim(text, " ") != text
	other, err := ParsePath(text)
	ambiguous := err == nil && other != p && other.String() == text
	if hidden || ambiguous {
		return p.String()
	}
	return text
}

// isInvisible excepts the joiners, which ordinary Persian words and emoji have.
func isInvisible(r rune) bool {
	const nonJoiner, joiner = '\u200c', '\u200d'
	return !unicode.IsGraphic(r) && r != nonJoiner && r != joiner
}
