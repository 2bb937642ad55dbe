package xmlsplit

import (
	"errors"
	"math/bits"
	"slices"

	"github.com/sftpipe/sftpipe/internal/xpath"
	"github.com/sftpipe/sftpipe/splitter/internal/xmlsplit/eval"
	"github.com/sftpipe/sftpipe/splitter/internal/xmlsplit/scan"
)

// matcher follows the routes down the document. It has one level for the root and one for each open element.
type matcher struct {
	depth int
	// active holds, for each level and route, the set of steps that apply to the children and attributes at that level.
	active []uint64
	// counts holds, for each level and counter, how many children have reached that check.
	counts []int
	tree   eval.Tree   // the open elements, if the path needs them
	nodes  []eval.Node // and where they are in it
	// skipDepth is the depth within an element in which nothing can match, counted from 1. It is 0 elsewhere.
	skipDepth int
}

func (m *matcher) reset(p *Path) {
	m.depth = 0
	m.skipDepth = 0
	m.active = m.active[:0]
	m.nodes = m.nodes[:0]
	for range p.routes {
		m.active = append(m.active, 1)
	}
	m.counts = append(m.counts[:0], make([]int, p.counters)...)
	m.tree.Reset()
}

// passes makes some checks of a step on a child or attribute of the current level.
func (p *pass) passes(checks []check, n eval.Node) (bool, error) {
	for i := range checks {
		c, position := &checks[i], 0
		if c.Positional {
			at := c.counter
			if !c.documentWide {
				at += p.depth * p.path.counters
			}
			p.counts[at]++
			position = p.counts[at]
		}
		if ok, err := p.tree.Holds(&c.Predicate, n, position); !ok || err != nil {
			return false, err
		}
	}
	return true, nil
}

func (p *pass) matchesName(s *step, kind xpath.Kind, name []byte, n eval.Node) bool {
	return s.attr == (kind == xpath.AttributeNode) && eval.Allows(&s.test, kind, name) && (s.test.Prefix == "" || p.tree.Passes(n, &s.test))
}

// canReject reports whether a node that is too large to test can be rejected, and the reading continue. It cannot if the
// position of other records depends on the result.
func canReject(r *route, stepIndex int, err error) bool {
	checks := r.steps[stepIndex].checks
	return errors.Is(err, eval.ErrNotHeld) && r.context == noContext && stepIndex == len(r.steps)-1 &&
		!slices.ContainsFunc(checks[min(1, len(checks)):], func(c check) bool { return c.Positional })
}

func (p *pass) startElement() error {
	s := &p.scanner
	var n eval.Node
	if p.path.branch {
		n = p.tree.Push(&s.Token)
		p.nodes = append(p.nodes, n)
	}
	if p.tree.Held()+p.shared > p.maxHeld+maxAncestorBytes {
		return p.fault("the attributes and namespace declarations that open elements need are larger than the limit of %d bytes", maxAncestorBytes)
	}
	if len(s.Attrs) > 0 {
		if err := p.scope.declare(&s.Token, p.depth+1); err != nil {
			return p.fault("%v", err)
		}
	}
	selected := p.selection.active && p.selection.takeElement(s.Start)
	level := p.depth * len(p.path.routes)
	waiting := len(p.waiting)
	var anyActive uint64
	for i, r := range p.path.routes {
		set := p.active[level+i]
		next := set & r.deep
		for ; set != 0; set &= set - 1 {
			j := bits.TrailingZeros64(set)
			st := &r.steps[j]
			if !p.matchesName(st, xpath.ElementNode, s.Name, n) {
				continue
			}
			switch ok, err := p.passes(st.checks[:st.early], n); {
			case err != nil && (s.End-s.Start <= p.maxHeld || !canReject(r, j, err)):
				return p.evaluationFault(r, err)
			case err != nil:
				selected = true
			case !ok:
			case j < len(r.steps)-1:
				next |= 1 << (j + 1)
			case st.early == len(st.checks) && r.context == noContext:
				selected = true
			default:
				p.waiting = append(p.waiting, r)
			}
		}
		p.active = append(p.active, next)
		anyActive |= next
	}
	p.depth++
	for range p.path.counters {
		p.counts = append(p.counts, 0)
	}
	if selected || len(p.waiting) > waiting {
		p.capture(selected, waiting)
	}
	if p.depth-1 <= p.contextDepth {
		p.enterContext()
	}
	if p.selection.active {
		return p.attributes(n)
	}
	if anyActive == 0 {
		p.skipDepth = 1
	} else if p.path.attrs {
		return p.attributes(n)
	}
	return nil
}

