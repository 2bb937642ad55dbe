package wire

import "time"

// Kind says what a notice is about. It is the end of the notice's subject.
type Kind string

// The kinds of notice.
const (
	FileCompleted  Kind = "file.completed"
	FileFailed     Kind = "file.failed"
	FileDuplicate  Kind = "file.duplicate"
	FileWritten    Kind = "file.written"
	BatchCompleted Kind = "batch.completed"
	BatchFailed    Kind = "batch.failed"
	BatchOverdue   Kind = "batch.overdue"
	SourceSilent   Kind = "source.silent"
	SinkGap        Kind = "sink.gap"
	// These tell what a repair command has done.
	FileRepaired     Kind = "file.repaired"
	FileDismissed    Kind = "file.dismissed"
	FileRewritten    Kind = "file.rewritten"
	RejectsDismissed Kind = "rejects.dismissed"
	// WorkflowUnhealthy is sent when a workflow has made no progress for 5 minutes.
	WorkflowUnhealthy Kind = "workflow.unhealthy"
	// AnyKind is the wildcard that makes NoticeSubject cover them all.
	AnyKind Kind = ">"
)

// Notice is the JSON body of a notice.
type Notice struct {
	Kind     Kind      `json:"kind"`
	Workflow string    `json:"workflow"`
	Time     time.Time `json:"time"`
	// File is set for the kinds file.* and rejects.dismissed.
	*File
	// Gap is set for sink.gap.
	Gap *Gap `json:"gap,omitempty"`
	// Batch names the run, for the kinds batch.* and for a file in a batch.
	Batch string `json:"batch,omitempty"`
	// Files are the files that a run has delivered.
	Files []Path `json:"files,omitempty"`
	// Missing are the files that a run still lacks, or has skipped.
	Missing []Path `json:"missing,omitempty"`
	// Since is when a silent source last saw a new file, or when a workflow became unhealthy.
	Since time.Time `json:"since,omitzero"`
	// Error says why a file or a run failed.
	Error string `json:"error,omitempty"`
}

// File describes a file that was read or written.
type File struct {
	Path     Path   `json:"path"`
	Delivery string `json:"delivery,omitempty"`
	Size     int64  `json:"size"`
	// Records counts the events published or written, and Rejected the rejects.
	Records  int64 `json:"records"`
	Rejected int64 `json:"rejected"`
	// Filtered counts the records that filterRecord has left out.
	Filtered int64 `json:"filtered,omitempty"`
	// Stream and Subject say where a source's events are. The subject has wildcards if it varies within the file.
	Stream  string `json:"stream,omitempty"`
	Subject string `json:"subject,omitempty"`
	// FirstSequence is the stream sequence of the file's first event. Where a source shares its stream with another
	// publisher it may be a little lower, and never higher.
	FirstSequence uint64 `json:"firstSequence,omitempty"`
	// LastSequence is the stream sequence of the file's last event. Where a source shares its stream with another
	// publisher it may be a little higher, and never lower.
	LastSequence uint64 `json:"lastSequence"`
	// MovedTo is the path on the server to which a source moves the file.
	MovedTo Path `json:"movedTo,omitempty"`
	// DuplicateOf is the path of the earlier file that had the same bytes, for file.duplicate.
	DuplicateOf Path `json:"duplicateOf,omitempty"`
	// Closed counts the rejects that were repaired or dismissed, and Repairs is their delivery.
	Closed  int64  `json:"closed,omitempty"`
	Repairs string `json:"repairs,omitempty"`
	// Index, Opened and Window are the values that a sink's file had for ${index}, ${date:now} and ${date:window}.
	Index  int64     `json:"index,omitempty"`
	Opened time.Time `json:"opened,omitzero"`
	Window time.Time `json:"window,omitzero"`
	// Notes say what was skipped or altered, such as a title row, or list the rejects that were dismissed.
	Notes []string `json:"notes,omitempty"`
}

// Gap is a range of stream sequences that left the stream before a sink read them.
type Gap struct {
	FirstSequence uint64 `json:"firstSequence"`
	LastSequence  uint64 `json:"lastSequence"`
}
