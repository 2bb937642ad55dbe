package transform

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sftpipe/sftpipe/splitter"
)

// Rejects that follow a group's latest record wait, since the group may end before them and numbers must rise.
// So many of them in a row end the group.
const (
	maxWaitingRejects = 10_000
	maxWaitingBytes   = 4 << 20
)

// output is an event or a reject, with what the Reader reports about it.
type output struct {
	record    splitter.Record
	context   []string
	origin    *Origin // nil unless it is a single rejected record
	position  Position
	resumable bool
}

// grouper joins records into JSON arrays. It has no state between groups, so reading can resume after any group.
type grouper struct {
	maxRecords int // 0 for any number
	maxBytes   int
	endAt      []int64

	// The open group, if records is above 0.
	group    output
	records  int
	key      []byte
	array    []byte
	original []byte // of its first record, for a reject
	tooLarge bool

	waiting      []output
	waitingBytes int

	ready  []output
	taken  int
	spare  []byte // the array of the group before, which may still be in ready
	quoted []byte
}

func newGrouper(t *Transformer) *grouper {
	return &grouper{maxRecords: t.options.GroupSize, maxBytes: min(t.maxEvent, cmp.Or(t.options.MaxGroupBytes, t.maxEvent))}
}

// take gives the next output that is ready. Nothing may be added until it has returned false.
func (g *grouper) take(next *output) bool {
	if g.taken == len(g.ready) {
		g.ready = g.ready[:0]
		g.taken = 0
		return false
	}
	*next = g.ready[g.taken]
	g.taken++
	return true
}

// add takes the converter's current record.
func (g *grouper) add(next *output, c *converter) {
	item := next.record.Payload
	if next.record.Reject == "" && !c.makesJSON() {
		g.quoted, _ = jsontext.AppendQuote(g.quoted[:0], item) // the splitter gives only valid UTF-8
		item = g.quoted
	}
	if next.record.Reject == "" && len(item)+len("[]") > g.maxBytes {
		c.reject(&next.record, tooLarge("event", g.maxBytes))
		next.origin = c.origin(true)
	}
	if next.record.Reject != "" {
		next.context = c.contextValues()
		g.addReject(next)
		return
	}
	fits := len(g.array)+len(item)+len(",]") <= g.maxBytes
	if g.records > 0 && (!bytes.Equal(c.key, g.key) || next.record.Entry != g.group.record.Entry || !fits && g.maxRecords > 0) {
		g.end()
	}
	if g.records == 0 {
		g.begin(next, c, item)
	} else {
		g.extend(next, item, fits)
	}
	if g.records == g.maxRecords || slices.Contains(g.endAt, next.record.Number) {
		g.end()
	}
}

func (g *grouper) addReject(reject *output) {
	if g.records == 0 {
		g.ready = append(g.ready, *reject)
		return
	}
	reject.record.Payload = bytes.Clone(reject.record.Payload)
	g.waiting = append(g.waiting, *reject)
	g.waitingBytes += len(reject.record.Payload)
	if len(g.waiting) == maxWaitingRejects || g.waitingBytes > maxWaitingBytes {
		g.end()
	}
}

func (g *grouper) begin(first *output, c *converter, item []byte) {
	g.group = *first
	g.group.context = c.contextValues()
	g.records = 1
	g.key = append(g.key[:0], c.key...)
	g.array = append(append(g.array[:0], '['), item...)
	g.original = append(g.original[:0], c.original...)
	g.tooLarge = false
}

func (g *grouper) extend(next *output, item []byte, fits bool) {
	// The rejects that waited lie within the group, so reading cannot resume after them.
	for i := range g.waiting {
		g.waiting[i].resumable = false
	}
	g.releaseWaiting()
	line := g.group.record.Line
	g.group.record = next.record
	g.group.record.Line = line
	g.group.position = next.position
	g.group.resumable = next.resumable
	g.records++
	g.tooLarge = g.tooLarge || !fits
	if !g.tooLarge {
		g.array = append(append(g.array, ','), item...)
	}
}

// end makes the open group ready. One that groupBy alone has made too large is rejected whole, since a consumer
// could not tell that a part is not all of it.
func (g *grouper) end() {
	g.array = append(g.array, ']')
	if g.tooLarge {
		g.array = append(g.array[:0], g.original...)
		g.group.record.Truncated = true
		group := fmt.Sprintf("group of %d records with the value %.200s", g.records, g.key)
		g.group.record.Reject = tooLarge(group, g.maxBytes).Error() + "; groupSize would split it"
	}
	g.group.record.Payload = g.array
	g.ready = append(g.ready, g.group)
	g.releaseWaiting()
	g.array, g.spare = g.spare[:0], g.array
	g.records = 0
}

// endFile ends the open group, and reports whether there was one.
func (g *grouper) endFile() bool {
	if g.records == 0 {
		return false
	}
	g.group.record.Last = true
	g.end()
	return true
}

func (g *grouper) releaseWaiting() {
	g.ready = append(g.ready, g.waiting...)
	g.waiting = g.waiting[:0]
	g.waitingBytes = 0
}

// contextValues returns the current record's context, in the order of the Transformer's contextNames.
func (c *converter) contextValues() []string {
	var values []string
	for _, name := range c.transformer.contextNames {
		values = append(values, c.env.Context(name))
	}
	return values
}
