// Package edi splits X12 and EDIFACT interchanges into their transaction sets or messages.
//
// It checks the envelopes and knows no implementation guide. A set that is wrong in itself is a reject, and a wrong
// group or interchange is a fault, since sets may then be missing. It keeps the invariants of package record.
package edi

import (
	"bytes"
	"io"
	"slices"
	"strconv"

	"github.com/sftpipe/sftpipe/internal/charset"
	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// minSegmentLimit lets the segments of an envelope be read, however small events must be.
const minSegmentLimit = 64 << 10

// Options say how a file is read.
type Options struct {
	// Charset is that of the stream, or nil if each UNB segment is to name it. X12 is then in UTF-8.
	// Its bytes below 128 must always be ASCII characters.
	Charset *charset.Charset
	// Text makes an event a set's own text, not JSON.
	Text   bool
	Limits record.Limits
}

// Reader gives one record for each set.
type Reader struct {
	scanner
	options Options
	notes   *record.Notes

	// standard is nil between interchanges.
	standard           *standard
	interchange, group level
	charset            charset.Charset
	// eventStart is the JSON with which every event of the interchange begins.
	eventStart []byte
	lastLine   []byte

	set set
	// held means that the current segment has ended a set without being part of it, and is still to be handled.
	held    bool
	value   []byte
	decoded []byte
}

// level is the state of an interchange or a group.
type level struct {
	isOpen  bool
	control string
	// header is the text of the segment that opened it.
	header string
	// sets and groups count what is directly within it.
	sets, groups int64
}

// NewReader reads source, and tells notes of the segments that belong to no set and no envelope.
func NewReader(source io.Reader, o Options, notes *record.Notes) *Reader {
	r := &Reader{options: o, notes: notes}
	r.input = input{source: source, window: make([]byte, 0, windowSize), limit: max(o.Limits.Event, minSegmentLimit), line: 1}
	return r
}

// TrailingLines returns the last interchange trailer, without its terminator.
func (r *Reader) TrailingLines() [][]byte {
	if r.lastLine == nil {
		return nil
	}
	return [][]byte{r.lastLine}
}

// Next returns the next record, or io.EOF after the last. It must not be called after an error.
func (r *Reader) Next() (record.Record, error) {
	for {
		if r.standard == nil {
			if err := r.openInterchange(); err != nil {
				return record.Record{}, err
			}
		}
		if err := r.nextSegment(); err != nil {
			return record.Record{}, err
		}
		if string(r.segment.tag) == r.standard.set.header {
			return r.readSet()
		}
		if err := r.handleEnvelope(); err != nil {
			return record.Record{}, err
		}
	}
}

// nextSegment reads a whole segment of the open interchange.
func (r *Reader) nextSegment() error {
	if r.held {
		r.held = false
		return nil
	}
	err := r.next()
	if err != io.EOF && (err != nil || !r.segment.unended) {
		return err
	}
	// The last terminator is often left out. The control number then shows that the trailer is whole.
	trailer := r.standard.interchange.trailer
	if err == nil && string(r.segment.tag) == trailer && r.repeatsControl(&r.interchange) {
		return nil
	}
	if r.group.isOpen {
		trailer = r.standard.group.trailer + " and " + trailer
	}
	return r.cutOff("the interchange " + strconv.Quote(r.interchange.control) + " lacks its " + trailer)
}

// element returns the first component of an element of the current segment. It is valid until the next call.
func (r *Reader) element(index int) []byte {
	r.value = r.syntax.appendValue(r.value[:0], r.segment.text, index, 0)
	return r.value
}

func (r *Reader) openInterchange() error {
	s, err := r.nextHeader()
	if err != nil {
		return err
	}
	r.standard = s
	r.interchange = r.openLevel(s.interchange)
	r.eventStart = append(r.eventStart[:0], `{"standard":"`+s.name+`"`...)
	r.eventStart = appendMember(r.eventStart, "sender", r.element(s.sender))
	r.eventStart = appendMember(r.eventStart, "receiver", r.element(s.receiver))
	r.eventStart = appendMember(r.eventStart, "interchange", r.element(s.interchange.control))
	return r.chooseCharset()
}

func (r *Reader) openLevel(e envelope) level {
	const longest = 100 // far more than either standard allows
	control := r.element(e.control)
	return level{isOpen: true, header: string(r.segment.text), control: string(control[:min(len(control), longest)])}
}

func (r *Reader) chooseCharset() error {
	if r.options.Charset != nil {
		r.charset = *r.options.Charset
		return nil
	}
	identifier := string(r.element(1))
	if identifier == "UNOX" {
		return r.fault("UNB names UNOX, which switches between charsets; set charset, for example to ISO-2022-JP")
	}
	var err error
	r.charset, err = charset.Lookup(unbCharsets[identifier])
	return err
}

// handleEnvelope takes a segment that is outside of any set.
func (r *Reader) handleEnvelope() error {
	s, tag := r.standard, string(r.segment.tag)
	switch {
	case r.group.isOpen && (tag == s.group.header || tag == s.interchange.trailer):
		return r.fault("the group %q lacks its trailer, %s", r.group.control, s.group.trailer)
	case tag == s.group.header:
		r.interchange.groups++
		r.group = r.openLevel(s.group)
	case tag == s.group.trailer && r.group.isOpen:
		return r.closeLevel(&r.group, s.group)
	case tag == s.interchange.trailer:
		err := r.closeLevel(&r.interchange, s.interchange)
		r.lastLine = append(r.lastLine[:0], r.segment.text...)
		r.standard = nil
		return err
	case slices.Contains(s.services, tag):
		r.notes.Skip("segment", r.segment.text)
	case slices.ContainsFunc([]string{"ISA", "UNA", "UNB"}, func(header string) bool { return hasPrefix(r.segment.text, header) }):
		return r.fault("another interchange begins, but %q lacks its trailer, %s", r.interchange.control, s.interchange.trailer)
	case tag == "UNO":
		return r.fault("the interchange has a package (UNO), which is not supported")
	default:
		return r.fault("%.40q stands outside of any %s", r.segment.text, s.setName)
	}
	return nil
}

// closeLevel checks the current segment as the trailer of a group or an interchange.
func (r *Reader) closeLevel(l *level, e envelope) error {
	l.isOpen = false
	if !r.repeatsControl(l) {
		return r.fault("%s has the control number %.40q, but %s has %q", e.trailer, r.element(2), e.header, l.control)
	}
	count, unit := l.groups, "group"
	if l.groups == 0 && (l.sets > 0 || l == &r.group) {
		count, unit = l.sets, r.standard.setName
	}
	if !r.declaresCount(count) {
		return r.fault("%s gives the number of %ss as %.40q, but the file has %d", e.trailer, unit, r.element(1), count)
	}
	return nil
}

func (r *Reader) repeatsControl(l *level) bool {
	got, want := r.element(2), []byte(l.control)
	if r.standard.numericControls && len(got) > 0 {
		return bytes.Equal(bytes.TrimLeft(got, "0"), bytes.TrimLeft(want, "0"))
	}
	return bytes.Equal(got, want)
}

// declaresCount reports whether the current segment, a trailer, has this count.
func (r *Reader) declaresCount(count int64) bool {
	declared, err := strconv.ParseInt(string(r.element(1)), 10, 64)
	return err == nil && declared == count
}
