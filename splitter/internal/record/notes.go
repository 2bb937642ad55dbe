package record

import (
	"fmt"
	"slices"
)

const (
	// maxNotes bounds a file's notes. The last reservedNotes of them are kept for trailers, which come last.
	maxNotes      = 50
	reservedNotes = 10
	// maxQuoted is how many characters of a line are quoted.
	maxQuoted = 200
)

// Notes collects what a reader skipped or ignored, in bounded memory.
type Notes struct {
	// Prefix goes before each note. It names the entry of an archive.
	Prefix string
	// Skipped counts the lines that were skipped, quoted or not.
	Skipped int64

	quoted int64
	notes  []string
}

// Add records a remark, unless it is already there.
func (n *Notes) Add(remark string) {
	remark = n.Prefix + remark
	if len(n.notes) < maxNotes-reservedNotes && !slices.Contains(n.notes, remark) {
		n.notes = append(n.notes, remark)
	}
}

// Skip records a line that is no record. kind says what it is, such as "title".
func (n *Notes) Skip(kind string, line []byte) { n.skip(kind, line, maxNotes-reservedNotes) }

// SkipAtEnd is Skip for a file's last lines, which are quoted even after many others.
func (n *Notes) SkipAtEnd(kind string, line []byte) { n.skip(kind, line, maxNotes) }

func (n *Notes) skip(kind string, line []byte, limit int) {
	n.Skipped++
	if len(n.notes) < limit {
		n.quoted++
		n.notes = append(n.notes, fmt.Sprintf("%sskipped the %s %.*q", n.Prefix, kind, maxQuoted, line))
	}
}

// List returns the notes, and a count of the skipped lines that they do not quote.
func (n *Notes) List() []string {
	list := slices.Clone(n.notes)
	if more := n.Skipped - n.quoted; more > 0 {
		list = append(list, fmt.Sprintf("skipped lines that are not quoted here: %d", more))
	}
	return list
}
