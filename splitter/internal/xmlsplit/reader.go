package xmlsplit

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
	"github.com/sftpipe/sftpipe/splitter/internal/xmlsplit/eval"
	"github.com/sftpipe/sftpipe/splitter/internal/xmlsplit/scan"
)

// However small the limit on events, this much of a document may be held: for context values and the attributes of
// ancestors, and to find out that a large element fails its test and so is no record at all.
const (
	minHeld       = 1 << 20
	minHeldToTest = 4 << 20
	// maxAncestorBytes bounds what is held besides that stretch.
	maxAncestorBytes = 64 << 20
	// maxHeldEver keeps offsets within the 32 bits that a tree has for them.
	maxHeldEver = 1 << 30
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
	maxHeld int64 // the length of the longest stretch of the document that is held
	scanner scan.Scanner
	err     error // what follows the records that are ready
	found   bool  // a record has been returned
	loaded  bool
	payload []byte

	matcher
	queue
	scope     scope
	selection selection
}

var passes = sync.Pool{New: func() any { return new(pass) }}

// Reader returns a reader of the raw bytes of r. A byte order mark or the XML declaration wins over charsetName.
func (p *Path) Reader(r io.Reader, charsetName string, limits record.Limits) *Reader {
	hold := max(min(int64(limits.Event), maxHeldEver), minHeld)
	if p.testsContent {
		hold = max(hold, minHeldToTest)
	}
	// The slack is for the rest of the tag around an attribute value of the largest size.
	return p.reader(r, charsetName, limits, hold+hold/64)
}

func (p *Path) reader(r io.Reader, charsetName string, limits record.Limits, hold int64) *Reader {
	s := passes.Get().(*pass)
	s.path = p
	s.limits = limits
	s.maxHeld = hold
	s.err = nil
	s.found = false
	s.loaded = p.notStreamable == nil
	s.matcher.reset(p)
	s.queue.reset(len(p.context))
	s.scope.reset()
	s.scanner.Open(r, charsetName, hold)
	s.scanner.Leaves = p.leaves
	s.scanner.Keep = s.keep
	return &Reader{pass: s}
}

// Next returns the next record. Its error is io.EOF at the end, a *record.Fault for the content, or a read error as it came.
func (r *Reader) Next() (record.Record, error) {
	p := r.pass
	if p == nil {
		return record.Record{}, errClosed
	}
	if !p.loaded {
		p.loaded = true
		p.err = p.selectInMemory()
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
		p.err = p.advance()
		if p.err != nil {
			// What became ready within the failed token depends on when the window moved.
			p.matches = p.matches[:0]
			p.first = 0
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
	p.selection = selection{}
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
		if s.End > p.dropOffset {
			p.dropLongCaptures(s.End)
		}
		switch {
		case s.Kind == scan.StartTag && p.skipDepth > 0:
			p.skipDepth++
		case s.Kind == scan.StartTag:
			err = p.startElement()
		case s.Kind == scan.EndTag && p.skipDepth > 1:
			p.skipDepth--
		case s.Kind == scan.EndTag:
			p.skipDepth = 0
			err = p.endElement()
		case p.skipDepth == 0:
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

// evaluationFault returns the fault for a route that could not be evaluated.
func (p *pass) evaluationFault(r *route, err error) error {
	what := "xPath"
	if r.context != noContext {
		what = fmt.Sprintf("the context path %q", p.path.context[r.context])
	}
	if errors.Is(err, eval.ErrNotHeld) {
		return p.fault("%s cannot be evaluated: %v (the limit is %d bytes, or maxEventSize if that is larger)", what, err, p.minHeldBytes())
	}
	return p.fault("%s cannot be evaluated: %v", what, err)
}

func (p *pass) minHeldBytes() int {
	if p.path.testsContent {
		return minHeldToTest
	}
	return minHeld
}
