package broker_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/natstest"
)

var orders = broker.Events{Workflow: "orders", Subject: "orders", Stream: "SFTPIPE_ORDERS"}

func withMaxAge(e broker.Events, age time.Duration) broker.Events {
	e.MaxAge = age
	return e
}

// start does what a process does at its start, and returns the stream's configuration afterwards.
func start(t *testing.T, s *natstest.Server, o broker.Options, e broker.Events) jetstream.StreamConfig {
	t.Helper()
	o.URL = s.URL()
	o.AutoProvision = true
	stream, err := connect(t, o).SourceStream(t.Context(), e)
	must(t, err)
	return stream.Info.Config
}

func TestFastIngestIsTurnedOnOnceAndNothingElseChanges(t *testing.T) {
	t.Parallel()
	s := natstest.StartCluster(t)
	s.Create(jetstream.StreamConfig{Name: "MINE", Subjects: []string{"orders"}, Replicas: 3, MaxMsgs: 99, Description: "mine", AllowDirect: true})
	want := start(t, s, broker.Options{}, orders)
	if want.AllowBatchPublish {
		t.Fatal("it was turned on unasked")
	}
	off := want
	want.AllowBatchPublish = true

	var log bytes.Buffer
	b := connect(t, broker.Options{URL: s.URL(), EnableFastIngest: true, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	stream, err := b.SourceStream(t.Context(), orders)
	must(t, err)
	want.Metadata["_nats.req.level"] = stream.Info.Config.Metadata["_nats.req.level"] // the server's own
	if diff := cmp.Diff(want, stream.Info.Config); diff != "" || !strings.Contains(log.String(), "stream=MINE allow_batched=true") {
		t.Errorf("%s\nThe log has: %s", diff, &log)
	}

	s.Create(off)
	for range 2 {
		stream, err = b.SourceStream(t.Context(), orders)
		must(t, err)
	}
	if stream.Info.Config.AllowBatchPublish || strings.Count(log.String(), "nats stream edit MINE --allow-fast") != 1 {
		t.Errorf("it was turned on against the operator's will, or the log does not name the command once: %s", &log)
	}
}

func TestFastIngestMayBeTurnedOffInTheMidstOfABatch(t *testing.T) {
	l := newFixture(t, natstest.Start(t), jetstream.StreamConfig{AllowBatchPublish: true})
	b := l.Connect()
	p := l.publisher(b, &lease{id: "OLD"}, nil)
	must(t, publish(t.Context(), p, "A1"))
	l.config.AllowBatchPublish = false
	l.Create(l.config)
	wantError(t, store(t.Context(), p, "A2", "A3"), "disabled")
	must(t, l.stream(b).Fence(t.Context(), "ours", "OLD"))
	must(t, store(t.Context(), l.publisher(b, &lease{id: "NEW"}, nil), "A2", "A3"))
	l.want("A1", "A2", "A3")
}

func TestLimitsFollowTheOptions(t *testing.T) {
	s := natstest.Start(t)
	for _, step := range []struct {
		age   time.Duration
		bytes int64
	}{{time.Hour, 0}, {time.Second, 1 << 20}, {48 * time.Hour, 2 << 20}, {0, 0}} {
		c := start(t, s, broker.Options{MaxBytes: step.bytes}, withMaxAge(orders, step.age))
		if c.MaxAge != step.age || max(c.MaxBytes, 0) != step.bytes || c.Discard != jetstream.DiscardNew {
			t.Errorf("with %+v the stream has %+v", step, c)
		}
	}
}

func TestMaxAgeFollowsEveryReload(t *testing.T) {
	b := natstest.Start(t).Connect()
	for _, age := range []time.Duration{0, time.Hour, 0, time.Hour, time.Minute} {
		stream, err := b.SourceStream(t.Context(), withMaxAge(orders, age))
		must(t, err)
		if got := stream.Info.Config.MaxAge; got != age {
			t.Errorf("events are kept for %s, want %s", got, age)
		}
	}
}

func TestLimitsThatAnOperatorHasSetStayUnlessAnOptionIsGiven(t *testing.T) {
	t.Parallel()
	s := natstest.StartCluster(t)
	c := start(t, s, broker.Options{}, orders)
	c.MaxAge, c.MaxBytes, c.Replicas = time.Hour, 1<<20, 3
	s.Create(c)
	s.Await("a leader", hasLeader(s, orders.Stream))
	if c := start(t, s, broker.Options{}, orders); c.MaxAge != time.Hour || c.MaxBytes != 1<<20 || c.Replicas != 3 {
		t.Errorf("the stream has %+v", c)
	}
	if c := start(t, s, broker.Options{}, withMaxAge(orders, time.Minute)); c.MaxAge != time.Minute || c.MaxBytes != 1<<20 {
		t.Errorf("the stream has %+v", c)
	}
}

func TestReplicasFollowTheOption(t *testing.T) {
	t.Parallel()
	s := natstest.StartCluster(t)
	for _, replicas := range []int{1, 3} {
		b := connect(t, broker.Options{URL: s.URL(), AutoProvision: true, Replicas: replicas})
		s.Await("the streams", func(ctx context.Context) error {
			_, bucketErr := b.Bucket(t.Context(), "kv", true)
			_, err := b.SourceStream(t.Context(), orders)
			return errors.Join(bucketErr, err, hasLeader(s, "KV_kv")(ctx), hasLeader(s, orders.Stream)(ctx))
		})
		for _, name := range []string{"KV_kv", orders.Stream} {
			stream, err := s.JS.Stream(t.Context(), name)
			must(t, err)
			if got := stream.CachedInfo().Config.Replicas; got != replicas {
				t.Errorf("%s has %d replicas, want %d", name, got, replicas)
			}
		}
	}
}

func hasLeader(s *natstest.Server, name string) func(context.Context) error {
	b := s.Connect()
	return func(ctx context.Context) error {
		_, err := b.Stream(ctx, name)
		return err
	}
}

func TestALowerMaxBytesDeletesNothing(t *testing.T) {
	s := natstest.Start(t)
	start(t, s, broker.Options{}, orders)
	for range 3 {
		_, err := s.JS.Publish(t.Context(), "orders", make([]byte, 1000))
		must(t, err)
	}
	c := start(t, s, broker.Options{MaxBytes: 2000}, withMaxAge(orders, time.Hour))
	if held := len(s.Messages("orders")); held != 3 || c.MaxAge != time.Hour {
		t.Errorf("the stream holds %d messages, for %s", held, c.MaxAge)
	}
}

func TestStreamsOfTheFirstReleaseAreUpdated(t *testing.T) {
	s := natstest.Start(t)
	asCreated := func(name, subject string, age time.Duration) {
		s.Create(jetstream.StreamConfig{Name: name, Subjects: []string{subject}, MaxAge: age, Discard: jetstream.DiscardNew, AllowBatchPublish: true})
	}
	asCreated(orders.Stream, "orders", 0)
	asCreated(wire.NoticeStream, wire.NoticeSubjects, 30*24*time.Hour)
	if c := start(t, s, broker.Options{}, withMaxAge(orders, time.Hour)); c.MaxAge != time.Hour {
		t.Errorf("events are kept for %s", c.MaxAge)
	}
	for _, age := range []time.Duration{0, time.Hour, 0} {
		notices, err := connect(t, broker.Options{URL: s.URL(), AutoProvision: true, HistoryAge: age}).NoticeStream(t.Context(), "orders")
		must(t, err)
		if got := notices.Info.Config.MaxAge; got != age && (age != 0 || got != broker.DefaultHistoryAge) || got == 0 {
			t.Errorf("with a historyAge of %s, notices are kept for %s", age, got)
		}
	}
}

func TestLimitsOfOtherStreamsAreOnlyReported(t *testing.T) {
	s := natstest.Start(t)
	s.Create(jetstream.StreamConfig{Name: "MINE", Subjects: []string{"orders"}, Discard: jetstream.DiscardNew})
	o := broker.Options{URL: s.URL(), AutoProvision: true, EnableFastIngest: true, MaxBytes: 4096}
	events := withMaxAge(orders, time.Hour)
	events.Stream = "MINE"
	for range 2 { // the second start finds fast ingest on
		if c := start(t, s, o, events); c.MaxAge != 0 || c.MaxBytes > 0 {
			t.Errorf("the stream has %+v", c)
		}
	}
	found, err := connect(t, o).CheckSource(t.Context(), events, "kv")
	must(t, err)
	wantWarning(t, found, "nats stream edit MINE --max-age 1h0m0s --max-bytes=4096")
}

func TestDeleteOntoAVolatileStreamNeedsConsent(t *testing.T) {
	deleting := orders
	deleting.DeletesFiles = true
	for name, config := range map[string]jetstream.StreamConfig{
		"memory":  {Subjects: []string{"orders"}, Storage: jetstream.MemoryStorage},
		"async":   {Subjects: []string{"orders"}, PersistMode: jetstream.AsyncPersistMode},
		"rejects": {Subjects: []string{wire.RejectSubjects}, Storage: jetstream.MemoryStorage},
	} {
		t.Run(name, func(t *testing.T) {
			s := natstest.Start(t)
			config.Name = "MINE"
			s.Create(config)
			_, err := s.Connect().SourceStream(t.Context(), deleting)
			if _, permanent := errors.AsType[*broker.StreamConfigError](err); !permanent {
				t.Errorf("the error is %v", err)
			}
			_, err = s.Connect().CheckSource(t.Context(), deleting, "kv")
			wantError(t, err, "nats.allowVolatileStreams")
			start(t, s, broker.Options{}, orders)
			start(t, s, broker.Options{AllowVolatileStreams: true}, deleting)
		})
	}
}
