// Package sftp implements [remote.Server] with github.com/pkg/sftp. It dials, checks the host key, logs in, notices a
// dead link, and reads and writes files with many requests in flight.
//
// Besides those of package remote, its invariants are:
//
//   - Every call of pkg/sftp goes through [Conn.start], which bounds the requests in flight, keeps their order, lets a
//     context end the wait for them, and translates their errors.
//   - A request holds one of MaxRequests slots until its answer arrives, not until the answer is used, so a slow
//     consumer delays nobody else.
//   - Reads and writes are calls of ReadAt and WriteAt for at most 32 KiB. The library's larger reads lose data when a
//     server answers short.
//   - No fstat is sent and no byte is asked for twice, since a mailbox removes a file on either.
package sftp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"github.com/sftpipe/sftpipe/internal/pool"
)

// closeTimeout is how long closing a connection waits for its files to be closed. Some mailboxes count a file as
// fetched, or release its lock, only then.
const closeTimeout = time.Second

// Conn is one SFTP session, and implements remote.Conn.
type Conn struct {
	client  *ssh.Client
	hostKey string // its fingerprint
	sftp    *sftp.Client
	pipe    *pipe
	slots   chan struct{} // a token for each request in flight; blocked senders are served in order
	sending sync.Mutex    // held until a request is in the pipe
	handles *handleLimiter

	listings    listingComparer
	syncRefused atomic.Bool
	fileBytes   atomic.Int64 // the bytes of files that have been received

	done       chan struct{}
	goroutines pool.Pool

	mu       sync.Mutex // guards the rest
	err      error
	started  uint64 // the number of calls so far
	pending  map[*call]struct{}
	closing  pathQueues // closes that nobody waits for
	renaming pathQueues // by target
}

// newConn starts an SFTP session. It owns client, also if it fails.
func newConn(client *ssh.Client, o Options, learned *habits) (*Conn, error) {
	c := &Conn{
		client:   client,
		slots:    make(chan struct{}, o.MaxRequests),
		handles:  newHandleLimiter(learned, o.mostHandles()),
		listings: listingComparer{lock: make(chan struct{}, 1)},
		done:     make(chan struct{}),
		pending:  map[*call]struct{}{},
		closing:  pathQueues{},
		renaming: pathQueues{},
	}
	if err := c.startSession(); err != nil {
		c.fail(fmt.Errorf("start SFTP: %w", err))
		c.close()
		return nil, c.Err()
	}
	if c.isOpenSSH() {
		learned.keepsFiles.Store(true)
	}
	c.spawn(func() { c.fail(c.sftp.Wait()) })
	if o.SoTimeout > 0 {
		c.spawn(func() { c.fail(c.watch(o.SoTimeout)) })
	}
	if o.ServerAliveInterval > 0 && o.ServerAliveCountMax > 0 {
		c.spawn(func() { c.fail(c.keepAlive(o.ServerAliveInterval, o.ServerAliveCountMax)) })
	}
	return c, nil
}

func (c *Conn) startSession() error {
	channel, requests, err := c.client.OpenChannel("session", nil)
	if err != nil {
		return err
	}
	c.spawn(func() { ssh.DiscardRequests(requests) })
	c.spawn(func() { _, _ = io.Copy(io.Discard, channel.Stderr()) }) // unread, it would use up the channel's window
	offered, err := channel.SendRequest("subsystem", true, ssh.Marshal(struct{ Name string }{"sftp"}))
	if err != nil {
		return err
	}
	if !offered {
		return errors.New("the server does not offer it to this user")
	}
	c.pipe = newPipe(channel)
	c.spawn(func() { c.fail(c.pipe.transmit(c.done)) })
	c.sftp, err = sftp.NewClientPipe(c.pipe, c.pipe)
	if errors.Is(err, io.ErrUnexpectedEOF) && c.pipe.received.Load() == 0 {
		return errors.New("the session was closed right after the login; OpenSSH does that if the password has expired, or if its SFTP server cannot start")
	}
	return err
}

// Done implements remote.Conn.
func (c *Conn) Done() <-chan struct{} { return c.done }

// HostKey implements remote.Conn.
func (c *Conn) HostKey() string { return c.hostKey }

// Err implements remote.Conn.
func (c *Conn) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// spawn runs f in a goroutine that close waits for. If the connection has ended, it reports false and does not run f.
func (c *Conn) spawn(f func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil {
		c.goroutines.Go(f)
	}
	return c.err == nil
}

// fail ends the connection, which is the only way to interrupt a call of pkg/sftp. The first cause is kept.
func (c *Conn) fail(cause error) {
	c.mu.Lock()
	if c.err != nil {
		c.mu.Unlock()
		return
	}
	c.err = connectionError(cause)
	close(c.done)
	c.mu.Unlock()
	_ = c.client.Close() // closes the socket, so it cannot block
}

func (c *Conn) close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	c.awaitAllClosed(ctx)
	c.fail(errors.New("disconnected"))
	c.goroutines.Wait()
	_ = c.client.Wait()
}
