package xmlsplit

import (
	"bytes"
	"io"
	"regexp"

	"github.com/sftpipe/sftpipe/internal/xpath"
	"github.com/sftpipe/sftpipe/splitter/internal/xmlsplit/scan"
)

const (
	// maxXMLQueryDocument keeps xmlquery's tree to about 20 MiB, and its time to about a tenth of a second.
	maxXMLQueryDocument = 1 << 20
	// xmlquery gets this many steps. Past them it is taking quadratic time, as it does to sort many siblings or to
	// compare each record with a header.
	xmlQuerySteps        = 1_000_000
	xmlQueryStepsPerNode = 15
)

// exponent matches what xmlquery takes for a number although XPath 1.0 does not.
var exponent = regexp.MustCompile(`^-?[0-9.]+[eE][-+]?[0-9]+$`)

// selectWithXMLQuery evaluates a path with xmlquery, and maps the nodes to offsets, since xmlquery's output is not
// the file's bytes. It returns false where xmlquery cannot give the right result in bounded time and memory.
func selectWithXMLQuery(query *xpath.Query, document []byte) (selection, bool) {
	if query == nil || len(document) > maxXMLQueryDocument {
		return selection{}, false
	}
	offsets, end, ok := nodeOffsets(document)
	if !ok {
		return selection{}, false
	}
	root, err := xpath.ParseDocument(document[offsets[0]:end])
	if err != nil { // xmlquery refuses an undeclared prefix, and the names that XML's fifth edition added
		return selection{}, false
	}
	nodes, err := query.Select(root, xmlQuerySteps+xmlQueryStepsPerNode*int64(len(offsets)))
	if err != nil {
		return selection{}, false
	}
	selected := selection{active: true}
	for _, n := range nodes {
		if n.Index() == 0 {
			selected.root = true
			continue
		}
		at := location{offset: offsets[n.Index()-1], attribute: wholeToken}
		if position, ok := n.Attribute(); ok {
			at.attribute = position
		}
		selected.nodes = append(selected.nodes, at)
	}
	return selected, true
}

// nodeOffsets returns where the document element and each node within it begin, and where that element ends.
// It returns false if xmlquery would misread a value.
func nodeOffsets(document []byte) (offsets []int64, end int64, ok bool) {
	var s scan.Scanner
	s.OpenBytes(document, int64(len(document)))
	s.Leaves = true
	depth := 0
	for {
		if err := s.Next(); err != nil {
			return offsets, end, err == io.EOF
		}
		switch s.Kind {
		case scan.EndTag:
			depth--
			end = s.End
			continue
		case scan.StartTag:
			depth++
			for _, a := range s.Attrs {
				value := s.Tag[a.Value:a.ValueEnd]
				// xmlquery keeps the tabs and line ends that XML turns into spaces.
				if bytes.ContainsAny(value, "\t\r\n") || hasExponent(value) {
					return nil, 0, false
				}
			}
		case scan.Text:
			if hasExponent(s.Bytes(s.Start, s.End)) {
				return nil, 0, false
			}
		}
		if depth > 0 {
			offsets = append(offsets, s.Start)
		}
	}
}

func hasExponent(value []byte) bool {
	value = bytes.TrimSpace(value)
	mayBeNumber := len(value) > 0 && value[0] <= '9'
	return mayBeNumber && bytes.ContainsAny(value, "eE") && exponent.Match(value)
}
