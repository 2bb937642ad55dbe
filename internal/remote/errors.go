package remote

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sftpipe/sftpipe/internal/terminal"
)

// MaxNames is how many names one directory may hold.
const MaxNames = 1_000_000

var (
	// ErrTooManyNames means that a directory is past the limit of a listing.
	ErrTooManyNames = errors.New("more than the limit of 1,000,000 names, or 256 MiB of listing, in one directory")
	// ErrLogin means that the server refused the credentials. Trying again soon may lock the account.
	ErrLogin = errors.New("login refused")
	// ErrConnection means that the connection was lost, timed out or could not be made. It is temporary: call
	// [Server.Connect] again. A request that ends with it may or may not have been carried out.
	ErrConnection = errors.New("connection failed")
	// ErrChanged means that a file is no longer the version that it was opened for.
	ErrChanged = errors.New("the file changed since it was listed")
	// ErrOpenLimit means that the server allows no further open file until another is closed.
	ErrOpenLimit = errors.New("the server may allow no further open file")
	// ErrStatRefused means that the server will not say whether a name exists, as on an upload-only account.
	// The error also matches fs.ErrPermission or errors.ErrUnsupported.
	ErrStatRefused = errors.New("the account may not look at files")
)

// DialError means that [Server.Connect] has given up: it has used up its attempts after an [ErrConnection], or cannot
// use a key, password or known_hosts file.
type DialError struct{ Err error }

func (e *DialError) Error() string { return e.Err.Error() }
func (e *DialError) Unwrap() error { return e.Err }

// HostKeyError means that the server offered a host key that is not trusted. No credentials were sent.
type HostKeyError struct {
	Addr    string
	Offered string   // the SHA256: fingerprint of the server's key
	Trusted []string // those of the trusted keys; empty if the server is unknown
	Remedy  string
}

func (e *HostKeyError) Error() string {
	if len(e.Trusted) == 0 {
		return fmt.Sprintf("host key %s of %s is not trusted: %s", e.Offered, e.Addr, e.Remedy)
	}
	return fmt.Sprintf("host key of %s has changed: it offers %s, but the trusted key is %s: %s",
		e.Addr, e.Offered, strings.Join(e.Trusted, " or "), e.Remedy)
}

// PathError adds an operation and a path to an error, for implementations. It returns nil if err is nil.
func PathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", op, terminal.Line(path), err)
}
