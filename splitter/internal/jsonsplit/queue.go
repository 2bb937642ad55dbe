package jsonsplit

import (
	"encoding/binary"
	"slices"
)

const (
	// runSize is the size past which a run takes no more records.
	runSize = 32 << 10
	// linkCost is what a run counts for in memory besides its data.
	linkCost = 160
	maxSpare = 32
)

type linkKind uint8

const (
	// linkMarker is a place in the order where records may still arrive. They go in just before it.
	linkMarker linkKind = iota
	// linkRun is records that share their context, packed together.
	linkRun
	// linkDocument is a value whose records are yet to be found in memory.
	linkDocument
	// linkContext is in no ring: it receives the values of a context path.
	linkContext
)

// link is a member of a ring that holds records in the order in which they must leave.
type link struct {
	prev, next *link
	kind       linkKind
	// expectsMore means that more records are likely to arrive at this marker.
	expectsMore bool
	// abandoned means that this marker was given up on: records behind it have left, so it can take no more.
	abandoned bool
	// slot is the index of a context link's path, and verdict what its values depend on, if anything.
	slot    int
	verdict *verdict
	data    []byte
	// read is how much of a run has left.
	read     int
	context  *snapshot
	document *document
}

// queue puts records in order. Its ring begins after the root marker and ends with it; records leave from the beginning until
// they meet a marker. Records that depend on a filter's verdict wait in a ring of their own.
type queue struct {
	root link
	// waiting is the memory taken by records in any ring.
	waiting int64
	spare   []*link
	// large is a spare buffer for a record that is larger than a run.
	large []byte
}

func (q *queue) reset() {
	q.root = link{prev: &q.root, next: &q.root}
	q.waiting = 0
	q.large = nil
}

func (q *queue) newLink(kind linkKind) *link {
	if len(q.spare) == 0 {
		q.spare = append(q.spare, &link{})
	}
	l := q.spare[len(q.spare)-1]
	q.spare = q.spare[:len(q.spare)-1]
	l.kind = kind
	l.prev = l
	l.next = l
	return l
}

func (l *link) insertBefore(at *link) {
	l.prev = at.prev
	l.next = at
	at.prev.next = l
	at.prev = l
}

func (l *link) unlink() {
	l.prev.next, l.next.prev = l.next, l.prev
	l.prev = l
	l.next = l
}

// remove takes a link out of its ring for good.
func (q *queue) remove(l *link) {
	if l.kind == linkRun || l.kind == linkDocument {
		q.waiting -= linkCost + int64(len(l.data))
	}
	l.unlink()
	if l.kind == linkDocument && len(l.data) > runSize { // others may share it
		l.data = nil
	} else if cap(l.data) > 2*runSize {
		q.large = l.data[:0]
		l.data = nil
	}
	if len(q.spare) < maxSpare {
		*l = link{data: l.data[:0]}
		q.spare = append(q.spare, l)
	}
}

// openMarker makes a marker whose records go before any that marker receives from now on.
func (q *queue) openMarker(marker *link, expectsMore bool) *link {
	l := q.newLink(linkMarker)
	l.expectsMore = expectsMore
	l.abandoned = marker.abandoned
	if !l.abandoned {
		l.insertBefore(marker)
	}
	return l
}

// add puts a new run or document before a marker.
func (q *queue) add(marker *link, kind linkKind, context *snapshot) *link {
	l := q.newLink(kind)
	l.context = context
	l.insertBefore(marker)
	q.waiting += linkCost
	return l
}

func (l *link) takes(size int, context *snapshot) bool {
	return l.kind == linkRun && l.context == context && len(l.data)+size+2*binary.MaxVarintLen64 <= runSize
}

func (q *queue) put(marker *link, payload []byte, line int64, truncated bool, context *snapshot) {
	run := marker.prev
	if !run.takes(len(payload), context) {
		full := run.kind == linkRun && run.context == context
		run = q.add(marker, linkRun, context)
		if len(payload) > runSize && len(payload) > cap(q.large)/4 {
			run.data = q.large
			q.large = nil
		} else if full {
			// Many are waiting, and growing each run in steps would leave several times their size as garbage.
			run.data = slices.Grow(run.data, runSize)
		}
	}
	size := uint64(len(payload)) << 1
	if truncated {
		size |= 1
	}
	before := len(run.data)
	run.data = append(binary.AppendUvarint(binary.AppendUvarint(run.data, uint64(line)), size), payload...)
	q.waiting += int64(len(run.data) - before)
	marker.expectsMore = true
}

// take returns the next record of a run.
func (l *link) take() (payload []byte, line int64, truncated bool) {
	number, n := binary.Uvarint(l.data[l.read:])
	size, m := binary.Uvarint(l.data[l.read+n:])
	start := l.read + n + m
	l.read = start + int(size>>1)
	return l.data[start:l.read:l.read], int64(number), size&1 == 1
}

// admit moves what waits in a ring of its own to a marker.
func (q *queue) admit(ring, marker *link) {
	for l := ring.next; l != ring; l = ring.next {
		marker.expectsMore = true
		if run := marker.prev; l.kind == linkRun && run.takes(len(l.data), l.context) {
			run.data = append(run.data, l.data...)
			q.waiting += int64(len(l.data))
			q.remove(l)
		} else {
			l.unlink()
			l.insertBefore(marker)
		}
	}
}

// drop removes a ring of its own, with whatever is still in it.
func (q *queue) drop(ring *link) {
	for ring.next != ring {
		q.remove(ring.next)
	}
	q.remove(ring)
}

// abandonFront gives up on the marker at the front if too much waits behind it, and reports whether it did.
//
// In {"data":{"orders":[…]}}, what $..orders[*] finds must follow the orders of the outermost object, which could still come
// after "data". Streaming a large file means assuming at some point that they will not, and failing if they do.
func (q *queue) abandonFront(limit int64) bool {
	marker := q.root.next
	if !marker.expectsMore {
		limit /= 4
	}
	if q.waiting <= limit || marker == &q.root || marker.kind != linkMarker {
		return false
	}
	marker.unlink()
	marker.abandoned = true
	return true
}
