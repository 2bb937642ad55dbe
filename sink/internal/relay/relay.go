// Package relay puts the files of a binary source together from their chunks, and commits each at its last one.
//
// Its invariants: a file is committed only with the size and SHA-256 that its source sent; a batch's marker follows all
// of its files; and the chunks of a file that is not committed are read again by the next run.
package relay

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/sink/internal/commit"
	"github.com/sftpipe/sftpipe/sink/internal/feed"
	"github.com/sftpipe/sftpipe/sink/internal/naming"
)

// The bytes of the checkpoint that a relay's lists may take.
const (
	unfinishedBytes = 350 << 10
	endedBytes      = 8 << 10 // 512 deliveries
	spoiledBytes    = 2 << 10
)

// topicHeld is the problem of a sink that holds a batch back.
const topicHeld = "held"

// HeldError means that a drained sink has left a batch in the stream. Running it again at once would not help.
type HeldError struct {
	Path  wire.Path
	Batch string
}

func (e *HeldError) Error() string {
	return fmt.Sprintf("%s came damaged, and the rest of the batch %s waits until it comes whole: replay it at the source",
		e.Path, wire.Line(e.Batch))
}

// Output is where files and rejects go.
type Output interface {
	HasRoom(checkpoint.SinkFile) bool
	Open(commit.FileOptions) (*commit.File, error)
	Discard(*commit.File) error
	Commit(commit.Group, ...feed.Acks) error
	// Remove deletes a finished file, after all that were committed have their names.
	Remove(wire.Path) error
	Reject(e feed.Event, reason error) error
	// Skip takes a repeated event, which only needs acknowledging.
	Skip(feed.Event)
}

// Options are what a Writer works with.
type Options struct {
	Names    *naming.Namer
	Output   Output
	Progress commit.Progress
	Board    *health.Board
	Logger   *slog.Logger
	Now      func() time.Time
}

// Writer serves one run, and is not safe for concurrent use.
type Writer struct {
	opts Options
	// progress has lists that are replaced and never altered, since commits keep them.
	progress  commit.Progress
	committed uint64 // the sequence of the last commit
	// incoming are the unfinished deliveries.
	incoming []*delivery
	// acks are of chunks that belong to no delivery.
	acks feed.Acks
	// index is the number of the last file that was opened, and read the sequence of the last chunk.
	index int64
	read  uint64
}

type delivery struct {
	record checkpoint.SinkDelivery
	// file is nil for a delivery that is held back, or whose first chunk is yet to be read again.
	file     *commit.File
	heldBack bool
	hash     hash.Hash
	size     int64
	chunks   uint64
	acks     feed.Acks
}

// New returns a Writer that continues from o.Progress.
func New(o Options) *Writer {
	w := &Writer{opts: o, progress: o.Progress, committed: o.Progress.Through.Sequence, index: o.Progress.Index}
	for _, d := range o.Progress.Relay.Unfinished {
		w.incoming = append(w.incoming, &delivery{record: d})
	}
	w.showHeld()
	return w
}

// Held counts the chunks of unfinished files.
func (w *Writer) Held() (chunks uint64) {
	for _, d := range w.incoming {
		chunks += d.chunks
	}
	return chunks
}

// Write takes the next chunk.
func (w *Writer) Write(e feed.Event) error {
	w.read = e.Sequence
	if !e.Repeated {
		w.progress.Through = e.Place()
	}
	c, unfit := parseChunk(e.Header)
	var d *delivery
	i := slices.IndexFunc(w.incoming, func(d *delivery) bool { return d.record.ID == c.delivery.ID })
	switch {
	case i >= 0:
		d = w.incoming[i]
	case e.Repeated:
		w.opts.Output.Skip(e)
		return nil
	case unfit != nil:
	case c.abort != "" || slices.Contains(w.progress.Relay.Ended, c.delivery.ID):
		w.acks.Add(e)
		return nil
	default:
		d, unfit = w.admit(e, c)
	}
	if unfit != nil {
		w.acks.Add(e)
		return w.opts.Output.Reject(e, unfit)
	}
	d.chunks++
	if d.chunks == 1 {
		if err := w.begin(d, e, c); err != nil {
			return err
		}
	}
	if d.heldBack {
		return nil
	}
	d.acks.Add(e)
	return w.add(d, e, c)
}

