package sftp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/sftpipe/sftpipe/internal/remote"
)

const extensionPosixRename = "posix-rename@openssh.com"

func (c *Conn) sendPath(ctx context.Context, kind byte, name string) *call {
	if err := checkPath(name); err != nil {
		return failedCall(err)
	}
	return c.send(ctx, newPacket(kind).string(name))
}

// Stat describes a file or directory. It follows links, and leaves IsLink false.
func (c *Conn) Stat(ctx context.Context, name string) (remote.Entry, error) {
	name = cmp.Or(name, ".")
	a, err := c.sendPath(ctx, fxpStat, name).attributes(ctx)
	if err != nil {
		return remote.Entry{}, remote.PathError("stat", name, err)
	}
	return a.entry(path.Base(name)), nil
}

// Absolute returns the server's own absolute form of a path.
func (c *Conn) Absolute(ctx context.Context, name string) (string, error) {
	f, err := c.sendPath(ctx, fxpRealpath, name).wait(ctx, fxpName)
	if err != nil {
		return "", remote.PathError("resolve", name, err)
	}
	f.uint32() // the number of names, which is one
	absolute := string(f.bytes())
	return absolute, remote.PathError("resolve", name, f.err())
}

// Remove deletes a file, or a link and not its target.
func (c *Conn) Remove(ctx context.Context, name string) error {
	c.awaitClosed(ctx, name)
	return remote.PathError("remove", name, c.sendPath(ctx, fxpRemove, name).status(ctx))
}

// Chmod sets the permission bits of a file.
func (c *Conn) Chmod(ctx context.Context, name string, mode fs.FileMode) error {
	err := checkPath(name)
	if err == nil {
		err = c.send(ctx, newPacket(fxpSetstat).string(name).uint32(attrMode).uint32(uint32(mode&0o7777))).status(ctx)
	}
	return remote.PathError("chmod", name, err)
}

// MkdirAll makes a directory and its missing parents. If the directory is there, that takes one request.
func (c *Conn) MkdirAll(ctx context.Context, dir string) error {
	dir = path.Clean(dir)
	if dir == "." || dir == "/" {
		return nil
	}
	switch e, err := c.Stat(ctx, dir); {
	case err == nil && e.IsDir:
		return nil
	case err == nil:
		return remote.PathError("mkdir", dir, fmt.Errorf("%w and is not a directory", fs.ErrExist))
	case !answered(err):
		return err
	}
	// A parent that cannot be looked at or made may be there all the same.
	parentErr := c.MkdirAll(ctx, path.Dir(dir))
	err := c.send(ctx, newPacket(fxpMkdir).string(dir).uint32(0)).status(ctx)
	if answered(err) {
		e, statErr := c.Stat(ctx, dir)
		if statErr == nil && e.IsDir { // somebody else was quicker
			return nil
		} else if statErr != nil && !answered(statErr) {
			return statErr
		}
		if parentErr != nil {
			return parentErr
		}
	}
	return remote.PathError("mkdir", dir, err)
}

// Rename moves a file to a name that is free. The error is fs.ErrExist if to is taken and from is still there, and
// fs.ErrNotExist if from, or the directory of to, is missing.
//
// Servers differ on a taken name, so it looks first. That leaves one round trip in which another client's new file
// would be lost on a server that overwrites.
func (c *Conn) Rename(ctx context.Context, from, to string) error {
	return c.move(ctx, from, to, func() error {
		if err := c.vacant(ctx, from, to); err != nil {
			return err
		}
		err := c.send(ctx, newPacket(fxpRename).string(from).string(to)).status(ctx)
		if answered(err) && !errors.Is(err, fs.ErrNotExist) {
			// The protocol has no status for a taken name.
			if taken := c.vacant(ctx, from, to); taken != nil && !answered(taken) {
				return taken
			}
		}
		return err
	})
}

// vacant returns nil if nothing has the name to.
func (c *Conn) vacant(ctx context.Context, from, to string) error {
	err := c.lstat(ctx, to)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot tell whether the name is free: %w", err)
	}
	// If an earlier rename worked and its answer was lost, the name is taken by this very file.
	if err := c.lstat(ctx, from); errors.Is(err, fs.ErrNotExist) || err != nil && !answered(err) {
		return err
	}
	return fs.ErrExist
}

// lstat returns nil if name exists, if only as a dangling link.
func (c *Conn) lstat(ctx context.Context, name string) error {
	_, err := c.sendPath(ctx, fxpLstat, name).attributes(ctx)
	if declined(err) {
		_, err = c.sendPath(ctx, fxpStat, name).attributes(ctx)
	}
	return err
}

// Replace moves a file over whatever file has the name to. Where the server cannot do that in one step, the name is
// free for a moment. If from is missing, the error is fs.ErrNotExist and to is untouched.
func (c *Conn) Replace(ctx context.Context, from, to string) error {
	return c.move(ctx, from, to, func() error {
		if c.posixRename {
			err := c.send(ctx, newPacket(fxpExtended).string(extensionPosixRename).string(from).string(to)).status(ctx)
			if !answered(err) || errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		rename := func() error { return c.send(ctx, newPacket(fxpRename).string(from).string(to)).status(ctx) }
		// Where renaming is forbidden, removing the old file would leave neither.
		refused := rename()
		if !answered(refused) || declined(refused) || errors.Is(refused, fs.ErrNotExist) {
			return refused
		}
		if err := c.lstat(ctx, from); err != nil {
			return err
		}
		if err := c.sendPath(ctx, fxpRemove, to).status(ctx); errors.Is(err, fs.ErrNotExist) {
			return refused
		} else if err != nil {
			return err
		}
		return rename()
	})
}

// move runs the steps of a rename while no other on this connection aims at the same name.
func (c *Conn) move(ctx context.Context, from, to string, steps func() error) error {
	err := checkPath(from, to)
	if err == nil {
		var unlock func()
		if unlock, err = c.lockTarget(ctx, path.Clean(to)); err == nil {
			defer unlock()
			c.awaitClosed(ctx, from)
			err = steps()
		}
	}
	return remote.PathError("rename", from+" to "+to, err)
}

func (c *Conn) lockTarget(ctx context.Context, to string) (unlock func(), err error) {
	mine := make(chan struct{})
	for {
		c.mu.Lock()
		other, busy := c.renaming[to]
		if !busy {
			c.renaming[to] = mine
		}
		c.mu.Unlock()
		if !busy {
			return func() {
				c.mu.Lock()
				defer c.mu.Unlock()
				delete(c.renaming, to)
				close(mine)
			}, nil
		}
		select {
		case <-other:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
