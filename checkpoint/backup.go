package checkpoint

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sftpipe/sftpipe/internal/broker"
)

// Record is a key of the bucket and its value, as a backup holds them.
type Record struct {
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value"`
}

// kind is the first token of the key.
func (r Record) kind() string {
	kind, _, _ := strings.Cut(r.Key, ".")
	return kind
}

// isHookLease recognises the leases that are renewed even while all workflows are held.
func isHookLease(key string) bool { return strings.HasPrefix(key, "lease."+hookPrefix) }

// Export returns all records, and a mark for WorkedSince.
func (s *Store) Export(ctx context.Context) (records []Record, mark uint64, err error) {
	latest := map[string]Record{}
	var after uint64
	// A record that is rewritten during a scan moves beyond its end, so scan until no key is added.
	for found := true; found; {
		found = false
		after, err = s.scanKeys(ctx, after, func(r Record) {
			_, seen := latest[r.Key]
			found = found || !seen
			latest[r.Key] = r
		})
		if err != nil {
			return nil, 0, err
		}
		mark = cmp.Or(mark, after)
	}
	for _, key := range slices.Sorted(maps.Keys(latest)) {
		if r := latest[key]; len(r.Value) > 0 && !isHookLease(key) {
			records = append(records, r)
		}
	}
	return records, mark, nil
}

// WorkedSince reports whether any workflow has taken a lease or stored progress since Export gave a mark.
func (s *Store) WorkedSince(ctx context.Context, mark uint64) (worked bool, err error) {
	_, err = s.scanKeys(ctx, mark, func(r Record) {
		if slices.Contains([]string{"lease", "file", "source", "sink"}, r.kind()) && !isHookLease(r.Key) {
			worked = true
		}
	})
	return worked, err
}

// scanKeys visits the keys that were written after a revision, and returns the last revision.
func (s *Store) scanKeys(ctx context.Context, after uint64, visit func(Record)) (uint64, error) {
	stream, err := s.stream.Refresh(ctx)
	if err != nil {
		return 0, err
	}
	return stream.Info.State.LastSeq, stream.Scan(ctx, s.subject(">"), after, func(m *broker.Stored) {
		visit(Record{Key: strings.TrimPrefix(m.Subject, s.subject("")), Value: m.Data})
	})
}

// restoreKey is there from BeginRestore until Import has ended.
const restoreKey = "restore"

// ErrRestoreUnfinished keeps workflows off a bucket that holds only a part of a backup.
var ErrRestoreUnfinished = &broker.StreamConfigError{Reason: `a restore into this broker has not finished: run "sftpipe restore" again`}

// Restoring reports whether a restore has begun and not ended.
func (s *Store) Restoring(ctx context.Context) (bool, error) {
	_, revision, err := read[time.Time](ctx, s, restoreKey)
	return revision != 0, err
}

// BeginRestore marks the bucket as being restored, and removes all else from it.
func (s *Store) BeginRestore(ctx context.Context) error {
	_, revision, err := read[time.Time](ctx, s, restoreKey)
	if err != nil {
		return err
	}
	revision, err = write(ctx, s, restoreKey, time.Now(), revision)
	if err == nil && revision > 1 {
		_, err = s.stream.Purge(ctx, s.subject(">"), revision-1)
	}
	return err
}

// Restoration says how records must change for the broker that they are restored into.
type Restoration struct {
	// Created gives the streams' new times of creation.
	Created map[string]Recreation
	// SkipNumbers is added to the number of each sink's next file.
	SkipNumbers int64
}

// Recreation is when a stream was created at first, and again by a restore.
type Recreation struct{ Before, After time.Time }

func (r Restoration) created(stream string, was time.Time) time.Time {
	if times, restored := r.Created[stream]; restored && times.Before.Equal(was) {
		return times.After
	}
	return was
}

// validKey matches the keys that a bucket can have. Any other would not be one plain subject.
var validKey = regexp.MustCompile(`^[-/=\w]+(\.[-/=\w]+)*$`)

// CheckRecords returns an error unless this version can read and store all the records.
func CheckRecords(records []Record) error {
	for _, r := range records {
		if !validKey.MatchString(r.Key) {
			return fmt.Errorf("%.100q is not the key of a checkpoint", r.Key)
		}
		if _, err := decode[json.RawMessage](r.Key, r.Value); err != nil {
			return err
		}
	}
	return nil
}

// Import stores the records of a backup, and ends the restore.
func (s *Store) Import(ctx context.Context, records []Record, r Restoration) error {
	// A source that runs meanwhile takes its other keys as the sign that it has its entries.
	isFile := func(record Record) bool { return record.kind() == "file" }
	others := slices.DeleteFunc(slices.Clone(records), isFile)
	files := slices.DeleteFunc(slices.Clone(records), func(record Record) bool { return !isFile(record) })
	for _, part := range [][]Record{files, others} {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(64)
		for _, record := range part {
			group.Go(func() error { return s.importOne(ctx, record, r) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	_, revision, err := read[time.Time](ctx, s, restoreKey)
	if err != nil {
		return err
	}
	return s.erase(ctx, restoreKey, revision)
}

func (s *Store) importOne(ctx context.Context, record Record, r Restoration) (err error) {
	switch record.kind() {
	case "file":
		err = importChanged(ctx, s, record, func(f *File) {
			if f.Floor != nil {
				f.Floor.Created = r.created(f.Floor.Stream, f.Floor.Created)
			}
		})
	case "sink":
		err = importChanged(ctx, s, record, func(sink *Sink) {
			sink.Stream.Created = r.created(sink.Stream.Name, sink.Stream.Created)
			sink.Index += r.SkipNumbers
		})
	case "workflow":
		err = importChanged(ctx, s, record, func(w *Workflow) { w.HeldUntil = time.Time{} })
	default:
		_, err = s.put(ctx, record.Key, record.Value, 0)
	}
	if errors.Is(err, ErrConflict) {
		return fmt.Errorf("%w: stop every sftpipe that uses this broker, and restore again", err)
	}
	return err
}

func importChanged[T any](ctx context.Context, s *Store, record Record, change func(*T)) error {
	value, err := decode[T](record.Key, record.Value)
	if err != nil {
		return err
	}
	change(&value)
	_, err = write(ctx, s, record.Key, value, 0)
	return err
}
