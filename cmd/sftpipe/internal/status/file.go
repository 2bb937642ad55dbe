package status

import (
	"slices"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// File is the present state of one path. Its past is in the history.
type File struct {
	Workflow string      `json:"workflow"`
	Kind     config.Kind `json:"kind"`
	Path     wire.Path   `json:"path"`
	// Each list has the items of the Workflow's list of that name that have this path.
	Waiting    []health.Waiting  `json:"waiting"`
	Skipped    []health.Waiting  `json:"skipped"`
	InProgress []health.Transfer `json:"inProgress"`
	Watched    []health.Waiting  `json:"watched"`
	Failed     []Failure         `json:"failed"`
	Commands   []Command         `json:"commands"`
}

// File returns the state of one of a workflow's files.
func (w Workflow) File(path wire.Path, shell Shell) File {
	encoded := path.String()
	isWaiting := func(f health.Waiting) bool { return f.Path == encoded }
	return File{
		Workflow:   w.Name,
		Kind:       w.Kind,
		Path:       path,
		Waiting:    w.Waiting.where(isWaiting),
		Skipped:    w.Skipped.where(isWaiting),
		InProgress: w.InProgress.where(func(t health.Transfer) bool { return t.Path == encoded }),
		Watched:    w.Watched.where(isWaiting),
		Failed:     w.Failed.where(func(f Failure) bool { return f.Path == path }),
		Commands:   shell.fileCommands(w, path),
	}
}

func (l List[T]) where(wanted func(T) bool) []T {
	return slices.DeleteFunc(append([]T{}, l.Items...), func(item T) bool { return !wanted(item) })
}
