// Package expr is the expression language: templates such as "done/${file:name}", predicates and sort orders.
//
// An expression is parsed once and is immutable afterwards, so it may be shared between goroutines. Its zero value
// means "not set". Rendering appends to the caller's buffer, and only ${xml.…} allocates. A value that comes from an
// event stays text: it cannot add a token to a subject, a line to a header or a folder to a path.
package expr

import (
	"fmt"
	"time"
	"unicode/utf8"
)

// Env holds what placeholders stand for. A caller fills the fields that its option may use.
type Env struct {
	Workflow string
	// Dir is the start directory on the server; "." or "" is the login directory.
	Dir string
	// Name is the file's path below Dir, with slashes.
	Name     string
	Size     int64
	Modified time.Time
	// Now is the time of ${date:now:…}. The clock is never read here.
	Now time.Time
	// Window is the time of ${date:window:…}.
	Window time.Time
	// Location is the time zone of dates; nil is the process's.
	Location *time.Location
	Index    int64
	Subject  string
	Payload  []byte
	// Delivery and Record are the values of an event's File-Delivery and File-Record headers.
	Delivery string
	Record   int64
	// Header and Context look up a value by name. If nil, every value is empty.
	Header, Context func(name string) string

	xml *parsedXML
}

// Kinds is a set of kinds of placeholder.
type Kinds uint16

// The kinds of placeholder, by the fields of Env that they read.
const (
	Workflow Kinds = 1 << iota
	FileName       // Dir and Name
	FileStat       // Size and Modified
	Now
	Window
	Index
	Subject
	Header
	Context
	Payload // ${json.…} and ${xml.…}
	Delivery
	Record

	// PerFile are the kinds that describe a file.
	PerFile = FileName | FileStat
	// PerEvent are the kinds whose values are data, and may differ from one event to the next.
	PerEvent = Subject | Header | Context | Payload | Record
)

// Has reports whether k holds any of the kinds in other.
func (k Kinds) Has(other Kinds) bool { return k&other != 0 }

// SyntaxError is a mistake in the text of an expression.
type SyntaxError struct {
	Text   string
	Offset int // in bytes
	Reason string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("at character %d of %.200q: %s", utf8.RuneCountInString(e.Text[:e.Offset])+1, e.Text, e.Reason)
}

func errorAt(text string, offset int, format string, args ...any) error {
	return &SyntaxError{Text: text, Offset: offset, Reason: fmt.Sprintf(format, args...)}
}
