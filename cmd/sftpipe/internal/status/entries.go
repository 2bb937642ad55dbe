package status

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
)

const (
	// rereadFactor is how many times as long as the last reading of all entries took must pass before the next.
	rereadFactor = 200
	// checkedEntries is how many of a source's open entries are checked one by one for whether they have been removed.
	checkedEntries = 50
)

// entryCache is a copy of the sources' entries. It follows their changes, and reads them all again only now and then,
// since a removal leaves no trace.
type entryCache struct {
	// pattern is the one source that is followed, or "*" for all. One scan of all costs the broker less than one for each.
	pattern  string
	sources  map[string]*sourceEntries
	mark     uint64
	rereadAt time.Time
}

// sourceEntries are one source's, by place.
type sourceEntries struct {
	remembered map[string]struct{}
	// watched only wait for their upload grace to end. open are unfinished, have failed or cannot be moved.
	watched, open map[string]*checkpoint.File
}

func (c *entryCache) update(ctx context.Context, store *checkpoint.Store, cfg *config.Config) (err error) {
	pattern := "*"
	if names := slices.Collect(maps.Keys(cfg.Sources)); len(names) == 1 {
		pattern = names[0]
	}
	began := time.Now()
	if pattern == c.pattern && began.Before(c.rereadAt) {
		mark, err := store.Files(pattern).Since(ctx, c.mark, c.put)
		if err == nil {
			c.mark = mark
		}
		return err
	}
	fresh := entryCache{pattern: pattern, sources: map[string]*sourceEntries{}}
	fresh.mark, err = store.Files(pattern).Since(ctx, 0, fresh.put)
	if err != nil {
		return err
	}
	fresh.rereadAt = time.Now().Add(rereadFactor * time.Since(began))
	*c = fresh
	return nil
}

func (c *entryCache) put(workflow string, f *checkpoint.File) {
	entries := c.sources[workflow]
	if entries == nil {
		entries = &sourceEntries{remembered: map[string]struct{}{}, watched: map[string]*checkpoint.File{}, open: map[string]*checkpoint.File{}}
		c.sources[workflow] = entries
	}
	place := f.Place()
	delete(entries.remembered, place)
	delete(entries.watched, place)
	delete(entries.open, place)
	switch {
	case f.Absent != 0:
	case f.State == checkpoint.Done && f.Ask == "":
		entries.remembered[place] = struct{}{}
	case f.State == checkpoint.Watched && f.Ask == "" && f.Refusal == "":
		entries.watched[place] = f
	default:
		entries.open[place] = f
	}
}

// dropRemoved keeps a file that was fixed and then moved from staying among the failures until all are read again.
func (e *sourceEntries) dropRemoved(ctx context.Context, files checkpoint.Files) error {
	now := time.Now()
	maps.DeleteFunc(e.watched, func(_ string, f *checkpoint.File) bool { return f.GraceUntil.Before(now) })
	open := newestFirst(e.open)
	for _, f := range open[:min(len(open), checkedEntries)] {
		stored, err := files.Get(ctx, f.Place())
		if err != nil {
			return err
		}
		if stored == nil {
			delete(e.open, f.Place())
		}
	}
	return nil
}

func newestFirst(groups ...map[string]*checkpoint.File) []*checkpoint.File {
	var files []*checkpoint.File
	for _, group := range groups {
		files = slices.AppendSeq(files, maps.Values(group))
	}
	slices.SortFunc(files, func(a, b *checkpoint.File) int {
		return cmp.Or(cmp.Compare(b.Updated, a.Updated), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Location, b.Location))
	})
	return files
}
