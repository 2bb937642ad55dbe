package scan

import (
	"bufio"
	"bytes"
	"fmt"
	"unicode/utf8"
)

// Entities may add freeExpansion bytes to a document, and expansionRatio more for each byte of it.
const (
	freeExpansion  = 4 << 20
	expansionRatio = 20
)

type entity struct {
	name     string
	text     []byte
	external bool
	rest     []byte // what is left of text while it is being expanded
	inUse    bool
}

// expansionError is why the expansion of entities was given up. The Scanner adds the line.
type expansionError string

func (e expansionError) Error() string { return string(e) }

// lexState is the construct that the expander is in.
type lexState uint8

const (
	inText lexState = iota
	inTag
	inValue
	inVerbatim // a comment, an instruction or a CDATA section
)

// expander replaces references to internal entities by their text, so that an event needs no DOCTYPE. It leaves every
// check of syntax to the Scanner that reads from it.
type expander struct {
	src      *bufio.Reader
	entities map[string]*entity
	stack    []*entity // the entities being expanded, innermost last
	read     int64
	added    int64
	out      []byte
	sent     int
	err      error

	state      lexState
	end        string // what ends a verbatim construct
	quote      byte
	quoteDepth int // only a quote from the same entity ends a value
}

func (x *expander) Read(p []byte) (int, error) {
	if x.sent == len(x.out) {
		x.out = x.out[:0]
		x.sent = 0
		for x.err == nil && len(x.out) < min(len(p), windowSize) {
			x.step()
		}
		if len(x.out) == 0 {
			return 0, x.err
		}
	}
	n := copy(p, x.out[x.sent:])
	x.sent += n
	return n, nil
}

// ahead returns the next n bytes of the innermost source, or all that it has left.
func (x *expander) ahead(n int) []byte {
	if len(x.stack) > 0 {
		rest := x.stack[len(x.stack)-1].rest
		return rest[:min(n, len(rest))]
	}
	b, _ := x.src.Peek(n) // the source repeats its error when step reaches it
	return b
}

func (x *expander) advance(n int) {
	if len(x.stack) > 0 {
		e := x.stack[len(x.stack)-1]
		e.rest = e.rest[n:]
		return
	}
	n, _ = x.src.Discard(n) // these bytes have been peeked at
	x.read += int64(n)
}

// copyIf copies text to the output if it comes next.
func (x *expander) copyIf(text string) bool {
	if string(x.ahead(len(text))) != text {
		return false
	}
	x.out = append(x.out, text...)
	x.advance(len(text))
	return true
}

func (x *expander) step() {
	b := x.ahead(1)
	if len(b) == 0 {
		if last := len(x.stack) - 1; last >= 0 {
			x.stack[last].inUse = false
			x.stack = x.stack[:last]
		} else {
			_, x.err = x.src.Peek(1)
		}
		return
	}
	c := b[0]
	if x.state == inVerbatim && c == x.end[0] && x.copyIf(x.end) {
		x.state = inText
		return
	}
	if c == '&' && (x.state == inText || x.state == inValue) && x.expand() {
		return
	}
	x.advance(1)
	x.out = append(x.out, c)
	last := len(x.out) - 1
	switch {
	case x.state == inText && c == '<':
		x.enter()
	case x.state == inTag && c == '>':
		x.state = inText
	case x.state == inTag && (c == '"' || c == '\''):
		x.state = inValue
		x.quote = c
		x.quoteDepth = len(x.stack)
	case x.state == inValue && c == x.quote && len(x.stack) == x.quoteDepth:
		x.state = inTag
	case len(x.stack) == 0 || x.state == inVerbatim:
	case x.state != inText && (c == '\n' || c == '\r'): // an entity's line ends must not count as lines of the file
		x.out[last] = ' '
	case c == '\n' || c == '\r' || x.state == inValue && c == x.quote || x.state == inText && c == '>':
		x.out = fmt.Appendf(x.out[:last], "&#%d;", c)
	}
}

// enter finds out what a "<" began.
func (x *expander) enter() {
	x.state = inVerbatim
	switch {
	case x.copyIf("!--"):
		x.end = "-->"
	case x.copyIf(cdataOpen[1:]):
		x.end = cdataClose
	case x.copyIf("?"):
		x.end = "?>"
	default:
		x.state = inTag
	}
}

// expand takes the reference that comes next, if it is to an internal entity.
func (x *expander) expand() bool {
	n := 1
	b := x.ahead(n + 1)
	for n < len(b) && n <= maxName && (b[n] >= utf8.RuneSelf || class[b[n]]&isName != 0) {
		n++
		b = x.ahead(n + 1)
	}
	name, ok := bytes.CutSuffix(b[1:], []byte(";"))
	e := x.entities[string(name)]
	if !ok || e == nil || e.external {
		return false
	}
	x.advance(len(b))
	x.added += int64(len(e.text))
	switch {
	case e.inUse:
		x.err = expansionError(fmt.Sprintf("the entity %q refers to itself", e.name))
	case x.added > freeExpansion+expansionRatio*x.read:
		x.err = expansionError(fmt.Sprintf("entities expand past the limit of %d bytes plus %d times the size of the document", freeExpansion, expansionRatio))
	default:
		e.rest = e.text
		e.inUse = true
		x.stack = append(x.stack, e)
	}
	return true
}
