package edi

import (
	"bytes"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"
)

const (
	isaElements = 16
	// maxISA bounds an ISA segment. The standard's has 106 bytes, but senders trim and pad its elements.
	maxISA = 512
)

var (
	isaStart     = regexp.MustCompile(`\AISA\x00\d\d\x00[^\x00]*\x00\d\d(\x00[^\x00]*){5}\x00\d{6,8}\x00\d{4}\x00`)
	edifactStart = regexp.MustCompile(`\A(?:UNA.{5,6}\s*UNB([^\w ])|UNB([+\x1d]))[A-Z]{4}[^\w ]\d`)
)

// Detect reports whether the first bytes of a text are an interchange header, and returns its element separator.
func Detect(head []byte) (separator string, ok bool) {
	head = bytes.TrimLeft(head, " \t\r\n")
	if !hasPrefix(head, "IS") && !hasPrefix(head, "UN") {
		return "", false
	}
	text := strings.NewReplacer("\r", "", "\n", "").Replace(string(head))
	if match := edifactStart.FindStringSubmatch(text); match != nil {
		return match[1] + match[2], true
	}
	if len(text) <= len("ISA") {
		return "", false
	}
	_, size := utf8.DecodeRuneInString(text[len("ISA"):])
	separator = text[len("ISA"):][:size]
	return separator, isaStart.MatchString(strings.ReplaceAll(text, separator, "\x00"))
}

// nextHeader reads the ISA or UNB segment with which an interchange begins, and learns the syntax from it.
// It returns io.EOF if only padding is left.
func (s *scanner) nextHeader() (*standard, error) {
	const byteOrderMark = "\ufeff" // files that were joined have it between interchanges
	for s.skipPadding() && s.at(byteOrderMark) {
		s.pos += len(byteOrderMark)
	}
	if len(s.peek(1)) == 0 {
		return nil, s.err
	}
	s.begin()
	tag := s.character() + s.character() + s.character()
	s.hasBinary = tag == "ISA"
	switch {
	case tag == "ISA":
		return &x12, s.readISA()
	case tag == "UNA":
		return &edifact, s.readUNA()
	case tag == "UNB":
		return &edifact, s.readUNB(s.defaultDelimiters())
	case len(tag) < 3 && (s.err != io.EOF || tag[0] == 'I' || tag[0] == 'U'):
		return nil, s.cutOff("an interchange header does not end")
	}
	const shown = 20
	rest := s.peek(shown)
	found := tag + string(rest[:min(len(rest), shown)])
	if len(rest) < shown && s.err != io.EOF {
		return nil, s.err
	}
	if s.segment.number > 1 {
		return nil, s.fault("%q follows the end of an interchange, where only ISA, UNA or UNB may", found)
	}
	return nil, s.fault("the file begins with %q, not with ISA, UNA or UNB, so it is not X12 or EDIFACT; check fileType, and charset if it is EBCDIC", found)
}

// character consumes the next character that is not a line end. It returns "" at the end of the stream.
func (s *scanner) character() string {
	s.skipLineEnds()
	rest := s.peek(utf8.UTFMax)
	_, size := utf8.DecodeRune(rest)
	s.pos += size
	return string(rest[:size])
}

// readTerminator reads the segment terminator where a header declares it.
// A line end is the terminator only if the next segment follows it, since it may also just wrap the text.
func (s *scanner) readTerminator() string {
	line := s.line
	for s.at(" ") || s.at("\r") || s.at("\n") {
		s.skipSpace()
	}
	rest := s.peek(1)
	if s.line > line && len(rest) > 0 && (isAlphanumeric(rest[0]) || rest[0] == '\t') {
		return "\n"
	}
	return s.character()
}

// readISA reads the rest of an ISA segment. It counts separators, and does not rely on the widths of the elements.
func (s *scanner) readISA() error {
	g := &s.segment
	var d delimiters
	d[element] = s.character()
	g.text = append(g.text, "ISA"+d[element]...)
	for separators := 1; separators < isaElements; {
		character := s.character()
		switch {
		case character == "":
			return s.cutOff("the ISA segment does not end")
		case len(g.text) > maxISA:
			return s.fault("the ISA segment does not have %d elements", isaElements)
		case character == d[element]:
			separators++
		}
		g.text = append(g.text, character...)
	}
	d[component] = s.character()
	d[terminator] = s.readTerminator()
	if d[terminator] == "" {
		return s.cutOff("nothing follows the ISA segment")
	}
	elements := strings.Split(string(g.text), d[element])
	// Before version 00402 this element is a code, U.
	separator, version := elements[11], elements[12]
	if version >= "00402" && utf8.RuneCountInString(separator) == 1 && separator != " " && !isAlphanumeric(separator[0]) && separator != d[component] {
		d[repetition] = separator
	}
	if d[component] == " " {
		d[component] = "" // a sender that has no composites may leave it blank
	}
	if !d.areUsable() {
		return s.fault("the ISA segment is malformed: it gives %q between elements, %q between components and %q after segments",
			d[element], d[component], d[terminator])
	}
	s.useDelimiters(d)
	return s.finish()
}

// readUNA reads the rest of a service string advice, and the UNB segment after it.
func (s *scanner) readUNA() error {
	var d delimiters
	d[component] = s.character()
	d[element] = s.character()
	s.character() // the decimal mark, which stays in the values
	d[release] = strings.Trim(s.character(), " ")
	d[repetition] = strings.Trim(s.character(), " ")
	d[terminator] = s.readTerminator()
	for len(s.peek(1)) > 0 && isPadding(s.window[s.pos]) {
		s.skipSpace()
	}
	tag := s.character() + s.character() + s.character()
	switch {
	case len(tag) < len("UNB"):
		return s.cutOff("no UNB segment follows UNA")
	case tag != "UNB":
		return s.fault("UNA must have six characters and be followed by UNB, but %q follows it", tag)
	case !d.areUsable():
		return s.fault("UNA is malformed: its separators must differ from each other, and be no letters or digits")
	}
	return s.readUNB(d)
}

// defaultDelimiters are those of an interchange without UNA. Syntax level B has control characters.
func (s *scanner) defaultDelimiters() delimiters {
	s.skipLineEnds()
	if s.at("\x1d") {
		return delimiters{element: "\x1d", component: "\x1f", terminator: "\x1c"}
	}
	return delimiters{element: "+", component: ":", repetition: "*", release: "?", terminator: "'"}
}

// readUNB reads the rest of a UNB segment.
func (s *scanner) readUNB(d delimiters) error {
	g := &s.segment
	separator := s.character()
	if separator != "" && separator != d[element] {
		return s.fault("UNB is followed by %q, but the element separator is %q; another one must be declared in UNA", separator, d[element])
	}
	g.text = append(g.text, "UNB"+separator...)
	repeats := d[repetition]
	d[repetition] = ""
	s.useDelimiters(d)
	s.readText(false)
	if g.unended {
		return s.cutOff("the UNB segment does not end")
	}
	// Elements repeat from syntax version 4 on.
	if string(s.syntax.appendValue(nil, g.text, 1, 1)) >= "4" {
		d[repetition] = repeats
		s.useDelimiters(d)
	}
	return s.finish()
}

func (s *scanner) useDelimiters(d delimiters) {
	if s.syntax == nil || s.syntax.delimiters != d {
		s.syntax = newSyntax(d)
	}
}
