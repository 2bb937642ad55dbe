package status

import (
	"context"
	"errors"
	"time"

	"github.com/sftpipe/sftpipe/internal/broker"
)

// streamsFreshFor is how long what is known of a stream's settings, or of the broker's storage, is used again.
const streamsFreshFor = 10 * time.Second

// sourceCache is what is kept of one source between readings.
type sourceCache struct {
	entries        entryCache
	slowPath       string
	slowPathReadAt time.Time
}

// readSourceStates reads every source's record, and notes which sources have entries that have changed.
func (r *reading) readSourceStates(ctx context.Context) error {
	caches := map[string]*sourceCache{}
	for name := range r.Config.Sources {
		caches[name] = r.sources[name]
		if caches[name] == nil {
			caches[name] = &sourceCache{}
		}
	}
	r.sources = caches
	store := r.client.Store
	if store == nil {
		return nil
	}
	changed, mark, err := store.SourcesChangedSince(ctx, r.entriesMark)
	if err != nil {
		return err
	}
	for name, cache := range caches {
		if changed[name] || r.entriesMark == 0 {
			cache.entries.outdated = true
		}
	}
	r.entriesMark = mark
	r.sourceStates, err = store.AllSources(ctx)
	return err
}

func (r *reading) readSource(ctx context.Context, w *Workflow) error {
	source, state, cache := r.Config.Sources[w.Name], r.sourceStates[w.Name], r.sources[w.Name]
	if r.client.Store != nil {
		if err := cache.entries.update(ctx, r.client.Store.Files(w.Name)); err != nil {
			return err
		}
		r.addEntries(w, &cache.entries)
	}
	if state.Silent && source.ExpectEvery > 0 {
		w.Silence = &Silence{Since: state.LastFile}
	}
	if source.Batch != nil {
		w.Batch = batchOf(source, &state.Batch, w)
	}
	err := cache.readSlowPath(ctx, r.client.Broker, w.Subject)
	w.SlowPath = cache.slowPath
	return err
}

func (c *sourceCache) readSlowPath(ctx context.Context, b *broker.Broker, subject string) error {
	if time.Since(c.slowPathReadAt) < streamsFreshFor {
		return nil
	}
	stream, err := b.FindStream(ctx, subject)
	_, misconfigured := errors.AsType[*broker.StreamConfigError](err)
	switch {
	case misconfigured, errors.Is(err, broker.ErrNoStream): // the source itself reports these
		c.slowPath = ""
	case err != nil:
		return err
	default:
		c.slowPath = stream.SlowPath()
		c.slowPathReadAt = time.Now()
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
