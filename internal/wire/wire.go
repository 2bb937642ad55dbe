// Package wire defines what sftpipe puts on the broker: subjects, headers, chunks and notices.
//
// These names are a public interface. Consumers and older versions read them, so they are added to and never changed.
package wire

import (
	"crypto/rand"
	"strconv"
)

// The headers of events and rejects.
const (
	// FilePath is the file's path below the start directory, encoded as a Path.
	FilePath = "File-Path"
	// FileDelivery names one pass over one file.
	FileDelivery = "File-Delivery"
	// FileRecord is the record's number in its delivery, from 1, rejects counted.
	FileRecord = "File-Record"
	// FileEntry is the name of the archive's entry, encoded as a Path.
	FileEntry = "File-Entry"
	// FileBatch names the run of a batch that the file belongs to.
	FileBatch = "File-Batch"
	// RejectReason says why a reject is no event.
	RejectReason = "Reject-Reason"
	// RejectOrigin holds what a source's reject needs of its file in order to be repaired. Only sftpipe reads it.
	RejectOrigin = "Reject-Origin"
	// FileRepairs is on the events of a repair, and names the delivery whose rejects they replace.
	FileRepairs = "File-Repairs"
)

// The further headers of the chunks of a binary file. A delivery's chunks are its records, in order, and an empty
// file is one empty chunk. Chunks of different deliveries may interleave.
const (
	// FileSize is the size of the whole file. It is on every chunk, and tells chunks from other events.
	FileSize = "File-Size"
	// FileSHA256 is the hexadecimal SHA-256 of the whole file. It marks the last chunk.
	FileSHA256 = "File-Sha256"
	// FileAbort marks an empty chunk that ends a delivery which will never be whole, and gives the reason.
	// It may come more than once. The file's next try is a new delivery.
	FileAbort = "File-Abort"
	// FileMarker is the path of the done marker that will follow the files of this batch, encoded as a Path.
	FileMarker = "File-Marker"
)

// The further headers of a sink's rejects.
const (
	// RejectedSubject and RejectedSequence say where in its stream the event was.
	RejectedSubject  = "Reject-Subject"
	RejectedSequence = "Reject-Sequence"
	// RejectPart, such as "1/2", marks the pieces of an event that is too large to travel with its reason.
	RejectPart = "Reject-Part"
)

// The streams that all workflows share.
const (
	RejectStream   = "SFTPIPE_REJECTS"
	RejectSubjects = "sftpipe.rejects.>"
	NoticeStream   = "SFTPIPE_NOTICES"
	NoticeSubjects = "sftpipe.notices.>"
)

// RejectSubject is where a workflow's rejects go.
func RejectSubject(workflow string) string { return "sftpipe.rejects." + workflow }

// NoticeSubject is where a workflow's notices of one kind go.
func NoticeSubject(workflow string, kind Kind) string {
	return "sftpipe.notices." + workflow + "." + string(kind)
}

// NewID returns a random name for a delivery or a lease. It has 80 bits and no more, since every event carries two.
func NewID() string { return rand.Text()[:16] }

// EventID joins a delivery and a record's number into the event's message id.
func EventID(delivery string, record int64) string {
	return delivery + "-" + strconv.FormatInt(record, 10)
}
