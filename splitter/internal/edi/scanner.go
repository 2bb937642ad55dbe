package edi

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// segment is one segment of an interchange. Its slices are valid until the next is read.
type segment struct {
	// number counts the segments of the file from 1, and line is where this one begins.
	number, line int64
	// text lacks the terminator and the line ends that wrap it, and still has its release characters.
	text []byte
	// tag is nil if the segment does not begin with one.
	tag []byte
	// raw is what the file has from the end of the previous segment to the end of this one.
	raw []byte
	// data is the last element of a binary segment. text then ends with the separator before it.
	data     []byte
	isBinary bool
	// flaw says why a set with this segment cannot be an event.
	flaw string
	// unended means that the file ends before the terminator.
	unended bool
}

// scanner cuts a stream into segments.
type scanner struct {
	input
	segment segment
	syntax  *syntax
	// hasBinary means that the standard has the segments BIN and BDS.
	hasBinary bool
}

// next reads a segment that is not the first of an interchange. It returns io.EOF if only padding is left.
func (s *scanner) next() error {
	if !s.skipPadding() {
		return s.err
	}
	s.begin()
	mayBeBinary := s.hasBinary && s.window[s.pos] == 'B'
	if mayBeBinary && s.readBinary() {
		return s.finish()
	}
	s.readText(false)
	return s.finish()
}

// begin starts a segment at the next byte.
func (s *scanner) begin() {
	g := &s.segment
	g.number++
	g.line = s.line
	g.text = g.text[:0]
	g.isBinary = false
	g.flaw = ""
}

func (s *scanner) finish() error {
	g := &s.segment
	g.raw = s.take()
	g.tag = s.syntax.tagOf(g.text)
	if g.unended && s.err != io.EOF {
		return s.err
	}
	return nil
}

// skipPadding skips what stands between segments, empty segments too. It returns false at the end of the stream.
func (s *scanner) skipPadding() bool {
	for {
		rest := s.peek(utf8.UTFMax)
		if len(rest) == 0 {
			return false
		}
		if isPadding(rest[0]) {
			s.skipSpace()
			continue
		}
		if s.syntax == nil {
			return true
		}
		r, size := s.syntax.roleOf(rest)
		if r != terminator {
			return true
		}
		s.pos += size
	}
}

// readText adds to the segment's text up to its end or, if oneElement, through the next element separator.
// It reports whether the segment has ended.
func (s *scanner) readText(oneElement bool) bool {
	g, stops := &s.segment, &s.syntax.segmentStops
	if oneElement {
		stops = &s.syntax.elementStops
	}
	for {
		s.keep(spanUntil(s.peek(1), stops))
		rest := s.peek(utf8.UTFMax)
		if len(rest) == 0 {
			g.unended = true
			return true
		}
		r, size := s.syntax.roleOf(rest)
		switch r {
		case terminator:
			s.pos += size
			return true
		case lineEnd:
			s.skipLineEnd()
			if s.syntax.endsAtLineEnds() {
				return true
			}
		case release:
			s.keep(size)
			s.keepReleased()
		default:
			s.keep(size)
			if oneElement && r == element {
				return false
			}
		}
	}
}

// spanUntil counts the bytes before the first stop.
func spanUntil(text []byte, stops *[256]bool) int {
	for i, b := range text {
		if stops[b] {
			return i
		}
	}
	return len(text)
}

// keep moves the next n bytes to the segment's text.
func (s *scanner) keep(n int) {
	s.segment.text = appendUpTo(s.segment.text, s.window[s.pos:s.pos+n], s.limit)
	s.pos += n
}

// keepReleased keeps the byte after a release character, which may be on the next line.
func (s *scanner) keepReleased() {
	if !s.syntax.endsAtLineEnds() {
		s.skipLineEnds()
	}
	if len(s.peek(1)) > 0 {
		s.keep(1)
	}
}

func (s *scanner) skipLineEnd() {
	s.skipSpace()
	if s.afterCR {
		s.skipSpace()
	}
}

func (s *scanner) skipLineEnds() {
	for len(s.peek(1)) > 0 && isLineEnd(s.window[s.pos]) {
		s.skipSpace()
	}
}

// readBinary reads a segment's tag and, if that is BIN or BDS, the rest of it. It reports whether the segment has ended.
func (s *scanner) readBinary() bool {
	g := &s.segment
	if s.readText(true) {
		return true
	}
	var lengthAt int
	switch string(s.syntax.tagOf(g.text)) {
	case "BIN":
		lengthAt = 1
	case "BDS":
		lengthAt = 2
	default:
		return false
	}
	for range lengthAt {
		if s.readText(true) {
			return true
		}
	}
	declared := s.syntax.appendValue(nil, g.text, lengthAt, 0)
	length, err := strconv.ParseUint(string(declared), 10, 63)
	if err != nil {
		g.flaw = fmt.Sprintf("the length %.20q of the binary data is not a number", declared)
		return false
	}
	g.isBinary = true
	g.data = s.appendData(g.data[:0], int64(length))
	head := len(g.text)
	s.readText(false)
	if len(g.text) > head {
		g.flaw = fmt.Sprintf("the binary data does not end after the %d bytes that its segment declares", length)
	}
	return true
}

// fault is an error at the current segment.
func (s *scanner) fault(format string, args ...any) *record.Fault {
	return &record.Fault{Line: s.segment.line, Reason: fmt.Sprintf("segment %d: ", s.segment.number) + fmt.Sprintf(format, args...)}
}

// cutOff is the error for a stream that has ended too early. A failure to read it wins.
func (s *scanner) cutOff(missing string) error {
	if s.err != io.EOF {
		return s.err
	}
	fault := s.fault("the file is cut off: %s", missing)
	fault.CutOff = true
	return fault
}

// withoutPadding is the segment as the file has it, from its tag on.
func (s *scanner) withoutPadding() []byte {
	raw := s.segment.raw
	if start := bytes.IndexByte(raw, s.segment.text[0]); start >= 0 {
		return raw[start:]
	}
	return raw
}
