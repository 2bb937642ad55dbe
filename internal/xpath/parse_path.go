package xpath

import "strings"

// XMLNamespace is the URI of the prefix xml.
const XMLNamespace = "http://www.w3.org/XML/1998/namespace"

func (p *parser) path() *Expr {
	from := p.here()
	e := &Expr{Op: Path}
	switch start := p.primary(); {
	case start != nil:
		if p.at("[") {
			p.wantNodes(start, from, "a predicate")
			start = &Expr{Op: Filter, Args: []*Expr{start}, Predicates: p.predicates()}
		}
		if !p.at("/") {
			return start
		}
		p.wantNodes(start, from, `"/"`)
		e.Args = []*Expr{start}
	case p.at("//"):
		e.Absolute = true
	case p.skip("/"):
		e.Absolute = true
		if leadingName(p.rest()) == "" && !p.at("*") && !p.at("@") && !p.at(".") {
			return e
		}
		fallthrough
	default:
		e.Steps = append(e.Steps, p.step())
	}
	for p.at("/") {
		if p.skip("//") {
			e.Steps = append(e.Steps, Step{Axis: DescendantOrSelf})
		} else {
			p.pos++
		}
		e.Steps = append(e.Steps, p.step())
	}
	return e
}

func (p *parser) step() Step {
	p.count()
	var s Step
	switch name := p.nameBefore("::"); {
	case p.skip(".."):
		return Step{Axis: Parent}
	case p.skip("."):
		return Step{Axis: Self}
	case p.skip("@"):
		s.Axis = Attribute
	case name != "":
		var ok bool
		s.Axis, ok = axes[name]
		if !ok {
			p.failAt(p.here(), "there is no axis %q", name)
		}
		p.skip(name)
		p.skip("::")
	}
	s.Test = p.test(s.Axis)
	s.Predicates = p.predicates()
	return s
}

func (p *parser) test(axis Axis) Test {
	if name := p.nameBefore("("); name != "" {
		kind, ok := nodeTypes[name]
		if !ok {
			p.failAt(p.here(), "in XPath 1.0 a function cannot be a step")
		}
		p.skip(name)
		p.skip("(")
		t := Test{Kind: kind}
		if kind == InstructionNode && (p.at(`"`) || p.at("'")) {
			t.Local = p.literal()
			if t.Local == "" {
				t.Local = " " // no instruction has an empty target
			}
		}
		p.expect(")")
		return t
	}
	t := Test{Kind: ElementNode}
	switch axis {
	case Attribute:
		t.Kind = AttributeNode
	case Namespace:
		t.Kind = NamespaceNode
	}
	if name := leadingName(p.rest()); name != "" && strings.HasPrefix(p.rest()[len(name):], ":") {
		p.pos += len(name) + 1
		t.Prefix = name
		t.URI, t.Bound = p.namespaces[name]
		if name == "xml" {
			t.URI = XMLNamespace
			t.Bound = true
		}
	}
	if !p.skip("*") {
		t.Local = leadingName(p.rest())
		if t.Local == "" {
			p.expected(`a name, "*", "@", "." or a test such as text()`)
		}
		p.skip(t.Local)
	}
	return t
}

func (p *parser) predicates() (all []Predicate) {
	for from := p.here(); p.skip("["); from = p.here() {
		e := p.binary(0)
		p.expect("]")
		positional := e.Type == Number || e.calls(FnPosition) || e.calls(FnLast)
		all = append(all, Predicate{Expr: hoist(e), Source: p.src[from:p.pos], Positional: positional})
	}
	return all
}
