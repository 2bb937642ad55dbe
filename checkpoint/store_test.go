package checkpoint_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/natstest"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantIs(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("the error is %v, want %v", err, want)
	}
}

// process is a store with a link of its own to the broker.
type process struct {
	*checkpoint.Store
	link   *sftptest.Link
	broker *broker.Broker
}

func join(t *testing.T, s *natstest.Server) process {
	link := sftptest.StartLink(t, s.Addr, 0)
	b := natstest.Connect(t, "nats://"+link.Addr)
	store, err := checkpoint.Open(t.Context(), b, "kv")
	must(t, err)
	return process{store, link, b}
}

// loseAnswer makes a write land after its writer has given up.
func (p process) loseAnswer(t *testing.T, write func(context.Context) error) {
	t.Helper()
	p.link.Hold(true)
	ctx, cancel := context.WithCancel(t.Context())
	sent := p.link.Sent()
	go func() {
		for p.link.Sent() == sent && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		cancel()
	}()
	wantIs(t, write(ctx), context.Canceled)
	p.link.Hold(false)
	p.drain(t)
}

// drain waits until the bucket has dealt with all that the process has sent.
func (p process) drain(t *testing.T) {
	t.Helper()
	_, err := p.broker.JetStream().Publish(t.Context(), "$KV.kv.none", nil, jetstream.WithExpectStream("another"))
	if err == nil || !strings.Contains(err.Error(), "does not match") {
		t.Fatalf("a write that is meant to be refused: %v", err)
	}
}

func bucketOf(t *testing.T, s *natstest.Server) jetstream.KeyValue {
	kv, err := s.JS.KeyValue(t.Context(), "kv")
	must(t, err)
	return kv
}

func entry(path string) *checkpoint.File {
	return &checkpoint.File{Seen: checkpoint.Seen{Path: wire.Path(path)}, State: checkpoint.Reading}
}

func TestEntriesComeBackAsTheyWereStored(t *testing.T) {
	store := join(t, natstest.Start(t))
	files, want := store.Files("w"), map[string]*checkpoint.File{}
	for _, path := range []string{"a.csv", "A.csv", "sub/a b*>.csv", "\xff\x00%41", strings.Repeat("long", 2000)} {
		f := entry(path)
		f.Stored.Events.Add(1<<62, []byte(path))
		must(t, files.Save(t.Context(), f))
		want[path] = f
	}
	must(t, store.Files("w-2").Save(t.Context(), entry("another workflow's")))
	got := map[string]*checkpoint.File{}
	must(t, files.Each(t.Context(), func(f *checkpoint.File) { got[f.Place()] = f }))
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(checkpoint.File{})); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyTheWriterOfTheLastRevisionWins(t *testing.T) {
	s := natstest.Start(t)
	files, ctx := join(t, s).Files("w"), t.Context()
	first := entry("a")
	must(t, files.Save(ctx, first))
	wantIs(t, files.Save(ctx, entry("a")), checkpoint.ErrConflict)
	second, err := files.Get(ctx, "a")
	must(t, err)
	must(t, files.Save(ctx, second))
	wantIs(t, files.Save(ctx, first), checkpoint.ErrConflict)
	wantIs(t, files.Remove(ctx, first), checkpoint.ErrConflict)
	must(t, files.Remove(ctx, second))
	wantIs(t, files.Save(ctx, second), checkpoint.ErrConflict)
	if left := s.Messages("$KV.kv.>"); len(left) > 0 {
		t.Errorf("a removal has left %+v", left[0])
	}
	must(t, files.Save(ctx, entry("a")))
	wantIs(t, files.Remove(ctx, second), checkpoint.ErrConflict)
}

