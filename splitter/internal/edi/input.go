package edi

import (
	"bytes"
	"io"
)

const (
	windowSize = 32 << 10
	// maxIdleReads is how many reads in a row may return nothing.
	maxIdleReads = 100
)

// input is a window on a stream. It remembers the bytes that were consumed since the last call of take.
type input struct {
	source io.Reader
	err    error // what ends the stream once the window is used up
	window []byte
	pos    int
	mark   int    // where the remembered bytes begin in the window
	kept   []byte // remembered bytes that have left the window
	limit  int    // kept stops growing once it is longer than this

	line    int64
	afterCR bool
}

// peek returns the unread bytes of the window. They are fewer than n only at the end of the stream.
func (in *input) peek(n int) []byte {
	if len(in.window)-in.pos < n {
		in.fill(n)
	}
	return in.window[in.pos:]
}

func (in *input) fill(n int) {
	if in.err != nil {
		return
	}
	in.kept = appendUpTo(in.kept, in.window[in.mark:in.pos], in.limit)
	in.window = append(in.window[:0], in.window[in.pos:]...)
	in.pos = 0
	in.mark = 0
	for idle := 0; len(in.window) < n && in.err == nil; {
		var got int
		got, in.err = in.source.Read(in.window[len(in.window):cap(in.window)])
		in.window = in.window[:len(in.window)+got]
		if got > 0 {
			idle = 0
			continue
		}
		idle++
		if in.err == nil && idle == maxIdleReads {
			in.err = io.ErrNoProgress
		}
	}
}

// at reports whether text comes next.
func (in *input) at(text string) bool { return hasPrefix(in.peek(len(text)), text) }

// skipSpace consumes the next byte, which is padding or a line end, and counts lines.
func (in *input) skipSpace() {
	b := in.window[in.pos]
	in.pos++
	if b == '\r' || b == '\n' && !in.afterCR {
		in.line++
	}
	in.afterCR = b == '\r' && in.at("\n")
}

// take returns the remembered bytes and forgets them. They are valid until more is read.
func (in *input) take() []byte {
	taken := in.window[in.mark:in.pos]
	in.mark = in.pos
	if len(in.kept) == 0 {
		return taken
	}
	taken = appendUpTo(in.kept, taken, in.limit)
	in.kept = taken[:0]
	return taken
}

// appendData consumes n bytes of any kind, and appends them to dst within the limit. It stops at the end of the stream.
func (in *input) appendData(dst []byte, n int64) []byte {
	for n > 0 && len(in.peek(1)) > 0 {
		data := in.peek(1)
		data = data[:min(int64(len(data)), n)]
		dst = appendUpTo(dst, data, in.limit)
		in.line += int64(bytes.Count(data, []byte("\n")))
		in.pos += len(data)
		n -= int64(len(data))
	}
	return dst
}

// appendUpTo appends no more than makes dst one byte longer than limit, which shows that something may be missing.
func appendUpTo(dst, more []byte, limit int) []byte {
	room := max(limit+1-len(dst), 0)
	return append(dst, more[:min(len(more), room)]...)
}

func hasPrefix(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix
}
