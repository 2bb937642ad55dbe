package status

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sftpipe/sftpipe/internal/broker"
)

// streamsFreshFor is how long what is known of a stream's settings, or of the broker's storage, is used again.
const streamsFreshFor = 10 * time.Second

// slowPathCache is a source's slow path as it was last read.
type slowPathCache struct {
	text   string
	readAt time.Time
}

// readSources reads the records and the entries of all sources.
func (r *reading) readSources(ctx context.Context) (err error) {
	caches := map[string]*slowPathCache{}
	for name := range r.Config.Sources {
		caches[name] = cmp.Or(r.slowPaths[name], &slowPathCache{})
	}
	r.slowPaths = caches
	if r.client.Store == nil || len(r.Config.Sources) == 0 {
		return nil
	}
	r.sourceStates, err = r.client.Store.AllSources(ctx)
	if err != nil {
		return err
	}
	return r.entries.update(ctx, r.client.Store, r.Config)
}

func (r *reading) readSource(ctx context.Context, w *Workflow) error {
	source, state := r.Config.Sources[w.Name], r.sourceStates[w.Name]
	if entries := r.entries.sources[w.Name]; entries != nil {
		if err := entries.dropRemoved(ctx, r.client.Store.Files(w.Name)); err != nil {
			return err
		}
		r.addEntries(w, entries)
	}
	if state.Silent && source.ExpectEvery > 0 {
		w.Silence = &Silence{Since: state.LastFile}
	}
	if source.Batch != nil {
		w.Batch = batchOf(source, &state.Batch, w)
	}
	slowPath := r.slowPaths[w.Name]
	err := slowPath.update(ctx, r.client.Broker, w.Subject)
	w.SlowPath = slowPath.text
	return err
}

func (c *slowPathCache) update(ctx context.Context, b *broker.Broker, subject string) error {
	if time.Since(c.readAt) < streamsFreshFor {
		return nil
	}
	stream, err := b.FindStream(ctx, subject)
	_, misconfigured := errors.AsType[*broker.StreamConfigError](err)
	switch {
	case misconfigured, errors.Is(err, broker.ErrNoStream): // the source itself reports these
		c.text = ""
	case err != nil:
		return err
	default:
		c.text = stream.SlowPath()
		c.readAt = time.Now()
	}
	return nil
}

// storageCache is the broker's storage as it was last read.
type storageCache struct {
	storage *Storage
	readAt  time.Time
}

// get returns nil if the broker does not answer. That is no error, since a restricted user may not ask.
func (c *storageCache) get(ctx context.Context, b *broker.Broker) *Storage {
	if time.Since(c.readAt) < streamsFreshFor {
		return c.storage
	}
	c.storage = nil
	if storage, err := b.Storage(ctx); err == nil {
		c.storage = &Storage{Used: storage.Used, Limit: storage.Limit}
	}
	c.readAt = time.Now()
	return c.storage
}
