package xmlsplit

import (
	"bytes"
	"fmt"
	"io"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
	"github.com/sftpipe/sftpipe/splitter/internal/xmlsplit/scan"
	"github.com/sftpipe/sftpipe/splitter/internal/xmlsplit/xpath"
)

// chosen is what a path that cannot be streamed selected, and the pass has yet to reach.
type chosen struct {
	tree  *xpath.Tree
	nodes []xpath.Node
	root  bool
}

// load reads the whole document, evaluates the path on it, and sets the scanner back to its start.
func (p *pass) load() error {
	s := &p.scanner
	limit := min(p.limits.Document, mostHeld)
	tooLarge := &record.Fault{}
	// The window keeps sliding, as one that grew would be copied each time; the pieces are joined once.
	var pieces [][]byte
	var held int64
	s.Leaves, s.Keep = true, func(reached int64) (int64, error) {
		if reached > limit {
			return 0, tooLarge
		}
		pieces, held = append(pieces, bytes.Clone(s.Bytes(held, reached))), reached
		return reached, nil
	}
	var size int
	var err error
	for err = s.Next(); err == nil && s.End <= limit; err = s.Next() {
		if s.Kind == scan.StartTag {
			size += len(s.Attrs)
		}
		if s.Kind != scan.EndTag {
			size++
		}
	}
	if s.Offset() > limit {
		tooLarge.Reason = fmt.Sprintf("the document is larger than %d bytes, the limit set by maxDocumentSize for an xPath that cannot be streamed. "+
			"This one cannot, as %v; %s", limit, p.path.obstacle, advice(p.path.expr))
		return tooLarge
	}
	if err != io.EOF || !s.Rooted() {
		return err
	}
	doc := bytes.Join(append(pieces, s.Bytes(held, s.Offset())), nil)
	pieces = nil
	tree, err := xpath.Load(doc, size, s.IDs)
	if err != nil {
		return err
	}
	nodes, err := tree.Select(p.path.expr)
	if err != nil {
		return &record.Fault{Reason: fmt.Sprintf("xPath cannot be evaluated: %v; %s", err, advice(p.path.expr))}
	}
	p.chosen = chosen{tree: tree, nodes: nodes}
	if len(nodes) > 0 && tree.Kind(nodes[0]) == xpath.RootNode {
		p.chosen.nodes, p.chosen.root = nodes[1:], true
	}
	s.OpenBytes(doc, p.hold)
	s.Leaves = true
	return nil
}

// take reports whether the next chosen node is the one described, and if so moves past it.
func (c *chosen) take(kind xpath.Kind, offset int64, attr int) bool {
	if len(c.nodes) == 0 || c.tree.Kind(c.nodes[0]) != kind {
		return false
	}
	if o, a := c.tree.Locate(c.nodes[0]); o != offset || a != attr {
		return false
	}
	c.nodes = c.nodes[1:]
	return true
}

// element reports whether the element at an offset is chosen. The root stands for the first.
func (c *chosen) element(offset int64) bool {
	ok := c.take(xpath.ElementNode, offset, 0) || c.root
	c.root = false
	return ok
}

// chosenNamespaces adds the chosen namespace nodes of the element that has just started.
func (p *pass) chosenNamespaces() error {
	c := &p.chosen
	for nodes := c.nodes; c.take(xpath.NamespaceNode, p.scanner.Start, 0); nodes = c.nodes {
		uri, err := c.tree.Value(nodes[0])
		if err != nil {
			return err
		}
		p.add(match{end: int64(len(uri)), saved: &saved{bytes: bytes.Clone(uri)}, kind: xpath.NamespaceNode, state: whole}, nil)
	}
	return nil
}
