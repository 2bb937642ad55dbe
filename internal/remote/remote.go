// Package remote is the file system that sources read from and sinks write to. Package sftp implements it for SFTP
// servers, and package local for folders on this machine.
//
// Every implementation keeps these invariants:
//
//   - A Reader yields one version of a file up to its real end, or an error. It never stops silently at a prefix.
//   - A file is whole and as durable as the server can make it once its Writer's Close has returned nil.
//   - Rename does not overwrite.
//   - An error matches one of this package's errors, fs.ErrNotExist, fs.ErrPermission, fs.ErrExist,
//     errors.ErrUnsupported or the context's error, or else is some other refusal by the server. None matches io.EOF,
//     and none holds a server's control characters.
//
// Paths use slashes. A relative path starts at the login directory.
package remote

import (
	"context"
	"io"
	"io/fs"
	"time"
)

// Server makes one workflow's connection, and holds at most one at a time. It is safe for concurrent use.
type Server interface {
	// Connect returns the live connection, and makes one if there is none. The connection outlives ctx.
	Connect(ctx context.Context) (Conn, error)
	// Disconnect closes the connection, if there is one. Calls that still use it end with [ErrConnection].
	Disconnect()
	// Reconnects counts the connections that replaced a lost one.
	Reconnects() int64
	// MaxOpenFiles is how many files can be open at once, as far as is known. It falls when the server refuses an open.
	MaxOpenFiles() int
}

// Conn is a connection to a file system. It is safe for concurrent use. Once a call has ended with [ErrConnection],
// all calls do.
type Conn interface {
	// List returns the files and directories in dir, sorted by name. It follows links, and leaves out special files
	// and links that lead nowhere.
	List(ctx context.Context, dir string) ([]Entry, error)
	// Stat describes a file or directory. It follows links. A server's Stat may disagree with its List for ever, so
	// compare an Entry only with one from the same method.
	Stat(ctx context.Context, name string) (Entry, error)
	// Absolute returns the absolute form of a path.
	Absolute(ctx context.Context, name string) (string, error)

	// Open returns a Reader for the version of a file that List or Stat described with this size and modTime. The
	// size identifies the version and sizes the read-ahead, but does not say where the file ends. With a zero
	// modTime, only sizes are compared.
	//
	// Open does not wait for the server, so the first Read reports a missing or forbidden file. Any number of files
	// may be opened ahead, in any order. ctx governs the Reader, which must be closed.
	Open(ctx context.Context, name string, size int64, modTime time.Time) (Reader, error)
	// Create makes or empties a file, and opens it for writing only. ctx governs the Writer, which must be closed or
	// aborted. Create waits while the server allows no further open file, so no other Writer or Reader of the
	// connection may wait for it to return.
	Create(ctx context.Context, name string) (Writer, error)
	// TryCreate is Create for a caller that keeps other Writers open. Where Create would wait for one of them to be
	// closed, it returns [ErrOpenLimit].
	TryCreate(ctx context.Context, name string) (Writer, error)

	// Rename moves a file to a name that is free. The error is fs.ErrExist if to is taken and from is still there,
	// fs.ErrNotExist if from or the directory of to is missing, and [ErrStatRefused] if it is not known whether to is
	// free. The file may get a new modification time.
	Rename(ctx context.Context, from, to string) error
	// RenameUnchecked is Rename in one request, for a caller that has just found the name free or cannot look. Some
	// servers overwrite a file that has it.
	RenameUnchecked(ctx context.Context, from, to string) error
	// Replace moves a file over any file that has the name to. Where the server cannot do that in one step, the name
	// is free for a moment. If from is missing, the error is fs.ErrNotExist and to is untouched.
	Replace(ctx context.Context, from, to string) error
	// Remove deletes a file, or a link and not its target. It does not delete a directory.
	Remove(ctx context.Context, name string) error
	// MkdirAll makes a directory and its missing parents.
	MkdirAll(ctx context.Context, dir string) error
	// Chmod sets the permission bits of a file.
	Chmod(ctx context.Context, name string, mode fs.FileMode) error

	// HostKey returns the fingerprint of the server's host key, or "" if there is none. It is the same at every address
	// of one server.
	HostKey() string
	// Done is closed when the connection has ended.
	Done() <-chan struct{}
	// Err returns nil while the connection lives, and then an [ErrConnection] that says why it ended.
	Err() error
}

// Entry is a file or directory. For a link, all but Name and IsLink describe its target.
type Entry struct {
	Name    string    // the last element of the path, in the server's bytes
	Size    int64     // as the server reports it, which may be 0 or an estimate
	ModTime time.Time // in whole seconds; zero if the server reports none
	IsDir   bool
	IsLink  bool // set by List only
}

// Reader reads a file up to the end that the server reports.
//
// The end is a bare io.EOF, and any other error is final. If the file is no longer the version that was asked for,
// Read returns [ErrChanged] in place of its first bytes. If the file changes while it is read, Read returns it in
// place of its last bytes. A file that is gone once it has been read has not changed.
//
// Seek takes io.SeekStart and io.SeekCurrent, and costs nothing until the next Read. Only a Seek backwards makes the
// server send a byte twice. Close does not wait for the server, and may be called while Read is blocked.
type Reader interface {
	io.ReadSeekCloser
	// End describes the file as it was read. It is valid once Read has returned io.EOF.
	End() End
}

// End describes a file that has been read to its end.
type End struct {
	// Size is the real length of the file.
	Size int64
	// Stat is what [Conn.Stat] said of this version of the file. It is nil if the file was gone, as a mailbox removes
	// what has been read, or if the server refused to say.
	Stat *Entry
}

// Writer writes a file once, from start to end. It is for one goroutine, and its first error is final. A write that
// the server refuses may be reported by a later call: only a Close that returns nil means that the file is whole.
type Writer interface {
	io.Writer
	// Flush waits until the server has taken everything that was written so far.
	Flush() error
	// Close flushes the file, syncs it to disk where the server can, and closes it.
	Close() error
	// Abort closes the file without waiting for the server. What was written stays there. After Close it does nothing.
	Abort()
}
