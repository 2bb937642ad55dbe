package sftp

import (
	"context"
	"fmt"
	"io/fs"
	"strings"
	"sync/atomic"
)

// maxPathLength keeps a request with two paths within the packet size that every server takes.
const maxPathLength = blockSize / 2

// call is a call of pkg/sftp that is under way. It has one request in flight at a time.
type call struct {
	number    uint64
	isListing atomic.Bool // it may take any number of round trips
	done      chan struct{}
	err       error // set before done is closed
}

// start waits for a slot and runs request in a goroutine. It returns once the request is queued, so the server gets
// requests in the order in which they were started: some cannot read or write a file in any other. A failure to start
// is reported by wait, like any other.
func (c *Conn) start(ctx context.Context, request func() error) *call {
	if err := c.takeSlot(ctx); err != nil {
		return failedCall(err)
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	unsignal(c.pipe.queued)
	k := &call{done: make(chan struct{})}
	c.mu.Lock()
	c.started++
	k.number = c.started
	c.pending[k] = struct{}{}
	c.mu.Unlock()
	if !c.spawn(func() { c.finish(k, c.translate(request())) }) {
		c.finish(k, c.Err())
	}
	select {
	case <-c.pipe.queued:
	case <-k.done:
	}
	return k
}

// do makes a call that concerns the named paths, and waits for it.
func (c *Conn) do(ctx context.Context, request func() error, paths ...string) error {
	if err := checkPaths(paths...); err != nil {
		return err
	}
	return c.start(ctx, request).wait(ctx)
}

func (c *Conn) takeSlot(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if signal(c.slots) {
		return nil
	}
	select {
	case c.slots <- struct{}{}:
		return nil
	case <-c.done:
		return c.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Conn) finish(k *call, err error) {
	c.mu.Lock()
	delete(c.pending, k)
	c.mu.Unlock()
	<-c.slots
	k.err = err
	close(k.done)
}

func failedCall(err error) *call {
	k := &call{done: make(chan struct{}), err: err}
	close(k.done)
	return k
}

// wait returns the call's error. If ctx ends first the call continues, so its results must not be touched.
func (k *call) wait(ctx context.Context) error {
	if err := await(ctx, k.done); err != nil {
		return err
	}
	return k.err
}

// await waits until done is closed or ctx ends. If both have happened, it returns nil.
func await(ctx context.Context, done <-chan struct{}) error {
	if isClosed(done) {
		return nil // far cheaper than a select
	}
	select {
	case <-done:
	case <-ctx.Done():
	}
	if isClosed(done) {
		return nil
	}
	return ctx.Err()
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// checkPaths refuses what would make a server drop the whole connection, or act on another name.
func checkPaths(paths ...string) error {
	for _, path := range paths {
		if len(path) > maxPathLength || strings.ContainsRune(path, 0) {
			return fmt.Errorf("%w: the name is too long or holds a zero byte", fs.ErrInvalid)
		}
	}
	return nil
}
