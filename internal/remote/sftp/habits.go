package sftp

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"sync/atomic"
)

// habits is what a Server's connections have learned about the server. It outlives them.
type habits struct {
	// openLimit is how many handles may be open at once.
	openLimit atomic.Int64
	// keepsFiles is set once a file has been seen to stay after it was read. Until then no file is read ahead of its
	// turn: a mailbox would remove them all, and a stop would lose them.
	keepsFiles atomic.Bool
}

// isOpenSSH reports whether the SFTP server is OpenSSH's own, which serves a plain file system. The version alone does
// not tell, as sshd can run another.
func (c *Conn) isOpenSSH() bool {
	_, hasExtension := c.sftp.HasExtension("lsetstat@openssh.com")
	return hasExtension && bytes.Contains(c.client.ServerVersion(), []byte("OpenSSH"))
}

// checkKeepsFiles finds out in the background whether a file that has been read stays once it is closed.
func (c *Conn) checkKeepsFiles(name string) {
	if c.handles.habits.keepsFiles.Load() {
		return
	}
	c.spawn(func() {
		_, err := c.Stat(context.Background(), name)
		if err == nil || isRefusal(err) && !errors.Is(err, fs.ErrNotExist) {
			c.handles.update(func() { c.handles.habits.keepsFiles.Store(true) })
		}
	})
}
