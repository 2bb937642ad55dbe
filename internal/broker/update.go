package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/wire"
)

// The keys of a stream's metadata. The first marks it as sftpipe's own. The others record the limits that sftpipe last
// set, which tells them from those that an operator has set.
const (
	ownKey      = "sftpipe"
	maxAgeKey   = "sftpipe.max_age"
	maxBytesKey = "sftpipe.max_bytes"
)

func ownMetadata(maxAge time.Duration, maxBytes int64) map[string]string {
	return map[string]string{ownKey: "created", maxAgeKey: maxAge.String(), maxBytesKey: strconv.FormatInt(maxBytes, 10)}
}

// Own reports whether sftpipe created the stream.
func (s *Stream) Own() bool {
	c := s.Info.Config
	if c.Metadata[ownKey] != "" || c.Description == bucketDescription {
		return true
	}
	// The first release set no metadata, so its streams are known by their settings.
	asCreated := len(c.Subjects) == 1 && c.Discard == jetstream.DiscardNew && c.Storage == jetstream.FileStorage &&
		c.Description == "" && !c.AllowDirect
	return asCreated && (strings.HasPrefix(c.Name, "SFTPIPE_") || c.Duplicates == chainDuplicates)
}

// managed reports whether the stream's limits follow the options. One without metadata must also have the configured name.
func (s *Stream) managed(spec streamSpec) bool {
	return s.broker.opts.AutoProvision && s.Own() && (s.Info.Config.Metadata[ownKey] != "" || s.Name() == spec.config.Name)
}

// limits are the settings of a stream that follow the options. A maxAge or maxBytes of 0 is no limit.
type limits struct {
	maxAge   time.Duration
	maxBytes int64
	replicas int
}

func (s *Stream) limits() limits {
	c := s.Info.Config
	return limits{maxAge: c.MaxAge, maxBytes: max(c.MaxBytes, 0), replicas: c.Replicas}
}

// wantedLimits applies the options to a stream's limits. Where no option is set, a limit that sftpipe has set returns to
// its default, and one that an operator has set stays.
func (s *Stream) wantedLimits(spec streamSpec) limits {
	const firstHistoryAge = 30 * 24 * time.Hour // of the first release
	wanted, metadata, opts := s.limits(), s.Info.Config.Metadata, s.broker.opts
	firstNotices := s.Own() && metadata[ownKey] == "" && s.Name() == wire.NoticeStream && wanted.maxAge == firstHistoryAge
	if firstNotices || metadata[maxAgeKey] == wanted.maxAge.String() {
		wanted.maxAge = spec.defaultAge
	}
	if metadata[maxBytesKey] == strconv.FormatInt(wanted.maxBytes, 10) {
		wanted.maxBytes = 0
	}
	return limits{
		maxAge:   cmp.Or(spec.maxAge, wanted.maxAge),
		maxBytes: cmp.Or(opts.MaxBytes, wanted.maxBytes),
		replicas: cmp.Or(opts.Replicas, wanted.replicas),
	}
}

// streamChange holds the fields of a stream's configuration that are to change.
type streamChange struct {
	Subjects     []string                 `json:"subjects,omitempty"`
	AllowBatched bool                     `json:"allow_batched,omitempty"`
	AllowAtomic  bool                     `json:"allow_atomic,omitempty"`
	MaxAge       *time.Duration           `json:"max_age,omitempty"`
	Duplicates   time.Duration            `json:"duplicate_window,omitempty"`
	MaxBytes     int64                    `json:"max_bytes,omitempty"`
	Discard      *jetstream.DiscardPolicy `json:"discard,omitempty"`
	Replicas     int                      `json:"num_replicas,omitempty"`
	Metadata     map[string]string        `json:"metadata,omitempty"`
}

// streamUpdates keeps an update from being repeated in the life of a process, so that an operator can undo it.
type streamUpdates struct {
	updating sync.Mutex // makes updates take turns
	last     sync.Map   // by settingKey, the value of the last update that was made or refused
}

// settingKey names one setting of one stream.
type settingKey struct {
	stream  string
	created int64
	setting string
}

func (s *Stream) settingKey(setting string) settingKey {
	return settingKey{s.Name(), s.Info.Created.UnixNano(), setting}
}

// isNew records a value, and reports whether it differs from the last one for that key.
func (u *streamUpdates) isNew(key settingKey, value string) bool {
	last, _ := u.last.Swap(key, value)
	return last != value
}

// streamUpdate changes one setting of a stream.
type streamUpdate struct {
	setting, value string
	change         func(now *Stream) (streamChange, error)
}

// update turns fast ingest on and applies the limits, as far as the options allow. A refusal is logged, and work continues.
func (b *Broker) update(ctx context.Context, s *Stream, spec streamSpec) (*Stream, error) {
	var updates []streamUpdate
	if s.managed(spec) {
		updates = limitUpdates(s.limits(), s.wantedLimits(spec), spec)
	}
	fastIngest := streamUpdate{"allow_batched", "true", func(*Stream) (streamChange, error) {
		return streamChange{AllowBatched: true}, nil
	}}
	if s.Info.Config.AllowBatchPublish {
		b.updates.isNew(s.settingKey(fastIngest.setting), fastIngest.value) // if it is turned off from now on, it stays off
	} else if b.opts.EnableFastIngest && s.serverAtLeast2x(14) {
		updates = append(updates, fastIngest)
	}
	if s.managed(spec) && s.wantsAtomicBatches(b.opts.Replicas) {
		updates = append(updates, streamUpdate{"allow_atomic", "true", func(*Stream) (streamChange, error) {
			return streamChange{AllowAtomic: true}, nil
		}})
	}
	return s.apply(ctx, updates)
}

