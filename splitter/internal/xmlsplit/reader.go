package xmlsplit

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
	"github.com/sftpipe/sftpipe/splitter/internal/xmlsplit/scan"
	"github.com/sftpipe/sftpipe/splitter/internal/xmlsplit/xpath"
)

// However small the limit on events, this much of a document may be held: for context values and the attributes of
// ancestors, and to find out that a large element fails its test and so is no record at all.
const (
	leastHeld       = 1 << 20
	leastHeldToTest = 4 << 20
	// mostAround bounds what is held besides that stretch.
	mostAround = 64 << 20
	// mostHeld keeps offsets within the 32 bits that a tree has for them.
	mostHeld = 1 << 30
)

var errClosed = errors.New("the XML reader is closed")

// Reader reads the records of one document.
type Reader struct {
	pass       *pass // nil once closed
	unselected bool
}

// pass is the state of one pass over a document. It is pooled, as most files are small.
type pass struct {
	path    *Path
	limits  record.Limits
	hold    int64 // the length of the longest stretch of the document that is held
	scanner scan.Scanner
	err     error // what follows the records that are ready
	found   bool  // a record has been returned
	loaded  bool
	payload []byte

	matcher
	queue
	scope  scope
	chosen chosen
}

var passes = sync.Pool{New: func() any { return new(pass) }}

// Reader returns a reader of the raw bytes of r. A byte order mark or the XML declaration wins over charsetName.
func (p *Path) Reader(r io.Reader, charsetName string, limits record.Limits) *Reader {
	hold := max(min(int64(limits.Event), mostHeld), leastHeld)
	if p.late {
		hold = max(hold, leastHeldToTest)
	}
	// The slack is for the rest of the tag around an attribute value of the largest size.
	return p.reader(r, charsetName, limits, hold+hold/64)
}

func (p *Path) reader(r io.Reader, charsetName string, limits record.Limits, hold int64) *Reader {
	s := passes.Get().(*pass)
	s.path, s.limits, s.hold = p, limits, hold
	s.err, s.found, s.loaded = nil, false, p.obstacle == nil
	s.matcher.reset(p)
	s.queue.reset(len(p.context))
	s.scope.reset()
	s.scanner.Open(r, charsetName, hold)
	s.scanner.Leaves, s.scanner.Keep = p.leaves, s.keep
	return &Reader{pass: s}
}

// Next returns the next record. Its error is io.EOF at the end, a *record.Fault for the content, or a read error as it came.
func (r *Reader) Next() (record.Record, error) {
	p := r.pass
	if p == nil {
		return record.Record{}, errClosed
	}
	if !p.loaded {
		p.loaded, p.err = true, p.load()
	}
	for {
		if m := p.take(); m != nil {
			p.found = true
			return p.render(m), nil
		}
		if p.err != nil {
			r.unselected = p.err == io.EOF && !p.found && p.scanner.Rooted()
			return record.Record{}, p.err
		}
		if p.err = p.advance(); p.err != nil {
			// What became ready within the failed token depends on when the window moved.
			p.matches, p.first = p.matches[:0], 0
		}
	}
}

// Unselected reports, after io.EOF, that the file had content and the path selected nothing.
func (r *Reader) Unselected() bool { return r.unselected }

// Close gives back the reader's buffers, the last record's among them. It does not close the underlying reader.
func (r *Reader) Close() {
	p := r.pass
	if p == nil {
		return
	}
	r.pass = nil
	const small = 64 << 10
	if cap(p.payload) > small {
		p.payload = nil
	}
	if cap(p.matches) > small/64 {
		p.matches = nil
	}
	clear(p.matches[:cap(p.matches)])
	p.scanner.Release()
	p.tree.Reset()
	p.chosen = chosen{}
	passes.Put(p)
}

// advance reads tokens until the first match is settled.
func (p *pass) advance() error {
	s := &p.scanner
	for {
		err := s.Next()
		if err != nil {
			return err
		}
		if s.End > p.deadline {
			p.giveUp(s.End)
		}
		switch {
		case s.Kind == scan.StartTag && p.idle > 0:
			p.idle++
		case s.Kind == scan.StartTag:
			err = p.startElement()
		case s.Kind == scan.EndTag && p.idle > 1:
			p.idle--
		case s.Kind == scan.EndTag:
			p.idle, err = 0, p.endElement()
		case p.idle == 0:
			err = p.leaf()
		}
		if err != nil || p.first < len(p.matches) && p.matches[p.first].state != open {
			return err
		}
	}
}

// fault returns a fault at the current token.
func (p *pass) fault(format string, args ...any) error {
	return &record.Fault{Line: p.scanner.Line(), Reason: fmt.Sprintf(format, args...)}
}

// undecided returns the fault for a route that could not be evaluated.
func (p *pass) undecided(r *route, err error) error {
	what := "xPath"
	if r.context != noContext {
		what = fmt.Sprintf("the context path %q", p.path.context[r.context])
	}
	if errors.Is(err, xpath.ErrNotHeld) {
		return p.fault("%s cannot be evaluated: %v (the limit is %d bytes, or maxEventSize if that is larger)", what, err, p.least())
	}
	return p.fault("%s cannot be evaluated: %v", what, err)
}

func (p *pass) least() int {
	if p.path.late {
		return leastHeldToTest
	}
	return leastHeld
}
