package edi

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/sftpipe/sftpipe/internal/charset"
	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// excerptSize is how much is kept of a set that is too large.
const excerptSize = 4 << 10

// set is the transaction set or message that is being read.
type set struct {
	// first is the number of its first segment, and line is where that begins.
	first, line int64
	control     []byte
	// raw and json stop growing once they are larger than an event may be. Both are in the file's charset.
	raw, json []byte
	hasBinary bool
	// flaw is the first reason why it cannot be an event.
	flaw string
}

// readSet reads a set from its header, which is the current segment.
func (r *Reader) readSet() (record.Record, error) {
	s, g := r.standard, &r.segment
	r.beginSet()
	for {
		if err := r.nextSegment(); err != nil {
			return record.Record{}, err
		}
		mayBeEnvelope := s.mayBeEnvelope(g.tag)
		if mayBeEnvelope && s.interruptsSet(g.tag) {
			r.held = true
			r.addFlaw("the %s %.40q lacks its trailer, %s", s.setName, r.set.control, s.set.trailer)
			return r.record(), nil
		}
		r.addSegment(g.raw)
		if mayBeEnvelope && string(g.tag) == s.set.trailer {
			r.checkSetTrailer()
			return r.record(), nil
		}
	}
}

func (r *Reader) beginSet() {
	if r.group.isOpen {
		r.group.sets++
	} else {
		r.interchange.sets++
	}
	t := &r.set
	*t = set{
		first:   r.segment.number,
		line:    r.segment.line,
		control: append(t.control[:0], r.element(r.standard.set.control)...),
		raw:     t.raw[:0],
		json:    append(t.json[:0], r.eventStart...),
	}
	t.json = appendMember(t.json, "type", r.element(r.standard.setType))
	t.json = appendMember(t.json, "control", t.control)
	t.json = append(t.json, `,"segments":[`...)
	r.addSegment(r.withoutPadding())
}

// addSegment adds the current segment, whose bytes in the file are raw.
func (r *Reader) addSegment(raw []byte) {
	t := &r.set
	g := &r.segment
	limit := r.options.Limits.Event
	switch {
	case g.flaw != "":
		r.addFlaw("%s", g.flaw)
	case g.tag == nil:
		r.addFlaw("%.40q does not begin with a segment tag; a value may have the segment terminator in it", g.text)
	}
	t.raw = appendUpTo(t.raw, raw, limit)
	t.hasBinary = t.hasBinary || g.isBinary
	if r.options.Text || len(t.raw) > limit || len(t.json) > limit {
		return
	}
	t.json = r.syntax.appendSegment(t.json, g.text)
	if g.isBinary {
		t.json = replaceLastElement(t.json, g.data, r.charset.IsUTF8())
	}
	t.json = append(t.json, ',')
}

func (r *Reader) addFlaw(format string, args ...any) {
	if r.set.flaw == "" {
		r.set.flaw = r.fault(format, args...).Reason
	}
}

func (r *Reader) checkSetTrailer() {
	s, t := r.standard, &r.set
	count := r.segment.number - t.first + 1
	if !r.declaresCount(count) {
		r.addFlaw("%s gives the number of segments as %.40q, but the %s %.40q has %d", s.set.trailer, r.element(1), s.setName, t.control, count)
	}
	if !bytes.Equal(r.element(2), t.control) {
		r.addFlaw("%s has the control number %.40q, but %s has %.40q", s.set.trailer, r.element(2), s.set.header, t.control)
	}
}

// record makes an event or a reject of the set.
func (r *Reader) record() record.Record {
	t, limits := &r.set, r.options.Limits
	payload := t.raw
	if !r.options.Text {
		t.json = append(t.json[:len(t.json)-len(",")], "]}"...)
		payload = t.json
	}
	switch {
	case len(t.raw) > limits.Event || len(payload) > limits.Event:
		return r.reject(limits.TooLarge())
	case t.flaw != "":
		return record.Record{Payload: t.raw, Line: t.line, Reject: t.flaw}
	case r.options.Text && t.hasBinary: // converting it would change the data
		return record.Record{Payload: payload, Line: t.line}
	}
	payload, problem := r.decode(payload)
	switch {
	case problem != "":
		return r.reject(problem)
	case len(payload) > limits.Event:
		return r.reject(limits.TooLarge())
	}
	return record.Record{Payload: payload, Line: t.line}
}

// decode converts text to UTF-8, or says why it cannot.
func (r *Reader) decode(text []byte) (decoded []byte, problem string) {
	if !r.charset.IsUTF8() && !charset.IsASCII(text) {
		if r.options.Charset == nil && utf8.Valid(text) {
			return nil, fmt.Sprintf("UNB names %s, but the text looks like UTF-8; set charset to UTF-8, or to %[1]s if that is right", r.charset.Name())
		}
		r.decoded = r.charset.Decode(r.decoded[:0], text)
		text = r.decoded
	}
	if !utf8.Valid(text) {
		return nil, fmt.Sprintf("the text is not valid %s; set charset, for example to windows-1252", r.charset.Name())
	}
	return text, ""
}

// reject is for a reason that concerns the set as a whole.
func (r *Reader) reject(reason string) record.Record {
	t, limit := &r.set, r.options.Limits.Event
	reject := record.Record{Payload: t.raw, Line: t.line, Reject: fmt.Sprintf("segment %d: %s", t.first, reason)}
	if len(t.raw) > limit {
		reject.Payload = t.raw[:min(limit, excerptSize)]
		reject.Truncated = true
	}
	return reject
}
