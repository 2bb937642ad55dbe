package xpath

import (
	"bufio"
	"bytes"
	"fmt"
	"sync"

	"github.com/antchfx/xmlquery"
)

// Node is a node of a parsed document.
type Node struct {
	tree *xmlquery.Node
	// attribute counts from 1 in tree.Attr. It is 0 for the tree node itself.
	attribute int
}

// ParseDocument parses a document that is in UTF-8, whatever its declaration says, and returns its root.
// The tree takes about 20 times the memory of the text.
func ParseDocument(text []byte) (Node, error) { return parseTree(text, xmlquery.ParserOptions{}) }

// readers spare xmlquery the allocation of a buffer for each record.
var readers = sync.Pool{New: func() any { return bufio.NewReader(nil) }}

func parseTree(text []byte, options xmlquery.ParserOptions) (Node, error) {
	reader := readers.Get().(*bufio.Reader)
	reader.Reset(bytes.NewReader(withoutDeclaration(text)))
	root, err := xmlquery.ParseWithOptions(reader, options)
	reader.Reset(nil)
	readers.Put(reader)
	if err != nil {
		return Node{}, fmt.Errorf("it is not well-formed XML: %w", err)
	}
	normalize(root)
	return Node{tree: root}, nil
}

// ParseRecord is ParseDocument for an event, and returns its document element. As in the splitter, a prefix need
// not be declared.
func ParseRecord(text []byte) (Node, error) {
	root, err := ParseDocument(text)
	if err != nil {
		var lenientErr error
		root, lenientErr = parseTree(text, xmlquery.ParserOptions{Decoder: &xmlquery.DecoderOptions{Strict: false}})
		if lenientErr != nil {
			return Node{}, err
		}
	}
	element := root.tree.FirstChild
	for element.Type != xmlquery.ElementNode {
		element = element.NextSibling
	}
	return Node{tree: element}, nil
}

func withoutDeclaration(text []byte) []byte {
	text = bytes.TrimLeft(text, "\ufeff"+whiteSpace)
	if bytes.HasPrefix(text, []byte("<?xml ")) {
		_, text, _ = bytes.Cut(text, []byte("?>"))
	}
	return text
}

// normalize makes xmlquery's tree the one that XPath describes: without declarations, and with one node for each run
// of text and CDATA sections. It numbers the nodes in document order, in their unused field LineNumber.
func normalize(root *xmlquery.Node) {
	root.NextSibling = nil // xmlquery puts text that precedes the document element here
	number := 0
	for n := root; n != nil; n = nextInDocument(n, root) {
		n.LineNumber = number
		number++
		normalizeChildren(n)
	}
}

func normalizeChildren(parent *xmlquery.Node) {
	child := parent.FirstChild
	for child != nil {
		if isText(child) {
			joinText(child)
		}
		next := child.NextSibling
		declaration := child.Type == xmlquery.DeclarationNode || child.Type == xmlquery.NotationNode
		if declaration || isText(child) && (child.Data == "" || parent.Parent == nil) {
			xmlquery.RemoveFromTree(child)
		}
		child = next
	}
}

// joinText moves the text nodes that directly follow first into it.
func joinText(first *xmlquery.Node) {
	if !isText(first.NextSibling) {
		return
	}
	joined := []byte(first.Data)
	for isText(first.NextSibling) {
		joined = append(joined, first.NextSibling.Data...)
		xmlquery.RemoveFromTree(first.NextSibling)
	}
	first.Data = string(joined)
}

func isText(n *xmlquery.Node) bool {
	return n != nil && (n.Type == xmlquery.TextNode || n.Type == xmlquery.CharDataNode)
}

// nextInDocument returns the node after n in document order, or nil if that is not below top.
func nextInDocument(n, top *xmlquery.Node) *xmlquery.Node {
	if n.FirstChild != nil {
		return n.FirstChild
	}
	for ; n != top; n = n.Parent {
		if n.NextSibling != nil {
			return n.NextSibling
		}
	}
	return nil
}

// Index is the node's number in document order. The root is 0, and an attribute has its element's number.
func (n Node) Index() int { return n.tree.LineNumber }

// Attribute returns the position of an attribute in its start tag, from 0 and counting namespace declarations.
func (n Node) Attribute() (position int, ok bool) { return n.attribute - 1, n.attribute > 0 }

// Name is the local name of an element or attribute.
func (n Node) Name() string {
	switch {
	case n.attribute > 0:
		return n.tree.Attr[n.attribute-1].Name.Local
	case n.tree.Type == xmlquery.ElementNode:
		return n.tree.Data
	}
	return ""
}

// Text is the node's string-value.
func (n Node) Text() string {
	switch {
	case n.attribute > 0:
		return n.tree.Attr[n.attribute-1].Value
	case n.tree.ProcInst != nil:
		return n.tree.ProcInst.Inst
	case n.tree.Type != xmlquery.ElementNode && n.tree.Type != xmlquery.DocumentNode:
		return n.tree.Data
	case isText(n.tree.FirstChild) && n.tree.FirstChild == n.tree.LastChild:
		return n.tree.FirstChild.Data
	}
	var text []byte
	for below := n.tree; below != nil; below = nextInDocument(below, n.tree) {
		if isText(below) {
			text = append(text, below.Data...)
		}
	}
	return string(text)
}
