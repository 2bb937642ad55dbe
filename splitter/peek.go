package splitter

import "io"

const headSize = 512

// peeked is a stream whose first bytes have been looked at.
type peeked struct {
	r    io.Reader
	head []byte // what is left of them
	err  error  // what came after them
	room [headSize]byte
}

func peek(r io.Reader) *peeked {
	p := &peeked{r: r}
	var n int
	n, p.err = fill(r, p.room[:])
	p.head = p.room[:n]
	return p
}

func (p *peeked) Read(b []byte) (int, error) {
	if len(p.head) > 0 {
		n := copy(b, p.head)
		p.head = p.head[n:]
		return n, nil
	}
	if p.err != nil {
		return 0, p.err
	}
	return p.r.Read(b)
}

// fill is io.ReadFull, except that it returns the reader's own error: io.ErrUnexpectedEOF may be a lost connection.
func fill(r io.Reader, b []byte) (n int, err error) {
	for n < len(b) && err == nil {
		var got int
		got, err = r.Read(b[n:])
		n += got
	}
	return n, err
}