// admit lists a new delivery, or says why all its chunks are rejects.
func (w *Writer) admit(e feed.Event, c chunk) (*delivery, error) {
	relay, record := &w.progress.Relay, c.delivery
	spoiled := slices.Contains(relay.Spoiled, record.Batch)
	if _, err := w.resolve(e, record.Path); err != nil {
		if record.Batch != "" && !spoiled {
			relay.Spoiled = latest(relay.Spoiled, record.Batch, spoiledBytes)
		}
		return nil, err
	}
	if spoiled && isMarker(record) {
		return nil, errors.New("the done marker of a batch of which a file was rejected")
	}
	record.First = e.Sequence
	d := &delivery{record: record}
	w.incoming = append(w.incoming, d)
	return d, nil
}

// resolve returns the names of the next file, which has a path at its source.
func (w *Writer) resolve(e feed.Event, path wire.Path) (checkpoint.SinkFile, error) {
	env := w.opts.Names.Env()
	env.Name = string(path)
	env.Subject = e.Subject
	env.Header = e.Header.Get
	env.Now = w.opts.Now()
	env.Index = w.index + 1
	return w.opts.Names.Resolve(env)
}

// begin opens a delivery's file at its first chunk, unless it is held back.
func (w *Writer) begin(d *delivery, e feed.Event, c chunk) error {
	if c.abort == "" {
		// A delivery that is written again for another server is known only by its id.
		d.record.Path = c.delivery.Path
		d.record.Marker = c.delivery.Marker
	}
	if err := w.endSuperseded(d.record); err != nil {
		return err
	}
	d.heldBack = heldBack(d.record, w.progress.Relay.Failed)
	if d.heldBack || c.record != 1 {
		return nil
	}
	info, err := w.resolve(e, d.record.Path)
	if err != nil {
		return err
	}
	marker := isMarker(d.record)
	if marker {
		info.Marker = checkpoint.Staged{}
	}
	info.Delivery = d.record.ID
	info.Batch = d.record.Batch
	info.FirstSequence = e.Sequence
	if err := w.removeOldMarker(d.record, e); err != nil {
		return err
	}
	w.index++
	// Under final names, two deliveries might write one file, and a marker would appear as it is opened.
	othersOpen := slices.ContainsFunc(w.incoming, func(other *delivery) bool { return other.file != nil })
	spool := marker || info.File.Temp == "" && othersOpen || !w.opts.Output.HasRoom(info)
	d.hash = sha256.New()
	d.file, err = w.opts.Output.Open(commit.FileOptions{Info: info, Size: c.size, Spool: spool, Plain: marker})
	return err
}

