package sink

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/sink/internal/feed"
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

// relay puts binary files together from their chunks, and commits each at its last one.
type relay struct {
	*run

	// incoming are the unfinished deliveries, in the order of their first chunks.
	incoming []*delivery
	// receipts are of rejects, which belong to no delivery.
	receipts feed.Receipts
	index    int64
}

type delivery struct {
	checkpoint.SinkDelivery

	// out is nil for a delivery that is held back, or whose first chunk is yet to be read again.
	out      *output
	parked   bool
	hash     hash.Hash
	size     int64
	chunks   uint64
	receipts feed.Receipts
}

func newRelay(r *run) *relay {
	w := &relay{run: r, index: r.record.Index}
	for _, d := range r.record.Relay.Unfinished {
		w.incoming = append(w.incoming, &delivery{SinkDelivery: d})
	}
	w.showHeld()
	return w
}

func (w *relay) due() time.Time { return time.Time{} }

func (w *relay) held() (chunks uint64) {
	for _, d := range w.incoming {
		chunks += d.chunks
	}
	return chunks
}

func (w *relay) write(e feed.Event) error {
	c, unfit := parseChunk(e.Header)
	var d *delivery
	if i := slices.IndexFunc(w.incoming, func(d *delivery) bool { return d.ID == c.ID }); i >= 0 {
		d = w.incoming[i]
	}
	switch {
	case d != nil:
	case e.Sequence <= w.resumed:
		w.feed.Keep(&w.settled, e)
		return nil
	case unfit != nil:
		return w.refuse(e, unfit)
	case c.abort != "" || slices.Contains(w.record.Relay.Ended, c.ID):
		w.pass(e)
		w.feed.Keep(&w.receipts, e)
		return nil
	default:
		if d, unfit = w.admit(e, c); unfit != nil {
			return w.refuse(e, unfit)
		}
	}
	w.pass(e)
	if d.chunks++; d.chunks == 1 {
		if err := w.begin(d, e, c); err != nil {
			return err
		}
	}
	if d.parked {
		return nil
	}
	w.feed.Keep(&d.receipts, e)
	return w.add(d, e, c)
}

func (w *relay) refuse(e feed.Event, reason error) error {
	w.pass(e)
	w.feed.Keep(&w.receipts, e)
	return w.reject(e, reason)
}

// admit lists a new delivery, or says why all its chunks are rejects.
func (w *relay) admit(e feed.Event, c chunk) (*delivery, error) {
	relay := &w.record.Relay
	spoiled := slices.Contains(relay.Spoiled, c.Batch)
	if _, err := w.names.resolve(w.envOf(e, c.Path), ""); err != nil {
		if c.Batch != "" && !spoiled {
			relay.Spoiled = latest(relay.Spoiled, c.Batch, spoiledBytes)
		}
		return nil, err
	}
	if spoiled && isMarker(c.SinkDelivery) {
		return nil, errors.New("the done marker of a batch of which a file was rejected")
	}
	d := &delivery{SinkDelivery: c.SinkDelivery}
	d.First = e.Sequence
	w.incoming = append(w.incoming, d)
	return d, nil
}

func (w *relay) envOf(e feed.Event, name wire.Path) expr.Env {
	env := w.names.env()
	env.Name, env.Subject, env.Header, env.Now, env.Index = string(name), e.Subject, e.Header.Get, time.Now(), w.index+1
	return env
}

// begin opens a delivery's file at its first chunk, unless it is held back.
func (w *relay) begin(d *delivery, e feed.Event, c chunk) error {
	// A source sends a marker after its files, and a new try after the last, so those that are still open never end.
	for _, other := range slices.Clone(w.incoming) {
		var err error
		switch {
		case other.parked || other.First >= d.First || d.Batch == "" || other.Batch != d.Batch:
		case other.Path == d.Path:
			err = w.abort(other, "the file came again")
		case isMarker(d.SinkDelivery):
			err = w.fail(other, "its last chunks never came")
		}
		if err != nil {
			return err
		}
	}
	if d.parked = heldBack(d.SinkDelivery, w.record.Relay.Failed); d.parked || c.record != 1 {
		return nil
	}
	names, err := w.names.resolve(w.envOf(e, d.Path), w.nextTag())
	if err != nil {
		return err
	}
	if isMarker(d.SinkDelivery) {
		names.Marker = checkpoint.Staged{}
	}
	names.Delivery, names.Batch, names.FirstSequence = d.ID, d.Batch, e.Sequence
	if err := w.removeOldMarker(d, e); err != nil {
		return err
	}
	w.index++
	// Under final names, two deliveries might write one file, and a marker would appear as it is opened.
	spool := w.interleaved || isMarker(d.SinkDelivery) || !w.outputs.hasRoom(names) || names.File.Temp == "" && len(w.outputs.open) > 0
	if d.out, err = w.openOutput(names, c.size, spool); err != nil {
		return err
	}
	d.out.plain, d.hash = d.out.plain || isMarker(d.SinkDelivery), sha256.New()
	return nil
}

// removeOldMarker keeps the last batch's marker from releasing this one's files.
func (w *relay) removeOldMarker(d *delivery, e feed.Event) error {
	if d.Marker == "" || d.Batch == w.record.Relay.Cleared && d.Batch != "" {
		return nil
	}
	marker, unfit := w.names.resolve(w.envOf(e, d.Marker), "")
	if unfit == nil {
		conn, err := w.Server.Connect(w.ctx)
		if err = errors.Join(err, w.lease.Check()); err != nil {
			return err
		}
		if err := conn.Remove(w.ctx, string(marker.File.Final)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("the last batch's done marker must go before the next batch's files come: %w", err)
		}
	}
	w.record.Relay.Cleared = d.Batch
	return nil
}

