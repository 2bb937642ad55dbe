package remote

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"syscall"

	"github.com/sftpipe/sftpipe/internal/terminal"
)

// ListError is the error of a failed listing, for implementations. If dir is no directory, it adds the likely mistake.
func ListError(ctx context.Context, c Conn, dir string, err error) error {
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return err
	}
	const chooseFiles = "url names a directory, and antInclude chooses among its files"
	if strings.ContainsAny(path.Base(dir), "*?") {
		return fmt.Errorf("%w; a pattern does not work here: %s", err, chooseFiles)
	}
	if entry, statErr := c.Stat(ctx, dir); statErr == nil && !entry.IsDir {
		return fmt.Errorf("%w; that is a file: %s", err, chooseFiles)
	}
	if path.IsAbs(dir) {
		return err
	}
	login, loginErr := c.Absolute(ctx, ".")
	if loginErr != nil {
		return err
	}
	return fmt.Errorf("%w; the path starts at the login directory, %s, unless url has two slashes after the host, as in sftp://host//srv/in/",
		err, terminal.Line(login))
}
