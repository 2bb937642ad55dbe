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
		r.fresh, r.long = false, nil
		if r.declared || r.evident || !r.begun {
			if rec, ok, err = r.checkLine(); ok || err != nil {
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
	case c == bom[0] && string(s.Ahead(len(bom))) == bom:
		s.Discard(len(bom))
	default:
		if r.begun = true; c == '{' || c == '[' {
			r.opened = s.Line()
		}
		err = r.start()
	}
	return rec, false, err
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
	s, lined := &r.scanner, r.declared || r.evident
	window := lookahead
	if lined {
		window = max(min(r.limits.Event, maxChecked)+len("\r\n"), minChecked)
	}
	line, stop := s.AheadLine(window)
	if stop != nil && stop != io.EOF {
		if lined {
			return rec, false, stop
		}
		return rec, false, nil
	}
	size, ended := len(line), bytes.HasSuffix(line, newline)
	if !ended && stop == nil {
		if r.evident = false; r.declared {
			r.long = bytes.Clone(head(line, r.limits.Event))
		}
		return rec, false, nil
	}
	text, whole, values, fault := r.checkValues(bytes.TrimRight(line, blanks+ctrlZ))
	switch {
	case fault == nil && values == 1 && ended && r.path.first == nil && len(r.path.context) == 0 && bytes.IndexByte(line, scan.CtrlZ) < 0:
		r.evident = r.evident || len(text) > 0 && (text[0] == '{' || text[0] == '[')
		rec = r.record(text, s.Line(), !whole, r.context)
	case fault == nil && (bytes.IndexByte(line, scan.CtrlZ) < 0 || !lined || r.endsFile(size)):
		return rec, false, nil
	case fault == nil:
		rec = r.reject(s.Ahead(size), "invalid JSON: a Ctrl-Z before the end of the file")
	case !r.standsAlone(size, fault.CutOff):
		r.declared, r.evident = false, false
		return rec, false, nil
	case !ended:
		return rec, false, cutOff(s.Line(), fault)
	default:
		rec, r.evident = r.reject(s.Ahead(size), lineReason(fault)), true
	}
	r.begun, r.fresh = true, s.DiscardLine()
	return rec, true, nil
}

// checkValues counts the values in a line, and returns the compact text of the last.
func (r *reading) checkValues(line []byte) (text []byte, whole bool, values int, fault *record.Fault) {
	p := &r.probe
	p.Load(bytes.TrimPrefix(line, []byte(bom)))
	for ; p.Peek() != 0 || p.Ended() == nil; values++ {
		p.Compact.Open(int64(r.limits.Event))
		if !p.Value(0) {
			fault, _ = errors.AsType[*record.Fault](p.Err) // text in memory has no other errors
			return nil, false, values, fault
		}
		text, whole = p.Compact.Close()
	}
	return text, whole, values, nil
}

func (r *reading) endsFile(size int) bool {
	return len(bytes.Trim(r.scanner.Ahead(size + lookahead)[size:], blanks+ctrlZ)) == 0
}

// standsAlone decides whether an invalid line of the given size is a broken line of JSON Lines, rather than part of a document.
// With unfinished, all that is wrong with it is that it ends too early.
func (r *reading) standsAlone(size int, unfinished bool) bool {
	if r.declared && r.begun || (r.declared || r.evident) && !unfinished {
		return true
	}
	ahead := r.scanner.Ahead(size + lookahead)
	rest := bytes.TrimLeft(ahead[size:], "\r\n")
	if !r.declared && !r.evident {
		return r.linesFollow(rest)
	}
	if r.probe.Load(ahead); r.probe.Value(0) || r.probe.Offset() == int64(size+lookahead) {
		return false
	}
	// No valid document begins here, but a broken one may: its lines would be indented, or at least not be new values.
	if len(bytes.TrimRight(rest, blanks+ctrlZ)) == 0 {
		return true
	}
	return rest[0] == '{' || rest[0] == '[' || r.declared && rest[0] > ' '
}

// linesFollow reports whether the next two lines are each an array or object. In one document a comma would part them.
func (r *reading) linesFollow(text []byte) bool {
	found := 0
	for line := range bytes.Lines(text) {
		if line = bytes.TrimRight(line, blanks); len(line) == 0 {
			continue
		}
		if line[0] != '{' && line[0] != '[' {
			return false
		}
		if _, _, _, fault := r.checkValues(line); fault != nil {
			return false
		}
		if found++; found == 2 {
			return true
		}
	}
	return false
}

func (r *reading) reject(line []byte, reason string) record.Record {
	line = bytes.TrimSuffix(bytes.TrimSuffix(line, newline), []byte("\r"))
	rec := record.Record{Payload: line, Line: r.scanner.Line(), Reject: reason, Context: r.context.values}
	if len(line) > r.limits.Event {
		rec.Payload, rec.Truncated = head(line, r.limits.Event), true
	}
	return rec
}

func lineReason(fault *record.Fault) string {
	if fault.CutOff {
		return "invalid JSON: the line ends in the middle of a value"
	}
	return fault.Reason
}

func cutOff(line int64, fault *record.Fault) *record.Fault {
	reason := fault.Reason
	if !fault.CutOff {
		reason += "; the line has no end, so the file may be cut off"
	}
	return &record.Fault{Line: line, Reason: reason, CutOff: true}
}

// salvage turns invalid JSON in a long line of JSON Lines into a reject. Any other error stands.
func (r *reading) salvage(err error) (record.Record, error) {
	s := &r.scanner
	fault, ok := errors.AsType[*record.Fault](s.Err)
	if !ok || r.long == nil {
		return record.Record{}, err
	}
	r.reset()
	s.Recover()
	rec := record.Record{Payload: r.long, Line: s.Line(), Reject: fault.Reason, Truncated: true, Context: r.context.values}
	if r.fresh = s.DiscardLine(); r.fresh {
		return rec, nil
	}
	if err := s.Ended(); err != io.EOF {
		return record.Record{}, err
	}
	return record.Record{}, cutOff(rec.Line, fault)
}
