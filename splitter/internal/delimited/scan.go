package delimited

import (
	"bytes"
	"io"
	"strings"

	"github.com/sftpipe/sftpipe/internal/charset"
	"github.com/sftpipe/sftpipe/splitter/internal/record"
	"github.com/sftpipe/sftpipe/splitter/internal/table"
)

const (
	strayText = "text follows a closing quote: a quote inside a quoted value must be doubled; if quotes are ordinary text, set quote to none"
	tooWide   = "the row has more values than the limit of 20,000 columns; check eventDelimiter and paramDelimiter"
	tooLarge  = "the row is too large to hold"
)

// scanner finds rows and their cells.
type scanner struct {
	input
	line      int64 // the line at pos
	count     int64 // the rows so far
	breaks    lineBreaks
	sawLoneCR bool

	// Of the last row:
	row       table.Row
	traits    table.Traits // of all its cells
	tailed    bool         // what ended it was no delimiter, but the file's last line end or padding
	unescaped []byte       // its values, if they differ from its text
}

// scannerOf scans bytes that are all in memory.
func scannerOf(text []byte, line int64) *scanner {
	return &scanner{input: input{buf: text, hold: len(text), err: io.EOF}, line: line}
}

// next scans one row. It returns io.EOF if there is none.
func (s *scanner) next(x *syntax) error {
	s.start = s.pos
	s.excerpt = nil
	for x.padded && s.takePadding(x) {
		s.start = s.pos
	}
	if s.pos == len(s.buf) && !s.more() {
		return s.err
	}
	// Files that were joined keep their byte order marks.
	if s.buf[s.pos] == byteOrderMark[0] && x.tolerant && s.take(byteOrderMark) {
		s.start = s.pos
	}
	s.beginRow(x)
	origin := s.offset()
	size, fault := s.scanRow(x, origin)
	if err := s.failure(); err != nil {
		return err
	}
	if fault != nil {
		return fault
	}
	s.endRow(x, size)
	return nil
}

// scanRow scans to the end of the row that begins at origin, and returns its size.
func (s *scanner) scanRow(x *syntax, origin int64) (int, *record.Fault) {
	if x.comment != "" && s.take(x.comment) {
		return s.scanComment(x, origin), nil
	}
	if x.separator == "" && x.end == "" {
		if size, ok := s.scanPlainLine(); ok {
			return size, nil
		}
	}
	return s.scanCells(x, origin)
}

func (s *scanner) beginRow(x *syntax) {
	r := &s.row
	r.Cells = r.Cells[:0]
	r.Line = s.line
	r.Preceding = s.line - 1
	if x.end != "" {
		r.Preceding = s.count
	}
	r.Flaw = ""
	r.Truncated = false
	r.Comment = false
	r.AfterBlank = false
	r.Unended = true
	s.traits = 0
	s.tailed = false
	s.count++
}

func (s *scanner) endRow(x *syntax, size int) {
	r := &s.row
	r.End = table.Position{Offset: s.offset(), Line: s.line}
	if s.excerpt != nil || size > s.hold {
		r.Raw = s.excerpt
		if r.Raw == nil {
			r.Raw = s.buf[s.start : s.start+table.ExcerptSize]
		}
		r.Text = nil
		r.Cells = r.Cells[:0]
		r.Truncated = true
		r.Flaw = tooLarge
		return
	}
	r.Raw = s.buf[s.start : s.start+size]
	r.Text = r.Raw
	switch r.Flaw {
	case strayText:
		r.Flaw += table.EscapeHint(r.Raw)
	case tooWide:
		r.Cells = r.Cells[:0]
	}
	if s.traits&escaped != 0 {
		s.unescape(x)
	}
}

// takePadding skips a byte of a line end at the start of a row, unless that begins the row's own end.
func (s *scanner) takePadding(x *syntax) bool {
	next := s.peek(1)
	if len(next) == 0 || next[0] != '\r' && next[0] != '\n' || string(s.peek(len(x.end))) == x.end {
		return false
	}
	s.pass(x)
	return true
}

// scanComment scans to the end of the line, in which quotes and separators mean nothing, and returns its size.
func (s *scanner) scanComment(x *syntax, origin int64) int {
	s.row.Comment = true
	for {
		_, ok := s.skip(&x.outside)
		size := int(s.offset() - origin)
		if !ok || s.takeEnd(x) {
			return size
		}
		s.pass(x)
	}
}

// scanCells scans to the end of the row that began at origin, and returns its size.
func (s *scanner) scanCells(x *syntax, origin int64) (int, *record.Fault) {
	r := &s.row
	for {
		if x.simple {
			if size, ended := s.scanPlainCells(x, origin); ended {
				return size, nil
			}
		}
		var indent table.Traits
		for x.trimSpaces && len(r.Cells) > 0 && s.take(" ") {
			indent = indented
		}
		c := table.Cell{From: int(s.offset() - origin)}
		opened := s.line
		if x.quote != "" && (s.pos == len(s.buf) || s.buf[s.pos] == x.quote[0]) && s.take(x.quote) {
			c.From += len(x.quote)
			var closed bool
			c.Traits, closed = s.scanQuoted(x)
			if !closed {
				return 0, &record.Fault{Line: opened, CutOff: true, Reason: "a quote opens here and is never closed: " +
					"the file is cut off, or needs quote set to none" + table.EscapeHint(s.buf[s.start:s.pos])}
			}
			c.To = int(s.offset()-origin) - len(x.quote)
		}
		multiline := s.line > opened
		end, seen, last := s.scanBare(x, c.Traits != 0)
		switch {
		case c.Traits == 0:
			c.To = int(end - origin)
			c.Traits = seen
		case seen&stop != 0 && multiline:
			// What closed the quote most likely opens a value of a later row, so no row after this can be trusted.
			return 0, &record.Fault{Line: opened, Reason: "a quote opens here and is not closed before the next one opens; " +
				"if quotes are ordinary text, set quote to none" + table.EscapeHint(s.buf[s.start:s.pos])}
		case seen&stop != 0:
			r.Flaw = strayText
			s.traits |= nonASCII // the stray text is in no cell
		}
		c.Traits |= indent
		s.traits |= c.Traits
		if len(r.Cells) < table.MaxColumns {
			r.Cells = append(r.Cells, c)
		} else {
			r.Flaw = tooWide
		}
		if last {
			return int(end - origin), nil
		}
	}
}

// scanPlainLine is the fast path for a row without separators that is printable ASCII and lies wholly in the buffer.
func (s *scanner) scanPlainLine() (size int, ok bool) {
	if s.sawLoneCR {
		return 0, false // the search for a line feed might go through the whole buffer for each row
	}
	ahead := s.buf[s.pos:]
	end := bytes.IndexByte(ahead, '\n')
	line := bytes.TrimSuffix(ahead[:max(end, 0)], []byte("\r"))
	if end < 0 || !charset.IsPrintableASCII(line) {
		return 0, false
	}
	s.row.Cells = append(s.row.Cells, table.Cell{To: len(line), Traits: table.NeedsEscaping})
	s.row.Unended = false
	s.pos += end + 1
	s.line++
	return len(line), true
}

// scanPlainCells is the fast path for cells that have no quotes and lie wholly in the buffer. It returns the row's size
// if it reaches the usual line end, and otherwise stops at the beginning of the first cell that it cannot handle.
func (s *scanner) scanPlainCells(x *syntax, origin int64) (size int, ended bool) {
	buf, cells, start := s.buf, s.row.Cells, s.pos
	rowStart := int(origin - s.base)
	separator := x.separator[0]
	for start < len(buf) && buf[start] != x.quoteByte && len(cells) < table.MaxColumns {
		var traits table.Traits
		end := start
		for end < len(buf) && x.outside[buf[end]] < stop {
			traits |= x.outside[buf[end]]
			end++
		}
		next := end + 1
		switch {
		case end == len(buf):
			next = start
		case buf[end] == separator:
		case buf[end] == '\n' && len(s.breaks.usual) != len("\r\n"):
			ended = true
		case buf[end] == '\r' && next < len(buf) && buf[next] == '\n':
			ended = true
			next++
		default:
			next = start
		}
		if next == start {
			break
		}
		cells = append(cells, table.Cell{From: start - rowStart, To: end - rowStart, Traits: traits})
		s.traits |= traits
		start = next
		if ended {
			size = end - rowStart
			s.line++
			s.row.Unended = false
			break
		}
	}
	s.pos = start
	s.row.Cells = cells
	return size, ended
}

// scanQuoted scans from after an opening quote to after the closing one.
func (s *scanner) scanQuoted(x *syntax) (all table.Traits, closed bool) {
	all = table.Quoted
	for {
		seen, ok := s.skip(&x.inside)
		all |= seen
		switch {
		case !ok:
			return all, false
		case x.escape != "" && s.take(x.escape):
			all |= s.passEscaped(x)
		case !s.take(x.quote):
			all |= s.pass(x)
		case s.take(x.quote):
			all |= escaped | x.inside[x.quote[0]]&^stop
		default:
			return all, true
		}
	}
}

// scanBare scans past the next separator or, if last, the row's end, and returns the offset at which that began.
// After a quoted value only spaces may come before it: anything else adds stop to the traits.
func (s *scanner) scanBare(x *syntax, afterQuote bool) (end int64, all table.Traits, last bool) {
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
		if (afterQuote || !s.breaksValue(x)) && s.takeEnd(x) {
			return end, all, true
		}
		if !separatorFirst && s.take(x.separator) {
			return end, all, false
		}
		if afterQuote && s.buf[s.pos] != ' ' {
			all |= stop
		}
		if s.take(x.escape) {
			all |= s.passEscaped(x)
		} else {
			all |= s.pass(x)
		}
	}
}

// takeEnd skips the end of a row if it comes next.
func (s *scanner) takeEnd(x *syntax) bool {
	b := s.buf[s.pos]
	switch {
	case x.end == "" && (s.take("\n") || s.take("\r\n")):
		s.line++
	case x.loneCR && s.take("\r"):
		s.line++
		s.sawLoneCR = true
	case s.take(x.end):
		s.line += int64(strings.Count(x.end, "\n"))
	case (b == ctrlZ || b == 0 && x.tolerant || x.padded && (b == '\r' || b == '\n')) && s.takeTail():
		s.tailed = true
	default:
		return false
	}
	s.row.Unended = false
	return true
}

// pass moves over a byte that begins no token, and returns its traits.
func (s *scanner) pass(x *syntax) table.Traits {
	b := s.buf[s.pos]
	s.pos++
	if b == '\n' || b == '\r' && x.loneCR && string(s.peek(1)) != "\n" {
		s.line++
	}
	return x.outside[b] &^ stop
}

// passEscaped moves over what follows an escape, and returns the traits of both.
func (s *scanner) passEscaped(x *syntax) table.Traits {
	const all = escaped | table.NeedsEscaping | nonASCII
	switch {
	case s.take(x.quote), s.take(x.escape), s.take(x.separator), x.escapeGuessed:
	case s.take("\r\n"):
		s.line++
	case len(s.peek(1)) == 1:
		s.pass(x)
	}
	return all
}

// unescape gives the row a text of its own, in which doubled quotes and escapes are resolved.
func (s *scanner) unescape(x *syntax) {
	r := &s.row
	out := s.unescaped[:0]
	if cap(out) < len(r.Raw) {
		out = make([]byte, 0, len(r.Raw)+len(r.Raw)/4)
	}
	for i := range r.Cells {
		c := &r.Cells[i]
		value := r.Raw[c.From:c.To]
		c.From = len(out)
		if c.Traits&escaped == 0 {
			out = append(out, value...)
		} else {
			out = x.appendUnescaped(out, value, c.Traits&table.Quoted != 0)
		}
		c.To = len(out)
	}
	s.unescaped = out
	r.Text = out
}

func (x *syntax) appendUnescaped(out, value []byte, quoted bool) []byte {
	for len(value) > 0 {
		b := value[0]
		if x.inside[b] < stop {
			out = append(out, b)
			value = value[1:]
			continue
		}
		if x.escape == "" && len(x.quote) == 1 && b == x.quote[0] { // the usual case: a doubled quote
			out = append(out, b)
			value = value[2:]
			continue
		}
		size := 1 // of what is ordinary text
		switch {
		case hasPrefix(value, x.escape) && len(value) > len(x.escape):
			rest := value[len(x.escape):]
			if token := x.tokenAt(rest); token > 0 || !x.escapeGuessed {
				value = rest
				size = max(token, 1)
			}
		case quoted && hasPrefix(value, x.quote) && hasPrefix(value[len(x.quote):], x.quote):
			value = value[len(x.quote):]
			size = len(x.quote)
		}
		out = append(out, value[:size]...)
		value = value[size:]
	}
	return out
}

// tokenAt is the size of the quote, escape or separator with which text begins, or 0.
func (x *syntax) tokenAt(text []byte) int {
	for _, token := range [...]string{x.quote, x.escape, x.separator} {
		if hasPrefix(text, token) {
			return len(token)
		}
	}
	return 0
}

// hasPrefix is false for an empty token.
func hasPrefix(text []byte, token string) bool {
	return token != "" && bytes.HasPrefix(text, []byte(token))
}
