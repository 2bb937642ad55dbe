package eval

import (
	"bytes"

	"github.com/sftpipe/sftpipe/internal/xpath"
	"github.com/sftpipe/sftpipe/splitter/internal/xmlsplit/scan"
)

var xmlPrefix, xmlURI = []byte("xml"), []byte(xpath.XMLNamespace)

// Allows reports whether a node of this kind and name passes the test, its namespace apart.
func Allows(test *xpath.Test, kind xpath.Kind, name []byte) bool {
	switch {
	case test.Kind != kind:
		return test.Kind == xpath.AnyNode
	case test.Local == "":
		return true
	case kind == xpath.InstructionNode:
		return string(name) == test.Local
	}
	return scan.HasLocal(name, test.Local)
}

// Passes reports whether n passes the test.
func (t *Tree) Passes(n Node, test *xpath.Test) bool {
	kind := t.Kind(n)
	if test.Kind != kind {
		return test.Kind == xpath.AnyNode
	}
	name := t.name(n)
	if !Allows(test, kind, name) {
		return false
	}
	if test.Prefix == "" {
		return true
	}
	if prefix, _ := scan.SplitName(name); !test.Bound && string(prefix) == test.Prefix {
		return true
	}
	mark := len(t.text)
	uri := t.uri(n)
	same := string(uri) == test.URI
	if !test.Bound {
		same = len(uri) > 0 && bytes.Equal(uri, t.lookup(n.index(), []byte(test.Prefix)))
	}
	t.text = t.text[:mark]
	return same
}

// uri returns the namespace of n. A prefix that is not declared gives none.
func (t *Tree) uri(n Node) []byte {
	prefix, _ := scan.SplitName(t.name(n))
	if kind := t.Kind(n); kind == xpath.ElementNode || kind == xpath.AttributeNode && len(prefix) > 0 {
		return t.lookup(n.index(), prefix)
	}
	return nil
}

// lookup returns what prefix is bound to at entry i.
func (t *Tree) lookup(i uint32, prefix []byte) []byte {
	if bytes.Equal(prefix, xmlPrefix) {
		return xmlURI
	}
	if d := t.declaration(i, prefix); d != 0 {
		return t.leafValue(&t.entries[d])
	}
	return nil
}

// declaration returns the entry that binds prefix at entry i, or 0.
func (t *Tree) declaration(i uint32, prefix []byte) uint32 {
	for ; i != 0; i = t.entries[i].parent {
		for a := i + 1; t.isAttr(a, i); a++ {
			t.work++
			if e := &t.entries[a]; e.kind == xpath.NamespaceNode {
				if p, _ := scan.Declares(t.entryName(e)); bytes.Equal(p, prefix) {
					return a
				}
			}
		}
	}
	return 0
}

// isAttr reports whether entry a is an attribute or declaration of entry i.
func (t *Tree) isAttr(a, i uint32) bool {
	return a < t.size() && t.entries[a].kind >= xpath.AttributeNode && t.entries[a].parent == i
}

// namespaces visits the namespace nodes of element i, the outermost declarations first.
func (t *Tree) namespaces(i, at uint32, w *walk) bool {
	if at == 0 {
		return true
	}
	if !t.namespaces(i, t.entries[at].parent, w) {
		return false
	}
	for a := at + 1; t.isAttr(a, at); a++ {
		if t.entries[a].kind != xpath.NamespaceNode {
			continue
		}
		n := nodeAt(i) | Node(a)
		prefix := t.name(n)
		if t.declaration(i, prefix) == a && len(t.value(n)) > 0 && !bytes.Equal(prefix, xmlPrefix) && !t.visit(n, w) {
			return false
		}
	}
	return true
}

// lang reports whether the language of n is want or a variety of it.
func (t *Tree) lang(n Node, want []byte) bool {
	for i := n.index(); i != 0; i = t.entries[i].parent {
		for a := i + 1; t.isAttr(a, i); a++ {
			if string(t.name(nodeAt(a))) == "xml:lang" {
				got := t.value(nodeAt(a))
				return len(got) >= len(want) && bytes.EqualFold(got[:len(want)], want) && (len(got) == len(want) || got[len(want)] == '-')
			}
		}
	}
	return false
}

// pushIDs pushes the elements that have one of the IDs in list.
func (t *Tree) pushIDs(list []byte) {
	if t.ids == nil {
		t.ids = map[string]Node{}
		for i := t.size() - 1; i > 0; i-- { // backwards, so that the first of two with one ID stays
			e := &t.entries[i]
			if e.kind != xpath.AttributeNode {
				continue
			}
			owner := nodeAt(e.parent)
			name := t.entryName(e)
			if string(name) == "xml:id" || t.idAttrs[string(t.name(owner))+" "+string(name)] {
				t.ids[string(trimSpace(t.leafValue(e)))] = owner
			}
		}
	}
	for id := range bytes.FieldsFuncSeq(list, isSpaceRune) {
		if n, ok := t.ids[string(id)]; ok {
			t.stack = append(t.stack, n)
		}
	}
}
