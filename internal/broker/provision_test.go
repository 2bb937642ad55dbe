package broker_test

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/test/natstest"
)

func dial(t *testing.T, o broker.Options) (*broker.Broker, error) {
	if o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	b, err := broker.Connect(t.Context(), o)
	if err == nil {
		t.Cleanup(b.Close)
	}
	return b, err
}

func connect(t *testing.T, o broker.Options) *broker.Broker {
	t.Helper()
	b, err := dial(t, o)
	must(t, err)
	return b
}

func TestCreatedStreamsRefuseRatherThanDiscard(t *testing.T) {
	b := connect(t, broker.Options{URL: natstest.Start(t).URL(), AutoProvision: true})
	events, err := b.SourceStream(t.Context(), broker.Events{Subject: "a.*", Stream: "A", WorkQueue: true, MaxAge: time.Minute})
	must(t, err)
	rejects, err := b.RejectStream(t.Context(), "w")
	must(t, err)
	notices, err := b.NoticeStream(t.Context(), "w")
	must(t, err)
	for stream, age := range map[*broker.Stream]time.Duration{events: time.Minute, rejects: 0, notices: broker.DefaultHistoryAge} {
		c := stream.Info.Config
		if c.MaxAge != age || c.Discard != jetstream.DiscardNew || !c.AllowBatchPublish || c.Storage != jetstream.FileStorage ||
			(c.Retention == jetstream.WorkQueuePolicy) != (stream == events) {
			t.Errorf("created %+v", c)
		}
	}
}

func TestExistingStreamsAreUsedAndNeverAltered(t *testing.T) {
	s := natstest.Start(t)
	s.Create(jetstream.StreamConfig{Name: "MINE", Subjects: []string{"wide.>", "narrow.one"}, MaxMsgSize: 5000})
	b := s.Connect()
	before, err := b.Stream(t.Context(), "MINE")
	must(t, err)
	for subject, want := range map[string]string{"narrow.*": "overlaps only a part", "other": "exists but does not take"} {
		_, err := b.SourceStream(t.Context(), broker.Events{Subject: subject, Stream: "MINE"})
		if _, misconfigured := errors.AsType[*broker.StreamConfigError](err); !misconfigured {
			t.Errorf("%s: %v is no StreamConfigError", subject, err)
		}
		wantError(t, err, want)
	}
	found, err := b.SourceStream(t.Context(), broker.Events{Subject: "wide.*.x", Stream: "NEW", WorkQueue: true, MaxAge: time.Minute})
	must(t, err)
	if diff := cmp.Diff(before.Info.Config, found.Info.Config); diff != "" || found.MaxMessage() != 5000 {
		t.Errorf("it takes %d bytes, and differs: %s", found.MaxMessage(), diff)
	}
}

func TestNothingIsCreatedUnasked(t *testing.T) {
	s := natstest.Start(t)
	b := connect(t, broker.Options{URL: s.URL()})
	_, err := b.SourceStream(t.Context(), broker.Events{Subject: "a", Stream: "A"})
	wantError(t, err, "nats.autoProvision")
	_, err = b.Bucket(t.Context(), "kv", true)
	wantError(t, err, "nats.autoProvision")
	if _, err = s.Connect().Bucket(t.Context(), "kv", false); !errors.Is(err, jetstream.ErrBucketNotFound) {
		t.Errorf("a look for the bucket: %v", err)
	}
	if account, err := s.JS.AccountInfo(t.Context()); err != nil || account.Streams != 0 {
		t.Errorf("%+v, %v", account, err)
	}
}

func TestReplicasApplyToStreamsAndTheBucket(t *testing.T) {
	t.Parallel()
	b := connect(t, broker.Options{URL: natstest.StartCluster(t).URL(), AutoProvision: true, Replicas: 3})
	_, err := b.Bucket(t.Context(), "kv", true)
	must(t, err)
	bucket, err := b.Stream(t.Context(), "KV_kv")
	must(t, err)
	events, err := b.SourceStream(t.Context(), broker.Events{Subject: "a", Stream: "A"})
	if must(t, err); events.Info.Config.Replicas != 3 || bucket.Info.Config.Replicas != 3 {
		t.Errorf("the stream has %d replicas and the bucket %d", events.Info.Config.Replicas, bucket.Info.Config.Replicas)
	}
}

