package sftp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

// farewell is how long closing a connection waits for files to be closed. Some mailboxes count a file as fetched, and
// some release its lock, only then.
const farewell = time.Second

// Conn is one SFTP session. It is safe for concurrent use, and relative paths start at the login directory. Once a
// call has ended with [remote.ErrConnection], all do.
type Conn struct {
	client      *ssh.Client
	maxRequests int
	// Blocked senders on a channel are served in order, which makes these limits fair.
	slots chan struct{} // a token for each request in flight
	files chan struct{} // a token for the open file; nil where there is no limit
	dirs  chan struct{} // likewise for the open directory
	out   chan outgoing

	fsync       atomic.Bool  // offered, and not declined so far
	posixRename bool         // offered
	readSize    atomic.Int32 // the most that the server gives in one read
	buffering   atomic.Int32 // the Writers that hold a block
	heard       atomic.Bool  // an answer came since the last keep-alive

	done       chan struct{}
	goroutines sync.WaitGroup

	mu       sync.Mutex // guards the rest
	err      error
	lastID   uint32
	pending  map[uint32]*call
	closing  map[string]chan struct{} // by path, the last close that nobody waited for
	renaming map[string]chan struct{} // by target
}

// newConn starts an SFTP session. It owns client, also if it fails.
func newConn(client *ssh.Client, o Options) (*Conn, error) {
	c := &Conn{
		client: client, maxRequests: o.MaxRequests,
		slots: make(chan struct{}, o.MaxRequests), out: make(chan outgoing, defaultMaxRequests), done: make(chan struct{}),
		pending: map[uint32]*call{}, closing: map[string]chan struct{}{}, renaming: map[string]chan struct{}{},
	}
	if o.MaxRequests == 1 {
		c.files, c.dirs = make(chan struct{}, 1), make(chan struct{}, 1)
	}
	c.readSize.Store(blockSize)
	channel, err := c.greet()
	if err != nil {
		c.fail(fmt.Errorf("start SFTP: %w", err))
		c.close()
		return nil, c.Err()
	}
	c.spawn(func() { c.fail(c.receive(bufio.NewReader(channel))) })
	c.spawn(func() { c.fail(c.transmit(bufio.NewWriterSize(channel, 2*blockSize))) })
	if o.SoTimeout > 0 {
		c.spawn(func() { c.fail(c.watch(o.SoTimeout)) })
	}
	if o.ServerAliveInterval > 0 && o.ServerAliveCountMax > 0 {
		c.spawn(func() { c.fail(c.keepAlive(o.ServerAliveInterval, o.ServerAliveCountMax)) })
	}
	return c, nil
}

func (c *Conn) greet() (ssh.Channel, error) {
	channel, requests, err := c.client.OpenChannel("session", nil)
	if err != nil {
		return nil, err
	}
	c.spawn(func() { ssh.DiscardRequests(requests) })
	c.spawn(func() { _, _ = io.Copy(io.Discard, channel.Stderr()) }) // unread, it would use up the channel's window
	if ok, err := channel.SendRequest("subsystem", true, packet(nil).string("sftp")); err != nil {
		return nil, err
	} else if !ok {
		return nil, errors.New("the server does not offer it to this user")
	}
	if _, err := channel.Write(newPacket(fxpInit).seal(3)); err != nil {
		return nil, err
	}
	version, err := readAnswer(channel, new([9]byte))
	if err != nil {
		return nil, err
	}
	if version.kind != fxpVersion || version.id != 3 {
		return nil, errors.New("the server does not speak version 3")
	}
	for f := (fields{rest: version.body}); len(f.rest) > 0; f.bytes() {
		switch string(f.bytes()) {
		case extensionFsync:
			c.fsync.Store(true)
		case extensionPosixRename:
			c.posixRename = true
		}
	}
	return channel, nil
}

// Done is closed when the connection has ended.
func (c *Conn) Done() <-chan struct{} { return c.done }

// Err returns nil while the connection lives, and then an [remote.ErrConnection] that says why it ended.
func (c *Conn) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// spawn runs f in a goroutine that close waits for. It reports false, and does not, if the connection has ended.
func (c *Conn) spawn(f func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil {
		c.goroutines.Go(f)
	}
	return c.err == nil
}

// fail ends the connection and every call on it. The first cause is kept.
func (c *Conn) fail(cause error) {
	c.mu.Lock()
	if c.err != nil {
		c.mu.Unlock()
		return
	}
	c.err = connectionError(cause)
	close(c.done)
	for _, waiting := range c.pending {
		waiting.err = c.err
		close(waiting.done)
	}
	clear(c.pending)
	c.mu.Unlock()
	_ = c.client.Close() // closes the socket, so it cannot block
}

func (c *Conn) close() {
	ctx, cancel := context.WithTimeout(context.Background(), farewell)
	defer cancel()
	c.awaitAllClosed(ctx)
	c.fail(errors.New("disconnected"))
	c.goroutines.Wait()
	_ = c.client.Wait()
}
