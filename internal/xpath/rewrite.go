package xpath

import (
	"fmt"
	"strconv"
	"strings"
)

// rewriter writes an expression in a form that xmlquery's engine evaluates rightly. The property tests of the
// splitter compare the result with the splitter's own evaluator.
type rewriter struct {
	namespaces map[string]string // the bound prefixes that were used
	err        error             // the first part that has no such form
}

var operatorText = map[Op]string{
	OpOr: "or", OpAnd: "and",
	OpEq: "=", OpNe: "!=", OpLt: "<", OpLe: "<=", OpGt: ">", OpGe: ">=",
	OpAdd: "+", OpSub: "-", OpMul: "*", OpDiv: "div", OpMod: "mod",
}

func (r *rewriter) refuse(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

// top writes a whole expression. Query.Select sorts the nodes, so their order does not matter here.
func (r *rewriter) top(e *Expr) string {
	if e.Type == NodeSet {
		return r.nodes(e, true)
	}
	return "string(" + r.value(e) + ")"
}

// value writes an operand, an argument or a predicate.
func (r *rewriter) value(e *Expr) string {
	switch {
	case e.Op == OpConstant:
		return r.value(e.Args[0])
	case e.Op == OpCall:
		return r.call(e)
	case e.Type == NodeSet && isSimple(e):
		return r.nodes(e, false)
	case e.Type == NodeSet:
		return r.sorted(e)
	case e.Op == OpLiteral:
		return quote(string(e.Text))
	case e.Op == OpNumber:
		return strconv.FormatFloat(e.Number, 'f', -1, 64)
	case e.Op == OpNeg:
		return "(" + r.value(e.Args[0]) + " * -1)"
	}
	left, right := e.Args[0], e.Args[1]
	return "(" + r.value(left) + " " + operatorText[e.Op] + " " + r.value(right) + ")"
}

// isSimple reports whether the engine gives a path's nodes in document order and leaves its context node in place.
func isSimple(e *Expr) bool {
	if e.Op != Path || len(e.Args) > 0 {
		return false
	}
	for _, s := range e.Steps {
		near := s.Axis == Child || s.Axis == Attribute || s.Axis == Self || s.Axis == Parent
		if !near || len(s.Predicates) > 0 {
			return false
		}
	}
	return true
}

// sorted joins e with an empty set, because a union makes the engine sort the nodes and restore its context node.
func (r *rewriter) sorted(e *Expr) string {
	return "(" + r.nodes(e, false) + " | self::text()/child::text())"
}

// nodes writes a node-set. once tells that it is evaluated one time only, as it is not within a predicate.
func (r *rewriter) nodes(e *Expr, once bool) string {
	switch e.Op {
	case OpConstant:
		return r.nodes(e.Args[0], once)
	case OpCall:
		return r.call(e)
	case Union:
		return r.nodes(e.Args[0], once) + " | " + r.nodes(e.Args[1], once)
	case Filter:
		step := Step{Predicates: e.Predicates}
		if step.Positional() && !once {
			r.refuse("a position after round brackets can only begin the path")
		}
		return r.sorted(e.Args[0]) + r.predicates(e.Predicates)
	}
	var parts []string
	switch {
	case len(e.Args) > 0:
		parts = append(parts, "("+r.nodes(e.Args[0], once)+")")
	case e.Absolute:
		parts = append(parts, "/self::node()")
	default:
		parts = append(parts, "self::node()")
	}
	steps := withDescendantSteps(e.Steps)
	for i, s := range steps {
		goesDown := i+1 < len(steps) && (steps[i+1].Axis == Child || steps[i+1].Axis == Attribute)
		parts = append(parts, r.step(s, goesDown))
	}
	return strings.TrimPrefix(strings.Join(parts, "/"), "self::node()/")
}

// withDescendantSteps turns //a[b] into descendant::a[b]. For the first, the engine enters every node of the document
// into a map and starts a search of its children.
func withDescendantSteps(steps []Step) []Step {
	var joined []Step
	for i, s := range steps {
		if i > 0 && steps[i-1].IsDeep() && s.Axis == Child && !s.Positional() {
			joined = joined[:len(joined)-1]
			s.Axis = Descendant
		}
		joined = append(joined, s)
	}
	return joined
}

// step writes one step. goesDown tells that the next one goes to children or attributes.
func (r *rewriter) step(s Step, goesDown bool) string {
	axis := keyOf(axes, s.Axis)
	switch s.Axis {
	case Namespace, Following, Preceding:
		r.refuse("the %s axis cannot be used here", axis)
	case Descendant, DescendantOrSelf, Ancestor, AncestorOrSelf:
		if s.Positional() {
			r.refuse("a position on the %s axis cannot be used here", axis)
		}
	}
	// The tree has no type for processing instructions, and nothing outside the document element.
	onlyContainers := s.Axis == Self || s.Axis == Parent || s.IsDeep() && goesDown
	if s.Test.Kind == AnyNode && !onlyContainers || s.Test.Kind == CommentNode || s.Test.Kind == InstructionNode {
		r.refuse("%s() cannot be used here", keyOf(nodeTypes, s.Test.Kind))
	}
	if s.Axis == Descendant || s.Axis == DescendantOrSelf {
		// The engine loses nodes if one such step directly follows another.
		axis = "self::node()/" + axis
	}
	return axis + "::" + r.test(s.Test) + r.predicates(s.Predicates)
}

func (r *rewriter) test(t Test) string {
	switch {
	case t.Kind == AnyNode:
		return "node()"
	case t.Kind == TextNode:
		return "text()"
	case t.Prefix == "" && t.Local == "":
		return "*"
	case t.Prefix == "":
		return t.Local
	case !t.Bound:
		r.refuse("the prefix %s is not bound; leave it out, since a name without one matches in any namespace", t.Prefix)
	case t.Local == "":
		return "*[namespace-uri() = " + quote(t.URI) + "]"
	}
	r.namespaces[t.Prefix] = t.URI
	return t.Prefix + ":" + t.Local
}

func (r *rewriter) predicates(all []Predicate) string {
	var text strings.Builder
	for i, p := range all {
		if i == 0 && p.calls(FnLast) {
			// After a filter the engine counts the nodes once. Without one it counts them again for each.
			text.WriteString("[1 = 1]")
		}
		if p.Type == Number {
			text.WriteString("[position() = " + r.value(p.Expr) + "]")
		} else {
			text.WriteString("[" + r.value(p.Expr) + " = true()]")
		}
	}
	return text.String()
}

func (r *rewriter) call(e *Expr) string {
	name := functionName(e.Func)
	switch e.Func {
	case FnName:
		r.refuse("name() cannot be used here; use local-name()")
	case FnID, FnLang:
		r.refuse("%s() cannot be used here", name)
	}
	args := make([]string, len(e.Args))
	for i, arg := range e.Args {
		args[i] = r.value(arg)
	}
	return name + "(" + strings.Join(args, ", ") + ")"
}

func functionName(f Function) string {
	for name, s := range signatures {
		if s.fn == f {
			return name
		}
	}
	return ""
}

func keyOf[V comparable](names map[string]V, value V) string {
	for name, v := range names {
		if v == value {
			return name
		}
	}
	return ""
}

func quote(text string) string {
	if strings.Contains(text, "'") {
		return `"` + text + `"`
	}
	return "'" + text + "'"
}
