package xmlsplit

import (
	"bytes"
	"fmt"
	"io"

	"github.com/sftpipe/sftpipe/internal/xpath"
	"github.com/sftpipe/sftpipe/splitter/internal/record"
	"github.com/sftpipe/sftpipe/splitter/internal/xmlsplit/eval"
	"github.com/sftpipe/sftpipe/splitter/internal/xmlsplit/scan"
)

// selection is what a path that cannot be streamed has selected, and the second pass has not reached yet.
type selection struct {
	active bool // the path was evaluated in memory
	root   bool // the root was selected, which stands for the document element
	nodes  []location
}

// location identifies a selected node by the token that holds it.
type location struct {
	offset    int64
	attribute int // the position in the start tag, or wholeToken or namespaceNode
	uri       []byte
}

const (
	wholeToken    = -1
	namespaceNode = -2
)

// selectInMemory reads the whole document, evaluates the path on it, and sets the scanner back to its start.
func (p *pass) selectInMemory() error {
	document, nodes, err := p.readDocument()
	if err != nil {
		return err
	}
	var ok bool
	p.selection, ok = selectWithXMLQuery(p.path.query, document)
	if !ok {
		p.selection, err = p.selectWithEvaluator(document, nodes)
		if err != nil {
			return err
		}
	}
	p.scanner.OpenBytes(document, p.maxHeld)
	p.scanner.Leaves = true
	return nil
}

// readDocument returns the document in UTF-8 with its entities expanded, and the number of its nodes.
// For a blank file it returns io.EOF.
func (p *pass) readDocument() (document []byte, nodes int, err error) {
	s := &p.scanner
	limit := min(p.limits.Document, maxHeldEver)
	tooLarge := &record.Fault{Reason: fmt.Sprintf(
		"the document is larger than %d bytes, the limit set by maxDocumentSize for an xPath that cannot be streamed. This one cannot, as %v; %s",
		limit, p.path.notStreamable, advice(p.path.expr))}
	// The pieces are joined once at the end. A window that grew would be copied each time.
	var pieces [][]byte
	var copied int64
	s.Leaves = true
	s.Keep = func(reached int64) (int64, error) {
		if reached > limit {
			return 0, tooLarge
		}
		pieces = append(pieces, bytes.Clone(s.Bytes(copied, reached)))
		copied = reached
		return reached, nil
	}
	for err = s.Next(); err == nil && s.End <= limit; err = s.Next() {
		if s.Kind == scan.StartTag {
			nodes += len(s.Attrs)
		}
		if s.Kind != scan.EndTag {
			nodes++
		}
	}
	if s.Offset() > limit {
		return nil, 0, tooLarge
	}
	if err != io.EOF || !s.Rooted() {
		return nil, 0, err
	}
	pieces = append(pieces, s.Bytes(copied, s.Offset()))
	document = bytes.Join(pieces, nil)
	clear(pieces)
	return document, nodes, nil
}

func (p *pass) selectWithEvaluator(document []byte, size int) (selection, error) {
	tree, err := eval.Load(document, size, p.scanner.IDs)
	if err != nil {
		return selection{}, err
	}
	nodes, err := tree.Select(p.path.expr)
	if err != nil {
		return selection{}, &record.Fault{Reason: fmt.Sprintf("xPath cannot be evaluated: %v; %s", err, advice(p.path.expr))}
	}
	selected := selection{active: true}
	for _, n := range nodes {
		offset, attribute := tree.Locate(n)
		at := location{offset: offset, attribute: wholeToken}
		switch tree.Kind(n) {
		case xpath.RootNode:
			selected.root = true
			continue
		case xpath.AttributeNode:
			at.attribute = attribute
		case xpath.NamespaceNode:
			uri, err := tree.Value(n)
			if err != nil {
				return selection{}, err
			}
			at.attribute = namespaceNode
			at.uri = bytes.Clone(uri)
		}
		selected.nodes = append(selected.nodes, at)
	}
	return selected, nil
}

// take reports whether the next selected node is this one, and if so moves past it.
func (s *selection) take(offset int64, attribute int) bool {
	if len(s.nodes) == 0 || s.nodes[0].offset != offset || s.nodes[0].attribute != attribute {
		return false
	}
	s.nodes = s.nodes[1:]
	return true
}

// takeElement reports whether the element at an offset is selected.
func (s *selection) takeElement(offset int64) bool {
	selected := s.take(offset, wholeToken) || s.root
	s.root = false
	return selected
}

// addSelectedNamespaces adds the selected namespace nodes of the element that has just started.
func (p *pass) addSelectedNamespaces() {
	for len(p.selection.nodes) > 0 {
		uri := p.selection.nodes[0].uri
		if !p.selection.take(p.scanner.Start, namespaceNode) {
			return
		}
		p.add(match{end: int64(len(uri)), saved: &saved{bytes: uri}, kind: xpath.NamespaceNode, state: complete}, nil)
	}
}
