package state

import "github.com/sftpipe/sftpipe/checkpoint"

// Dismiss gives a failed file up. It reports whether to remove the entry, as for a file that has been moved away.
func Dismiss(e *checkpoint.File) (remove bool) {
	e.State = checkpoint.Done
	e.Error = ""
	e.Unreadable = false
	e.Unselected = false
	e.Refusal = ""
	e.Ask = ""
	return e.Location != ""
}
