package xmlsplit

import (
	"bytes"
	"math"
	"slices"

	"github.com/sftpipe/sftpipe/internal/xpath"
	"github.com/sftpipe/sftpipe/splitter/internal/xmlsplit/eval"
	"github.com/sftpipe/sftpipe/splitter/internal/xmlsplit/scan"
)

// queue puts matches in document order: one within an element ends first, but must wait for that element.
type queue struct {
	matches []match
	first   int // matches before this one have been returned
	taken   int // how many matches have left the slice

	captures   []capture
	waiting    []*route // the routes that wait for the ends of captures, the innermost's last
	dropOffset int64    // past this offset the outermost capture that is still held is too long

	context      []contextValue
	contextDepth int           // the most open ancestors that a context value has, or -1; deeper tags do not concern them
	surroundings *surroundings // the last one made
	shared       int64         // the bytes of inherited declarations in surroundings made since no match was waiting
}

type state uint8

const (
	open state = iota
	complete
	tooLong
	failed // it failed a predicate, so it is not a record
)

// match is a node that is, or may turn out to be, a record.
type match struct {
	start, end, line int64
	surroundings     *surroundings
	saved            *saved // nil while its bytes are in the scanner's window
	kind             xpath.Kind
	state            state
}

// surroundings is what a record takes from the document around it. It never changes, and most records share one.
type surroundings struct {
	inherited string
	context   []string
}

// saved is a copy of the document from an offset on.
type saved struct {
	from  int64
	bytes []byte
}

// capture is an open element whose bytes are held.
type capture struct {
	start    int64
	depth    int
	match    int // counted from the first of the document, or noMatch if it is held only for context
	waiting  int // where its routes begin in waiting
	selected bool
	dropped  bool // it grew too long, and is held no more
}

const (
	noMatch = -1
	never   = math.MaxInt64
)

func (q *queue) reset(contexts int) {
	*q = queue{matches: q.matches[:0], captures: q.captures[:0], waiting: q.waiting[:0], dropOffset: never, contextDepth: -1}
	if contexts > 0 {
		q.context = make([]contextValue, contexts)
	}
}

// take returns the first match if that is a record, or nil. It is valid until the next is added.
func (q *queue) take() *match {
	for q.first < len(q.matches) && q.matches[q.first].state != open {
		q.first++
		if m := &q.matches[q.first-1]; m.state != failed {
			return m
		}
	}
	if q.first >= len(q.matches)-q.first {
		q.matches = slices.Delete(q.matches, 0, q.first)
		q.taken += q.first
		q.first = 0
	}
	return nil
}

func (p *pass) add(m match, inherited []byte) {
	if p.first == len(p.matches) {
		p.shared = 0
	}
	if p.surroundings == nil || p.surroundings.inherited != string(inherited) || !p.isCurrentContext(p.surroundings.context) {
		p.surroundings = &surroundings{inherited: string(inherited), context: p.currentContext()}
		p.shared += int64(len(inherited))
	}
	m.surroundings = p.surroundings
	m.line += p.scanner.Line()
	p.matches = append(p.matches, m)
}

// capture begins to hold the element that has just started.
func (p *pass) capture(selected bool, waiting int) {
	s := &p.scanner
	c := capture{start: s.Start, depth: p.depth, match: noMatch, waiting: waiting, selected: selected, dropped: s.End-s.Start > p.maxHeld}
	if selected || slices.ContainsFunc(p.waiting[waiting:], func(r *route) bool { return r.context == noContext }) {
		c.match = p.taken + len(p.matches)
		m := match{start: s.Start, kind: xpath.ElementNode}
		if c.dropped {
			m.truncate(s.Head())
		}
		p.add(m, p.scope.inherited(p.depth))
	}
	p.captures = append(p.captures, c)
	if !c.dropped {
		p.dropOffset = min(p.dropOffset, c.start+p.maxHeld)
	}
}

// release ends the innermost capture.
func (p *pass) release(selected bool) {
	last := len(p.captures) - 1
	c := p.captures[last]
	p.captures = p.captures[:last]
	p.waiting = p.waiting[:c.waiting]
	if p.dropOffset == c.start+p.maxHeld {
		p.dropOffset = never
	}
	if c.dropped || c.match == noMatch {
		return
	}
	switch i := c.match - p.taken; {
	case selected:
		p.matches[i].state = complete
		p.matches[i].end = p.scanner.End
	case i == len(p.matches)-1:
		p.matches = p.matches[:i]
	default:
		p.matches[i].state = failed
	}
}

func (p *pass) addLeaf(long bool) {
	s := &p.scanner
	m := match{start: s.Start, end: s.End, kind: eval.KindOf(s.Kind), state: complete}
	if long {
		m.truncate(s.Head())
	}
	p.add(m, nil)
}

func (p *pass) addAttribute(a scan.Attr) {
	s := &p.scanner
	m := match{start: s.Start + int64(a.Value), end: s.Start + int64(a.ValueEnd), kind: xpath.AttributeNode, state: complete}
	m.line = scan.LineEnds(s.Tag[:a.Name])
	if raw := s.Tag[a.Value:a.ValueEnd]; a.Cut {
		m.truncate(raw)
	} else if s.End-s.Start > p.maxHeld {
		m.saved = &saved{m.start, bytes.Clone(raw)}
	}
	p.add(m, nil)
}

// truncate keeps only the beginning of a match.
func (m *match) truncate(head []byte) {
	m.state = tooLong
	m.end = m.start + int64(len(head))
	m.saved = &saved{m.start, bytes.Clone(head)}
}

// dropLongCaptures stops holding the elements that are too long by the offset reached.
func (p *pass) dropLongCaptures(reached int64) {
	p.dropOffset = never
	for i := range p.captures {
		c := &p.captures[i]
		if c.dropped {
			continue
		}
		if reached-c.start <= p.maxHeld {
			p.dropOffset = c.start + p.maxHeld
			return
		}
		c.dropped = true
		if c.match != noMatch {
			p.matches[c.match-p.taken].truncate(p.scanner.Bytes(c.start, min(reached, c.start+scan.HeadSize)))
		}
	}
}

// keep tells the scanner from where on its window is still needed.
func (p *pass) keep(reached int64) (int64, error) {
	if reached > p.dropOffset {
		p.dropLongCaptures(reached)
	}
	from := min(reached, p.dropOffset-p.maxHeld)
	// Whole matches before that waited for an element that was just given up. They cannot be returned before the
	// current token ends, which may be gigabytes away.
	var copied *saved
	for i := p.first; i < len(p.matches) && p.matches[i].start < from; i++ {
		if m := &p.matches[i]; m.state == complete && m.saved == nil {
			if copied == nil {
				copied = &saved{m.start, bytes.Clone(p.scanner.Bytes(m.start, reached))}
			}
			m.saved = copied
		}
	}
	return from, nil
}
