package splitter

import (
	"fmt"

	"github.com/sftpipe/sftpipe/internal/option"
	"github.com/sftpipe/sftpipe/internal/terminal"
)

// OptionError is a mistake in one option. Its field Option is the name in a configuration file, such as "jsonPath".
type OptionError = option.Error

// Error is a fault in a file's content. Reading the same bytes with the same options gives it again.
// A failure of the underlying reader or of the local disk is never an Error.
type Error struct {
	// File is the name that was given to Split.
	File string
	// Entry is the name within an archive, if the fault lies in an entry.
	Entry string
	// Line is where the fault lies, from 1, or 0 where lines mean nothing.
	Line int64
	// Reason says what is wrong and, where an option settles it, which.
	Reason string
	// CutOff marks a file that ends too early, as one that is still being uploaded does.
	CutOff bool
}

func (e *Error) Error() string {
	place := terminal.Line(e.File)
	if e.Entry != "" {
		place += ": entry " + terminal.Line(e.Entry)
	}
	if e.Line > 0 {
		place += fmt.Sprintf(": line %d", e.Line)
	}
	return place + ": " + e.Reason
}
