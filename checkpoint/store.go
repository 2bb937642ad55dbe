// Package checkpoint keeps each workflow's progress and lease in a JetStream key-value bucket.
//
// Every record carries a format version, is read from the bucket's leader, and is written or removed only if it is still
// the revision that the writer read. A write that returns an error may have landed, so the writer must read again.
// docs/architecture.md lists the keys and formats.
package checkpoint

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// Format is the version of the records that this code writes. It reads that and every earlier one.
const Format = 2

var (
	// ErrConflict means that someone else has written or removed a record since it was read.
	ErrConflict = errors.New("the checkpoint was changed by another instance or a command")
	// ErrNoBucket means that no workflow has run yet.
	ErrNoBucket = jetstream.ErrBucketNotFound
)

// Error is a failure to read or write a record.
type Error struct {
	Operation, Key string
	Err            error
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s the checkpoint %s: %v", e.Operation, e.Key, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// Store is the bucket. It is safe for concurrent use.
type Store struct {
	broker   *broker.Broker
	kv       jetstream.KeyValue
	stream   *broker.Stream
	instance string // names this process in the leases that it takes

	mu   sync.Mutex // guards seen
	seen map[string]observation

	secondMu sync.Mutex // guards second
	second   *Store     // the same bucket on the connection for leases, once it is open
}

// Open returns the store in a bucket, which it creates if need be.
func Open(ctx context.Context, b *broker.Broker, bucket string) (*Store, error) {
	s, err := open(ctx, b, bucket, true)
	if err != nil {
		return nil, err
	}
	restoring, err := s.Restoring(ctx)
	if restoring {
		return nil, ErrRestoreUnfinished
	}
	return s, err
}

// Find is Open for those who must change nothing. It fails with ErrNoBucket where there is none.
func Find(ctx context.Context, b *broker.Broker, bucket string) (*Store, error) {
	return open(ctx, b, bucket, false)
}

func open(ctx context.Context, b *broker.Broker, bucket string, create bool) (*Store, error) {
	kv, err := b.Bucket(ctx, bucket, create)
	if err != nil {
		return nil, err
	}
	stream, err := b.Stream(ctx, "KV_"+bucket)
	if err != nil {
		return nil, err
	}
	if config := stream.Info.Config; config.MaxAge > 0 {
		return nil, &broker.StreamConfigError{Reason: fmt.Sprintf(
			"the bucket %s forgets its keys after %s, so files would be delivered again: remove its TTL, or set checkpoint.bucket to a new name",
			bucket, config.MaxAge)}
	}
	return &Store{broker: b, kv: kv, stream: stream, instance: wire.NewID(), seen: map[string]observation{}}, nil
}

// forLeases returns the store on the connection that events do not share, or s while there is none.
func (s *Store) forLeases(ctx context.Context) *Store {
	b := s.broker.ForLeases()
	if b == s.broker || b.Connected().Err() != nil {
		return s
	}
	s.secondMu.Lock()
	defer s.secondMu.Unlock()
	if s.second == nil {
		second, err := Find(ctx, b, s.kv.Bucket())
		if err != nil {
			return s
		}
		s.second = second
	}
	return s.second
}

func (s *Store) subject(key string) string { return "$KV." + s.kv.Bucket() + "." + key }

// digest makes any bytes one token of a key.
func digest(name string) string {
	sum := sha256.Sum256([]byte(name))
	return base64.RawURLEncoding.EncodeToString(sum[:18])
}

// envelope is what is stored under every key.
type envelope[T any] struct {
	Format int `json:"format"`
	Record T   `json:"record"`
}

func decode[T any](key string, data []byte) (T, error) {
	var e envelope[T]
	err := json.Unmarshal(data, &e)
	switch {
	case e.Format > Format:
		err = &Error{"read", key, fmt.Errorf("it has format %d, and this sftpipe reads up to %d: upgrade it", e.Format, Format)}
	case err != nil || e.Format < 1:
		err = &Error{"read", key, fmt.Errorf("it is not one of sftpipe's: %.60q", data)}
	}
	return e.Record, err
}

// read returns a record and its revision, which is 0 where there is none.
func read[T any](ctx context.Context, s *Store, key string) (record T, revision uint64, err error) {
	m, err := s.stream.Last(ctx, s.subject(key))
	if err != nil {
		return record, 0, &Error{"read", key, err}
	}
	if m == nil || isMarker(m) {
		return record, 0, nil
	}
	record, err = decode[T](key, m.Data)
	return record, m.Sequence, err
}

// isMarker recognises what erase and "nats kv del" leave in a key's place.
func isMarker(m *broker.Stored) bool { return len(m.Data) == 0 }

// write replaces a revision, or creates the record if that is 0, and returns the new revision.
func write[T any](ctx context.Context, s *Store, key string, record T, revision uint64) (uint64, error) {
	data, err := json.Marshal(envelope[T]{Format, record})
	if err != nil {
		return 0, err
	}
	return s.put(ctx, key, data, revision)
}

func (s *Store) put(ctx context.Context, key string, data []byte, revision uint64) (uint64, error) {
	next, err := s.broker.UpdateKey(ctx, s.subject(key), data, revision)
	if broker.IsMismatch(err) && revision == 0 {
		if m, _ := s.stream.Last(ctx, s.subject(key)); m != nil && isMarker(m) {
			next, err = s.broker.UpdateKey(ctx, s.subject(key), data, m.Sequence)
		}
	}
	if broker.IsMismatch(err) {
		err = ErrConflict
	}
	if err != nil {
		return revision, &Error{"store", key, err}
	}
	return next, nil
}

// remove purges a revision. A key-value delete would leave a marker for every file that ever came and went.
func (s *Store) remove(ctx context.Context, key string, revision uint64) error {
	if revision == 0 {
		return nil
	}
	purged, err := s.stream.Purge(ctx, s.subject(key), revision)
	if err == nil && purged == 0 {
		err = ErrConflict
	}
	if err != nil {
		return &Error{"remove", key, err}
	}
	return nil
}

// erase is remove for a record that must never come back. A server that is killed forgets that a purged revision had
// replaced the one before it, and restores that one. So both are made markers first.
func (s *Store) erase(ctx context.Context, key string, revision uint64) error {
	if revision == 0 {
		return nil
	}
	revision, err := s.put(ctx, key, nil, revision)
	if err != nil {
		return err
	}
	revision, err = s.put(ctx, key, nil, revision)
	if err == nil {
		err = s.remove(ctx, key, revision)
	}
	if errors.Is(err, ErrConflict) {
		return nil // the record is gone, and the key has a new one
	}
	return err
}

// Cell is one record under a fixed key, with the revision last read or written. It is not safe for concurrent use.
type Cell[T any] struct {
	store    *Store
	key      string
	revision uint64
}

// Load returns the record, or the zero value and false where there is none.
func (c *Cell[T]) Load(ctx context.Context) (record T, found bool, err error) {
	record, c.revision, err = read[T](ctx, c.store, c.key)
	return record, c.revision != 0, err
}

// Save stores the record. It fails with ErrConflict if another has since this Cell's last Load or Save.
func (c *Cell[T]) Save(ctx context.Context, record T) (err error) {
	c.revision, err = write(ctx, c.store, c.key, record, c.revision)
	return err
}
