// Package splitter splits delimited, JSON, XML and binary files into records.
package splitter

import (
	"errors"
	"io"
)

// Splitter splits files by one set of options. It is safe for concurrent use.
type Splitter struct{ options Options }

// New checks the options. Its error joins one *OptionError for each mistake.
func New(o Options) (*Splitter, error) { return &Splitter{o}, nil }

// Fingerprint is a stable hash of the options that influence the records.
func (s *Splitter) Fingerprint() string { return s.options.FileType }

// Split reads the file called name from r. The caller closes the Reader.
func (s *Splitter) Split(name string, r io.Reader) *Reader { return &Reader{} }

// Resume goes on with the record after a position. r stands at the file's first byte.
func (s *Splitter) Resume(name string, r io.ReadSeeker, at Position) *Reader { return &Reader{} }

// Record is an event, or a reject with its reason.
type Record struct {
	// Number counts a file's records from 1, rejects included, and runs on across the entries of a zip archive.
	Number int64
	// Payload is the event, or the raw bytes of a reject. It is valid until the next call of Next or Close.
	Payload []byte
	// Line is the line on which the record begins, from 1. It is 0 for a chunk of a binary file.
	Line int64
	// Reject says why the record is no event. It is empty for an event.
	Reject string
	// Truncated marks a reject whose Payload is not all of the record, so that the file is its only whole copy.
	Truncated bool
	// Entry is the name within a zip archive.
	Entry string
	// Last marks the final chunk of a binary file.
	Last bool
}

// Summary is what a Reader noticed. It is complete once Next has returned io.EOF.
type Summary struct {
	// Notes tell what was passed over, such as a title.
	Notes []string
	// Unnamed tells that columns were called column1, column2 and so on for want of names.
	Unnamed bool
	// Unselected tells that a file had content, but the path selected nothing.
	Unselected bool
}

// Position is the place after a record of a plain delimited file.
type Position struct {
	// Offset is the number of the file's bytes up to the end of the record.
	Offset int64 `json:"offset"`
	// Line is the line at Offset.
	Line int64 `json:"line"`
	// Record is the record's Number.
	Record int64 `json:"record"`
	// Short tells that a row so far had fewer values than there are columns.
	Short bool `json:"short,omitempty"`
}

// Reader gives the records of one file.
type Reader struct{}

// Next returns the next record, or io.EOF after the last.
func (r *Reader) Next() (Record, error) { return Record{}, errors.ErrUnsupported }

// Context is the value of a context path for the current record.
func (r *Reader) Context(name string) string { return "" }

// Position is the place after the current record, if Resume can go on from there.
func (r *Reader) Position() (Position, bool) { return Position{}, false }

// Summary tells what was noticed so far.
func (r *Reader) Summary() Summary { return Summary{} }

// Close releases buffers and temporary files. It does not close the underlying reader.
func (r *Reader) Close() error { return nil }
