package checkpoint

import (
	"cmp"
	"time"

	"github.com/sftpipe/sftpipe/internal/wire"
)

// Sink is a sink's checkpoint. The sink bounds each of its lists, so that it stays far below a broker's max_payload.
type Sink struct {
	// Run names the attempt that wrote the record last.
	Run string `json:"run"`
	// Server is where Open and Sealed were written. Format 1 did not record it.
	Server  SinkServer `json:"server,omitzero"`
	Stream  SinkStream `json:"stream"`
	Through Place      `json:"through"`
	// Index is the last number that was given to a sealed file.
	Index int64 `json:"index"`
	// Window is the time up to which every window of the schedule has had its file. It is kept for writeEmpty only.
	Window time.Time `json:"window,omitzero"`
	// LastWindow is the end of the window of the last sealed file. A further file of that window is a Part.
	LastWindow time.Time `json:"lastWindow,omitzero"`
	// Open is what exists on the server and is not sealed. A recovery removes it.
	Open SinkFiles `json:"open,omitzero"`
	// Sealed is whole, and counted in Through. A recovery finishes it.
	Sealed  SinkFiles   `json:"sealed,omitzero"`
	Rejects SinkRejects `json:"rejects,omitzero"`
	// Gaps are those after Through that have been announced, in order.
	Gaps  []wire.Gap `json:"gaps,omitempty"`
	Relay Relay      `json:"relay,omitzero"`
	// Vanished is set from when someone took a temporary file away until writing is known to be safe again.
	Vanished SinkVanished `json:"vanished,omitzero"`
}

// ReadAfter returns the sequence after which a sink resumes reading.
func (s Sink) ReadAfter() uint64 {
	after := s.Through.Sequence
	for _, d := range s.Relay.Unfinished {
		after = min(after, d.First-1)
	}
	return after
}

// SinkServer says whose files a path refers to. All of it is empty for a local folder, apart from Local.
type SinkServer struct {
	Local   bool   `json:"local,omitempty"`
	User    string `json:"user,omitempty"`
	Address string `json:"address,omitempty"`
	HostKey string `json:"hostKey,omitempty"`
}

// SinkVanished is a temporary file that was gone before its rename.
type SinkVanished struct {
	Path wire.Path `json:"path"`
	// TempFileName is the option as it was then.
	TempFileName string `json:"tempFileName,omitempty"`
}

// SinkStream says what a sink's sequences refer to.
type SinkStream struct {
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	Subject string    `json:"subject"`
	// Epoch is new whenever the stream's sequences are used again. It is part of the ids of rejects and gaps.
	Epoch string `json:"epoch"`
	// Floor is where the sink began to read this subject. Earlier events are in no file, and are never acknowledged.
	Floor uint64 `json:"floor,omitempty"`
}

// Place is a point in a stream. In Sink.Through, every event up to it is sealed, rejected, lost in a gap, or a chunk
// of one of Relay.Unfinished.
type Place struct {
	Sequence uint64 `json:"sequence"`
	// Time is when the last message up to there was stored, by the broker's clock. It outlasts a change of sequences.
	Time time.Time `json:"time,omitzero"`
}

// SinkFiles are files that are listed or sealed together.
type SinkFiles struct {
	// ID is set on sealing, and is part of the ids of the files' notices.
	ID     string     `json:"id,omitempty"`
	Opened time.Time  `json:"opened,omitzero"`
	Files  []SinkFile `json:"files,omitempty"`
	// Unrenamed says that a rename was refused, and that none of these sealed files has had its name.
	Unrenamed bool `json:"unrenamed,omitempty"`
}

// SinkFile is one file of a sink, with all its names resolved, so that a change of options cannot mislead a recovery.
type SinkFile struct {
	// Name is the path below the sink's directory.
	Name wire.Path `json:"name"`
	File Staged    `json:"file,omitzero"`
	// Marker is the done marker that follows the file.
	Marker Staged `json:"marker,omitzero"`
	// Override lets the file replace another.
	Override bool `json:"override,omitempty"`
	// Part marks a file whose name may be that of an earlier part of its window. It never replaces a file.
	Part bool `json:"part,omitempty"`
	// Index is the file's number. Files with the same number are renamed together, and before any that follow them.
	// In format 1 it is 0, and all sealed files have the number Sink.Index.
	Index int64 `json:"index,omitempty"`
	// Opened is the time in the file's name and header. Format 1 did not record it.
	Opened time.Time `json:"opened,omitzero"`
	// Window is the start of the file's window.
	Window time.Time `json:"window,omitzero"`

	FirstSequence uint64 `json:"firstSequence,omitempty"`
	LastSequence  uint64 `json:"lastSequence,omitempty"`
	Events        int64  `json:"events"`
	// Bytes is the size on the server.
	Bytes    int64 `json:"bytes"`
	Rejected int64 `json:"rejected,omitempty"`
	// Filtered counts the events that filterRecord has left out.
	Filtered int64 `json:"filtered,omitempty"`
	// Escaped counts the cells that were kept from running as formulas.
	Escaped  int64  `json:"escaped,omitempty"`
	Delivery string `json:"delivery,omitempty"`
	Batch    string `json:"batch,omitempty"`
	// Error says why the file will never have its name.
	Error string `json:"error,omitempty"`
}

// Staged is a file's two paths on the server.
type Staged struct {
	Final wire.Path `json:"final"`
	// Temp is empty for a file that is written under its final name.
	Temp wire.Path `json:"temp,omitempty"`
}

// WrittenAs returns the path under which the file is written.
func (s Staged) WrittenAs() wire.Path { return cmp.Or(s.Temp, s.Final) }

// SinkRejects says how to find the rejects that were stored for events after Through.
type SinkRejects struct {
	// After is a sequence of the stream of rejects that comes before them all.
	After uint64 `json:"after,omitempty"`
	// Publisher is the run that published last, and whose batch a successor closes.
	Publisher string `json:"publisher,omitempty"`
}

// Relay is what a binary sink remembers besides, since the chunks of deliveries interleave and may repeat.
type Relay struct {
	// Unfinished are the deliveries that have chunks up to Through and are in no file yet. Those chunks are read again.
	Unfinished []SinkDelivery `json:"unfinished,omitempty"`
	// Failed are the deliveries that could not be finished. Each holds its batch back until its path comes whole.
	Failed []SinkDelivery `json:"failed,omitempty"`
	// Ended are the ids of the latest deliveries that ended in any way.
	Ended []string `json:"ended,omitempty"`
	// Spoiled are the latest batches of which a file was rejected, and which therefore get no marker.
	Spoiled []string `json:"spoiled,omitempty"`
	// Cleared is the last batch whose old marker was removed.
	Cleared string `json:"cleared,omitempty"`
}

// SinkDelivery is one pass of a binary source over one file.
type SinkDelivery struct {
	ID     string    `json:"id"`
	Path   wire.Path `json:"path"`
	Batch  string    `json:"batch,omitempty"`
	Marker wire.Path `json:"marker,omitempty"`
	// First is the sequence of its first chunk.
	First uint64 `json:"first"`
}

// Sink returns the cell of a sink's checkpoint.
func (s *Store) Sink(workflow string) *Cell[Sink] {
	return &Cell[Sink]{store: s, key: "sink." + workflow}
}

// ConsumerPrefix begins the names of a sink's consumers. It keeps workflows of one name in two buckets apart.
func (s *Store) ConsumerPrefix(workflow string) string { return s.kv.Bucket() + "_" + workflow + "_" }