func TestDomain(t *testing.T) {
	s := natstest.Start(t, func(o *server.Options) { o.JetStreamDomain = "hub" })
	stream, err := connect(t, broker.Options{URL: s.URL(), AutoProvision: true, Domain: "hub"}).SourceStream(t.Context(), broker.Events{Subject: "a", Stream: "A"})
	must(t, err)
	_, err = stream.Last(t.Context(), "a")
	must(t, err)
	_, err = connect(t, broker.Options{URL: s.URL(), Domain: "other"}).Stream(t.Context(), "A")
	wantError(t, err, "the stream A")
}

func TestCovers(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"a.b", "a.b"}: true, {"a.*", "a.b"}: true, {"a.*", "a.*"}: true, {"a.>", "a.*.c"}: true, {">", "a.>"}: true,
		{"a.b", "a.*"}: false, {"a.*", "a.>"}: false, {"a.>", "a"}: false, {"a.*", "a.b.c"}: false, {"a.*.c", "a.b"}: false,
	} {
		if got := broker.Covers(pair[0], pair[1]); got != want {
			t.Errorf("Covers(%q, %q) is %t", pair[0], pair[1], got)
		}
	}
}

func TestOneStreamIsCreatedForOneSubject(t *testing.T) {
	s := natstest.Start(t)
	instances := []*broker.Broker{s.Connect(), s.Connect(), s.Connect(), s.Connect()}
	var sources sync.WaitGroup
	for i := range 40 {
		sources.Go(func() {
			var err error
			for range 100 { // as the supervisor tries again
				_, err = instances[i%len(instances)].SourceStream(t.Context(), broker.Events{Subject: "a", Stream: fmt.Sprint("S", i)})
				if err == nil {
					return
				}
			}
			t.Error(err)
		})
	}
	sources.Wait()
	if account, err := s.JS.AccountInfo(t.Context()); err != nil || account.Streams != 1 {
		t.Errorf("%+v, %v", account, err)
	}
}

func TestAnOwnStreamTakesANewSubject(t *testing.T) {
	s := natstest.Start(t)
	s.Create(jetstream.StreamConfig{Name: "MINE", Subjects: []string{"mine.a"}})
	b := connect(t, broker.Options{URL: s.URL(), AutoProvision: true})
	_, err := b.SourceStream(t.Context(), broker.Events{Subject: "old.a", Stream: "A"})
	must(t, err)
	for _, step := range []struct {
		subject string
		want    []string
	}{
		{"new.*.a", []string{"old.a", "new.*.a"}},
		{"old.*", []string{"new.*.a", "old.*"}},
	} {
		events := broker.Events{Workflow: "w", Subject: step.subject, Stream: "A"}
		found, err := b.CheckSource(t.Context(), events, "kv")
		must(t, err)
		if !strings.Contains(strings.Join(found.Warnings, "\n"), "will add "+step.subject) {
			t.Errorf("the check says %q", found.Warnings)
		}
		stream, err := b.SourceStream(t.Context(), events)
		must(t, err)
		if diff := cmp.Diff(step.want, stream.Info.Config.Subjects); diff != "" {
			t.Error(diff)
		}
	}
	for events, want := range map[broker.Events]string{
		{Subject: "new.b.*", Stream: "A"}:                "overlaps only a part",
		{Subject: "mine.*", Stream: "A"}:                 "overlaps only a part",
		{Subject: "other", Stream: "A", WorkQueue: true}: "exists but does not take",
		{Subject: "other", Stream: "MINE"}:               "exists but does not take",
	} {
		events.Workflow = "w"
		_, err := b.CheckSource(t.Context(), events, "kv")
		wantError(t, err, want)
		_, err = b.SourceStream(t.Context(), events)
		wantError(t, err, want)
	}
}