func (p *pass) endElement() error {
	p.scope.leave(p.depth)
	p.depth--
	if p.depth <= p.contextDepth {
		p.leaveContext()
	}
	p.active = p.active[:len(p.active)-len(p.path.routes)]
	p.counts = p.counts[:len(p.counts)-p.path.counters]
	if last := len(p.captures) - 1; last >= 0 && p.captures[last].depth > p.depth {
		if err := p.finishCapture(); err != nil {
			return err
		}
	}
	if p.path.branch {
		p.tree.Pop(p.nodes[p.depth])
		p.nodes = p.nodes[:p.depth]
	}
	return nil
}

// finishCapture makes the checks that waited for the end of the innermost captured element.
func (p *pass) finishCapture() error {
	c := p.captures[len(p.captures)-1]
	selected := c.selected
	var n eval.Node
	var err error
	if !c.dropped && len(p.waiting) > c.waiting {
		if n, err = p.tree.Fill(p.scanner.Bytes(c.start, p.scanner.End)); err != nil {
			return err
		}
	}
	for _, r := range p.waiting[c.waiting:] {
		last := len(r.steps) - 1
		if c.dropped {
			if !canReject(r, last, eval.ErrNotHeld) {
				return p.evaluationFault(r, eval.ErrNotHeld)
			}
			continue
		}
		ok, err := p.passes(r.steps[last].checks[r.steps[last].early:], n)
		if ok && r.context != noContext {
			err = p.setContext(r.context, n)
		}
		if err != nil {
			return p.evaluationFault(r, err)
		}
		selected = selected || ok && r.context == noContext
	}
	p.release(selected)
	return nil
}

// attributes matches those of the current start tag. Their order means nothing, so all count as context for each.
func (p *pass) attributes(element eval.Node) error {
	s := &p.scanner
	for _, forContext := range [...]bool{true, false} {
		if !forContext && p.selection.active {
			p.addSelectedNamespaces()
		}
		for i, a := range s.Attrs {
			name := s.Tag[a.Name:a.NameEnd]
			if _, ok := scan.Declares(name); ok {
				continue
			}
			selected, err := p.selects(xpath.AttributeNode, name, p.tree.Attr(element, i), a.Cut, forContext)
			if err != nil {
				return err
			}
			if selected || !forContext && p.selection.take(s.Start, i) {
				p.addAttribute(a)
			}
		}
	}
	return nil
}

// leaf matches text, a comment or an instruction.
func (p *pass) leaf() error {
	s := &p.scanner
	kind := eval.KindOf(s.Kind)
	long := s.End-s.Start > p.maxHeld
	var n eval.Node
	if p.path.branch {
		var raw []byte
		if !long {
			raw = s.Bytes(s.Start, s.End)
		}
		n = p.tree.PushLeaf(&s.Token, raw)
		defer p.tree.Pop(n)
	}
	selected, err := p.selects(kind, s.Name, n, long, false)
	if err != nil {
		return err
	}
	if selected || p.selection.take(s.Start, wholeToken) {
		p.addLeaf(long)
	}
	_, err = p.selects(kind, s.Name, n, long, true)
	return err
}

// selects runs the routes of records, or those of context, on a node that has nothing below it.
func (p *pass) selects(kind xpath.Kind, name []byte, n eval.Node, long, forContext bool) (selected bool, err error) {
	level := p.depth * len(p.path.routes)
	for i, r := range p.path.routes {
		if forContext != (r.context != noContext) {
			continue
		}
		// Steps before the last are run too, since the node counts towards their positions.
		for set := p.active[level+i]; set != 0; set &= set - 1 {
			j := bits.TrailingZeros64(set)
			if !p.matchesName(&r.steps[j], kind, name, n) {
				continue
			}
			ok, err := p.passes(r.steps[j].checks, n)
			ok = ok && j == len(r.steps)-1
			if ok && forContext {
				err = p.setContext(r.context, n)
			}
			if err != nil && (!long || !canReject(r, j, err)) {
				return false, p.evaluationFault(r, err)
			}
			selected = selected || !forContext && (ok || err != nil)
		}
	}
	return selected, nil
}
