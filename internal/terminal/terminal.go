// Package terminal escapes text from files and servers, so that it cannot control a terminal or forge a line of a log.
package terminal

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line returns text as one line. Control characters, line breaks, changes of direction and bytes that are not UTF-8
// become Go escapes.
func Line(text string) string { return escape(text, false) }

// Lines is like Line, but keeps tabs, LF and CRLF.
func Lines(text string) string { return escape(text, true) }

func escape(text string, keepLayout bool) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		invalid := r == utf8.RuneError && size == 1
		layout := r == '\t' || r == '\n' || strings.HasPrefix(text, "\r\n")
		if invalid || isUnsafe(r) && (!layout || !keepLayout) {
			quoted := strconv.QuoteToASCII(text[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

func isUnsafe(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxASCII && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
