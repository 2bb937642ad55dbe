package xmlsplit

import (
	"bytes"
	"slices"

	"github.com/sftpipe/sftpipe/splitter/internal/xmlsplit/eval"
)

// contextValue is the last value of a context path. It does not apply inside a repetition of one of its ancestors,
// which is a later sibling of the same name: one statement's account is not that of the next.
type contextValue struct {
	text string
	// openAncestors counts the value's ancestors that are still open, and lastClosed is the local name of the next one.
	openAncestors int
	lastClosed    []byte
	inRepetition  bool
}

func (v *contextValue) current() string {
	if v.inRepetition {
		return ""
	}
	return v.text
}

// WithUnscopedContext returns a Path whose context values also apply inside repetitions of their ancestors.
func (p *Path) WithUnscopedContext() *Path {
	unscoped := *p
	unscoped.unscopedContext = true
	return &unscoped
}

// setContext makes the value of n that of a context path.
func (p *pass) setContext(context int, n eval.Node) error {
	text, err := p.tree.Value(n)
	if err != nil {
		return err
	}
	v := &p.context[context]
	if string(text) != v.text {
		v.text = string(text)
	}
	v.openAncestors = p.depth
	v.lastClosed = v.lastClosed[:0]
	v.inRepetition = false
	p.contextDepth = p.depth
	return nil
}

// enterContext follows a start tag.
func (p *pass) enterContext() {
	for i := range p.context {
		v := &p.context[i]
		if v.openAncestors == p.depth-1 && len(v.lastClosed) > 0 && !p.path.unscopedContext {
			v.inRepetition = hasLocalName(p.scanner.Name, v.lastClosed)
		}
	}
}

// leaveContext follows an end tag.
func (p *pass) leaveContext() {
	p.contextDepth = p.depth
	for i := range p.context {
		v := &p.context[i]
		if v.openAncestors > p.depth {
			v.openAncestors = p.depth
			v.lastClosed = append(v.lastClosed[:0], localName(p.tree.Name(p.nodes[p.depth]))...)
		}
		if v.openAncestors == p.depth {
			v.inRepetition = false
		}
	}
}

func localName(name []byte) []byte { return name[bytes.IndexByte(name, ':')+1:] }

func hasLocalName(name, local []byte) bool {
	prefix, found := bytes.CutSuffix(name, local)
	return found && (len(prefix) == 0 || prefix[len(prefix)-1] == ':')
}

// currentContext returns the values for a record that begins here.
func (q *queue) currentContext() []string {
	texts := slices.Grow([]string(nil), len(q.context))
	for i := range q.context {
		texts = append(texts, q.context[i].current())
	}
	return texts
}

func (q *queue) isCurrentContext(texts []string) bool {
	for i := range q.context {
		if q.context[i].current() != texts[i] {
			return false
		}
	}
	return true
}
