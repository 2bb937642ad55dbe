package main

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"unicode/utf8"

	"golang.org/x/term"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// bareControls are the control characters that JSON does not demand an escape for.
var bareControls = regexp.MustCompile(`[\x{7f}-\x{9f}]`)

// terminalSafeJSON returns a writer of whole JSON values to out that, if that leads to a terminal, escapes those too.
func terminalSafeJSON(out io.Writer, leadsTo *os.File) io.Writer {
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
