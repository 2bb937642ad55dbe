package xmlsplit

import (
	"bytes"
	"unicode/utf8"

	"github.com/sftpipe/sftpipe/internal/xpath"
	"github.com/sftpipe/sftpipe/splitter/internal/record"
	"github.com/sftpipe/sftpipe/splitter/internal/xmlsplit/scan"
)

// render makes the record of a match.
func (p *pass) render(m *match) record.Record {
	var raw []byte
	if m.saved != nil {
		raw = m.saved.bytes[m.start-m.saved.from : m.end-m.saved.from]
	} else {
		raw = p.scanner.Bytes(m.start, m.end)
	}
	r := record.Record{Payload: raw, Line: m.line, Context: m.surroundings.context}
	inherited := m.surroundings.inherited
	fits := m.state == complete && (m.kind != xpath.ElementNode || len(raw)+len(inherited) <= p.limits.Event)
	if fits && (m.kind != xpath.ElementNode || inherited != "") {
		p.payload = appendPayload(p.payload[:0], m.kind, raw, inherited)
		r.Payload = p.payload
		fits = len(p.payload) <= p.limits.Event
	}
	if !fits {
		r.Payload = truncate(raw, min(p.limits.Event, scan.HeadSize))
		r.Reject = p.limits.TooLarge()
		r.Truncated = true
	}
	// A caller that appends to the payload must not write into the window.
	r.Payload = r.Payload[:len(r.Payload):len(r.Payload)]
	return r
}

func appendPayload(dst []byte, kind xpath.Kind, raw []byte, inherited string) []byte {
	switch kind {
	case xpath.ElementNode:
		nameEnd := bytes.IndexAny(raw, " \t\r\n/>")
		return append(append(append(dst, raw[:nameEnd]...), inherited...), raw[nameEnd:]...)
	case xpath.AttributeNode:
		return scan.AppendAttr(dst, raw)
	case xpath.TextNode:
		return scan.AppendValue(dst, scan.Text, raw)
	case xpath.CommentNode:
		return scan.AppendValue(dst, scan.Comment, raw)
	case xpath.InstructionNode:
		return scan.AppendValue(dst, scan.Instruction, raw)
	}
	return append(dst, raw...)
}

// truncate returns at most n bytes of text, and no part of a character.
func truncate(text []byte, n int) []byte {
	text = text[:max(min(n, len(text)), 0)]
	for len(text) > 0 {
		if r, size := utf8.DecodeLastRune(text); r != utf8.RuneError || size > 1 {
			break
		}
		text = text[:len(text)-1]
	}
	return text
}
