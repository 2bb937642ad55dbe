package status

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sftpipe/sftpipe/internal/wire"
)

const (
	// Shown is how long a list is by default.
	Shown = 10
	// nodesPerItem makes a batch's graph longer than other lists, since a part of it says little.
	nodesPerItem = 4
)

// listOf returns a whole list.
func listOf[T any](items []T) List[T] { return partOf(len(items), items) }

// partOf returns a list of count things, of which only the first are known. It copies them, and its Items are never
// nil, so that scripts always find an array.
func partOf[T any](count int, first []T) List[T] {
	return List[T]{Count: count, Items: append([]T{}, first...)}
}

func (l List[T]) cut(limit int) List[T] {
	l.Items = l.Items[:min(len(l.Items), limit)]
	return l
}

// Cut returns the status with at most limit items in each list. It leaves s as it is.
func (s Status) Cut(limit int) Status {
	s.Workflows = slices.Clone(s.Workflows)
	for i := range s.Workflows {
		w := &s.Workflows[i]
		w.Waiting = w.Waiting.cut(limit)
		w.Skipped = w.Skipped.cut(limit)
		w.InProgress = w.InProgress.cut(limit)
		w.Watched = w.Watched.cut(limit)
		w.Done = w.Done.cut(limit)
		w.Failed = w.Failed.cut(limit)
		w.Rejects = w.Rejects.cut(limit)
		w.Warnings = w.Warnings[:min(len(w.Warnings), limit)]
		if w.Batch != nil {
			w.Batch = w.Batch.cut(limit)
		}
	}
	return s
}

func (b Batch) cut(limit int) *Batch {
	if b.Open != nil {
		b.Open = new(b.Open.cut(limit))
	}
	b.Late = partOf(b.Late.Count, b.Late.cut(limit).Items)
	for i, run := range b.Late.Items {
		b.Late.Items[i] = run.cut(limit)
	}
	return &b
}

// cut leaves stored nodes out before any other.
func (r Run) cut(limit int) Run {
	r.Missing = r.Missing.cut(limit)
	surplus := len(r.Nodes.Items) - nodesPerItem*limit
	var kept []Node
	for _, n := range r.Nodes.Items {
		if n.State == NodeStored && surplus > 0 {
			surplus--
		} else {
			kept = append(kept, n)
		}
	}
	r.Nodes = partOf(r.Nodes.Count, kept).cut(nodesPerItem * limit)
	return r
}

// joinPaths joins paths for a sentence.
func joinPaths(paths List[wire.Path]) string {
	names := make([]string, len(paths.Items))
	for i, path := range paths.Items {
		names[i] = path.Readable()
	}
	if more := paths.Count - len(names); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), more)
	}
	return strings.Join(names, ", ")
}
