package commit

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/wire"
)

func TestNextBatch(t *testing.T) {
	for _, c := range []struct {
		names              string // a group for each letter
		size, closed, want int
	}{
		{"", 1, 0, 0},
		{"abc", 1, 0, 3},
		{"abc", 1, 1, 2},
		{"abc", 1, 3, 0},
		{"abac", 1, 0, 2},
		{"abac", 1, 2, 0},
		{"abAc", 1, 0, 2},
		{"abc", maxRecordBytes / 2, 0, 2},
		{"ab", 2 * maxRecordBytes, 0, 1},
		{strings.Repeat(" ", 3*maxBatch), 0, 5, maxBatch},
	} {
		var queue []queued
		for _, name := range c.names {
			q := queued{size: c.size}
			if name != ' ' {
				q.group.Files = []*File{{Info: checkpoint.SinkFile{File: checkpoint.Staged{Final: wire.Path(name)}}}}
			}
			queue = append(queue, q)
		}
		if got := len(nextBatch(queue, c.closed)); got != c.want {
			t.Errorf("%+v: got %d groups", c, got)
		}
	}
}

func TestRewind(t *testing.T) {
	day := func(n int) time.Time { return time.Date(2027, 1, n, 0, 0, 0, 0, time.UTC) }
	staged := checkpoint.Staged{Final: "f", Temp: "t"}
	sealed := func(files ...checkpoint.SinkFile) checkpoint.SinkFiles { return checkpoint.SinkFiles{Files: files} }
	through := checkpoint.Place{Sequence: 30, Time: day(9)}
	for name, c := range map[string]struct{ before, after checkpoint.Sink }{
		"text files, the first of them empty": {
			checkpoint.Sink{Through: through, Index: 8, Window: day(4), LastWindow: day(4), Rejects: checkpoint.SinkRejects{After: 3}, Sealed: sealed(
				checkpoint.SinkFile{File: staged, Index: 6, Window: day(1)},
				checkpoint.SinkFile{File: staged, Index: 7, Window: day(2), Events: 2, FirstSequence: 11},
				checkpoint.SinkFile{File: staged, Index: 8, Window: day(3), Events: 2, FirstSequence: 21},
			)},
			checkpoint.Sink{Through: checkpoint.Place{Sequence: 10}, Index: 5, Window: day(1)},
		},
		"a binary file": {
			checkpoint.Sink{Through: through, Sealed: sealed(checkpoint.SinkFile{Name: "a", File: staged, Delivery: "D", FirstSequence: 4})},
			checkpoint.Sink{Through: through, Relay: checkpoint.Relay{Unfinished: []checkpoint.SinkDelivery{{ID: "D", Path: "a", First: 4}}}},
		},
		"a file that has its name gets no marker": {
			checkpoint.Sink{Through: through, Sealed: sealed(checkpoint.SinkFile{File: checkpoint.Staged{Final: "f"}, Marker: staged})},
			checkpoint.Sink{Through: through, Sealed: sealed(checkpoint.SinkFile{File: checkpoint.Staged{Final: "f"}})},
		},
	} {
		rewind(&c.before)
		if diff := cmp.Diff(c.after, c.before); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}
