// Package eval evaluates XPath 1.0 on a compact tree over a document's own bytes.
//
// It tests the predicates of streamed paths without allocating. It also takes the whole documents that xmlquery cannot:
// large ones, and those whose path that library lacks, gets wrong, or evaluates in quadratic time.
// A prefix that the caller did not bind means what the document declares at the node tested.
// A Tree is not safe for concurrent use.
package eval

import (
	"bytes"
	"io"
	"math"

	"github.com/sftpipe/sftpipe/internal/xpath"
	"github.com/sftpipe/sftpipe/splitter/internal/xmlsplit/scan"
)

// Node names a node of a Tree. Nodes compare in document order.
//
// The upper half is an index into the tree's list. Namespace nodes are not in that list: theirs is the index of their
// element, and the lower half that of the attribute which declares them.
type Node uint64

// xmlDeclaration stands for the declaration of the prefix xml, which no document needs to make.
const xmlDeclaration = math.MaxUint32

func nodeAt(i uint32) Node         { return Node(i) << 32 }
func (n Node) index() uint32       { return uint32(n >> 32) }
func (n Node) declaration() uint32 { return uint32(n) }

const entrySize = 16

// entry is a node in entrySize bytes. Entries lie in document order, each element followed by its attributes.
type entry struct {
	parent uint32
	at     uint32 // where it begins in src
	end    uint32 // for the root and elements, the index after their last descendant; else where it ends in src
	name   uint16 // the length of its name
	kind   xpath.Kind
	cut    bool // its value was too long to hold
}

// maxBranch bounds the bytes held for the attributes of open elements, beyond those of the innermost.
const maxBranch = 16 << 20

// Tree is a whole document, or the branch of a streamed one that leads to the current node.
type Tree struct {
	src     []byte
	entries []entry
	open    uint32 // the element to which nodes are added
	idAttrs map[string]bool
	scanner scan.Scanner
	evaluation
}

// Reset empties the tree, so that a branch can be grown on it.
func (t *Tree) Reset() {
	const small = 64 << 10
	if max(cap(t.src), cap(t.entries), cap(t.stack), cap(t.text)) > small {
		*t = Tree{}
	}
	t.scanner.Release()
	t.src = t.src[:0]
	t.entries = append(t.entries[:0], entry{kind: xpath.RootNode})
	t.open = 0
	t.constants = nil
	t.stepCache = nil
}

// Load returns the tree of a well-formed document. size is the number of its nodes, and ids its ID attributes.
func Load(doc []byte, size int, ids map[string]bool) (*Tree, error) {
	t := &Tree{src: doc, entries: make([]entry, 1, size+1), idAttrs: ids}
	t.entries[0].kind = xpath.RootNode
	t.constants = map[*xpath.Expr]*constant{}
	t.stepCache = map[stepKey][]Node{}
	err := t.parse(0)
	t.entries[0].end = t.size()
	return t, err
}

func (t *Tree) size() uint32 { return uint32(len(t.entries)) }

// parse adds the nodes of src from an offset on.
func (t *Tree) parse(from int) error {
	s := &t.scanner
	s.OpenBytes(t.src[from:], math.MaxInt32)
	s.Leaves = true
	for {
		if err := s.Next(); err != nil {
			if err == io.EOF {
				return nil
			}
			return err
		}
		switch at := from + int(s.Start); s.Kind {
		case scan.StartTag:
			t.addElement(&s.Token, at)
		case scan.EndTag:
			e := &t.entries[t.open]
			e.end = t.size()
			t.open = e.parent
		default:
			t.addLeaf(&s.Token, at, from+int(s.End))
		}
	}
}

func (t *Tree) addElement(tag *scan.Token, at int) {
	i := t.size()
	t.entries = append(t.entries, entry{parent: t.open, at: uint32(at), name: uint16(len(tag.Name)), kind: xpath.ElementNode})
	for _, a := range tag.Attrs {
		e := entry{parent: i, at: uint32(at + a.Name), end: uint32(at + a.ValueEnd), name: uint16(a.NameEnd - a.Name), kind: xpath.AttributeNode, cut: a.Cut}
		if _, ok := scan.Declares(tag.Tag[a.Name:a.NameEnd]); ok {
			e.kind = xpath.NamespaceNode
		}
		t.entries = append(t.entries, e)
	}
	t.open = i
}

func (t *Tree) addLeaf(token *scan.Token, at, end int) {
	e := entry{parent: t.open, at: uint32(at), end: uint32(end), kind: KindOf(token.Kind)}
	if e.kind == xpath.InstructionNode {
		e.name = uint16(len(token.Name))
	}
	t.entries = append(t.entries, e)
}

// KindOf returns the kind of node that a token begins.
func KindOf(kind scan.Kind) xpath.Kind {
	return [...]xpath.Kind{scan.StartTag: xpath.ElementNode, scan.Text: xpath.TextNode, scan.Comment: xpath.CommentNode, scan.Instruction: xpath.InstructionNode}[kind]
}

// Push adds an element to the branch, with its attributes but no content.
func (t *Tree) Push(tag *scan.Token) Node {
	if len(t.src) > maxBranch && t.open != 0 {
		t.dropLongAttributes()
	}
	t.addElement(tag, len(t.src))
	t.src = append(t.src, tag.Tag...)
	return nodeAt(t.open)
}

