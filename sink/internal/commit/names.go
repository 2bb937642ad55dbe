package commit

import (
	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/remote"
)

func nameKey(f checkpoint.SinkFile) string { return remote.NameKey(string(f.File.Final)) }

// mayShareAName reports whether any two files would have the same final name on a server that ignores case.
func mayShareAName(files []checkpoint.SinkFile) bool {
	keys := map[string]bool{}
	for _, f := range files {
		keys[nameKey(f)] = true
	}
	return len(keys) < len(files)
}
