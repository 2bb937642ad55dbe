// Package xmlsplit splits an XML document into the records that an XPath 1.0 expression selects.
//
// A path that goes down the document and tests only the record itself, or the attributes of its ancestors, is matched
// as the document passes. Any other is evaluated in memory, by xmlquery where that can, and the nodes that it selects are
// then picked from the same pass over the tokens, so both ways write records, lines and context with the same code.
// Records come in the order in which they begin. Every element record is a well-formed document.
package xmlsplit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sftpipe/sftpipe/internal/xpath"
)

// Path is a compiled path with its context paths. It is safe for concurrent use.
type Path struct {
	expr          *xpath.Expr
	notStreamable error // why expr cannot be streamed, if it cannot
	// query is expr for xmlquery, if it cannot be streamed and xmlquery supports it.
	query   *xpath.Query
	context []string
	// unscopedContext is set by WithUnscopedContext.
	unscopedContext bool

	routes       []*route // of expr if it is streamed, and of the context paths
	counters     int      // how many predicates of theirs count nodes
	branch       bool     // they need the open elements as a tree
	leaves       bool     // they look at text, comments or instructions
	attrs        bool     // they select attributes
	testsContent bool     // they test the content of elements
}

// Compile compiles path, which is "/" if empty, and the context paths, which must be streamable. namespaces binds
// prefixes to URIs.
func Compile(path string, context []string, namespaces map[string]string) (*Path, error) {
	for _, prefix := range slices.Sorted(maps.Keys(namespaces)) {
		if !xpath.IsPrefix(prefix) {
			return nil, fmt.Errorf("namespaces: %q is not a prefix; a name without a prefix matches in any namespace", prefix)
		}
	}
	if strings.TrimSpace(path) == "" {
		path = "/"
	}
	expr, err := parse(path, namespaces)
	if err != nil {
		return nil, fmt.Errorf("xPath %q: %w", path, err)
	}
	p := &Path{expr: expr, context: slices.Clone(context)}
	p.notStreamable = p.add(expr, noContext)
	if p.notStreamable != nil {
		p.query, _ = xpath.NewQuery(expr) // the evaluator takes what xmlquery does not support
	}
	for i, source := range context {
		expr, err := parse(source, namespaces)
		if err != nil {
			return nil, fmt.Errorf("context %q: %w", source, err)
		}
		if err := p.add(expr, i); err != nil {
			return nil, fmt.Errorf("context %q cannot be streamed, as %w; %s", source, err, advice(expr))
		}
	}
	return p, nil
}

func parse(source string, namespaces map[string]string) (*xpath.Expr, error) {
	expr, err := xpath.Parse(source, namespaces)
	if err == nil && expr.Type != xpath.NodeSet {
		return nil, fmt.Errorf("it gives %s, and must select elements, attributes or text; a test belongs in square brackets, as in //order[qty > 0]", expr.Type)
	}
	return expr, err
}

// add adds the routes of expr, or says why it has none.
func (p *Path) add(expr *xpath.Expr, context int) error {
	routes, err := plan(expr)
	if err != nil {
		return err
	}
	for _, r := range routes {
		r.context = context
		p.branch = p.branch || context != noContext
		for i := range r.steps {
			s := &r.steps[i]
			p.branch = p.branch || len(s.checks) > 0 || s.test.Prefix != ""
			p.attrs = p.attrs || s.attr
			p.leaves = p.leaves || !s.attr && s.test.Kind != xpath.ElementNode
			p.testsContent = p.testsContent || s.early < len(s.checks)
			for j := range s.checks {
				if c := &s.checks[j]; c.Positional {
					c.counter = p.counters
					p.counters++
				}
			}
		}
	}
	p.routes = append(p.routes, routes...)
	return nil
}
