package checkpoint

import (
	"context"
	"strings"
	"time"

	"github.com/sftpipe/sftpipe/internal/wire"
)

// Repair is the closing of some rejects, from before its first event is published until they are removed.
type Repair struct {
	// ID is the delivery of its events, and the id of its notice.
	ID     string      `json:"id"`
	Notice wire.Notice `json:"notice"`
	// Rejects are those that it closes.
	Rejects RepairedRejects `json:"rejects"`
	// Correction is the SHA-256 of the corrected file, if there is one.
	Correction string `json:"correction,omitempty"`

	// Last is the number of its last event, and Stored that of the last one known to be stored.
	Last   int64 `json:"last,omitempty"`
	Stored int64 `json:"stored,omitempty"`
	// Owner is the lease under which more events may have been stored, above Floor.
	Owner string `json:"owner,omitempty"`
	Floor Floor  `json:"floor,omitzero"`
}

// RepairedRejects are messages on one subject of a stream.
type RepairedRejects struct {
	Stream  string `json:"stream"`
	Subject string `json:"subject"`
	// Latest is when the last of them was stored. It tells them from those of a stream that was created again.
	Latest time.Time        `json:"latest"`
	Items  []RepairedReject `json:"items"`
}

// RepairedReject is one of RepairedRejects.
type RepairedReject struct {
	Sequence uint64 `json:"sequence"`
	Record   int64  `json:"record,omitempty"`
	// Filtered means that it gives no event.
	Filtered bool `json:"filtered,omitempty"`
}

// Export says which of a file's rejects were last printed for correction.
type Export struct {
	// Through is the sequence of the last of them.
	Through uint64 `json:"through"`
	Count   int    `json:"count"`
}

const repairPrefix = "repair_"

// RepairLease names the lease under which commands repair a workflow. No workflow can have such a name.
func RepairLease(workflow string) string { return repairPrefix + workflow }

// isWorkflow tells a workflow's name in a key from that of a hook or a repair.
func isWorkflow(name string) bool {
	return !strings.HasPrefix(name, hookPrefix) && !strings.HasPrefix(name, repairPrefix)
}

// Repair returns the cell of a workflow's unfinished repair.
func (s *Store) Repair(workflow string) *Cell[Repair] {
	return &Cell[Repair]{store: s, key: "repair." + workflow + ".open"}
}

// Export returns the cell of the last export of a file's rejects.
func (fs Files) Export(path wire.Path) *Cell[Export] {
	return &Cell[Export]{store: fs.store, key: "repair." + fs.workflow + ".export_" + digest(string(path))}
}

// Correction returns the cell that says when a corrected file with this SHA-256 was published for a path.
func (fs Files) Correction(path wire.Path, sum string) *Cell[time.Time] {
	return &Cell[time.Time]{store: fs.store, key: "repair." + fs.workflow + ".file_" + digest(sum+string(path))}
}

// Remove removes the record that was last loaded or saved, if there was one.
func (c *Cell[T]) Remove(ctx context.Context) error {
	err := c.store.erase(ctx, c.key, c.revision)
	c.revision = 0
	return err
}
