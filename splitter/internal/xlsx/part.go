package xlsx

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
	"github.com/sftpipe/sftpipe/splitter/internal/xmlsplit/scan"
)

const (
	// maxText bounds the text of a cell. Excel allows 32,767 characters.
	maxText = 1 << 20
	// maxAttribute bounds the names, paths and formats that are kept.
	maxAttribute = 1 << 10
)

// part walks one XML document of a workbook. It goes by local names, so that any prefix will do, and the namespaces of
// both transitional and strict workbooks. After the first error it finds nothing more.
type part struct {
	scanner scan.Scanner
	err     error
}

// openPart stands within the document element.
func openPart(content io.Reader) *part {
	p := &part{}
	p.scanner.Open(content, "", maxText)
	p.child()
	return p
}

func (p *part) next() bool {
	if p.err == nil {
		p.err = p.scanner.Next()
	}
	return p.err == nil
}

func (p *part) fail(format string, args ...any) {
	if p.err == nil {
		p.err = &record.Fault{Reason: fmt.Sprintf(format, args...)}
	}
}

// child enters the next child of the current element, or leaves that element and returns false.
// The caller leaves each child, with skip, appendText or child.
func (p *part) child() bool { return p.next() && p.scanner.Kind == scan.StartTag }

// skip leaves the current element.
func (p *part) skip() {
	for p.child() {
		p.skip()
	}
}

// each calls visit within each child of this name, and leaves the current element. visit must leave the child.
func (p *part) each(name string, visit func()) {
	for p.child() {
		switch string(p.name()) {
		case name:
			visit()
		case "AlternateContent":
			p.each("Fallback", func() { p.each(name, visit) })
		default:
			p.skip()
		}
	}
}

// finish reads to the end, where the archive's checksum is verified. A fault is said to be at place.
func (p *part) finish(place string) error {
	for p.next() {
	}
	if p.err == io.EOF && !p.scanner.Rooted() {
		return &record.Fault{Reason: place + ": the part is empty"}
	}
	if p.err == io.EOF {
		return nil
	}
	return faultAt(place, p.err)
}

// faultAt adds a place to a fault. The archive was whole, so the file is no upload that is still going on.
func faultAt(place string, err error) error {
	if fault, ok := errors.AsType[*record.Fault](err); ok {
		return &record.Fault{Reason: place + ": " + fault.Reason}
	}
	return err
}

// name is the local name of the element that child has just entered.
func (p *part) name() []byte { return localName(p.scanner.Name) }

func localName(name []byte) []byte {
	for i, b := range name {
		if b == ':' {
			return name[i+1:]
		}
	}
	return name
}

// attribute is the value of an attribute of the element that child has just entered, or "".
func (p *part) attribute(name string) string {
	tag := p.scanner.Tag
	for _, a := range p.scanner.Attrs {
		if string(localName(tag[a.Name:a.NameEnd])) != name {
			continue
		}
		if a.ValueEnd-a.Value > maxAttribute || a.Cut {
			p.fail("the attribute %s is longer than the limit of %d bytes", name, maxAttribute)
			return ""
		}
		return string(scan.AppendAttr(nil, tag[a.Value:a.ValueEnd]))
	}
	return ""
}

// appendText appends the text of the current element, and leaves it.
func (p *part) appendText(dst []byte) []byte {
	s := &p.scanner
	s.Leaves = true
	for p.next() && s.Kind != scan.EndTag {
		switch {
		case s.Kind == scan.StartTag:
			p.fail("the element %q stands where text belongs", s.Name)
		case s.Kind != scan.Text:
		case int64(len(dst))+s.End-s.Start > maxText:
			p.fail("a text is longer than the limit of %d MiB", maxText>>20)
		default:
			dst = appendValue(dst, s.Bytes(s.Start, s.End))
		}
	}
	s.Leaves = false
	return dst
}

func appendValue(dst, raw []byte) []byte {
	if scan.IsPlain(raw) {
		return append(dst, raw...)
	}
	return scan.AppendValue(dst, scan.Text, raw)
}

// appendString appends a shared or an inline string, and leaves its element.
// The string is one text or several formatted runs. Phonetic hints (rPh) are no part of it.
func (p *part) appendString(dst []byte) []byte {
	for p.child() {
		switch string(p.name()) {
		case "t":
			start := len(dst)
			dst = p.appendText(dst)
			dst = dst[:start+len(unescape(dst[start:]))]
		case "r":
			dst = p.appendString(dst)
		default:
			p.skip()
		}
	}
	return dst
}

// escapeSize is the length of _x000D_, which is how a workbook writes the characters that XML lacks.
const escapeSize = len("_x000D_")

// unescape resolves escapes in place.
func unescape(text []byte) []byte {
	first := bytes.Index(text, []byte("_x"))
	if first < 0 {
		return text
	}
	out, rest := text[:first], text[first:]
	for len(rest) > 0 {
		r, size := escapeAt(rest), escapeSize
		if utf16.IsSurrogate(r) {
			r = utf16.DecodeRune(r, escapeAt(rest[escapeSize:]))
			size += escapeSize
		}
		if r == utf8.RuneError {
			out = append(out, rest[0])
			rest = rest[1:]
			continue
		}
		out = utf8.AppendRune(out, r)
		rest = rest[size:]
	}
	return out
}

// escapeAt returns the UTF-16 code unit of the escape with which text begins, or utf8.RuneError.
func escapeAt(text []byte) rune {
	if len(text) < escapeSize || text[0] != '_' || text[1] != 'x' || text[escapeSize-1] != '_' {
		return utf8.RuneError
	}
	unit, err := strconv.ParseUint(string(text[len("_x"):escapeSize-1]), 16, 16)
	if err != nil {
		return utf8.RuneError
	}
	return rune(unit)
}
