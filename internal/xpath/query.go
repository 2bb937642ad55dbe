package xpath

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	engine "github.com/antchfx/xpath"
)

// MaxSteps is how many moves between nodes one evaluation may make, besides an allowance for each node of a file.
const MaxSteps = 300_000_000

// ErrStepLimit means that an evaluation was given up, such as one that compares each node with every other.
var ErrStepLimit = errors.New("it takes more than the limit of 300 million steps, plus 50 for each node")

// Query is an expression that xmlquery evaluates. It is safe for concurrent use.
type Query struct {
	compiled *engine.Expr
	result   Type
	inOrder  bool // the engine gives the nodes in document order
	// terms is set if the whole expression is a sum, and selects what is added.
	terms *Query
}

// Compile parses an expression and makes a Query of it.
func Compile(source string, namespaces map[string]string) (*Query, error) {
	e, err := Parse(source, namespaces)
	if err != nil {
		return nil, err
	}
	return NewQuery(e)
}

// NewQuery fails for the parts of XPath that xmlquery lacks or gets wrong, and names the part.
func NewQuery(e *Expr) (*Query, error) {
	r := rewriter{namespaces: map[string]string{}}
	source := r.top(e)
	if r.err != nil {
		return nil, r.err
	}
	compiled, err := engine.CompileWithNS(source, r.namespaces)
	if err != nil {
		return nil, err
	}
	q := &Query{compiled: compiled, result: e.Type, inOrder: isSimple(e)}
	if e.Op == OpCall && e.Func == FnSum {
		q.terms, err = NewQuery(e.Args[0])
	}
	return q, err
}

// Type is the type of the query's value.
func (q *Query) Type() Type { return q.result }

// Select returns the nodes that the query selects from a node, in document order.
func (q *Query) Select(from Node, maxSteps int64) (nodes []Node, err error) {
	defer recoverError(&err)
	found := q.compiled.Select(&navigator{Node: from, stepsLeft: &maxSteps})
	for found.MoveNext() {
		nodes = append(nodes, found.Current().(*navigator).Node)
	}
	slices.SortFunc(nodes, func(a, b Node) int {
		return cmp.Or(cmp.Compare(a.Index(), b.Index()), cmp.Compare(a.attribute, b.attribute))
	})
	return slices.Compact(nodes), nil
}

// Text returns the query's value as string() would. found is false if it selects no node.
func (q *Query) Text(from Node) (text string, found bool, err error) {
	defer recoverError(&err)
	steps := int64(MaxSteps)
	start := &navigator{Node: from, stepsLeft: &steps}
	switch {
	case q.terms != nil:
		nodes, err := q.terms.Select(from, MaxSteps)
		return exactSum(nodes), err == nil, err
	case q.result != NodeSet:
		text, found = q.compiled.Evaluate(start).(string)
		return text, found, nil
	case q.inOrder:
		nodes := q.compiled.Select(start)
		if !nodes.MoveNext() {
			return "", false, nil
		}
		return nodes.Current().(*navigator).Text(), true, nil
	}
	nodes, err := q.Select(from, MaxSteps)
	if len(nodes) == 0 {
		return "", false, err
	}
	return nodes[0].Text(), true, err
}

// recoverError turns a panic into an error. The engine has no other way to fail.
func recoverError(err *error) {
	switch cause := recover().(type) {
	case nil:
	case error:
		*err = cause
	default:
		*err = fmt.Errorf("%v", cause)
	}
}
