// Package yamltree reads a YAML document as a tree of texts with their lines.
//
// No value is interpreted, so 007 and 0640 stay as they were typed. Aliases and merge keys are resolved. No error
// quotes the document, which may hold passwords.
package yamltree

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/sftpipe/sftpipe/internal/charset"
)

const (
	maxBytes = 1 << 20
	maxNodes = 200_000 // with aliases expanded
	maxDepth = 100
)

// Kind says what a Node is.
type Kind int

// The kinds of node.
const (
	Null Kind = iota
	Scalar
	List
	Map
)

// Node is one value. An alias gets a copy, so that a caller may change the tree.
type Node struct {
	Kind Kind
	// Key is the node's name in its map.
	Key string
	// Text is a Scalar's value, or the way in which a Null was written.
	Text string
	// Quoted tells that a Scalar was in quotes, and so is meant as text even if it looks like a number.
	Quoted bool
	// Children are the items of a List or the entries of a Map, in order. A key may occur twice.
	Children []*Node
	// Line is that of the key, if there is one.
	Line int
}

// Error is a fault in the document.
type Error struct {
	Line   int
	Reason string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Reason) }

// quotation is where the parser's messages cite the document. Its own single punctuation marks stay.
var quotation = regexp.MustCompile(`(?s)(\s"|\s'[^[:punct:]]|\s'[^']{2}|: ).*`)

// Read returns the documents in r that are not empty. A fault in them is an *Error.
func Read(r io.Reader) (documents []*Node, err error) {
	text, err := io.ReadAll(io.LimitReader(charset.NewReader(r, charset.Charset{}), maxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxBytes {
		return nil, &Error{1, "a configuration cannot be larger than 1MiB"}
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	for i, line := range bytes.Split(text, []byte("\n")) {
		if !utf8.Valid(line) {
			return nil, &Error{i + 1, "this is not UTF-8; save the file in that charset"}
		}
	}
	file, err := parse(string(text))
	if err != nil {
		return nil, err
	}
	b := builder{anchors: map[string]*Node{}}
	for _, document := range file.Docs {
		if _, directive := document.Body.(*ast.DirectiveNode); document.Body == nil || directive {
			continue
		}
		root, err := b.build(document.Body)
		if err != nil {
			return nil, err
		}
		if root.Kind != Null {
			documents = append(documents, root)
		}
	}
	return documents, nil
}

func parse(text string) (*ast.File, error) {
	tokens, depth := lexer.Tokenize(text), 0
	for _, t := range tokens { // the parser's time and memory grow with the square of the depth
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			depth++
		case token.SequenceEndType, token.MappingEndType:
			depth--
		}
		if depth > maxDepth || (t.Type == token.SequenceEntryType || t.Type == token.MappingKeyType) && t.Position.Column > 10*maxDepth {
			return nil, &Error{t.Position.Line, fmt.Sprintf("nested more than %d deep", maxDepth)}
		}
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err == nil {
		return file, nil
	}
	fault := &Error{Line: 1, Reason: "not valid YAML"}
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		fault.Line = syntax.GetToken().Position.Line
		if strings.Contains(syntax.GetMessage(), "\t") || isIndentedWithTab(text, fault.Line) {
			fault.Reason += ": this line has a tab; indent with spaces"
			return nil, fault
		}
		fault.Reason += " (" + quotation.ReplaceAllString(syntax.GetMessage(), "") + "); check the indentation, and put a value with punctuation in 'single quotes'"
	}
	return nil, fault
}

func isIndentedWithTab(text string, line int) bool {
	lines := strings.Split(text, "\n")
	return line >= 1 && line <= len(lines) && strings.HasPrefix(strings.TrimLeft(lines[line-1], " "), "\t")
}

type builder struct {
	anchors map[string]*Node
	nodes   int
}

func (b *builder) build(from ast.Node) (*Node, error) {
	if from == nil || from.GetToken() == nil {
		return &Node{}, nil
	}
	n := &Node{Kind: Scalar, Line: from.GetToken().Position.Line, Text: from.GetToken().Value}
	switch from := from.(type) {
	case *ast.NullNode:
		n.Kind = Null
		if from.Token.Type == token.ImplicitNullType {
			n.Text = ""
		}
	case *ast.StringNode:
		n.Text = from.Value
		n.Quoted = from.Token.Type == token.SingleQuoteType || from.Token.Type == token.DoubleQuoteType
	case *ast.LiteralNode:
		// A | or > with no lines below it is meant as itself, as in "paramDelimiter: |".
		if from.Value != nil && strings.TrimSpace(from.Value.Value) != "" {
			n.Text = from.Value.Value
		}
	case *ast.MappingKeyNode:
		return b.build(from.Value)
	case *ast.TagNode:
		if n.Text != "!!str" {
			return nil, &Error{n.Line, "a value that starts with ! needs quotes"}
		}
		return b.build(from.Value)
	case *ast.AnchorNode:
		value, err := b.build(from.Value)
		if err == nil && value.Kind == Null {
			err = &Error{n.Line, "a value that starts with & needs quotes"}
		}
		b.anchors[from.Name.GetToken().Value] = value
		return value, err
	case *ast.AliasNode:
		target := b.anchors[from.Value.GetToken().Value]
		if target == nil {
			return nil, &Error{n.Line, "this alias has no anchor; a value that starts with * needs quotes"}
		}
		if clone := b.clone(target); b.nodes <= maxNodes {
			return clone, nil
		}
		return nil, &Error{n.Line, fmt.Sprintf("aliases expand to more than %d values", maxNodes)}
	case *ast.SequenceNode:
		n.Kind, n.Text = List, ""
		for _, item := range from.Values {
			child, err := b.build(item)
			if err != nil {
				return nil, err
			}
			n.Children = append(n.Children, child)
		}
	case *ast.MappingNode:
		return b.buildMap(n.Line, from.Values)
	case *ast.MappingValueNode:
		return b.buildMap(n.Line, []*ast.MappingValueNode{from})
	}
	return n, nil
}

func (b *builder) buildMap(line int, entries []*ast.MappingValueNode) (*Node, error) {
	n := &Node{Kind: Map, Line: line}
	var merged []*Node
	for _, entry := range entries {
		key, err := b.build(entry.Key)
		if err != nil {
			return nil, err
		}
		value, err := b.build(entry.Value)
		if err != nil {
			return nil, err
		}
		value.Key, value.Line = key.Text, key.Line
		switch {
		case !entry.Key.IsMergeKey():
			n.Children = append(n.Children, value)
		case value.Kind == List:
			merged = append(merged, value.Children...)
		default:
			merged = append(merged, value)
		}
	}
	for _, other := range merged {
		if other.Kind != Map {
			return nil, &Error{other.Line, "<< merges maps only"}
		}
		for _, entry := range other.Children {
			if n.Get(entry.Key) == nil {
				n.Children = append(n.Children, entry)
			}
		}
	}
	return n, nil
}

func (b *builder) clone(n *Node) *Node {
	clone := *n
	if b.nodes++; b.nodes <= maxNodes {
		clone.Children = slices.Clone(n.Children)
		for i, child := range n.Children {
			clone.Children[i] = b.clone(child)
		}
	}
	return &clone
}

// Get returns a map's first entry with this key, or nil. n may be nil.
func (n *Node) Get(key string) *Node {
	if n == nil || n.Kind != Map {
		return nil
	}
	if i := slices.IndexFunc(n.Children, func(c *Node) bool { return c.Key == key }); i >= 0 {
		return n.Children[i]
	}
	return nil
}