func TestAWriteWhoseAnswerIsLostMustBeReadBack(t *testing.T) {
	p := join(t, natstest.Start(t))
	cell := p.Sink("w")
	must(t, cell.Save(t.Context(), checkpoint.Sink{Index: 1}))
	p.loseAnswer(t, func(ctx context.Context) error { return cell.Save(ctx, checkpoint.Sink{Index: 2}) })
	wantIs(t, cell.Save(t.Context(), checkpoint.Sink{Index: 3}), checkpoint.ErrConflict)
	if record, _, err := cell.Load(t.Context()); err != nil || record.Index != 2 {
		t.Fatalf("%+v, %v", record, err)
	}
	must(t, cell.Save(t.Context(), checkpoint.Sink{Index: 3}))
}

func TestAKeyDeletedByHandIsFree(t *testing.T) {
	s := natstest.Start(t)
	store := join(t, s)
	must(t, store.Sink("w").Save(t.Context(), checkpoint.Sink{Index: 1}))
	must(t, bucketOf(t, s).Delete(t.Context(), "sink.w"))
	cell := store.Sink("w")
	if _, found, err := cell.Load(t.Context()); found || err != nil {
		t.Fatalf("found: %t, %v", found, err)
	}
	must(t, cell.Save(t.Context(), checkpoint.Sink{}))
}

func TestWhatCannotBeReadIsRefused(t *testing.T) {
	s := natstest.Start(t)
	store := join(t, s)
	later := checkpoint.Format + 1
	for stored, want := range map[string]string{
		fmt.Sprintf(`{"format":%d,"record":{}}`, later):                "upgrade it",
		fmt.Sprintf(`{"record":["another shape"],"format":%d}`, later): "upgrade it",
		`{"record":{}}`: "not one of sftpipe's",
		`{"format":1,`:  "not one of sftpipe's",
	} {
		for _, key := range []string{"sink.w", "file.w.x", "lease.w.leader"} {
			_, err := bucketOf(t, s).PutString(t.Context(), key, stored)
			must(t, err)
		}
		_, _, loadErr := store.Sink("w").Load(t.Context())
		_, leaseErr := store.Acquire(t.Context(), candidate(time.Hour))
		for _, err := range []error{loadErr, leaseErr, store.Files("w").Each(t.Context(), func(*checkpoint.File) { t.Error("visited") })} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: %v, want %q", stored, err, want)
			}
		}
	}
}

func TestABucketThatForgetsIsRefused(t *testing.T) {
	s := natstest.Start(t)
	_, err := checkpoint.Find(t.Context(), s.Connect(), "kv")
	wantIs(t, err, checkpoint.ErrNoBucket)
	_, err = s.JS.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "kv", TTL: time.Hour})
	must(t, err)
	_, err = checkpoint.Open(t.Context(), s.Connect(), "kv")
	if _, misconfigured := errors.AsType[*broker.StreamConfigError](err); !misconfigured {
		t.Errorf("%v is no StreamConfigError", err)
	}
}

func TestEachMissesNoEntryThatIsRewrittenMeanwhile(t *testing.T) {
	files := join(t, natstest.Start(t)).Files("w")
	entries := []*checkpoint.File{entry("a"), entry("b"), entry("c")}
	for _, f := range entries {
		must(t, files.Save(t.Context(), f))
	}
	seen := map[string]bool{}
	must(t, files.Each(t.Context(), func(f *checkpoint.File) {
		if seen[f.Place()] = true; f.Place() == "a" {
			must(t, files.Save(t.Context(), entries[1]))
		}
	}))
	if len(seen) != 3 {
		t.Errorf("seen: %v", seen)
	}
}

func TestARecordOfABackupNeedsAPlainKey(t *testing.T) {
	for key, valid := range map[string]bool{"file.in.a-_9": true, "": false, "file.>": false, "file..a": false, "a b": false, "a\n": false} {
		err := checkpoint.CheckRecords([]checkpoint.Record{{Key: key, Value: []byte(`{"format":1,"record":{}}`)}})
		if (err == nil) != valid {
			t.Errorf("the key %q gives %v", key, err)
		}
	}
}
