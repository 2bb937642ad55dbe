package delimited

import (
	"bytes"
	"io"
	"strings"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// cell is a value's place within its row, without the quotes around it.
type cell struct {
	from, to int
	traits   traits
}

// row is valid until the next one is scanned.
type row struct {
	raw    []byte // without what ended it
	cells  []cell
	line   int64
	traits traits // of all its cells
	ended  bool   // false if the input ended first
	tailed bool   // what ended it was no delimiter, but the file's last line end or Ctrl-Z
	huge   bool   // it was too large to hold: raw is an excerpt, and cells mean nothing
	wide   bool   // it has more than MaxColumns values, and cells are only the first of them
	stray  bool   // text follows a closing quote
}

func (r *row) empty(c cell) bool {
	return c.from == c.to || c.traits&quoted == 0 && len(bytes.Trim(r.raw[c.from:c.to], " \t\r\n")) == 0
}

// filled counts the cells up to the last one that is not empty.
func (r *row) filled() int {
	n := len(r.cells)
	for n > 0 && r.empty(r.cells[n-1]) {
		n--
	}
	return n
}

// gaps counts the empty cells.
func (r *row) gaps() (n int) {
	for _, c := range r.cells {
		if r.empty(c) {
			n++
		}
	}
	return n
}

func (r *row) blank() bool { return !r.huge && !r.wide && !r.stray && r.filled() == 0 }

// scanner finds rows and their cells.
type scanner struct {
	input
	line int64 // the line at pos
	row  row
}

// nextFilled scans the next row that is not blank.
func (s *scanner) nextFilled(x *syntax) error {
	for {
		if err := s.next(x); err != nil || !s.row.blank() {
			return err
		}
	}
}

// next scans one row. It returns io.EOF if there is none.
func (s *scanner) next(x *syntax) error {
	s.start, s.excerpt = s.pos, nil
	for x.padded && s.takePadding(x) {
		s.start = s.pos
	}
	if s.pos == len(s.buf) && !s.more() {
		return s.err
	}
	s.row = row{cells: s.row.cells[:0], line: s.line}
	origin := s.offset()
	size, fault := s.scanCells(x, origin)
	if err := s.failure(); err != nil {
		return err
	}
	if fault != nil {
		return fault
	}
	switch {
	case s.excerpt != nil:
		s.row.raw, s.row.huge = s.excerpt, true
	case size > s.hold:
		s.row.raw, s.row.huge = s.buf[s.start:s.start+excerptSize], true
	default:
		s.row.raw = s.buf[s.start : s.start+size]
	}
	return nil
}

// takePadding passes over a byte of a line end at the start of a row, unless that begins the row's own end.
func (s *scanner) takePadding(x *syntax) bool {
	next := s.peek(1)
	if len(next) == 0 || next[0] != '\r' && next[0] != '\n' || string(s.peek(len(x.end))) == x.end {
		return false
	}
	s.pass(x)
	return true
}

// scanCells scans to the end of the row that began at origin, and returns its size.
func (s *scanner) scanCells(x *syntax, origin int64) (int, *record.Fault) {
	r := &s.row
	for {
		c := cell{from: int(s.offset() - origin)}
		opened := s.line
		if x.quote != "" && (s.pos == len(s.buf) || s.buf[s.pos] == x.quote[0]) && s.take(x.quote) {
			c.from += len(x.quote)
			var closed bool
			if c.traits, closed = s.scanQuoted(x); !closed {
				return 0, &record.Fault{Line: opened, CutOff: true,
					Reason: "a quote opens here and is never closed: the file is cut off, or needs quote set to none"}
			}
			c.to = int(s.offset()-origin) - len(x.quote)
		}
		multiline := s.line > opened
		end, seen, last := s.scanBare(x, c.traits != 0)
		switch {
		case c.traits == 0:
			c.to, c.traits = int(end-origin), seen
		case seen&stop != 0 && multiline:
			// What closed the quote most likely opens a value of a later row, so no row after this can be trusted.
			return 0, &record.Fault{Line: opened,
				Reason: "a quote opens here and is not closed before the next one opens; if quotes are ordinary text, set quote to none"}
		case seen&stop != 0:
			r.stray = true
		}
		r.traits |= c.traits
		if len(r.cells) < MaxColumns {
			r.cells = append(r.cells, c)
		} else {
			r.wide = true
		}
		if last {
			return int(end - origin), nil
		}
	}
}

// scanQuoted scans from after an opening quote to after the closing one.
func (s *scanner) scanQuoted(x *syntax) (all traits, closed bool) {
	all = quoted
	for {
		seen, ok := s.skip(&x.inside)
		all |= seen
		switch {
		case !ok:
			return all, false
		case !s.take(x.quote):
			all |= s.pass(x)
		case s.take(x.quote):
			all |= doubled | x.inside[x.quote[0]]&^stop
		default:
			return all, true
		}
	}
}

// scanBare scans past the next separator or, if last, the row's end, and returns the offset at which that began.
// After a quoted value only spaces may come before it: anything else adds stop to the traits.
func (s *scanner) scanBare(x *syntax, afterQuote bool) (end int64, all traits, last bool) {
	for afterQuote && len(s.peek(1)) == 1 && x.outside[s.buf[s.pos]] < stop {
		if !s.take(" ") {
			all = stop
			break
		}
	}
	for {
		seen, ok := s.skip(&x.outside)
		all |= seen
		end = s.offset()
		if !ok {
			return end, all, true
		}
		// Where one token begins with the other, as | and ||, the longer is meant.
		separatorFirst := len(x.separator) >= len(x.end)
		if separatorFirst && s.take(x.separator) {
			return end, all, false
		}
		if s.takeEnd(x) {
			s.row.ended = true
			return end, all, true
		}
		if !separatorFirst && s.take(x.separator) {
			return end, all, false
		}
		if afterQuote && s.buf[s.pos] != ' ' {
			all |= stop
		}
		all |= s.pass(x)
	}
}

// takeEnd passes over the end of a row if it comes next.
func (s *scanner) takeEnd(x *syntax) bool {
	b := s.buf[s.pos]
	switch {
	case x.end == "" && (s.take("\n") || s.take("\r\n") || x.loneCR && s.take("\r")):
		s.line++
		return true
	case s.take(x.end):
		s.line += int64(strings.Count(x.end, "\n"))
		return true
	}
	s.row.tailed = (b == ctrlZ || x.padded && (b == '\r' || b == '\n')) && s.takeTail()
	return s.row.tailed
}

// pass moves over a byte that begins no token, and returns its traits.
func (s *scanner) pass(x *syntax) traits {
	b := s.buf[s.pos]
	s.pos++
	if b == '\n' || b == '\r' && x.loneCR && string(s.peek(1)) != "\n" {
		s.line++
	}
	return x.outside[b] &^ stop
}

// scannerOf scans bytes that are all in memory.
func scannerOf(text []byte, cells []cell) scanner {
	return scanner{input: input{buf: text, hold: len(text), err: io.EOF}, row: row{cells: cells}}
}
