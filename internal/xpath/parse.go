package xpath

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/sftpipe/sftpipe/internal/xmlname"
)

// maxParts bounds the size of an expression, and so the depth of its evaluation.
const maxParts = 10_000

// parser descends the grammar. Its first error stays, and moves it to the end of the source so that all loops stop.
type parser struct {
	src        string
	pos        int
	parts      int
	namespaces map[string]string
	err        error
}

// Parse parses an expression. namespaces binds prefixes to URIs.
func Parse(src string, namespaces map[string]string) (*Expr, error) {
	p := &parser{src: src, namespaces: namespaces}
	e := p.binary(0)
	if p.rest() != "" {
		p.expected("an operator or the end")
	}
	if p.err != nil {
		return nil, p.err
	}
	return e, nil
}

func (p *parser) failAt(pos int, format string, args ...any) {
	if p.err == nil {
		place := "at the end"
		if pos < len(p.src) {
			place = fmt.Sprintf("at character %d (%.20q)", utf8.RuneCountInString(p.src[:pos])+1, p.src[pos:])
		}
		p.err = fmt.Errorf("%s: %s", place, fmt.Sprintf(format, args...))
	}
	p.pos = len(p.src)
}

func (p *parser) expected(what string) { p.failAt(p.here(), "expected %s", what) }

// here passes white space and returns the position.
func (p *parser) here() int {
	for p.pos < len(p.src) && strings.IndexByte(whiteSpace, p.src[p.pos]) >= 0 {
		p.pos++
	}
	return p.pos
}

func (p *parser) rest() string { return p.src[p.here():] }

func (p *parser) at(text string) bool { return strings.HasPrefix(p.rest(), text) }

func (p *parser) skip(text string) bool {
	if !p.at(text) {
		return false
	}
	p.pos += len(text)
	return true
}

func (p *parser) expect(text string) {
	if !p.skip(text) {
		p.expected(fmt.Sprintf("%q", text))
	}
}

// leadingName returns the name without a colon with which s begins.
func leadingName(s string) string {
	for i, r := range s {
		if r == ':' || r == utf8.RuneError || !xmlname.IsChar(r) || i == 0 && !xmlname.IsStart(r) {
			return s[:i]
		}
	}
	return s
}

// IsPrefix reports whether s can be the prefix of a name.
func IsPrefix(s string) bool { return s != "" && leadingName(s) == s }

// nameBefore returns the name that comes next, if text follows it.
func (p *parser) nameBefore(text string) string {
	name := leadingName(p.rest())
	if !strings.HasPrefix(strings.TrimLeft(p.rest()[len(name):], whiteSpace), text) {
		return ""
	}
	return name
}

type operator struct {
	text string
	op   Op
}

// levels lists the binary operators, the loosest first.
var levels = [][]operator{
	{{"or", OpOr}},
	{{"and", OpAnd}},
	{{"=", OpEq}, {"!=", OpNe}},
	{{"<=", OpLe}, {"<", OpLt}, {">=", OpGe}, {">", OpGt}},
	{{"+", OpAdd}, {"-", OpSub}},
	{{"*", OpMul}, {"div", OpDiv}, {"mod", OpMod}},
}

func (p *parser) binary(level int) *Expr {
	if level == len(levels) {
		return p.unary()
	}
	left := p.binary(level + 1)
	for {
		op, ok := p.operator(levels[level])
		if !ok {
			return left
		}
		left = &Expr{Op: op, Type: Boolean, Args: []*Expr{left, p.binary(level + 1)}}
		if op >= OpAdd {
			left.Type = Number
		}
	}
}

func (p *parser) operator(among []operator) (Op, bool) {
	name := leadingName(p.rest())
	for _, o := range among {
		if (name == "" || name == o.text) && p.skip(o.text) {
			return o.op, true
		}
	}
	return 0, false
}

func (p *parser) count() {
	p.parts++
	if p.parts > maxParts {
		p.failAt(p.here(), "the expression has more parts than the limit of %d", maxParts)
	}
}

func (p *parser) unary() *Expr {
	p.count()
	if p.skip("-") {
		return &Expr{Op: OpNeg, Type: Number, Args: []*Expr{p.unary()}}
	}
	from := p.here()
	left := p.path()
	for p.skip("|") {
		p.count()
		p.wantNodes(left, from, `"|"`)
		from = p.here()
		right := p.path()
		p.wantNodes(right, from, `"|"`)
		left = &Expr{Op: Union, Args: []*Expr{left, right}}
	}
	return left
}

func (p *parser) wantNodes(e *Expr, from int, user string) {
	if e.Type != NodeSet {
		p.failAt(from, "%s needs a node-set, and this is %s", user, e.Type)
	}
}

// primary returns nil where a location path comes next.
func (p *parser) primary() *Expr {
	from := p.here()
	if p.skip("(") {
		e := p.binary(0)
		p.expect(")")
		return e
	}
	if p.at(`"`) || p.at("'") {
		return &Expr{Op: OpLiteral, Type: String, Text: []byte(p.literal())}
	}
	if p.at("$") {
		p.failAt(from, "no variables are defined")
	}
	if n := numberLength([]byte(p.rest()[:min(len(p.rest()), 1024)])); n > 0 {
		p.pos += n
		return &Expr{Op: OpNumber, Type: Number, Number: ToNumber([]byte(p.src[from:p.pos]))}
	}
	name := p.nameBefore("(")
	if _, isTest := nodeTypes[name]; name == "" || isTest {
		return nil
	}
	return p.call(name)
}

func (p *parser) literal() string {
	from := p.here()
	text, _, closed := strings.Cut(p.src[from+1:], p.src[from:from+1])
	if !closed {
		p.failAt(from, "the quote is not closed")
		return ""
	}
	p.pos += len(text) + 2
	return text
}

func (p *parser) call(name string) *Expr {
	from := p.here()
	sig, ok := signatures[name]
	if !ok {
		p.failAt(from, "XPath 1.0 has no function %s()", name)
		return &Expr{}
	}
	p.skip(name)
	p.skip("(")
	e := &Expr{Op: OpCall, Type: sig.result, Func: sig.fn}
	for more := !p.at(")"); more; more = p.skip(",") {
		at := p.here()
		arg := p.binary(0)
		if sig.nodes {
			p.wantNodes(arg, at, name+"()")
		}
		e.Args = append(e.Args, arg)
	}
	p.expect(")")
	if n := len(e.Args); n < sig.least || n > sig.most {
		p.failAt(from, "%s() does not take %d argument(s)", name, n)
	}
	if len(e.Args) == 0 && sig.most == 1 {
		e.Args = []*Expr{{Op: Path}} // the context node
	}
	return e
}