// endSuperseded ends the deliveries of a batch that will get no further chunk once another has begun: a source sends a
// marker after its files, and a new attempt after the last.
func (w *Writer) endSuperseded(next checkpoint.SinkDelivery) error {
	for _, other := range slices.Clone(w.incoming) {
		var err error
		switch {
		case other.heldBack || other.record.First >= next.First || next.Batch == "" || other.record.Batch != next.Batch:
		case other.record.Path == next.Path:
			err = w.abort(other, "the file came again")
		case isMarker(next):
			err = w.fail(other, "its last chunks never came")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// removeOldMarker keeps the last batch's marker from releasing this one's files.
func (w *Writer) removeOldMarker(d checkpoint.SinkDelivery, e feed.Event) error {
	if d.Marker == "" || d.Batch == w.progress.Relay.Cleared && d.Batch != "" {
		return nil
	}
	if marker, unfit := w.resolve(e, d.Marker); unfit == nil {
		if err := w.opts.Output.Remove(marker.File.Final); err != nil {
			return fmt.Errorf("the last batch's done marker must go before the next batch's files come: %w", err)
		}
	}
	w.progress.Relay.Cleared = d.Batch
	return nil
}

func (w *Writer) add(d *delivery, e feed.Event, c chunk) error {
	switch {
	case c.abort != "":
		return w.abort(d, c.abort)
	case d.file == nil:
		return w.fail(d, "its first chunks are missing from the stream")
	case c.record <= d.file.Info.Events:
		return nil // a source that cannot find its chunks in a work queue sends them again
	case c.record > d.file.Info.Events+1:
		return w.fail(d, fmt.Sprintf("chunk %d is missing from the stream", d.file.Info.Events+1))
	}
	d.hash.Write(e.Data)
	d.size += int64(len(e.Data))
	d.file.Info.Events = c.record
	d.file.Info.LastSequence = e.Sequence
	if _, err := d.file.Content.Write(e.Data); err != nil || c.sum == "" {
		return err
	}
	if sum := hex.EncodeToString(d.hash.Sum(nil)); !strings.EqualFold(sum, c.sum) || d.size != c.size {
		return w.fail(d, fmt.Sprintf("%d bytes with the SHA-256 %s came, where the source sent %d with %.64s", d.size, sum, c.size, c.sum))
	}
	return w.complete(d, e)
}

func (w *Writer) complete(d *delivery, e feed.Event) error {
	if heldBack(d.record, w.progress.Relay.Failed) {
		d.heldBack = true
		return w.discard(d)
	}
	if err := w.removeOldMarker(d.record, e); err != nil {
		return err
	}
	releasesBatch := w.clearFailure(d.record.Path)
	w.progress.Index = w.index
	if err := w.end(d, commit.Group{Files: []*commit.File{d.file}}); err != nil || !releasesBatch {
		return err
	}
	return commit.ErrReadAgain
}

// clearFailure forgets the failed delivery of a path, and reports whether there was one.
func (w *Writer) clearFailure(path wire.Path) bool {
	failed := w.progress.Relay.Failed
	w.progress.Relay.Failed = slices.DeleteFunc(slices.Clone(failed), func(f checkpoint.SinkDelivery) bool { return f.Path == path })
	return len(w.progress.Relay.Failed) < len(failed)
}

func (w *Writer) abort(d *delivery, reason string) error {
	if err := w.discard(d); err != nil {
		return err
	}
	w.opts.Logger.Info("the source gave a file up", "path", d.record.Path.String(), "reason", wire.Line(reason))
	return w.end(d, commit.Group{})
}

func (w *Writer) fail(d *delivery, reason string) error {
	if err := w.discard(d); err != nil {
		return err
	}
	record := d.record
	if record.Batch != "" {
		w.clearFailure(record.Path)
		w.progress.Relay.Failed = append(w.progress.Relay.Failed, record)
	}
	return w.end(d, commit.Group{Failed: []checkpoint.SinkFile{{
		Name: record.Path, Delivery: record.ID, Batch: record.Batch, FirstSequence: record.First, Bytes: d.size, Error: wire.Line(reason),
	}}})
}

func (w *Writer) discard(d *delivery) error {
	file := d.file
	if file == nil {
		return nil
	}
	d.file = nil
	return w.opts.Output.Discard(file)
}

// end commits the end of a delivery, whichever it is.
func (w *Writer) end(d *delivery, g commit.Group) error {
	w.incoming = slices.DeleteFunc(w.incoming, func(other *delivery) bool { return other == d })
	w.progress.Relay.Ended = latest(w.progress.Relay.Ended, d.record.ID, endedBytes)
	w.showHeld()
	return w.commit(g, d.acks)
}

func (w *Writer) commit(g commit.Group, acks feed.Acks) error {
	relay := &w.progress.Relay
	relay.Unfinished = nil
	for _, d := range w.incoming {
		relay.Unfinished = append(relay.Unfinished, d.record)
	}
	listed, size := slices.Concat(relay.Unfinished, relay.Failed), 0
	for _, d := range listed {
		size += deliverySize(d)
	}
	if size > unfinishedBytes {
		return fmt.Errorf("%d files are unfinished or held back, which is more than a checkpoint holds", len(listed))
	}
	g.Progress = w.progress
	w.committed = w.progress.Through.Sequence
	others := w.acks
	w.acks = feed.Acks{}
	return w.opts.Output.Commit(g, acks, others)
}

func (w *Writer) heldError() error {
	if failed := w.progress.Relay.Failed; len(failed) > 0 {
		return &HeldError{Path: failed[0].Path, Batch: failed[0].Batch}
	}
	return nil
}

func (w *Writer) showHeld() {
	if err := w.heldError(); err != nil {
		w.opts.Board.Stuck(topicHeld, err.Error())
	} else {
		w.opts.Board.Clear(topicHeld)
	}
}

// Due returns the zero time, since no binary file is closed by the clock.
func (*Writer) Due() time.Time { return time.Time{} }

// Advance fails the deliveries whose chunks have left the stream, and commits the sink's progress.
func (w *Writer) Advance(status feed.Status) error {
	if status.Through.Sequence > w.progress.Through.Sequence {
		w.progress.Through = status.Through
	}
	resumed := w.opts.Progress.Through.Sequence
	for _, d := range slices.Clone(w.incoming) {
		if d.chunks == 0 && (status.CaughtUp || w.read > max(resumed, d.record.First)) {
			if err := w.fail(d, "its chunks have left the stream"); err != nil {
				return err
			}
		}
	}
	if w.progress.Through.Sequence == w.committed {
		return nil
	}
	return w.commit(commit.Group{}, feed.Acks{})
}

// Finish commits the sink's progress, since the stream is drained or the process stops.
func (w *Writer) Finish(status feed.Status, drained bool) error {
	status.CaughtUp = drained
	if err := w.Advance(status); err != nil || !drained {
		return err
	}
	return w.heldError()
}

// Close does nothing, since a Writer holds no resource of its own.
func (*Writer) Close() {}
