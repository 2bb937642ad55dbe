package format

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sftpipe/sftpipe/internal/expr"
)

const xmlSpace = " \t\r\n"

// xmlChecker makes sure that an event is one element, since a single bad one would spoil the file for every reader.
// encoding/xml checks the tokens, and leaves nesting, repeated attributes and unbound prefixes to be checked here.
type xmlChecker struct {
	reader     bytes.Reader
	open       []openElement
	bound      map[string]int // how many open elements declare each prefix
	attributes map[xml.Name]struct{}
}

type openElement struct {
	name       xml.Name
	attributes []xml.Attr
}

// appendElement adds an event without its XML declaration.
func (c *xmlChecker) appendElement(dst []byte, event *expr.Env, _ *state) ([]byte, error) {
	payload := bytes.Trim(bytes.TrimPrefix(event.Payload, byteOrderMark), xmlSpace)
	if rest, ok := bytes.CutPrefix(payload, []byte("<?xml")); ok && len(rest) > 0 && strings.IndexByte(xmlSpace, rest[0]) >= 0 {
		_, rest, _ = bytes.Cut(rest, []byte("?>"))
		payload = bytes.TrimLeft(rest, xmlSpace)
	}
	if err := c.check(payload); err != nil {
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			err = fmt.Errorf("%.200s in line %d", syntax.Msg, syntax.Line)
		}
		return nil, fmt.Errorf("not one XML element: %w", err)
	}
	return append(dst, payload...), nil
}

func (c *xmlChecker) check(payload []byte) error {
	if !utf8.Valid(payload) || bytes.ContainsFunc(payload, forbiddenInXML) {
		return errors.New("the text is not UTF-8, or holds a control character")
	}
	if c.bound == nil {
		c.bound, c.attributes = map[string]int{}, map[xml.Name]struct{}{}
	}
	clear(c.bound)
	c.reader.Reset(payload)
	c.open = c.open[:0]
	decoder, roots := xml.NewDecoder(&c.reader), 0
	for {
		start := decoder.InputOffset()
		token, err := decoder.RawToken()
		switch t := token.(type) {
		case xml.StartElement:
			if len(c.open) == 0 {
				roots++
			}
			err = c.enter(t)
		case xml.EndElement:
			err = c.leave(t.Name)
		case xml.CharData:
			if len(c.open) == 0 && len(bytes.Trim(payload[start:decoder.InputOffset()], xmlSpace)) > 0 {
				err = errors.New("there is text outside of an element")
			}
		case xml.Directive:
			err = errors.New("a DOCTYPE cannot stand inside another document")
		case xml.ProcInst:
			if strings.EqualFold(t.Target, "xml") {
				err = errors.New("an XML declaration is out of place")
			}
		}
		switch {
		case err == nil:
		case err != io.EOF:
			return err
		case len(c.open) > 0:
			return fmt.Errorf("<%.80s> is not closed", c.open[len(c.open)-1].name.Local)
		case roots != 1:
			return fmt.Errorf("there are %d", roots)
		default:
			return nil
		}
	}
}

func forbiddenInXML(r rune) bool {
	return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF
}

func (c *xmlChecker) enter(e xml.StartElement) error {
	c.open = append(c.open, openElement{e.Name, e.Attr})
	if len(c.open) >= maxDepth {
		return fmt.Errorf("it is nested deeper than the limit of %d", maxDepth)
	}
	c.declare(e.Attr, 1)
	unbound := func(name xml.Name) bool {
		return name.Space != "" && name.Space != "xml" && name.Space != "xmlns" && c.bound[name.Space] == 0
	}
	if unbound(e.Name) || slices.ContainsFunc(e.Attr, func(a xml.Attr) bool { return unbound(a.Name) }) {
		return fmt.Errorf("<%.80s> uses a prefix that is not declared", e.Name.Local)
	}
	clear(c.attributes)
	for _, a := range e.Attr {
		c.attributes[a.Name] = struct{}{}
	}
	if len(c.attributes) < len(e.Attr) {
		return fmt.Errorf("<%.80s> has an attribute twice", e.Name.Local)
	}
	return nil
}

func (c *xmlChecker) leave(name xml.Name) error {
	last := len(c.open) - 1
	if last < 0 || c.open[last].name != name {
		return fmt.Errorf("</%.80s> closes no such element", name.Local)
	}
	c.declare(c.open[last].attributes, -1)
	c.open = c.open[:last]
	return nil
}

func (c *xmlChecker) declare(attributes []xml.Attr, change int) {
	for _, a := range attributes {
		if a.Name.Space == "xmlns" {
			c.bound[a.Name.Local] += change
		}
	}
}
