// Package sftp talks to one SFTP server: it dials, checks the host key, logs in, notices a dead link, and lists,
// reads and writes files with many requests in flight.
//
// Its invariants:
//
//   - A Reader yields the bytes of the listed version of a file or an error, never a silent prefix.
//   - A request holds one of MaxRequests slots from when it is sent until its answer arrives, not until the answer is
//     used, so a slow consumer delays nobody else.
//   - Rename does not overwrite.
//   - Errors are sorted here, once: [remote.ErrLogin], [*remote.HostKeyError], [remote.ErrConnection], [remote.ErrChanged], fs.ErrNotExist,
//     fs.ErrPermission, fs.ErrExist, or the context's. None matches io.EOF, and none holds a server's control characters.
//
// The package speaks version 3 of the protocol itself. The client of github.com/pkg/sftp cannot cancel a request,
// pipeline or bound a listing, or tell that a listed name held a slash.
package sftp

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"unicode"

	"github.com/sftpipe/sftpipe/internal/remote"
)

// Status codes of SFTP version 3, and two of later versions that some servers send regardless.
const (
	statusOK             = 0
	statusEOF            = 1
	statusNoSuchFile     = 2
	statusDenied         = 3
	statusBadMessage     = 5
	statusNoConnection   = 6
	statusConnectionLost = 7
	statusUnsupported    = 8
	statusNoSuchPath     = 10
	statusExists         = 11
)

// statusError is the server's refusal of one request. The connection is still good.
type statusError struct {
	code uint32
	text string
}

func (e *statusError) Error() string {
	if sorted := e.Unwrap(); sorted != nil {
		if e.text == "" || strings.EqualFold(e.text, sorted.Error()) || strings.EqualFold(e.text, "no such file") {
			return sorted.Error()
		}
		return fmt.Sprintf("%v (%s)", sorted, printable(e.text))
	}
	return fmt.Sprintf("the server answered \"%s\" (status %d)", printable(e.text), e.code)
}

func (e *statusError) Unwrap() error {
	switch e.code {
	case statusNoSuchFile, statusNoSuchPath:
		return fs.ErrNotExist
	case statusDenied:
		return fs.ErrPermission
	case statusExists:
		return fs.ErrExist
	}
	return nil
}

// answered reports whether err is a status from the server, with one of the codes if any are given.
func answered(err error, codes ...uint32) bool {
	status, ok := errors.AsType[*statusError](err)
	for _, code := range codes {
		if ok && status.code == code {
			return true
		}
	}
	return ok && len(codes) == 0
}

// declined reports whether the server does not do this kind of request, as opposed to having tried and failed.
func declined(err error) bool {
	return answered(err, statusDenied, statusUnsupported, statusBadMessage)
}

// connectionError keeps only the text of its cause, which is often io.EOF and must not pass for the end of a file.
func connectionError(cause error) error {
	text := cause.Error()
	if before, ended := strings.CutSuffix(text, "EOF"); ended {
		text = strings.TrimSuffix(before, "unexpected ") + "closed by the server or the network"
	}
	return fmt.Errorf("%w: %s", remote.ErrConnection, printable(text))
}

// printable escapes what a terminal would act on, and bytes that are not UTF-8.
func printable(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r == unicode.ReplacementChar || !strconv.IsPrint(r) }) {
		return s
	}
	quoted := strconv.Quote(s)
	return quoted[1 : len(quoted)-1]
}
