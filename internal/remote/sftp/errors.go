package sftp

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/pkg/sftp"

	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/terminal"
)

// Status codes of SFTP version 3, and two of later versions that some servers send regardless.
const (
	statusBadMessage     = 5
	statusNoConnection   = 6
	statusConnectionLost = 7
	statusUnsupported    = 8
	statusNoSuchPath     = 10
	statusExists         = 11
)

var statusErrors = map[uint32]error{
	statusBadMessage:  errors.ErrUnsupported,
	statusUnsupported: errors.ErrUnsupported,
	statusNoSuchPath:  fs.ErrNotExist,
	statusExists:      fs.ErrExist,
}

// errNoResult covers for pkg/sftp, which returns neither a result nor an error in this case.
var errNoResult = errors.New("the server answered OK in place of a result")

// refusal is the server's answer that a request has failed. The connection is still good.
type refusal struct {
	text string
	kind error // such as fs.ErrNotExist, or nil
}

func (e *refusal) Error() string { return e.text }
func (e *refusal) Unwrap() error { return e.kind }

func isRefusal(err error) bool {
	_, ok := errors.AsType[*refusal](err)
	return ok
}

// isForbidden reports whether the server does not allow this kind of request, as opposed to having tried and failed.
func isForbidden(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported)
}

// translate turns an error of pkg/sftp into a refusal, or else ends the connection.
func (c *Conn) translate(err error) error {
	status, isStatus := errors.AsType[*sftp.StatusError](err)
	switch {
	case err == nil:
		return nil
	case isStatus && (status.Code == statusNoConnection || status.Code == statusConnectionLost):
		// A gateway has lost the server behind it, which is no fault of the file.
	case isStatus:
		text := "the server answered " + strings.TrimPrefix(status.Error(), "sftp: ")
		return &refusal{text: text, kind: statusErrors[status.Code]}
	case errors.Is(err, fs.ErrNotExist):
		return &refusal{text: fs.ErrNotExist.Error(), kind: fs.ErrNotExist}
	case errors.Is(err, fs.ErrPermission):
		return &refusal{text: fs.ErrPermission.Error(), kind: fs.ErrPermission}
	case err == io.EOF:
		return &refusal{text: "the server answered with the end of a file"}
	case errors.Is(err, sftp.ErrSSHFxConnectionLost):
		err = c.sftp.Wait() // the cause
	}
	c.fail(err)
	return c.Err()
}

// connectionError keeps only the text of its cause, which is often io.EOF and must not pass for the end of a file.
func connectionError(cause error) error {
	text := cause.Error()
	if before, ended := strings.CutSuffix(text, "EOF"); ended {
		text = strings.TrimSuffix(before, "unexpected ") + "closed by the server or the network"
	}
	return fmt.Errorf("%w: %s", remote.ErrConnection, terminal.Line(text))
}

// unusable reports a file on this machine that a login needs. It keeps only the text of its cause, so that a missing
// key does not pass for a missing file at the server.
func unusable(cause error) error {
	return &remote.DialError{Err: errors.New(terminal.Line(strings.ReplaceAll(cause.Error(), "\n", "; ")))}
}
