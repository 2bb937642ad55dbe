package commit

import (
	"context"
	"slices"
	"sync"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// store is the sink's checkpoint. It is safe for concurrent use. A change replaces a list and never alters it, so a
// copy of the record stays as it was.
type store struct {
	ctx   context.Context
	cell  *checkpoint.Cell[checkpoint.Sink]
	lease broker.Lease

	mu     sync.Mutex // guards all below, and is held while the record is written
	record checkpoint.Sink
	// err is that of the first write that failed. It may have landed, so no other follows it.
	err error
}

func (s *store) get() checkpoint.Sink {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.record
}

// edit changes the record in memory, so that the next save writes the change.
func (s *store) edit(change func(*checkpoint.Sink)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.apply(change)
}

func (s *store) apply(change func(*checkpoint.Sink)) {
	change(&s.record)
	for _, list := range []*checkpoint.SinkFiles{&s.record.Open, &s.record.Sealed} {
		if len(list.Files) == 0 {
			*list = checkpoint.SinkFiles{}
		}
	}
}

// save changes the record and writes it.
func (s *store) save(change func(*checkpoint.Sink)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = s.lease.Check()
	}
	if s.err == nil {
		s.apply(change)
		s.err = s.cell.Save(s.ctx, s.record)
	}
	return s.err
}

// saveSealed replaces the record of the sealed file that has certain paths.
func (s *store) saveSealed(paths checkpoint.Staged, f checkpoint.SinkFile) error {
	return s.save(func(r *checkpoint.Sink) {
		r.Sealed.Files = slices.Clone(r.Sealed.Files)
		r.Sealed.Files[indexOf(r.Sealed.Files, paths)] = f
	})
}

func indexOf(files []checkpoint.SinkFile, paths checkpoint.Staged) int {
	return slices.IndexFunc(files, func(f checkpoint.SinkFile) bool { return f.File == paths })
}

// without returns the files that have other paths than those in removed.
func without(files []checkpoint.SinkFile, removed ...checkpoint.SinkFile) []checkpoint.SinkFile {
	return slices.DeleteFunc(slices.Clone(files), func(f checkpoint.SinkFile) bool { return indexOf(removed, f.File) >= 0 })
}

// recordSize is an upper bound of the bytes that a file takes in the checkpoint.
func recordSize(f checkpoint.SinkFile) int {
	const figures, escaped = 550, 6 // JSON spells "&" as \u0026
	text := len(f.Name) + len(f.File.Final) + len(f.File.Temp) + len(f.Marker.Final) + len(f.Marker.Temp) + len(f.Delivery) + len(f.Batch) + len(f.Error)
	return figures + escaped*text
}

// Record returns the checkpoint as it stands.
func (c *Committer) Record() checkpoint.Sink { return c.store.get() }

// SetPosition records where the sink is in a stream that is new to it or has changed.
func (c *Committer) SetPosition(stream checkpoint.SinkStream, through checkpoint.Place) error {
	return c.store.save(func(r *checkpoint.Sink) {
		if stream.Epoch != r.Stream.Epoch {
			r.Gaps = nil
			// Their chunks have gone with the old sequences, which the relay finds out and reports.
			r.Relay.Unfinished = slices.Clone(r.Relay.Unfinished)
			for i := range r.Relay.Unfinished {
				r.Relay.Unfinished[i].First = through.Sequence + 1
			}
		}
		r.Stream = stream
		r.Through = through
	})
}

// SetGaps records the gaps that have been announced.
func (c *Committer) SetGaps(gaps []wire.Gap) error {
	return c.store.save(func(r *checkpoint.Sink) { r.Gaps = gaps })
}

// SetRejects records who publishes rejects, and from where.
func (c *Committer) SetRejects(rejects checkpoint.SinkRejects) error {
	return c.store.save(func(r *checkpoint.Sink) { r.Rejects = rejects })
}
