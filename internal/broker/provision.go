package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/wire"
)

// ErrNoStream means that no stream takes a subject, and none was created.
var ErrNoStream = errors.New("no stream")

// errStreamsOverlap comes of two streams that were created at the same moment, which a server does not always refuse.
var errStreamsOverlap = errors.New("two streams would each store every message")

// StreamConfigError means that the configuration cannot work with the streams that exist. Waiting does not fix it.
type StreamConfigError struct{ Reason string }

func (e *StreamConfigError) Error() string { return e.Reason }

// FindStream returns the one stream that covers all of a subject, which may hold wildcards.
func (b *Broker) FindStream(ctx context.Context, subject string) (*Stream, error) {
	found, err := b.Overlapping(ctx, subject)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%w takes the subject %s", ErrNoStream, subject)
	}
	for i, s := range found {
		if !s.covers(subject) {
			continue
		}
		if len(found) > 1 {
			other := found[(i+1)%len(found)]
			return nil, fmt.Errorf("%w: %s and %s both take %s; delete one", errStreamsOverlap, s.Name(), other.Name(), subject)
		}
		return s, nil
	}
	return nil, errPartlyCovered(found[0], subject)
}

func (s *Stream) covers(subject string) bool {
	return slices.ContainsFunc(s.Info.Config.Subjects, func(wide string) bool { return Covers(wide, subject) })
}

func errPartlyCovered(s *Stream, subject string) error {
	return &StreamConfigError{fmt.Sprintf(
		"the stream %s takes %q, which overlaps only a part of the subject %s: one stream must cover it all, so widen the stream or change the subject",
		s.Name(), s.Info.Config.Subjects, subject)}
}

func errSubjectNotTaken(spec streamSpec) error {
	return &StreamConfigError{fmt.Sprintf(
		"the stream %s exists but does not take the subject %s: add the subject to it, or set stream to a new name", spec.config.Name, spec.subject)}
}

// Overlapping returns the streams that take any part of a subject.
func (b *Broker) Overlapping(ctx context.Context, subject string) ([]*Stream, error) {
	names, err := b.streamNames(ctx, subject)
	if err != nil {
		return nil, fmt.Errorf("look for the stream of %s: %w", subject, b.Explain(err))
	}
	var found []*Stream
	for _, name := range names {
		s, err := b.Stream(ctx, name)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(s.Info.Config.Subjects, overlapsWith(subject)) {
			found = append(found, s)
		}
	}
	return found, nil
}

// streamNames asks the cluster's metadata, so a stream that has no leader is not taken for missing.
func (b *Broker) streamNames(ctx context.Context, subject string) ([]string, error) {
	ctx, done := b.Request(ctx)
	defer done()
	var names []string
	lister := b.js.StreamNames(ctx, jetstream.WithStreamListSubject(subject))
	for name := range lister.Name() {
		names = append(names, name)
	}
	return names, lister.Err()
}

// Events says what a source needs of the streams that it publishes to.
type Events struct {
	Workflow string
	// Subject covers all of the source's events. It may hold wildcards.
	Subject string
	// Stream is the name of the stream to create if none covers the subject.
	Stream    string
	WorkQueue bool
	// MaxAge is how long a stream that sftpipe created keeps the events. 0 means not configured.
	MaxAge time.Duration
	// DeletesFiles is set if the streams get the only copy of a file.
	DeletesFiles bool
}

// streamSpec describes a stream that is needed.
type streamSpec struct {
	// subject is what the stream must cover.
	subject string
	// config is the stream to create, without its limits.
	config jetstream.StreamConfig
	// maxAge is what the option ageOption says, or 0. defaultAge holds if it says nothing.
	maxAge, defaultAge time.Duration
	ageOption          string
}

// DefaultHistoryAge is how long notices are kept unless Options.HistoryAge says otherwise.
const DefaultHistoryAge = 400 * 24 * time.Hour

func (e Events) spec() streamSpec {
	config := jetstream.StreamConfig{Name: e.Stream, Subjects: []string{e.Subject}}
	if e.WorkQueue {
		config.Retention = jetstream.WorkQueuePolicy
	}
	return streamSpec{subject: e.Subject, config: config, maxAge: e.MaxAge, ageOption: "maxAge"}
}

