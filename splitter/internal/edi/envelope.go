package edi

import (
	"cmp"
	"strings"
)

// Raw is the last set as the stream has it.
func (r *Reader) Raw() []byte { return r.set.raw }

// Envelope returns the segments that make the last set an interchange of its own.
func (r *Reader) Envelope() (before, after []byte) {
	s, d := r.standard, r.syntax.delimiters
	end := d[terminator]
	if !r.syntax.endsAtLineEnds() {
		end += "\n"
	}
	trailer := func(e envelope, l level) string {
		return strings.Join([]string{e.trailer, "1", l.control}, d[element]) + end
	}
	head := r.interchange.header + cmp.Or(d[component], " ") + end
	if s == &edifact {
		advice := "UNA" + d[component] + d[element] + "." + cmp.Or(d[release], " ") + cmp.Or(d[repetition], " ")
		head = advice + end + r.interchange.header + end
	}
	tail := trailer(s.interchange, r.interchange)
	if r.group.isOpen {
		head += r.group.header + end
		tail = trailer(s.group, r.group) + tail
	}
	return []byte(head), []byte(tail)
}
