package sftp

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
)

var sendBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// pipe lies between pkg/sftp and the SSH channel. It joins requests into few SSH packets, since a packet costs both
// ends far more than a request. Writing never blocks: the connection's slots bound what is buffered.
type pipe struct {
	channel  io.Writer
	answers  *bufio.Reader
	received atomic.Int64  // bytes, for the watchdog
	queued   chan struct{} // signalled when a whole request has been written
	wake     chan struct{} // likewise, for transmit

	mu      sync.Mutex // guards the rest
	buffer  *bytes.Buffer
	missing int // bytes of the request that is being written
}

func newPipe(channel io.ReadWriter) *pipe {
	return &pipe{
		channel: channel,
		answers: bufio.NewReader(channel),
		queued:  make(chan struct{}, 1),
		wake:    make(chan struct{}, 1),
	}
}

func (p *pipe) Read(b []byte) (int, error) {
	n, err := p.answers.Read(b)
	p.received.Add(int64(n))
	return n, err
}

// Write takes a request, which begins with its length and may come in two parts.
func (p *pipe) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.buffer == nil {
		p.buffer = sendBuffers.Get().(*bytes.Buffer)
	}
	if p.missing == 0 {
		p.missing = 4 + int(binary.BigEndian.Uint32(b))
	}
	p.missing -= len(b)
	if p.missing == 0 {
		signal(p.wake)
		signal(p.queued)
	}
	return p.buffer.Write(b)
}

// Close does nothing, as the connection closes the socket.
func (p *pipe) Close() error { return nil }

// transmit sends what has been written, until that fails or done is closed.
func (p *pipe) transmit(done <-chan struct{}) error {
	for {
		select {
		case <-p.wake:
		case <-done:
			return net.ErrClosed
		}
		runtime.Gosched() // one burst of answers wakes many senders
		p.mu.Lock()
		buffer := p.buffer
		p.buffer = nil
		p.mu.Unlock()
		if buffer == nil {
			continue
		}
		if _, err := buffer.WriteTo(p.channel); err != nil {
			return err
		}
		sendBuffers.Put(buffer)
	}
}

// signal puts a value into a channel if that has room, and reports whether it had. A flag has room for one.
func signal(flag chan struct{}) bool {
	select {
	case flag <- struct{}{}:
		return true
	default:
		return false
	}
}

// unsignal clears a flag.
func unsignal(flag chan struct{}) {
	select {
	case <-flag:
	default:
	}
}