func rejectSpec(workflow string) streamSpec {
	return streamSpec{
		subject: wire.RejectSubject(workflow),
		config:  jetstream.StreamConfig{Name: wire.RejectStream, Subjects: []string{wire.RejectSubjects}},
	}
}

func (b *Broker) noticeSpec(workflow string) streamSpec {
	return streamSpec{
		subject:    wire.NoticeSubject(workflow, wire.AnyKind),
		config:     jetstream.StreamConfig{Name: wire.NoticeStream, Subjects: []string{wire.NoticeSubjects}},
		maxAge:     b.opts.HistoryAge,
		defaultAge: DefaultHistoryAge,
		ageOption:  "nats.historyAge",
	}
}

// SourceStream returns the stream for a source's events. It creates or updates it as far as the options allow.
func (b *Broker) SourceStream(ctx context.Context, e Events) (*Stream, error) {
	s, err := b.ensure(ctx, e.spec())
	if err != nil {
		return nil, err
	}
	if e.DeletesFiles {
		rejects, err := b.RejectStream(ctx, e.Workflow)
		if err != nil {
			return nil, err
		}
		if err := cmp.Or(s.checkDurable(), rejects.checkDurable()); err != nil {
			return nil, err
		}
	}
	if slow := s.SlowPath(); b.updates.isNew(s.settingKey("slow path"), slow) && slow != "" {
		b.opts.Logger.Warn(slow)
	}
	return s, nil
}

// checkDurable returns an error if the stream may lose what it has acknowledged whenever its server stops.
func (s *Stream) checkDurable() error {
	var reason string
	switch config := s.Info.Config; {
	case s.broker.opts.AllowVolatileStreams:
		return nil
	case config.Storage == jetstream.MemoryStorage:
		reason = "is in memory"
	case config.PersistMode == jetstream.AsyncPersistMode:
		reason = "has persist_mode async"
	default:
		return nil
	}
	return &StreamConfigError{fmt.Sprintf("the stream %s %s, so with delete a crash of the broker could lose the only copy of a file: "+
		"use move or another stream, or accept that with nats.allowVolatileStreams: true", s.Name(), reason)}
}

// RejectStream returns the stream for a workflow's rejects.
func (b *Broker) RejectStream(ctx context.Context, workflow string) (*Stream, error) {
	return b.ensure(ctx, rejectSpec(workflow))
}

// NoticeStream returns the stream for a workflow's notices.
func (b *Broker) NoticeStream(ctx context.Context, workflow string) (*Stream, error) {
	return b.ensure(ctx, b.noticeSpec(workflow))
}

func (b *Broker) ensure(ctx context.Context, spec streamSpec) (*Stream, error) {
	s, err := b.findOrExtend(ctx, spec)
	if errors.Is(err, ErrNoStream) {
		if !b.opts.AutoProvision {
			return nil, fmt.Errorf("%w: create one, or turn nats.autoProvision on", err)
		}
		s, err = b.findOrCreate(ctx, spec)
	}
	if err != nil {
		return nil, err
	}
	return b.update(ctx, s, spec)
}

func (b *Broker) findOrCreate(ctx context.Context, spec streamSpec) (*Stream, error) {
	b.creating.Lock()
	defer b.creating.Unlock()
	s, err := b.findOrExtend(ctx, spec)
	if !errors.Is(err, ErrNoStream) {
		return s, err
	}
	createErr := b.create(ctx, spec)
	// Another instance may have been quicker, so what counts is what exists now.
	s, err = b.findOrExtend(ctx, spec)
	switch {
	case err == nil:
		return s, nil
	case createErr == nil && errors.Is(err, errStreamsOverlap):
		return nil, errors.Join(err, b.DeleteStream(ctx, spec.config.Name)) // the next attempt finds the other
	case createErr == nil || !errors.Is(err, ErrNoStream):
		return nil, err
	case hasCode(createErr, maxBytesRequired):
		return nil, errMaxBytesRequired
	}
	return nil, fmt.Errorf("create the stream %s: %w", spec.config.Name, createErr)
}

// maxBytesRequired is the server's code for errMaxBytesRequired.
const maxBytesRequired = 10113

