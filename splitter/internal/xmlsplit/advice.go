package xmlsplit

import (
	"strings"

	"github.com/sftpipe/sftpipe/internal/xpath"
)

// advice suggests a streamable path that is near to e.
func advice(e *xpath.Expr) string {
	form := streamable(e, true)
	expr, err := xpath.Parse(form, nil)
	if err == nil {
		_, err = plan(expr)
	}
	if err != nil {
		form = "//order[qty > 0]"
	}
	return "a path that goes down the document and tests only the record or the attributes of its ancestors is streamed, such as " + form
}

// streamable writes e without all that keeps it from being streamed. last says that its nodes are the records.
func streamable(e *xpath.Expr, last bool) string {
	switch e.Op {
	case xpath.Union:
		form := streamable(e.Args[0], last) + " | " + streamable(e.Args[1], last)
		if !last {
			return "(" + form + ")"
		}
		return form
	case xpath.Filter:
		return streamable(e.Args[0], last)
	case xpath.Path:
	default:
		return "//*"
	}
	var b strings.Builder
	if len(e.Args) > 0 {
		b.WriteString(streamable(e.Args[0], false))
	}
	separator := "/"
	for i, s := range e.Steps {
		switch s.Axis {
		case xpath.Self:
			continue
		case xpath.Child, xpath.Attribute:
		case xpath.Descendant, xpath.DescendantOrSelf:
			separator = "//"
			if s.IsDeep() {
				continue
			}
		default:
			b.Reset()
			separator = "//"
		}
		b.WriteString(separator + testSource(s))
		for _, p := range s.Predicates {
			reach := p.Reach(s.Test)
			if (s.Axis == xpath.Child || !p.Positional) && (reach == xpath.Tags || reach == xpath.Content && last && i == len(e.Steps)-1) {
				b.WriteString(p.Source)
			}
		}
		separator = "/"
	}
	return b.String()
}

func testSource(s xpath.Step) string {
	name := s.Test.Local
	switch s.Test.Kind {
	case xpath.TextNode:
		return "text()"
	case xpath.CommentNode:
		return "comment()"
	case xpath.InstructionNode:
		return "processing-instruction()"
	}
	if name == "" {
		name = "*"
	}
	if s.Test.Prefix != "" {
		name = s.Test.Prefix + ":" + name
	}
	if s.Axis == xpath.Attribute {
		return "@" + name
	}
	return name
}
