package jsonsplit

import (
	"bytes"
	"errors"
	"io"

	"github.com/sftpipe/sftpipe/splitter/internal/jsonsplit/scan"
	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// checkInvalid returns the reject for the line ahead, which is not valid by itself, unless what follows explains it.
func (r *reading) checkInvalid(size int, fault *record.Fault) (rec record.Record, ok bool, err error) {
	s := &r.scanner
	ahead, stop := s.Ahead(size)
	settled := r.declared && r.begun
	if !settled || bytes.IndexByte(ahead, scan.CtrlZ) >= 0 {
		ahead, stop = s.Ahead(size + lookahead)
	}
	if stop != nil && stop != io.EOF {
		return rec, false, stop
	}
	line := ahead[:size]
	if stop == io.EOF && isBlank(ahead[size:]) {
		_, fault = r.checkValues(bytes.TrimRight(line, blanks+ctrlZ))
		if fault == nil {
			return rec, false, nil
		}
	}
	if !r.standsAlone(ahead, size, stop == nil, fault.CutOff) {
		r.declared = false
		r.evident = false
		return rec, false, nil
	}
	if !bytes.HasSuffix(line, newline) {
		return rec, false, cutOff(s.Line(), fault)
	}
	r.evident = true
	return r.reject(line, lineReason(fault)), true, nil
}

// standsAlone decides whether the invalid line that is the first size bytes of ahead is a broken line of JSON Lines, rather
// than part of a document. With more, the file continues after ahead. With unfinished, the line's only fault is to end too early.
func (r *reading) standsAlone(ahead []byte, size int, more, unfinished bool) bool {
	line := bytes.TrimSpace(ahead[:size])
	rest := bytes.TrimLeft(ahead[size:], "\r\n")
	switch {
	case !r.declared && !r.evident:
		return r.linesFollow(rest)
	case !unfinished, r.declared && r.begun:
		return true
	}
	p := &r.probe
	p.Load(ahead)
	valid := true
	for valid && p.Offset() < int64(size) {
		valid = p.Value(0)
	}
	fault, _ := errors.AsType[*record.Fault](p.Err)
	if valid || fault.CutOff && more {
		return false
	}
	// No valid document begins here, but a broken one may.
	if r.declared {
		return isBlank(rest) || rest[0] > ' ' && string(line) != "["
	}
	return !isBlank(rest) && isOpener(rest[0]) && !bytes.HasSuffix(line, []byte("["))
}

// linesFollow reports whether the next two lines are each an array or object. In one document a comma would separate them.
func (r *reading) linesFollow(text []byte) bool {
	found := 0
	for line := range bytes.Lines(text) {
		line = bytes.TrimRight(line, blanks)
		if len(line) == 0 {
			continue
		}
		if !isOpener(line[0]) {
			return false
		}
		if _, fault := r.checkValues(line); fault != nil {
			return false
		}
		found++
		if found == 2 {
			return true
		}
	}
	return false
}

func (r *reading) reject(line []byte, reason string) record.Record {
	line = withoutEnd(line)
	rec := record.Record{Payload: line, Line: r.scanner.Line(), Reject: reason, Context: r.context.settled()}
	if len(line) > r.limits.Event {
		rec.Payload = head(line, r.limits.Event)
		rec.Truncated = true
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

// rejectLongLine turns invalid JSON in a long line of JSON Lines into a reject. Any other error stands.
func (r *reading) rejectLongLine(err error) (record.Record, error) {
	s := &r.scanner
	fault, ok := errors.AsType[*record.Fault](s.Err)
	if !ok || r.long == nil {
		return record.Record{}, err
	}
	r.reset()
	s.Recover()
	rec := record.Record{Payload: r.long, Line: s.Line(), Reject: fault.Reason, Truncated: true, Context: r.context.settled()}
	r.fresh = s.DiscardLine()
	if r.fresh {
		return rec, nil
	}
	if err := s.Ended(); err != io.EOF {
		return record.Record{}, err
	}
	return record.Record{}, cutOff(rec.Line, fault)
}
