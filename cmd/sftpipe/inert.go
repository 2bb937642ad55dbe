package main

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// inert returns text with escapes for all that could steer a terminal.
func inert(text []byte) (out []byte) {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		steers := unicode.IsControl(r) && r != '\t' && r != '\n' && (r != '\r' || len(text) < 2 || text[1] != '\n')
		if steers || r == utf8.RuneError && size == 1 {
			for _, b := range text[:size] {
				out = fmt.Appendf(out, `\x%02x`, b)
			}
		} else {
			out = append(out, text[:size]...)
		}
		text = text[size:]
	}
	return out
}

// bareControls are the control characters that JSON does not demand an escape for.
var bareControls = regexp.MustCompile(`[\x{7f}-\x{9f}]`)

// inertJSON returns a writer of whole JSON values to out that, if that leads to a terminal, escapes those too.
func inertJSON(out io.Writer, leadsTo *os.File) io.Writer {
	if isTerminal(leadsTo) {
		return controlEscaper{out}
	}
	return out
}

type controlEscaper struct{ out io.Writer }

func (e controlEscaper) Write(value []byte) (int, error) {
	_, err := e.out.Write(bareControls.ReplaceAllFunc(value, func(control []byte) []byte {
		r, _ := utf8.DecodeRune(control)
		return fmt.Appendf(nil, `\u%04x`, r)
	}))
	return len(value), err
}
