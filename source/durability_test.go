package source_test

import (
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

// syncHook stands in for the disk of an embedded broker.
type syncHook func() error

func (h syncHook) Sync() error          { return h() }
func (syncHook) CheckSpace(int64) error { return nil }
func (syncHook) Close()                 {}

// onceOnDisk is "run --once" on a broker whose syncs go to a hook.
func (w *world) onceOnDisk(hook syncHook, options ...string) error {
	w.t.Helper()
	ctx, cfg, log := w.t.Context(), w.config(options...), slog.New(slog.NewTextHandler(w, nil))
	b, err := broker.ConnectHosted(broker.Options{URL: w.nats.URL(), AutoProvision: true, Logger: log}, hook)
	w.check(err)
	defer b.Close()
	store, err := checkpoint.Open(ctx, b, "sftpipe")
	w.check(err)
	client := sftpipe.Offline(cfg, sftpipe.Options{Logger: log})
	client.Broker = b
	client.Store = store
	s, err := client.Source("orders", &health.Board{}, false)
	w.check(err)
	defer s.Server.Disconnect()
	lease, err := store.Acquire(ctx, checkpoint.Candidate{Workflow: "orders", Timeout: time.Minute, Board: s.Board})
	w.check(err)
	defer lease.Release()
	return s.Once(ctx, lease)
}

// isPublished reports whether the stored entry of a.csv says that all of it is in the stream.
func (w *world) isPublished(entries checkpoint.Files) bool {
	e, err := entries.Get(w.t.Context(), "a.csv")
	return err == nil && e != nil && e.State == checkpoint.Published
}

func TestTheEntryIsOnDiskBeforeItsFileIsTouched(t *testing.T) {
	for _, option := range []string{"delete: true", "move: .done"} {
		t.Run(option, func(t *testing.T) {
			w := newWorld(t)
			w.sftp.PutAt("in/a.csv", rows(0, 3), time.Unix(1e9, 0))
			entries := w.entries()
			var onDisk, touched atomic.Bool
			w.sftp.OnRequest(func(r sftptest.Request) error {
				if r.Op == sftptest.Rename || r.Op == sftptest.Replace || r.Op == sftptest.Remove {
					touched.Store(true)
					if !onDisk.Load() {
						t.Errorf("%s of %s came before the sync of its entry", r.Op, r.Path)
					}
				}
				return nil
			})
			w.check(w.onceOnDisk(func() error {
				onDisk.CompareAndSwap(false, w.isPublished(entries))
				return nil
			}, option, "uploadGrace: 0"))
			equal(t, "whether the file was touched", touched.Load(), true)
			w.wantIDs(0, 3)
		})
	}
}

func TestAFileStaysIfItsEntryCannotBeSynced(t *testing.T) {
	w := newWorld(t)
	w.sftp.PutAt("in/a.csv", rows(0, 3), time.Unix(1e9, 0))
	entries, errDisk := w.entries(), errors.New("input/output error")
	err := w.onceOnDisk(func() error {
		if w.isPublished(entries) {
			return errDisk
		}
		return nil
	}, "delete: true", "uploadGrace: 0")
	if !errors.Is(err, errDisk) {
		t.Errorf("the run ended with %v, want the disk's error", err)
	}
	w.wantFiles("a.csv")

	w.once("delete: true", "uploadGrace: 0")
	w.wantFiles()
	w.wantIDs(0, 3)
}
