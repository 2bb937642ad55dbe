package xmlsplit

import (
	"errors"
	"math/bits"
	"slices"

	"github.com/sftpipe/sftpipe/splitter/internal/xmlsplit/scan"
	"github.com/sftpipe/sftpipe/splitter/internal/xmlsplit/xpath"
)

// matcher follows the routes down the document. It has one level for the root and one for each open element.
type matcher struct {
	depth int
	// active holds, for each level and route, the set of steps that apply to the children and attributes at that level.
	active []uint64
	// counts holds, for each level and counter, how many children have reached that check.
	counts []int
	tree   xpath.Tree   // the open elements, if the path needs them
	nodes  []xpath.Node // and where they are in it
	// idle is the depth within an element in which nothing can match, counted from 1. It is 0 elsewhere.
	idle int
}

func (m *matcher) reset(p *Path) {
	m.depth, m.idle = 0, 0
	m.active, m.nodes = m.active[:0], m.nodes[:0]
	for range p.routes {
		m.active = append(m.active, 1)
	}
	m.counts = append(m.counts[:0], make([]int, p.counters)...)
	m.tree.Reset()
}

// passes makes some checks of a step on a child or attribute of the current level.
func (p *pass) passes(checks []check, n xpath.Node) (bool, error) {
	for i := range checks {
		c, position := &checks[i], 0
		if c.Positional {
			at := c.counter
			if !c.overall {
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

func (p *pass) named(s *step, kind xpath.Kind, name []byte, n xpath.Node) bool {
	return s.attr == (kind == xpath.AttributeNode) && s.test.Allows(kind, name) && (s.test.Prefix == "" || p.tree.Passes(n, &s.test))
}

// rejectable reports whether a node that is too large to test can be rejected, and the reading go on. It cannot if the
// position of other records hangs on the outcome.
func rejectable(r *route, stepIndex int, err error) bool {
	checks := r.steps[stepIndex].checks
	return errors.Is(err, xpath.ErrNotHeld) && r.context == noContext && stepIndex == len(r.steps)-1 &&
		!slices.ContainsFunc(checks[min(1, len(checks)):], func(c check) bool { return c.Positional })
}

func (p *pass) startElement() error {
	s := &p.scanner
	var n xpath.Node
	if p.path.branch {
		n = p.tree.Push(&s.Token)
		p.nodes = append(p.nodes, n)
	}
	if p.tree.Held()+p.shared > p.hold+mostAround {
		return p.fault("the attributes and namespace declarations that open elements need are larger than the limit of %d bytes", mostAround)
	}
	if len(s.Attrs) > 0 {
		if err := p.scope.declare(&s.Token, p.depth+1); err != nil {
			return p.fault("%v", err)
		}
	}
	sure := p.chosen.tree != nil && p.chosen.element(s.Start)
	level, waiting := p.depth*len(p.path.routes), len(p.waiting)
	var alive uint64
	for i, r := range p.path.routes {
		set := p.active[level+i]
		next := set & r.deep
		for ; set != 0; set &= set - 1 {
			j := bits.TrailingZeros64(set)
			st := &r.steps[j]
			if !p.named(st, xpath.ElementNode, s.Name, n) {
				continue
			}
			switch ok, err := p.passes(st.checks[:st.early], n); {
			case err != nil && (s.End-s.Start <= p.hold || !rejectable(r, j, err)):
				return p.undecided(r, err)
			case err != nil:
				sure = true
			case !ok:
			case j < len(r.steps)-1:
				next |= 1 << (j + 1)
			case st.early == len(st.checks) && r.context == noContext:
				sure = true
			default:
				p.waiting = append(p.waiting, r)
			}
		}
		p.active = append(p.active, next)
		alive |= next
	}
	p.depth++
	for range p.path.counters {
		p.counts = append(p.counts, 0)
	}
	if sure || len(p.waiting) > waiting {
		p.capture(sure, waiting)
	}
	if p.chosen.tree != nil {
		return p.attributes(n)
	}
	if alive == 0 {
		p.idle = 1
	} else if p.path.attrs {
		return p.attributes(n)
	}
	return nil
}

func (p *pass) endElement() error {
	p.scope.leave(p.depth)
	p.depth--
	p.active = p.active[:len(p.active)-len(p.path.routes)]
	p.counts = p.counts[:len(p.counts)-p.path.counters]
	if last := len(p.captures) - 1; last >= 0 && p.captures[last].depth > p.depth {
		if err := p.settle(); err != nil {
			return err
		}
	}
	if p.path.branch {
		p.tree.Pop(p.nodes[p.depth])
		p.nodes = p.nodes[:p.depth]
	}
	return nil
}

// settle makes the checks that waited for the end of the innermost captured element.
func (p *pass) settle() error {
	c := p.captures[len(p.captures)-1]
	selected := c.sure
	var n xpath.Node
	var err error
	if !c.lost && len(p.waiting) > c.waiting {
		if n, err = p.tree.Fill(p.scanner.Bytes(c.start, p.scanner.End)); err != nil {
			return err
		}
	}
	for _, r := range p.waiting[c.waiting:] {
		last := len(r.steps) - 1
		if c.lost {
			if !rejectable(r, last, xpath.ErrNotHeld) {
				return p.undecided(r, xpath.ErrNotHeld)
			}
			continue
		}
		ok, err := p.passes(r.steps[last].checks[r.steps[last].early:], n)
		if ok && r.context != noContext {
			err = p.remember(r.context, n)
		}
		if err != nil {
			return p.undecided(r, err)
		}
		selected = selected || ok && r.context == noContext
	}
	p.release(selected)
	return nil
}

// attributes matches those of the current start tag. Their order means nothing, so all count as context for each.
func (p *pass) attributes(element xpath.Node) error {
	s := &p.scanner
	for _, forContext := range [...]bool{true, false} {
		if !forContext && p.chosen.tree != nil {
			if err := p.chosenNamespaces(); err != nil {
				return err
			}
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
			if selected || !forContext && p.chosen.take(xpath.AttributeNode, s.Start, i) {
				p.addAttribute(a)
			}
		}
	}
	return nil
}

// leaf matches text, a comment or an instruction.
func (p *pass) leaf() error {
	s := &p.scanner
	kind, long := xpath.KindOf(s.Kind), s.End-s.Start > p.hold
	var n xpath.Node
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
	if selected || p.chosen.take(kind, s.Start, 0) {
		p.addLeaf(long)
	}
	_, err = p.selects(kind, s.Name, n, long, true)
	return err
}

// selects runs the routes of records, or those of context, on a node that has nothing below it.
func (p *pass) selects(kind xpath.Kind, name []byte, n xpath.Node, long, forContext bool) (selected bool, err error) {
	level := p.depth * len(p.path.routes)
	for i, r := range p.path.routes {
		if forContext != (r.context != noContext) {
			continue
		}
		// Steps before the last are run too, since the node counts towards their positions.
		for set := p.active[level+i]; set != 0; set &= set - 1 {
			j := bits.TrailingZeros64(set)
			if !p.named(&r.steps[j], kind, name, n) {
				continue
			}
			ok, err := p.passes(r.steps[j].checks, n)
			if ok = ok && j == len(r.steps)-1; ok && forContext {
				err = p.remember(r.context, n)
			}
			if err != nil && (!long || !rejectable(r, j, err)) {
				return false, p.undecided(r, err)
			}
			selected = selected || !forContext && (ok || err != nil)
		}
	}
	return selected, nil
}

// remember makes the value of n that of a context path.
func (p *pass) remember(context int, n xpath.Node) error {
	value, err := p.tree.Value(n)
	if err == nil && string(value) != p.context[context] {
		p.context = slices.Clone(p.context) // waiting matches share the old one
		p.context[context], p.setting = string(value), nil
	}
	return err
}