// wantsAtomicBatches reports whether they are the only way to have more than one event in flight, and are not on yet.
func (s *Stream) wantsAtomicBatches(replicas int) bool {
	return max(s.Info.Config.Replicas, replicas) > 1 && !s.Info.Config.AllowAtomicPublish && s.serverAtLeast2x(12) && !s.serverAtLeast2x(14)
}

func (b *Broker) updateBucket(ctx context.Context, name string) error {
	if !b.opts.AutoProvision {
		return nil
	}
	s, err := b.Stream(ctx, bucketPrefix+name)
	if err != nil || !s.Own() {
		return err
	}
	have := s.limits()
	wanted := have
	wanted.replicas = cmp.Or(b.opts.Replicas, have.replicas)
	if have.maxBytes > 0 {
		wanted.maxBytes = max(b.opts.MaxBytes, have.maxBytes)
	}
	_, err = s.apply(ctx, limitUpdates(have, wanted, streamSpec{}))
	return err
}

// limitUpdates returns one update for each limit, so that one which is refused does not hold up the others.
func limitUpdates(have, wanted limits, spec streamSpec) (updates []streamUpdate) {
	if wanted.maxAge != have.maxAge {
		updates = append(updates, streamUpdate{"max_age", wanted.maxAge.String(), func(now *Stream) (streamChange, error) {
			change := streamChange{MaxAge: &wanted.maxAge, Metadata: now.metadataWith(maxAgeKey, wanted.maxAge.String())}
			if wanted.maxAge > 0 {
				change.Duplicates = min(now.Info.Config.Duplicates, wanted.maxAge)
			}
			return change, nil
		}})
	}
	if wanted.maxBytes != have.maxBytes {
		size := strconv.FormatInt(wanted.maxBytes, 10)
		updates = append(updates, streamUpdate{"max_bytes", size, func(now *Stream) (streamChange, error) {
			if held := now.Info.State.Bytes; wanted.maxBytes > 0 && held > uint64(wanted.maxBytes) {
				return streamChange{}, fmt.Errorf("it holds %d bytes, and the broker would delete its oldest messages", held)
			}
			return streamChange{
				MaxBytes: noLimitAsMinusOne(wanted.maxBytes),
				Discard:  new(spec.discard(wanted.maxBytes)),
				Metadata: now.metadataWith(maxBytesKey, size),
			}, nil
		}})
	}
	if wanted.replicas != have.replicas {
		updates = append(updates, streamUpdate{"num_replicas", strconv.Itoa(wanted.replicas), func(*Stream) (streamChange, error) {
			return streamChange{Replicas: wanted.replicas}, nil
		}})
	}
	return updates
}

func noLimitAsMinusOne(maxBytes int64) int64 { return cmp.Or(maxBytes, -1) }

func (s *Stream) metadataWith(key, value string) map[string]string {
	metadata := map[string]string{ownKey: "created"}
	maps.Copy(metadata, s.Info.Config.Metadata)
	metadata[key] = value
	return metadata
}

// apply makes those updates that this process has not made yet, and returns the stream as it is afterwards.
func (s *Stream) apply(ctx context.Context, updates []streamUpdate) (*Stream, error) {
	if len(updates) == 0 {
		return s, nil
	}
	b := s.broker
	b.updates.updating.Lock()
	defer b.updates.updating.Unlock()
	updates = slices.DeleteFunc(updates, func(u streamUpdate) bool { return !b.updates.isNew(s.settingKey(u.setting), u.value) })
	for _, u := range updates {
		log := b.opts.Logger.With("stream", s.Name(), u.setting, u.value)
		err := s.applyOne(ctx, u)
		if err == nil {
			log.Info("updated a stream")
			continue
		}
		log.Warn("could not update a stream", "error", err)
		if !isRefusal(err) && !errors.Is(err, nats.ErrPermissionViolation) {
			b.updates.last.Delete(s.settingKey(u.setting)) // the next session tries again
		}
	}
	return s.Refresh(ctx)
}

func (s *Stream) applyOne(ctx context.Context, u streamUpdate) error {
	if err := s.broker.checkPermission(ctx, s.apiSubject("STREAM.UPDATE")); err != nil {
		return err
	}
	// The configuration stays JSON, so that settings survive which the client library does not know.
	var info json.RawMessage
	if err := call(ctx, s, "INFO", struct{}{}, &info); err != nil {
		return err
	}
	now := &Stream{broker: s.broker}
	var raw struct {
		Config map[string]json.RawMessage `json:"config"`
	}
	if err := errors.Join(json.Unmarshal(info, &now.Info), json.Unmarshal(info, &raw)); err != nil {
		return err
	}
	change, err := u.change(now)
	if err != nil {
		return err
	}
	changed, err := json.Marshal(change)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(changed, &raw.Config); err != nil {
		return err
	}
	return call(ctx, s, "UPDATE", raw.Config, &struct{}{})
}
