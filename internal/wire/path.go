package wire

import (
	"fmt"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Path is a remote path: any bytes, not always UTF-8. As text, in a header, JSON or a terminal, it is percent-encoded.
type Path string

// String percent-encodes "%" and the bytes outside printable UTF-8. A space at either end is encoded too, since a
// header would lose it.
func (p Path) String() string {
	needsLook := func(r rune) bool { return r <= ' ' || r == '%' || r > '~' }
	if !strings.ContainsFunc(string(p), needsLook) {
		return string(p)
	}
	var b strings.Builder
	for i := 0; i < len(p); {
		r, n := utf8.DecodeRuneInString(string(p[i:]))
		outer := i == 0 || i+n == len(p)
		if r == '%' || !unicode.IsPrint(r) || r == utf8.RuneError && n == 1 || r == ' ' && outer {
			for _, c := range []byte(p[i : i+n]) {
				fmt.Fprintf(&b, "%%%02X", c)
			}
		} else {
			b.WriteRune(r)
		}
		i += n
	}
	return b.String()
}

// ParsePath is the inverse of String.
func ParsePath(text string) (Path, error) {
	raw, err := url.PathUnescape(text)
	return Path(raw), err
}

// HeaderPath is ParsePath for a header that anyone may have set. It takes one that is not percent-encoded as it is.
func HeaderPath(text string) Path {
	path, err := ParsePath(text)
	if err != nil {
		return Path(text)
	}
	return path
}

// MarshalText implements encoding.TextMarshaler.
func (p Path) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Path) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePath(string(text))
	return err
}

// MaxLine is the most bytes that Line returns.
const MaxLine = 512

// Line makes any text one short printable line, fit for a header or a terminal.
func Line(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
	if len(text) > MaxLine {
		text = strings.ToValidUTF8(text[:MaxLine-len("…")], "") + "…"
	}
	return text
}
