package sftp

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strings"
)

// MaxOpenFiles returns how many Readers and Writers can be at work at once: 1 where MaxRequests is 1, and otherwise
// math.MaxInt. One more waits until another is finished, so a goroutine that holds a Writer, or a Reader that it has
// begun to read, must close it before it starts on another. Directories do not count, and other calls never wait.
func (c *Conn) MaxOpenFiles() int { return maxOpenFiles(c.maxRequests) }

func maxOpenFiles(maxRequests int) int {
	if maxRequests == 1 {
		return 1
	}
	return math.MaxInt
}

// handle is a file or directory that is open at the server.
type handle struct {
	conn   *Conn
	id     string
	path   string
	tokens chan struct{} // the limit that it counts against
}

func (h *handle) packet(kind byte) packet { return newPacket(kind).string(h.id) }

// checkPath refuses what would make a server drop the whole connection, or act on another name.
func checkPath(paths ...string) error {
	for _, path := range paths {
		if len(path) > blockSize/2 || strings.ContainsRune(path, 0) {
			return fmt.Errorf("%w: the name is too long or holds a zero byte", fs.ErrInvalid)
		}
	}
	return nil
}

// open sends a request that is answered with a handle.
func (c *Conn) open(ctx context.Context, path string, tokens chan struct{}, request packet) (*handle, error) {
	if err := checkPath(path); err != nil {
		return nil, err
	}
	if err := c.acquire(ctx, tokens); err != nil {
		return nil, err
	}
	h := &handle{conn: c, path: path, tokens: tokens}
	opening := c.send(ctx, request)
	accept := func(ctx context.Context) error {
		f, err := opening.wait(ctx, fxpHandle)
		if err != nil {
			return err
		}
		h.id = string(f.bytes())
		return f.err()
	}
	err := accept(ctx)
	switch {
	case err == nil:
		return h, nil
	case ctx.Err() == nil:
		release(tokens)
	default: // the handle may still come, and would stay open for the life of the connection
		h.inBackground(func(ctx context.Context) {
			if accept(ctx) == nil {
				_ = c.send(ctx, h.packet(fxpClose)).status(ctx)
			}
		})
	}
	return nil, err
}

// drop closes the handle without making the caller wait.
func (h *handle) drop() {
	h.inBackground(func(ctx context.Context) { _ = h.conn.send(ctx, h.packet(fxpClose)).status(ctx) })
}

// inBackground runs the steps that close a handle, which end with the connection at the latest, and frees its token.
func (h *handle) inBackground(steps func(context.Context)) {
	c, closed := h.conn, make(chan struct{})
	c.mu.Lock()
	earlier := c.closing[h.path]
	c.closing[h.path] = closed
	c.mu.Unlock()
	finish := func() {
		steps(context.Background())
		release(h.tokens)
		if earlier != nil {
			<-earlier
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.closing[h.path] == closed {
			delete(c.closing, h.path)
		}
		close(closed)
	}
	if !c.spawn(finish) {
		finish() // on a dead connection nothing waits
	}
}

// awaitClosed waits for dropped handles of path, since some servers cannot move, remove or reopen an open file. If ctx
// ends first, the caller's next request reports it.
func (c *Conn) awaitClosed(ctx context.Context, path string) {
	c.mu.Lock()
	closed := c.closing[path]
	c.mu.Unlock()
	if closed != nil {
		select {
		case <-closed:
		case <-ctx.Done():
		}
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
