// Package status gathers the state of a configuration's workflows from the broker, for the status command and the page.
//
// It stores nothing and consumes nothing. Every list stands beside its full count. Every text is one printable line, and
// members that are paths are percent-encoded. The JSON form is a public interface: fields are added and never changed.
package status

import (
	"time"

	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/history"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// Status is all workflows at one moment.
type Status struct {
	Time time.Time `json:"time"`
	// Summary names the trouble of the process and of all workflows.
	Summary Summary `json:"summary"`
	// Broker says where the broker is. It is empty while there is no connection, or no answer.
	Broker string `json:"broker"`
	// Storage is nil if the broker does not say.
	Storage *Storage `json:"storage,omitempty"`
	// Error says what could not be read, so that the rest may be incomplete.
	Error string `json:"error,omitempty"`
	// ReloadError says why a running process has refused its latest configuration, and keeps the one before.
	ReloadError string     `json:"reloadError,omitempty"`
	Workflows   []Workflow `json:"workflows"`
	// Retired are the workflows that have checkpoints and are not in the configuration.
	Retired []string `json:"retired"`
}

// Storage is the disk space that the streams of sftpipe's account take on the broker, in bytes.
type Storage struct {
	Used int64 `json:"used"`
	// Limit is 0 if there is none, or it is not known.
	Limit int64 `json:"limit,omitempty"`
}

// State sums up a workflow or an instance.
type State string

// A workflow is Healthy, Unhealthy, Paused, Stopped or Unknown. An instance is Leading, Retrying or Dead.
const (
	Healthy   State = "healthy"
	Unhealthy State = "unhealthy"
	Paused    State = "paused"
	// Stopped means that no live process runs the workflow.
	Stopped State = "stopped"
	// Unknown means that the broker could not say.
	Unknown State = "unknown"

	Leading State = "leading"
	// Retrying has let the lease go after an error, and is about to try again.
	Retrying State = "retrying"
	// Dead has not been heard of for too long.
	Dead State = "dead"
)

// Workflow is one source or sink.
type Workflow struct {
	Name    string      `json:"name"`
	Kind    config.Kind `json:"kind"`
	URL     string      `json:"url"`
	Subject string      `json:"subject"`
	State   State       `json:"state"`
	// Troubles are what needs a person's attention, the worst first. A Healthy workflow can have some.
	Troubles []Trouble `json:"troubles"`
	// Paused says why a paused workflow does not run.
	Paused string `json:"paused,omitempty"`
	// Problems say why it is unhealthy, or with what error it stopped.
	Problems  []string   `json:"problems"`
	Instances []Instance `json:"instances"`
	// Polled is when a running source last listed its directory.
	Polled time.Time `json:"polled,omitzero"`
	// SlowPath says why a source publishes slowly, and how to end that.
	SlowPath string `json:"slowPath,omitempty"`
	// Silence is set while no file has come to a source for expectEvery.
	Silence *Silence `json:"silence,omitempty"`

	// Waiting and Skipped, the files that a filter leaves on the server, are known only while a source runs.
	Waiting    List[health.Waiting]  `json:"waiting"`
	Skipped    List[health.Waiting]  `json:"skipped"`
	InProgress List[health.Transfer] `json:"inProgress"`
	// Watched are delivered files that are checked for more bytes until their uploadGrace ends, newest first.
	Watched List[health.Waiting] `json:"watched"`
	// Done counts the notices of finished files, and has the latest, newest first.
	Done List[Done] `json:"done"`
	// Remembered counts the finished files that lie on the server and are not taken again.
	Remembered int `json:"remembered"`
	// Failed and Rejects, which are the open ones, are newest first.
	Failed  List[Failure]        `json:"failed"`
	Rejects List[history.Reject] `json:"rejects"`
	// RejectsCommand lists the rejects, if there are any.
	RejectsCommand string `json:"rejectsCommand,omitempty"`
	// Commands repair the rejects, and list the files of which there are too many to report.
	Commands []Command `json:"commands"`
	// Warnings are the latest notices of trouble that is no one file's, newest first.
	Warnings []Warning `json:"warnings"`

	// Lag counts the events that a sink has yet to put into a finished file.
	Lag   *uint64 `json:"lag,omitempty"`
	Batch *Batch  `json:"batch,omitempty"`

	reloadError string
	// arrived are the nodes of the open run whose files are on the server.
	arrived []string
	// failedRun is the batch's last run that ended, if that failed.
	failedRun string
}

// Silence is a time without files.
type Silence struct {
	Since time.Time `json:"since"`
}

// List is the first few of Count things.
type List[T any] struct {
	Count int `json:"count"`
	Items []T `json:"items"`
}

// Instance is a process that holds or held a workflow's lease.
type Instance struct {
	Host  string    `json:"host"`
	PID   int       `json:"pid"`
	State State     `json:"state"`
	Since time.Time `json:"since"`
	Heard time.Time `json:"heard"`
}

// Done is a file that was delivered or written.
type Done struct {
	Path     wire.Path `json:"path"`
	Time     time.Time `json:"time"`
	Size     int64     `json:"size"`
	Records  int64     `json:"records"`
	Rejected int64     `json:"rejected"`
	// Duplicate marks a file that gave no events because an earlier one had the same bytes.
	Duplicate bool `json:"duplicate,omitempty"`
}

// Failure is a file that failed, or that could not be moved or deleted.
type Failure struct {
	Path wire.Path `json:"path"`
	// Location is the file's path on the server, if it was moved.
	Location wire.Path `json:"location,omitempty"`
	Time     time.Time `json:"time"`
	// Records counts the events that are stored, and are not sent again by a retry.
	Records int64  `json:"records"`
	Error   string `json:"error"`
	// Advice says what to do, and Command, if any, does it in a POSIX shell.
	Advice  string `json:"advice"`
	Command string `json:"command,omitempty"`
	// DismissCommand gives the file up.
	DismissCommand string `json:"dismissCommand,omitempty"`
}

// Warning is a notice of trouble, in words.
type Warning struct {
	Time time.Time `json:"time"`
	Kind wire.Kind `json:"kind"`
	Text string    `json:"text"`
}

// Batch is the state of a source's runs.
type Batch struct {
	// Next is the schedule's next start.
	Next time.Time `json:"next,omitzero"`
	Open *Run      `json:"open,omitempty"`
	// Late are runs that ended without all their files, newest first.
	Late List[Run] `json:"late"`
}

// Run is one set of files.
type Run struct {
	ID       string    `json:"id"`
	Opened   time.Time `json:"opened"`
	Deadline time.Time `json:"deadline,omitzero"`
	Overdue  bool      `json:"overdue"`
	// Missing are the names, manifest and marker included, that have yet to arrive or have failed.
	Missing List[wire.Path] `json:"missing"`
	// Nodes are in the order of their steps. Where not all are listed, stored ones are left out first.
	Nodes List[Node] `json:"nodes"`
}

// Node is a name or a glob that a run expects.
type Node struct {
	Name  wire.Path `json:"name"`
	State NodeState `json:"state"`
	// Step is 1 for a node that waits for no other, and otherwise higher than that of all it waits for.
	Step  int         `json:"step"`
	Needs []wire.Path `json:"needs,omitempty"`
	// WaitsFor is a node that is not finished, and comes before this one.
	WaitsFor wire.Path `json:"waitsFor,omitempty"`
}

// NodeState is how far a node has come.
type NodeState string

// The states of a node.
const (
	NodeExpected NodeState = "expected"
	NodeArrived  NodeState = "arrived"
	NodeReading  NodeState = "reading"
	NodeStored   NodeState = "stored"
	NodeFailed   NodeState = "failed"
	NodeSkipped  NodeState = "skipped"
)
