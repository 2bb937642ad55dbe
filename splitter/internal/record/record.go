// Package record holds what the readers of all formats share: a record, a fault in a file, and the limits.
//
// Every reader keeps these invariants. Its records depend on the bytes and the options alone, never on where reads end.
// Only a bare io.EOF ends its input: any other read error is returned as it came, and the bytes before it are not
// taken for a last record. Its memory is bounded by the largest record that it may return.
package record

import "fmt"

// MaxDepth is how deep a document may nest.
const MaxDepth = 1000

// Record is an event, or a reject with its reason.
type Record struct {
	// Payload is the event, or the raw bytes of a reject. It is valid until the next record is read.
	Payload []byte
	// Line is the line on which the record begins, from 1.
	Line int64
	// Reject says why the record is no event. It is empty for an event.
	Reject string
	// Truncated marks a reject whose Payload is not all of it, as when it is larger than the limit.
	Truncated bool
	// Unended marks a last row that has no line end.
	Unended bool
	// Context holds the last value seen of each context path, in the order in which the paths were given.
	// It is valid until the next record is read.
	Context []string
}

// Fault is something in a file's content that ends its reading.
type Fault struct {
	// Line is where the fault lies, from 1, or 0 where lines mean nothing.
	Line int64
	// Reason says what is wrong and, where an option settles it, which.
	Reason string
	// CutOff marks a file that ends too early, as one that is still being uploaded does.
	CutOff bool
}

func (f *Fault) Error() string {
	if f.Line == 0 {
		return f.Reason
	}
	return fmt.Sprintf("line %d: %s", f.Line, f.Reason)
}

// Limits bound what a reader holds in memory.
type Limits struct {
	// Event is the size of the largest payload. A larger record is rejected.
	Event int
	// Document is the size of the largest document on which a path that cannot be streamed is evaluated.
	Document int64
}

// TooLarge is the reason for rejecting a record that is larger than Event.
func (l Limits) TooLarge() string {
	return fmt.Sprintf("the record is larger than %d bytes, the limit set by maxEventSize or the broker's max_payload", l.Event)
}
