package sftp

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/sftpipe/sftpipe/internal/remote"
)

// Rename implements remote.Conn. Some servers overwrite, so it looks first. That leaves one round trip in which
// another client's new file would be lost on such a server.
func (c *Conn) Rename(ctx context.Context, from, to string) error {
	return c.move(ctx, from, to, func() error {
		if err := c.checkFree(ctx, from, to); err != nil {
			return err
		}
		return c.renameToFree(ctx, from, to)
	})
}

// RenameUnchecked implements remote.Conn.
func (c *Conn) RenameUnchecked(ctx context.Context, from, to string) error {
	return c.move(ctx, from, to, func() error { return c.renameToFree(ctx, from, to) })
}

// Replace implements remote.Conn.
func (c *Conn) Replace(ctx context.Context, from, to string) error {
	return c.move(ctx, from, to, func() error {
		if _, offered := c.sftp.HasExtension("posix-rename@openssh.com"); offered {
			err := c.do(ctx, func() error { return c.sftp.PosixRename(from, to) })
			if !isRefusal(err) || errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		// Where renaming is forbidden, removing the old file would leave neither.
		refused := c.rename(ctx, from, to)
		if !isRefusal(refused) || isForbidden(refused) || errors.Is(refused, fs.ErrNotExist) {
			return refused
		}
		if _, err := c.lstat(ctx, from); err != nil {
			return err
		}
		if err := c.Remove(ctx, to); errors.Is(err, fs.ErrNotExist) {
			return refused
		} else if err != nil {
			return err
		}
		return c.rename(ctx, from, to)
	})
}

func (c *Conn) rename(ctx context.Context, from, to string) error {
	return c.do(ctx, func() error { return c.sftp.Rename(from, to) })
}

// renameToFree finds out whether a refusal is due to a taken name, for which the protocol has no status.
func (c *Conn) renameToFree(ctx context.Context, from, to string) error {
	err := c.rename(ctx, from, to)
	if isRefusal(err) && !errors.Is(err, fs.ErrNotExist) {
		if taken := c.checkFree(ctx, from, to); taken != nil && !isRefusal(taken) {
			return taken
		}
	}
	return err
}

// checkFree returns nil if nothing has the name to.
func (c *Conn) checkFree(ctx context.Context, from, to string) error {
	_, err := c.lstat(ctx, to)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot tell whether the name is free: %w", err)
	}
	// If an earlier rename worked and its answer was lost, the name is taken by this very file.
	_, err = c.lstat(ctx, from)
	if errors.Is(err, fs.ErrNotExist) || err != nil && !isRefusal(err) {
		return err
	}
	return fs.ErrExist
}

// move runs the steps of a rename while no other rename on this connection may have the same target.
func (c *Conn) move(ctx context.Context, from, to string, steps func() error) error {
	if err := checkPaths(from, to); err != nil {
		return remote.PathError("rename", from+" to "+to, err)
	}
	earlier, leave := c.join(c.renaming, remote.NameKey(to))
	if err := await(ctx, earlier); err != nil {
		go func() { // ends with the earlier rename
			<-earlier
			leave()
		}()
		return remote.PathError("rename", from+" to "+to, err)
	}
	defer leave()
	c.awaitClosed(ctx, from)
	return remote.PathError("rename", from+" to "+to, steps())
}
