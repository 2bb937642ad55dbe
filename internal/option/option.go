// Package option has the error with which any package reports a mistake in one option. The configuration's validator
// adds the file and line.
package option

import "fmt"

// Error is a mistake in one option.
type Error struct {
	// Option is the option's name in a configuration file, such as "jsonPath" or "fields.price.type".
	Option string
	// Err says what is wrong with it.
	Err error
}

// Errorf returns an *Error for the named option.
func Errorf(name, format string, args ...any) error {
	return &Error{Option: name, Err: fmt.Errorf(format, args...)}
}

func (e *Error) Error() string { return e.Option + ": " + e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }
