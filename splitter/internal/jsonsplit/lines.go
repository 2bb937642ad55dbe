package jsonsplit

import (
	"bytes"
	"errors"
	"io"

	"github.com/sftpipe/sftpipe/splitter/internal/jsonsplit/scan"
	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

const (
	// lookahead is how far the reader looks to tell a broken line from the first line of a document.
	lookahead = 48 << 10
	// A line is checked before any of its records leave if it is no longer than an event, or than minChecked.
	minChecked = 1 << 20
	maxChecked = 1 << 30
	blanks     = " \t\r\n"
	ctrlZ      = string(rune(scan.CtrlZ))
	// bom turns up between values where files were joined.
	bom = "\ufeff"
)

// layout is what is known about how the file's values lie on its lines.
type layout struct {
	// declared says that the file's name calls it JSON Lines, and evident that the last value had a line to itself.
	declared, evident bool
	// begun says that something other than white space has been seen.
	begun bool
	// fresh says that the scanner is at the start of a line, and opened on which line an array or object last began one.
	fresh  bool
	opened int64
	// long is the beginning of the current line of JSON Lines, if that is too long to be checked in advance.
	long []byte
}

// between moves from one top-level value to the start of the next. On the way it may settle a whole line, and return it.
func (r *reading) between() (rec record.Record, ok bool, err error) {
	s := &r.scanner
	if r.fresh {
		r.fresh = false
		r.long = nil
		if r.declared || r.evident || !r.begun {
			rec, ok, err = r.checkLine()
			if ok || err != nil {
				return rec, ok, err
			}
		}
	}
	s.OneLine = true
	c := s.Peek()
	s.OneLine = r.long != nil
	switch {
	case c == '\n':
		r.evident = r.evident || r.opened == s.Line()
		r.fresh = s.DiscardLine()
	case c == 0 && s.Ended() != nil:
		err = s.Ended()
	case c == scan.CtrlZ:
		err = r.trailer()
	case c == bom[0] && r.atBOM():
		s.Discard(len(bom))
	default:
		r.begun = true
		if isOpener(c) {
			r.opened = s.Line()
		}
		err = r.start()
	}
	return rec, false, err
}

func (r *reading) atBOM() bool {
	ahead, _ := r.scanner.Ahead(len(bom)) // the scanner meets any error again
	return string(ahead) == bom
}

// trailer accepts Ctrl-Z only at the end of the file, so that it never hides what follows.
func (r *reading) trailer() error {
	s := &r.scanner
	s.OneLine = false
	for s.Peek() == scan.CtrlZ {
		s.Discard(1)
	}
	if err := s.Ended(); err != nil {
		return err
	}
	return &record.Fault{Line: s.Line(), Reason: "invalid JSON: the file goes on after a Ctrl-Z"}
}

// checkLine looks at the line ahead. It consumes and returns one that is broken, or that is the record as it stands.
func (r *reading) checkLine() (rec record.Record, ok bool, err error) {
	s := &r.scanner
	window := lookahead
	if r.declared || r.evident {
		window = max(min(r.limits.Event, maxChecked)+len("\r\n"), minChecked)
	}
	line, stop := s.AheadLine(window)
	if stop != nil && stop != io.EOF {
		return rec, false, stop
	}
	if !bytes.HasSuffix(line, newline) && stop == nil {
		r.evident = false
		if r.declared {
			r.long = bytes.Clone(head(line, r.limits.Event))
		}
		return rec, false, nil
	}
	values, fault := r.checkValues(line)
	if fault == nil {
		if values.count != 1 || r.path.first != nil || len(r.path.context) > 0 {
			return rec, false, nil
		}
		r.evident = r.evident || len(values.last) > 0 && isOpener(values.last[0])
		rec = r.record(values.last, s.Line(), !values.lastIsWhole, r.context)
	} else {
		rec, ok, err = r.checkInvalid(len(line), fault)
		if !ok {
			return rec, false, err
		}
	}
	r.begun = true
	r.fresh = s.DiscardLine()
	return rec, true, nil
}

func isBlank(text []byte) bool { return len(bytes.TrimLeft(text, blanks+ctrlZ)) == 0 }
func isOpener(c byte) bool     { return c == '{' || c == '[' }

func withoutEnd(line []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(line, newline), []byte("\r"))
}

// lineValues describes the values of a valid line.
type lineValues struct {
	count int
	// last is the compact text of the last value, or its beginning if that is larger than an event.
	last        []byte
	lastIsWhole bool
}

func (r *reading) checkValues(line []byte) (lineValues, *record.Fault) {
	p := &r.probe
	p.Load(bytes.TrimPrefix(withoutEnd(line), []byte(bom)))
	var values lineValues
	for p.Peek() != 0 || p.Ended() == nil {
		p.Compact.Open(int64(r.limits.Event))
		if !p.Value(0) {
			fault, _ := errors.AsType[*record.Fault](p.Err) // text in memory has no other errors
			return lineValues{}, fault
		}
		values.last, values.lastIsWhole = p.Compact.Close()
		values.count++
	}
	return values, nil
}
