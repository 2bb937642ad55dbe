package xpath

import (
	"github.com/antchfx/xmlquery"
	engine "github.com/antchfx/xpath"
)

// bytesPerStep is how much of a value can be read for the cost of one move.
const bytesPerStep = 16

// navigator is how xmlquery's engine moves through a tree. Unlike xmlquery's own, it hides prefixes, so that a name
// without one matches in any namespace. It also visits text that is only white space, and counts steps.
type navigator struct {
	Node
	stepsLeft *int64
}

// spend stops the engine with a panic, the only way that it offers. Query.Select and Query.Text recover.
func (n *navigator) spend(steps int) {
	*n.stepsLeft -= int64(steps)
	if *n.stepsLeft < 0 {
		panic(ErrStepLimit)
	}
}

func (n *navigator) NodeType() engine.NodeType {
	switch {
	case n.attribute > 0:
		return engine.AttributeNode
	case n.tree.Type == xmlquery.ElementNode:
		return engine.ElementNode
	case n.tree.Type == xmlquery.DocumentNode:
		return engine.RootNode
	case isText(n.tree):
		return engine.TextNode
	}
	return engine.CommentNode // or a processing instruction, for which the engine has no type
}

func (n *navigator) LocalName() string { return n.Name() }

func (n *navigator) Prefix() string { return "" }

func (n *navigator) NamespaceURL() string {
	if n.attribute > 0 {
		return n.tree.Attr[n.attribute-1].NamespaceURI
	}
	return n.tree.NamespaceURI
}

func (n *navigator) Value() string {
	text := n.Text()
	n.spend(len(text) / bytesPerStep)
	if n.attribute == 0 && n.tree.LastChild != nil {
		n.spend(n.tree.LastChild.LineNumber - n.Index())
	}
	return text
}

func (n *navigator) Identity() uint64 { return uint64(n.Index())<<32 | uint64(n.attribute) }

func (n *navigator) Copy() engine.NodeNavigator {
	clone := *n
	return &clone
}

func (n *navigator) MoveTo(other engine.NodeNavigator) bool {
	n.Node = other.(*navigator).Node
	return true
}

func (n *navigator) MoveToRoot() {
	for n.MoveToParent() {
		continue
	}
}

func (n *navigator) MoveToParent() bool {
	if n.attribute > 0 {
		n.attribute = 0
		return true
	}
	return n.move(n.tree.Parent)
}

func (n *navigator) MoveToNextAttribute() bool {
	if n.tree.Type != xmlquery.ElementNode {
		return false
	}
	for i := n.attribute; i < len(n.tree.Attr); i++ {
		n.spend(1)
		name := n.tree.Attr[i].Name
		if name.Space != "xmlns" && (name.Space != "" || name.Local != "xmlns") {
			n.attribute = i + 1
			return true
		}
	}
	return false
}

func (n *navigator) MoveToChild() bool { return n.move(n.tree.FirstChild) }

func (n *navigator) MoveToNext() bool { return n.move(n.tree.NextSibling) }

func (n *navigator) MoveToPrevious() bool { return n.move(n.tree.PrevSibling) }

func (n *navigator) MoveToFirst() bool {
	return n.tree.PrevSibling != nil && n.move(n.tree.Parent.FirstChild)
}

// move goes to a neighbour in the tree. An attribute has none.
func (n *navigator) move(to *xmlquery.Node) bool {
	n.spend(1)
	if to == nil || n.attribute > 0 {
		return false
	}
	n.tree = to
	return true
}
