package sftp

import (
	"context"
	"maps"
	"slices"

	"github.com/pkg/sftp"
)

// handle is a file that is open at the server. It is for one goroutine.
type handle struct {
	conn  *Conn
	file  *sftp.File
	path  string
	calls []*call // that may still be using the file
}

// openFile opens a file within the limit on handles. before is called ahead of each attempt.
func (c *Conn) openFile(ctx context.Context, path string, flags int, w *claim, before func()) (*handle, error) {
	if err := checkPaths(path); err != nil {
		return nil, err
	}
	c.awaitClosed(ctx, path)
	h := &handle{conn: c, path: path}
	var abandoned *call
	err := c.withHandle(ctx, w, func() error {
		before()
		opening := c.start(ctx, func() (err error) {
			h.file, err = c.sftp.OpenFile(path, flags)
			if err == nil && h.file == nil {
				return errNoResult
			}
			return err
		})
		if await(ctx, opening.done) != nil {
			abandoned = opening // the handle may still come, so it counts as open
			return nil
		}
		return opening.err
	})
	if err != nil {
		return nil, err
	}
	if abandoned != nil {
		h.calls = append(h.calls, abandoned)
		h.close()
		return nil, ctx.Err()
	}
	return h, nil
}

// start makes a call that uses the file.
func (h *handle) start(ctx context.Context, request func(*sftp.File) error) *call {
	for len(h.calls) > 0 && isClosed(h.calls[0].done) {
		h.calls = h.calls[1:]
	}
	k := h.conn.start(ctx, func() error { return request(h.file) })
	h.calls = append(h.calls, k)
	return k
}

// close closes the file in the background once its calls have ended, whatever becomes of the caller's context.
func (h *handle) close() *call {
	c := h.conn
	closed := &call{done: make(chan struct{})}
	earlier, leave := c.join(c.closing, h.path)
	steps := func() {
		for _, k := range h.calls {
			<-k.done
		}
		if h.file != nil {
			closed.err = c.do(context.Background(), h.file.Close)
		}
		c.handles.release()
		<-earlier
		leave()
		close(closed.done)
	}
	if !c.spawn(steps) {
		steps() // on a dead connection nothing takes long
	}
	return closed
}

// pathQueues has, for each path, a channel that is closed when the latest operation on it has ended.
type pathQueues map[string]chan struct{}

// join adds an operation to a path's queue. The caller waits for earlier, and then calls leave.
func (c *Conn) join(queues pathQueues, path string) (earlier chan struct{}, leave func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	earlier = queues[path]
	if earlier == nil {
		earlier = make(chan struct{})
		close(earlier)
	}
	ended := make(chan struct{})
	queues[path] = ended
	return earlier, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if queues[path] == ended {
			delete(queues, path)
		}
		close(ended)
	}
}

// awaitClosed waits for the closes of path that are under way, since some servers cannot stat, move, remove or reopen
// an open file. If ctx ends first, the caller's next request reports it.
func (c *Conn) awaitClosed(ctx context.Context, path string) {
	c.mu.Lock()
	closed := c.closing[path]
	c.mu.Unlock()
	if closed != nil {
		_ = await(ctx, closed)
	}
}

func (c *Conn) awaitAllClosed(ctx context.Context) {
	c.mu.Lock()
	paths := slices.Collect(maps.Keys(c.closing))
	c.mu.Unlock()
	for _, path := range paths {
		c.awaitClosed(ctx, path)
	}
}
