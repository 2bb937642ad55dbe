package checkpoint

import (
	"maps"
	"slices"
	"time"

	"github.com/sftpipe/sftpipe/internal/wire"
)

// Source is what a source remembers apart from its files.
type Source struct {
	// Polled is set once the very first poll has been dealt with.
	Polled bool `json:"polled,omitempty"`
	// LastFile is when a file last came, kept only for expectEvery. Silent is set once its silence has been announced.
	LastFile time.Time `json:"lastFile,omitzero"`
	Silent   bool      `json:"silent,omitempty"`
	Habits
	Batch Batch `json:"batch,omitzero"`
}

// Habits are what the files so far have shown of the sender and the server.
type Habits struct {
	// LineEnded means that the last file of rows ended with a line end.
	LineEnded bool `json:"lineEnded,omitempty"`
	// KeepsFiles means that a file was still there once it had been read, as it is not in a mailbox.
	KeepsFiles bool `json:"keepsFiles,omitempty"`
}

// Clone returns a copy that shares nothing that is ever changed in place.
func (s Source) Clone() Source {
	batch := &s.Batch
	batch.Open = batch.Open.clone()
	batch.Late = slices.Clone(batch.Late)
	for i, run := range batch.Late {
		batch.Late[i] = run.clone()
	}
	batch.Notices = slices.Clone(batch.Notices)
	batch.Spent = slices.Clone(batch.Spent)
	return s
}

// Source returns the record of a source.
func (s *Store) Source(workflow string) *Cell[Source] {
	return &Cell[Source]{store: s, key: "source." + workflow}
}

// Batch is the state of a source's runs.
type Batch struct {
	// LastStart is the time up to which the schedule's starts have been dealt with.
	LastStart time.Time `json:"lastStart,omitzero"`
	// Count is the number of runs so far.
	Count int64 `json:"count,omitempty"`
	Open  *Run  `json:"open,omitempty"`
	// Late are runs that ended without all their files, oldest first. Those files are still taken.
	Late []*Run `json:"late,omitempty"`
	// Marker and Manifest are those of the last run that had any. They open no other.
	Marker   *Seen `json:"marker,omitempty"`
	Manifest *Seen `json:"manifest,omitempty"`
	// Broken means that Manifest could not be read, so that a new one is taken under the same marker.
	Broken bool `json:"broken,omitempty"`
	// Leaving means that their run has finished and they are moved or deleted, after which they are forgotten.
	Leaving bool `json:"leaving,omitempty"`
	// Notices have yet to be sent, and Spent to be given their entries.
	Notices []wire.Notice `json:"notices,omitempty"`
	Spent   []Seen        `json:"spent,omitempty"`
}

// Run is one set of files.
type Run struct {
	ID string `json:"id"`
	// Scheduled is the time that placeholders in its names stand for.
	Scheduled time.Time `json:"scheduled"`
	Opened    time.Time `json:"opened"`
	Nodes     []Node    `json:"nodes"`
	// Files are the outcomes so far, by percent-encoded path.
	Files map[string]Outcome `json:"files,omitempty"`
	// Marker and Manifest are nil until they have come.
	Marker   *Seen `json:"marker,omitempty"`
	Manifest *Seen `json:"manifest,omitempty"`
	// Corrected means that Manifest has replaced another under the same Marker.
	Corrected bool `json:"mended,omitempty"`
	// Begun is set once a file has been started.
	Begun   bool `json:"begun,omitempty"`
	Overdue bool `json:"overdue,omitempty"`
	// Spare marks a run that has no schedule and expects dated names that the run before it has had. Nothing is owed to it.
	Spare bool `json:"spare,omitempty"`
}

func (r *Run) clone() *Run {
	if r == nil {
		return nil
	}
	clone := *r
	clone.Nodes = slices.Clone(r.Nodes)
	clone.Files = maps.Clone(r.Files)
	return &clone
}

// Node is a name or a glob that a run expects, and what it waits for.
type Node struct {
	Name wire.Path `json:"name"`
	Glob bool      `json:"glob,omitempty"`
	// Stage counts a manifest's stages from 1. A stage waits for all before it.
	Stage int `json:"stage,omitempty"`
	// Needs are names of other nodes.
	Needs []wire.Path `json:"needs,omitempty"`
}

// Outcome is what became of a file in a run.
type Outcome string

// The outcomes.
const (
	FileStored  Outcome = "stored"
	FileFailed  Outcome = "failed"
	FileSkipped Outcome = "skipped"
)
