package edi

import (
	"encoding/base64"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/sftpipe/sftpipe/internal/charset"
	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// openElement is the element that is being written. It begins as a string, and a separator may then show it to be more.
type openElement struct {
	// start and valueStart are offsets in the output. A value is one occurrence of a repeated element, or else all of it.
	start, valueStart       int
	isRepeated, isComposite bool
}

// appendSegment appends a segment's text as a JSON array of its elements.
func (s *syntax) appendSegment(out, text []byte) []byte {
	out = append(out, `["`...)
	e := openElement{start: len(out) - 1, valueStart: len(out) - 1}
	for {
		out = slices.Grow(out, len(text))
		n := s.copyOrdinary(out[len(out):cap(out)], text)
		out = out[:len(out)+n]
		text = text[n:]
		if len(text) == 0 {
			return append(e.end(out), ']')
		}
		r, size := s.roleOf(text)
		switch {
		case r == element:
			out = append(e.end(out), `,"`...)
			e = openElement{start: len(out) - 1, valueStart: len(out) - 1}
		case r == component:
			if !e.isComposite {
				out = insertBracket(out, e.valueStart)
				e.isComposite = true
			}
			out = append(out, `","`...)
		case r == repetition:
			out = e.endValue(out)
			if !e.isRepeated {
				out = slices.Insert(out, e.start, []byte(`{"repeat":[`)...)
			}
			out = append(out, `,"`...)
			e = openElement{start: e.start, valueStart: len(out) - 1, isRepeated: true}
		case r == release && size < len(text):
			out = appendEscaped(out, text[size:size+1])
			size++
		default:
			out = appendEscaped(out, text[:size])
		}
		text = text[size:]
	}
}

// copyOrdinary copies the ordinary bytes with which text begins, and counts them. Values are so short that this is
// quicker than a search and a copy.
func (s *syntax) copyOrdinary(room, text []byte) int {
	room = room[:len(text)]
	for i, b := range text {
		if s.roles[b] != ordinary {
			return i
		}
		room[i] = b
	}
	return len(text)
}

func insertBracket(out []byte, at int) []byte {
	out = append(out, 0)
	copy(out[at+1:], out[at:])
	out[at] = '['
	return out
}

func (e openElement) endValue(out []byte) []byte {
	if e.isComposite {
		return append(out, `"]`...)
	}
	return append(out, '"')
}

func (e openElement) end(out []byte) []byte {
	out = e.endValue(out)
	if e.isRepeated {
		out = append(out, "]}"...)
	}
	return out
}

// replaceLastElement puts binary data in place of the empty string that ends a segment's array.
// Data that is text stays a string. Unless the set is in UTF-8, only ASCII counts as text.
func replaceLastElement(out, data []byte, isUTF8 bool) []byte {
	out = out[:len(out)-len(`""]`)]
	if charset.IsASCII(data) || isUTF8 && utf8.Valid(data) {
		out = appendEscaped(append(out, '"'), data)
		return append(out, `"]`...)
	}
	out = base64.StdEncoding.AppendEncode(append(out, `{"base64":"`...), data)
	return append(out, `"}]`...)
}

// appendMember appends a member that is not the first of its object.
func appendMember(out []byte, name string, value []byte) []byte {
	out = append(out, `,"`...)
	out = append(out, name...)
	out = append(out, `":"`...)
	return append(appendEscaped(out, value), '"')
}

func appendEscaped(out, text []byte) []byte { return record.AppendEscaped(out, text, math.MaxInt) }
