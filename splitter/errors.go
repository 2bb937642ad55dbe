package splitter

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// OptionError is a mistake in one option.
type OptionError struct {
	// Option is the option's name in a configuration file, such as "jsonPath".
	Option string
	// Err says what is wrong with it.
	Err error
}

func (e *OptionError) Error() string { return e.Option + ": " + e.Err.Error() }

func (e *OptionError) Unwrap() error { return e.Err }

// Error is a fault in a file's content. Reading the same bytes with the same options gives it again.
// A failure of the underlying reader or of the local disk is never an Error.
type Error struct {
	// File is the name that was given to Split.
	File string
	// Entry is the name within a zip archive, if the fault lies in an entry.
	Entry string
	// Line is where the fault lies, from 1, or 0 where lines mean nothing.
	Line int64
	// Reason says what is wrong and, where an option settles it, which.
	Reason string
	// CutOff marks a file that ends too early, as one that is still being uploaded does.
	CutOff bool
}

func (e *Error) Error() string {
	place := printable(e.File)
	if e.Entry != "" {
		place += ": entry " + printable(e.Entry)
	}
	if e.Line > 0 {
		place += fmt.Sprintf(": line %d", e.Line)
	}
	return place + ": " + e.Reason
}

// printable quotes a name that could otherwise steer a terminal or forge a line of a log.
func printable(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }) {
		return strconv.Quote(name)
	}
	return name
}
