package splitter

// Record is an event, or a reject with its reason.
type Record struct {
	// Number counts a file's records from 1, rejects included, and runs on across the entries of an archive.
	Number int64
	// Payload is the event, or the raw bytes of a reject. It is valid until the next call of Next or Close.
	Payload []byte
	// Line is the line on which the record begins, from 1. It is 0 for a chunk of a binary file.
	Line int64
	// Reject says why the record is no event. It is empty for an event.
	Reject string
	// Truncated marks a reject whose Payload is not all of the record, so that the file is its only whole copy.
	Truncated bool
	// Entry is the name within an archive.
	Entry string
	// Last marks the final chunk of a binary file.
	Last bool
	// Unended marks a last row without a line end, in a file that has no compression or encryption to show that it is complete.
	Unended bool
}

// Summary is what a Reader noticed. It is complete once Next has returned io.EOF.
type Summary struct {
	// Notes tell what was skipped, such as a title, and which options had no effect. There are at most 51.
	Notes []string
	// Unnamed tells that columns were called column1, column2 and so on for want of names.
	Unnamed bool
	// Unselected tells that a file, or an entry of an archive, had content but the path selected nothing.
	// An archive with none but hidden entries counts too.
	Unselected bool
	// LineEnded tells that the file is made of rows, with no compression or encryption, and that the last had a line end.
	LineEnded bool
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
	// Skipped counts the lines so far that were no records.
	Skipped int64 `json:"skipped,omitempty"`
}
