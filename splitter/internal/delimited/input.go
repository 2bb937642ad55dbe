package delimited

import (
	"io"
	"strings"

	"github.com/sftpipe/sftpipe/splitter/internal/table"
)

const bufferSize = 128 << 10

// input is a window on a stream. It holds the current row, unless that outgrows hold.
type input struct {
	r          io.Reader
	buf        []byte // its length is what has been read
	start, pos int    // the current row's first byte, and the next byte to look at
	base       int64  // the offset in the stream of buf[0]
	hold       int
	excerpt    []byte // the beginning of a row that was too large to hold
	err        error  // why nothing more can be read
	stopped    bool   // bytes were wanted, but err prevented reading them
	notTail    int64  // takeTail need not look before this offset
}

// more reads at least one byte, or returns false. It may move the buffer, and start and pos with it.
func (in *input) more() bool {
	for in.err == nil {
		if len(in.buf) == cap(in.buf) {
			in.makeRoom()
		}
		var n int
		n, in.err = in.r.Read(in.buf[len(in.buf):cap(in.buf)])
		if n > 0 {
			in.buf = in.buf[:len(in.buf)+n]
			return true
		}
	}
	in.stopped = true
	return false
}

func (in *input) makeRoom() {
	if in.pos-in.start > in.hold || in.excerpt != nil {
		if in.excerpt == nil {
			in.excerpt = append(in.excerpt, in.buf[in.start:in.start+table.ExcerptSize]...)
		}
		in.start = in.pos
	}
	kept, room := in.buf[in.start:], in.buf[:0]
	if most := in.hold + bufferSize; len(kept) > cap(room)/2 && cap(room) < most {
		size := 4 * cap(room)
		if size > most/2 {
			size = most
		}
		room = make([]byte, 0, size)
	}
	in.buf = room[:len(kept)]
	copy(in.buf, kept)
	in.base += int64(in.start)
	in.pos -= in.start
	in.start = 0
}

// failure is the read error that prevented a read, if one did.
func (in *input) failure() error {
	if in.stopped && in.err != io.EOF {
		return in.err
	}
	return nil
}

func (in *input) offset() int64 { return in.base + int64(in.pos) }

// peek returns the next n bytes, or fewer at the end.
func (in *input) peek(n int) []byte {
	for len(in.buf)-in.pos < n {
		if !in.more() {
			return in.buf[in.pos:]
		}
	}
	return in.buf[in.pos : in.pos+n]
}

// take skips a token if it comes next. It reads no further than it must to know.
func (in *input) take(token string) bool {
	for i := range len(token) {
		if in.pos+i == len(in.buf) && !in.more() || in.buf[in.pos+i] != token[i] {
			return false
		}
	}
	in.pos += len(token)
	return token != ""
}

// skip moves to the next byte at which a token may begin, and returns the traits of the bytes on the way.
// It returns false at the end of the input.
func (in *input) skip(traits *[256]table.Traits) (seen table.Traits, ok bool) {
	for {
		for i, b := range in.buf[in.pos:] {
			t := traits[b]
			if t >= stop {
				in.pos += i
				return seen, true
			}
			seen |= t
		}
		in.pos = len(in.buf)
		if !in.more() {
			return seen, false
		}
	}
}

// takeTail skips the rest of the input if that is only line ends and the Ctrl-Z or NULs with which files are padded.
func (in *input) takeTail() bool {
	const longest = 64 << 10
	if in.offset() < in.notTail {
		return false
	}
	n := 1
	for ; n <= longest; n++ {
		rest := in.peek(n)
		if len(rest) < n {
			in.pos += len(rest)
			return true
		}
		if strings.IndexByte("\r\n\x1a\x00", rest[n-1]) < 0 {
			break
		}
	}
	in.notTail = in.offset() + int64(n) - 1
	return false
}
