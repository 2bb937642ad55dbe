package sftp

import (
	"bufio"
	"context"
	"errors"
	"io"
	"runtime"
)

type outgoing struct {
	packet packet
	block  *block // goes back to the pool once the packet is written
}

// call is a request that has been sent. Its other fields are set when done is closed.
type call struct {
	done   chan struct{}
	answer answer
	err    error
}

// acquire waits its turn for a token.
func (c *Conn) acquire(ctx context.Context, tokens chan struct{}) error {
	if err := ctx.Err(); err != nil || tokens == nil {
		return err
	}
	select {
	case tokens <- struct{}{}:
		return nil
	case <-c.done:
		return c.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func release(tokens chan struct{}) {
	if tokens != nil {
		<-tokens
	}
}

// send queues a request once there is a slot for it. A failure to do so comes out of wait, like any other.
func (c *Conn) send(ctx context.Context, p packet) *call { return c.sendBlock(ctx, p, nil) }

func (c *Conn) sendBlock(ctx context.Context, p packet, b *block) *call {
	sent := &call{done: make(chan struct{})}
	if err := c.acquire(ctx, c.slots); err != nil {
		return failedCall(err)
	}
	c.mu.Lock()
	if c.err != nil {
		defer c.mu.Unlock()
		return failedCall(c.err)
	}
	c.lastID++
	id := c.lastID
	c.pending[id] = sent
	c.mu.Unlock()
	select {
	case c.out <- outgoing{p.seal(id), b}:
	case <-c.done:
	case <-ctx.Done():
		c.settle(id)
		return failedCall(ctx.Err())
	}
	return sent
}

func failedCall(err error) *call {
	failed := &call{done: make(chan struct{}), err: err}
	close(failed.done)
	return failed
}

// settle frees a request's slot and hands its call to the caller. It returns nil if there is no such request.
func (c *Conn) settle(id uint32) *call {
	c.mu.Lock()
	defer c.mu.Unlock()
	settled := c.pending[id]
	if settled != nil {
		delete(c.pending, id)
		release(c.slots)
	}
	return settled
}

func (k *call) finished() bool {
	select {
	case <-k.done:
		return true
	default:
		return false
	}
}

// wait returns the fields of the answer, which must be of the given kind.
func (k *call) wait(ctx context.Context, kind byte) (fields, error) {
	if !k.finished() {
		select {
		case <-k.done:
		case <-ctx.Done():
			return fields{}, ctx.Err()
		}
	}
	if k.err != nil {
		return fields{}, k.err
	}
	return k.answer.as(kind)
}

func (k *call) status(ctx context.Context) error {
	_, err := k.wait(ctx, fxpStatus)
	return err
}

func (k *call) attributes(ctx context.Context) (attributes, error) {
	f, err := k.wait(ctx, fxpAttrs)
	if err != nil {
		return attributes{}, err
	}
	a := f.attributes()
	return a, f.err()
}

// transmit writes requests, several to an SSH packet when they queue up.
func (c *Conn) transmit(w *bufio.Writer) error {
	for {
		select {
		case o := <-c.out:
			_, err := w.Write(o.packet)
			if o.block != nil {
				blocks.Put(o.block)
			}
			if len(c.out) == 0 {
				runtime.Gosched() // one burst of answers wakes many senders, and a packet costs both ends far more than a request
			}
			if err == nil && len(c.out) == 0 {
				err = w.Flush()
			}
			if err != nil {
				return err
			}
		case <-c.done:
			return c.Err()
		}
	}
}

func (c *Conn) receive(r io.Reader) error {
	var head [9]byte
	for {
		a, err := readAnswer(r, &head)
		if err != nil {
			return err
		}
		c.heard.Store(true)
		// This is how a gateway says that it lost the server behind it, which is no fault of the file.
		if _, err := a.as(a.kind); answered(err, statusNoConnection, statusConnectionLost) {
			return err
		}
		settled := c.settle(a.id)
		if settled == nil {
			return errors.New("the server answered a request that was not made")
		}
		settled.answer = a
		close(settled.done)
	}
}
