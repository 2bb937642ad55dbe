package relay

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/sink/internal/naming"
)

// maxID bounds the names of deliveries and batches, which the checkpoint keeps.
const maxID = 200

// chunk is what the headers of a piece of a binary file say.
type chunk struct {
	delivery     checkpoint.SinkDelivery
	record, size int64
	// sum is set on a delivery's last chunk, and abort on one that ends it unfinished.
	sum, abort string
}

func parseChunk(h nats.Header) (c chunk, err error) {
	d := &c.delivery
	d.ID = h.Get(wire.FileDelivery)
	d.Batch = h.Get(wire.FileBatch)
	c.sum = h.Get(wire.FileSHA256)
	c.abort = h.Get(wire.FileAbort)
	if d.ID == "" || h.Get(wire.FileSize) == "" && c.abort == "" {
		return chunk{}, errors.New("not a chunk of a file: a binary sink needs a source with fileType: binary")
	}
	var errs [4]error
	d.Path, errs[0] = wire.ParsePath(h.Get(wire.FilePath))
	d.Marker, errs[1] = wire.ParsePath(h.Get(wire.FileMarker))
	if c.abort == "" {
		c.record, errs[2] = strconv.ParseInt(h.Get(wire.FileRecord), 10, 64)
		c.size, errs[3] = strconv.ParseInt(h.Get(wire.FileSize), 10, 64)
	}
	if err := errors.Join(errs[:]...); err != nil {
		return chunk{}, fmt.Errorf("a chunk with a malformed header: %w", err)
	}
	if max(len(d.ID), len(d.Batch)) > maxID || max(len(d.Path), len(d.Marker)) > naming.MaxPath {
		return chunk{}, fmt.Errorf("a chunk whose ids pass the limit of %d bytes, or whose paths that of %d", maxID, naming.MaxPath)
	}
	return c, nil
}

func isMarker(d checkpoint.SinkDelivery) bool { return d.Marker != "" && d.Path == d.Marker }

// heldBack reports whether a delivery must wait for a file that failed. That holds for the rest of its batch, and for
// later batches with the same marker, which would otherwise be overwritten by older files once those are released.
// A new try of a failed file never waits.
func heldBack(d checkpoint.SinkDelivery, failed []checkpoint.SinkDelivery) bool {
	if slices.ContainsFunc(failed, func(f checkpoint.SinkDelivery) bool { return f.Path == d.Path && f.First < d.First }) {
		return false
	}
	return slices.ContainsFunc(failed, func(f checkpoint.SinkDelivery) bool {
		return f.Batch == d.Batch || f.Marker != "" && f.Marker == d.Marker
	})
}

// latest returns list with id at its end, less as many of the oldest as bring it within a number of bytes.
func latest(list []string, id string, bytes int) []string {
	list = append(slices.Clone(list), id)
	for i := len(list) - 1; i >= 0; i-- {
		bytes -= len(list[i])
		if bytes < 0 {
			return list[i+1:]
		}
	}
	return list
}

// deliverySize is how many bytes a delivery takes in the checkpoint.
func deliverySize(d checkpoint.SinkDelivery) int {
	text, _ := json.Marshal(d) // strings and a number cannot fail
	return len(text) + 1
}