var errMaxBytesRequired = &StreamConfigError{"the broker's account requires a size limit on every stream: set nats.maxBytes"}

// The duplicate windows of new streams. The broker holds each id for the whole window, and without fast ingest every event has one.
const (
	chainDuplicates      = 10 * time.Second
	fastIngestDuplicates = 2 * time.Minute
)

func (b *Broker) create(ctx context.Context, spec streamSpec) error {
	config := spec.config
	config.Replicas = b.opts.Replicas
	config.MaxAge = cmp.Or(spec.maxAge, spec.defaultAge)
	config.MaxBytes = b.opts.MaxBytes
	config.Metadata = ownMetadata(config.MaxAge, config.MaxBytes)
	config.Discard = spec.discard(config.MaxBytes)
	config.AllowBatchPublish = b.AtLeast(2, 14)
	config.Duplicates = chainDuplicates
	if config.AllowBatchPublish {
		config.Duplicates = fastIngestDuplicates
	}
	if config.MaxAge > 0 {
		config.Duplicates = min(config.Duplicates, config.MaxAge)
	}
	err := b.createStream(ctx, config)
	if isRefusal(err) && strings.Contains(err.Error(), "duplicates window") {
		config.Duplicates = 0 // the server then takes its own limit
		err = b.createStream(ctx, config)
	}
	return err
}

func (b *Broker) createStream(ctx context.Context, config jetstream.StreamConfig) error {
	ctx, done := b.Request(ctx)
	defer done()
	_, err := b.js.CreateStream(ctx, config)
	return b.Explain(err)
}

// discard says what the stream does when it is full. Only old notices may make room for new ones.
func (spec streamSpec) discard(maxBytes int64) jetstream.DiscardPolicy {
	if spec.config.Name == wire.NoticeStream && maxBytes > 0 {
		return jetstream.DiscardOld
	}
	return jetstream.DiscardNew
}

const (
	bucketPrefix      = "KV_"
	bucketDescription = "sftpipe checkpoints"
)

func (s *Stream) isBucket() bool { return strings.HasPrefix(s.Name(), bucketPrefix) }

// Bucket returns a key-value bucket. If provision is set, it creates or updates it as far as the options allow.
func (b *Broker) Bucket(ctx context.Context, name string, provision bool) (jetstream.KeyValue, error) {
	kv, err := b.findBucket(ctx, name)
	switch {
	case !provision:
	case err == nil:
		err = b.updateBucket(ctx, name)
	case !errors.Is(err, jetstream.ErrBucketNotFound):
	case b.opts.AutoProvision:
		kv, err = b.createBucket(ctx, name)
	default:
		err = fmt.Errorf("%w: create it, or turn nats.autoProvision on", err)
	}
	if err != nil {
		return nil, fmt.Errorf("the checkpoint bucket %s: %w", name, err)
	}
	return kv, nil
}

func (b *Broker) findBucket(ctx context.Context, name string) (jetstream.KeyValue, error) {
	ctx, done := b.Request(ctx)
	defer done()
	kv, err := b.js.KeyValue(ctx, name)
	return kv, b.Explain(err)
}

// createBucket makes the bucket's stream itself, since the client library insists on a duplicate window that a server may
// not allow. It sets a size limit only where the account requires one, since a full bucket stops every workflow.
func (b *Broker) createBucket(ctx context.Context, name string) (jetstream.KeyValue, error) {
	config := jetstream.StreamConfig{
		Name:              bucketPrefix + name,
		Description:       bucketDescription,
		Subjects:          []string{"$KV." + name + ".>"},
		MaxMsgsPerSubject: 1,
		Discard:           jetstream.DiscardNew,
		Replicas:          b.opts.Replicas,
		AllowRollup:       true,
		DenyDelete:        true,
		AllowDirect:       true,
	}
	err := b.createStream(ctx, config)
	if hasCode(err, maxBytesRequired) {
		if b.opts.MaxBytes == 0 {
			return nil, errMaxBytesRequired
		}
		config.MaxBytes = b.opts.MaxBytes
		err = b.createStream(ctx, config)
	}
	if err != nil && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return nil, err
	}
	return b.findBucket(ctx, name)
}