// Held returns the number of bytes in the tree.
func (t *Tree) Held() int64 { return int64(len(t.src)) + entrySize*int64(len(t.entries)) }

// dropLongAttributes gives up the long attribute values of the innermost element.
func (t *Tree) dropLongAttributes() {
	e := t.entries[t.open]
	end := e.at + 1 + uint32(e.name)
	for i := t.open + 1; i < t.size(); i++ {
		a := &t.entries[i]
		size := a.end - a.at
		if a.kind == xpath.AttributeNode && size > uint32(a.name)+scan.HeadSize {
			size = uint32(a.name)
			a.cut = true
		}
		copy(t.src[end:], t.src[a.at:a.at+size])
		a.at = end
		end += size
		a.end = end
	}
	t.src = t.src[:end]
}

// PushLeaf adds text, a comment or an instruction to the branch. raw is nil for one that is too long to hold.
func (t *Tree) PushLeaf(token *scan.Token, raw []byte) Node {
	at := len(t.src)
	t.src = append(t.src, raw...)
	if raw == nil && token.Kind == scan.Instruction {
		t.src = append(append(t.src, "<?"...), token.Name...)
	}
	t.addLeaf(token, at, len(t.src))
	t.entries[t.size()-1].cut = raw == nil
	return nodeAt(t.size() - 1)
}

// Fill gives the innermost element of the branch its content. raw is the whole element.
func (t *Tree) Fill(raw []byte) (Node, error) {
	n := nodeAt(t.open)
	t.Pop(n)
	at := len(t.src)
	t.src = append(t.src, raw...)
	return n, t.parse(at)
}

// Pop takes n off the branch, with all that is in it.
func (t *Tree) Pop(n Node) {
	e := t.entries[n.index()]
	t.src = t.src[:e.at]
	t.entries = t.entries[:n.index()]
	t.open = e.parent
}

// Attr returns the attribute of element n that comes at place i in its tag.
func (t *Tree) Attr(n Node, i int) Node { return nodeAt(n.index() + 1 + uint32(i)) }

// Kind returns the kind of n.
func (t *Tree) Kind(n Node) xpath.Kind {
	if n.declaration() != 0 {
		return xpath.NamespaceNode
	}
	return t.entries[n.index()].kind
}

// Locate returns the offset of the token that holds n and, for an attribute, its place in that tag.
func (t *Tree) Locate(n Node) (offset int64, attr int) {
	e := t.entries[n.index()]
	if e.kind == xpath.AttributeNode {
		return int64(t.entries[e.parent].at), int(n.index() - e.parent - 1)
	}
	return int64(e.at), 0
}

// after returns the index that follows entry i and all that is in it.
func (t *Tree) after(i uint32) uint32 {
	if e := &t.entries[i]; e.kind <= xpath.ElementNode {
		if e.end == 0 { // still open
			return t.size()
		}
		return e.end
	}
	return i + 1
}

// Name returns the name of a node, with its prefix.
func (t *Tree) Name(n Node) []byte { return t.name(n) }

// name returns the name of n as written.
func (t *Tree) name(n Node) []byte {
	switch d := n.declaration(); d {
	case 0:
		return t.entryName(&t.entries[n.index()])
	case xmlDeclaration:
		return xmlPrefix
	default:
		prefix, _ := scan.Declares(t.entryName(&t.entries[d]))
		return prefix
	}
}

func (t *Tree) entryName(e *entry) []byte {
	at := e.at
	switch e.kind {
	case xpath.ElementNode:
		at += uint32(len("<"))
	case xpath.InstructionNode:
		at += uint32(len("<?"))
	}
	return t.src[at : at+uint32(e.name)]
}

// value returns the string-value of n, which may lie in t.text.
func (t *Tree) value(n Node) []byte {
	i := n.index()
	switch d := n.declaration(); d {
	case 0:
	case xmlDeclaration:
		return xmlURI
	default:
		i = d
	}
	if t.entries[i].kind > xpath.ElementNode {
		return t.leafValue(&t.entries[i])
	}
	end := t.after(i)
	if end == i+2 && t.entries[i+1].kind == xpath.TextNode {
		return t.leafValue(&t.entries[i+1])
	}
	from := len(t.text)
	t.work += int64(end - i)
	for _, e := range t.entries[i+1 : end] {
		if e.kind == xpath.TextNode {
			t.text = scan.AppendValue(t.text, scan.Text, t.src[e.at:e.end])
		}
	}
	t.work += int64(len(t.text)-from) / bytesPerVisit
	return t.text[from:]
}

func (t *Tree) leafValue(e *entry) []byte {
	if e.cut {
		t.err = ErrNotHeld
		return nil
	}
	raw, from := t.src[e.at:e.end], len(t.text)
	t.work += int64(len(raw)) / bytesPerVisit
	switch e.kind {
	case xpath.CommentNode:
		t.text = scan.AppendValue(t.text, scan.Comment, raw)
	case xpath.InstructionNode:
		t.text = scan.AppendValue(t.text, scan.Instruction, raw)
	case xpath.TextNode:
		if scan.IsPlain(raw) {
			return raw
		}
		t.text = scan.AppendValue(t.text, scan.Text, raw)
	default:
		raw = raw[e.name:]
		raw = raw[bytes.IndexAny(raw, `"'`)+1:]
		if scan.IsPlain(raw) {
			return raw
		}
		t.text = scan.AppendAttr(t.text, raw)
	}
	return t.text[from:]
}