func (w *relay) add(d *delivery, e feed.Event, c chunk) error {
	switch {
	case c.abort != "":
		return w.abort(d, c.abort)
	case d.out == nil:
		return w.fail(d, "its first chunks are missing from the stream")
	case c.record <= d.out.Events:
		return nil // a source that cannot find its chunks in a work queue sends them again
	case c.record > d.out.Events+1:
		return w.fail(d, fmt.Sprintf("chunk %d is missing from the stream", d.out.Events+1))
	}
	d.hash.Write(e.Data)
	d.size += int64(len(e.Data))
	d.out.Events, d.out.LastSequence = c.record, e.Sequence
	d.out.meter.Records.Store(c.record)
	d.out.meter.Bytes.Store(d.size)
	if err := d.out.write(e.Data); err != nil || c.sum == "" {
		return err
	}
	if sum := hex.EncodeToString(d.hash.Sum(nil)); !strings.EqualFold(sum, c.sum) || d.size != c.size {
		return w.fail(d, fmt.Sprintf("%d bytes with the SHA-256 %s came, where the source sent %d with %.64s", d.size, sum, c.size, c.sum))
	}
	return w.complete(d, e)
}

func (w *relay) complete(d *delivery, e feed.Event) error {
	failed := w.record.Relay.Failed
	if heldBack(d.SinkDelivery, failed) {
		d.parked = true
		return w.drop(d)
	}
	if err := w.removeOldMarker(d, e); err != nil {
		return err
	}
	// Files interleave, and the one place for an open file is another's: from now on all wait in the spool.
	if d.out.upload == nil && w.mostUploads() == 1 && slices.ContainsFunc(w.outputs.open, func(o *output) bool { return o.upload != nil }) {
		w.interleaved = true
		return errReadAgain
	}
	rest := slices.DeleteFunc(slices.Clone(failed), func(f checkpoint.SinkDelivery) bool { return f.Path == d.Path })
	if err := w.end(d, change{files: []*output{d.out}}, rest); err != nil || len(rest) == len(failed) {
		return err
	}
	return errReadAgain
}

func (w *relay) abort(d *delivery, reason string) error {
	if err := w.drop(d); err != nil {
		return err
	}
	w.Logger.Info("the source gave a file up", "path", d.Path.String(), "reason", wire.Line(reason))
	return w.end(d, change{}, w.record.Relay.Failed)
}

func (w *relay) fail(d *delivery, reason string) error {
	if err := w.drop(d); err != nil {
		return err
	}
	failed := w.record.Relay.Failed
	if d.Batch != "" {
		failed = slices.DeleteFunc(slices.Clone(failed), func(f checkpoint.SinkDelivery) bool { return f.Path == d.Path })
		failed = append(failed, d.SinkDelivery)
	}
	file := checkpoint.SinkFile{Name: d.Path, Delivery: d.ID, Batch: d.Batch, FirstSequence: d.First, Bytes: d.size, Error: wire.Line(reason)}
	return w.end(d, change{failed: []checkpoint.SinkFile{file}}, failed)
}

func (w *relay) drop(d *delivery) error {
	out := d.out
	if d.out = nil; out == nil {
		return nil
	}
	return w.discard(out)
}

// end commits the end of a delivery, whichever it is.
func (w *relay) end(d *delivery, c change, failed []checkpoint.SinkDelivery) error {
	w.incoming = slices.DeleteFunc(w.incoming, func(other *delivery) bool { return other == d })
	c.receipts = &d.receipts
	if err := w.commitPlace(c, failed, latest(w.record.Relay.Ended, d.ID, endedBytes)); err != nil {
		return err
	}
	w.showHeld()
	w.rest()
	return nil
}

func (w *relay) commitPlace(c change, failed []checkpoint.SinkDelivery, ended []string) error {
	var unfinished []checkpoint.SinkDelivery
	for _, d := range w.incoming {
		unfinished = append(unfinished, d.SinkDelivery)
	}
	size := 0
	for _, d := range slices.Concat(unfinished, failed) {
		size += deliverySize(d)
	}
	if size > unfinishedBytes {
		return fmt.Errorf("%d files are unfinished or held back, which is more than a checkpoint holds", len(unfinished)+len(failed))
	}
	c.amend = func(record *checkpoint.Sink) {
		record.Relay.Unfinished, record.Relay.Failed, record.Relay.Ended = unfinished, failed, ended
		if len(c.files) > 0 {
			record.Index = w.index
		}
	}
	if err := w.commit(c); err != nil {
		return err
	}
	return w.feed.Ack(w.ctx, &w.receipts)
}

func (w *relay) heldError() error {
	if failed := w.record.Relay.Failed; len(failed) > 0 {
		return &HeldError{failed[0].Path, failed[0].Batch}
	}
	return nil
}

func (w *relay) showHeld() {
	if err := w.heldError(); err != nil {
		w.Board.Stuck(topicHeld, err.Error())
	} else {
		w.Board.Clear(topicHeld)
	}
}

func (w *relay) advance(at sighting) error {
	for _, d := range slices.Clone(w.incoming) {
		if d.chunks == 0 && (at.caughtUp || w.seen > max(w.resumed, d.First)) {
			if err := w.fail(d, "its chunks have left the stream"); err != nil {
				return err
			}
		}
	}
	if w.sequence == w.record.Through.Sequence {
		return nil
	}
	return w.commitPlace(change{}, w.record.Relay.Failed, w.record.Relay.Ended)
}

func (w *relay) finish(drained bool) error {
	if err := w.advance(sighting{caughtUp: drained}); err != nil || !drained {
		return err
	}
	return w.heldError()
}
