package sink

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/natstest"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

func gap(first, last uint64) wire.Gap { return wire.Gap{FirstSequence: first, LastSequence: last} }

func TestPurgeUnderAnOpenFileIsToldOnce(t *testing.T) {
	t.Parallel()
	eachRetention(t, func(t *testing.T, w *world) {
		w.publish("a", "b", "c")
		s := w.sink("rotateEvents: 2")
		killAt(s, 2, stepClose)
		wantError(t, w.drain(s), "killed")
		w.publish("d")
		check(t, w.orders().Purge(t.Context()))
		w.publish("e")
		for _, at := range []step{stepGaps, stepClose} {
			w.killAfterStart(s, at)
		}
		w.once("")
		w.once("")
		want(t, "files", w.written(), "export-000001.txt=a\nb\n", "export-000002.txt=e\n")
		want(t, "gaps", w.gaps(), gap(3, 4))
	})
}

func TestEventsExpireWhileTheSinkIsBusy(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.LimitsPolicy)
	const n = 10 * 8192 // more than is pulled ahead
	w.publish(strings.Split(strings.Repeat("x", n), "")...)
	s := w.sink("")
	purge := sync.OnceValue(func() error {
		w.publish("last")
		return w.orders().Purge(t.Context(), jetstream.WithPurgeKeep(1))
	})
	s.steps.before(func(at step) error {
		if at == stepCreate {
			return purge()
		}
		return nil
	})
	stop := w.start(s)
	eventually(t, "a gap", func() bool { return len(w.gaps()) > 0 })
	stop()
	w.once("")
	read := uint64(strings.Count(strings.Join(w.written(), ""), "x\n"))
	want(t, "gaps", w.gaps(), gap(read+1, n))
}

func TestOtherSubjectsAreNoGap(t *testing.T) {
	t.Parallel()
	eachRetention(t, func(t *testing.T, w *world) {
		w.shareStream()
		w.publish("a")
		w.publishOn("orders.other", "x", "y")
		w.once("")
		check(t, w.orders().Purge(t.Context()))
		w.publish("b")
		w.once("")
		want(t, "files", w.written(), "export-000001.txt=a\n", "export-000002.txt=b\n")
		want(t, "gaps", w.gaps())
		want(t, "consumers", []int{w.orders().CachedInfo().State.Consumers}, 2)
	})
}

func TestRecreatedStream(t *testing.T) {
	t.Parallel()
	eachRetention(t, func(t *testing.T, w *world) {
		w.publish("1", "bad")
		w.once("fileName: o.ndjson")
		check(t, w.nats.JS.DeleteStream(t.Context(), "ORDERS"))
		w.nats.Create(w.stream)
		if w.stream.Retention == jetstream.InterestPolicy {
			w.once("fileName: o.ndjson")
		}
		w.publish("2", "worse", "3")
		w.once("fileName: o.ndjson")
		want(t, "files", w.written(), "o-000001.ndjson=1\n", "o-000002.ndjson=2\n3\n")
		want(t, "rejects", w.rejected(), "bad", "worse")
		w.wantAcknowledged()
	})
}

func TestStreamLosesItsEndOrItsDate(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*checkpoint.Sink){
		"its end, and is shorter": func(c *checkpoint.Sink) { c.Through.Sequence += 10 },
		"its end, and has grown":  func(c *checkpoint.Sink) { c.Through.Sequence++ },
		"its date":                func(c *checkpoint.Sink) { c.Stream.Created = c.Stream.Created.Add(-1) },
	} {
		w := newWorld(t, jetstream.LimitsPolicy)
		w.publish("a", "b", "c")
		w.once("")
		cell := w.store.Sink("export")
		record, _, err := cell.Load(t.Context())
		change(&record)
		check(t, errors.Join(err, cell.Save(t.Context(), record)))
		w.publish("d", "e")
		w.once("")
		want(t, name, w.written(), "export-000001.txt=a\nb\nc\n", "export-000002.txt=d\ne\n")
	}
}

func TestDeliverNew(t *testing.T) {
	t.Parallel()
	for _, retention := range []jetstream.RetentionPolicy{jetstream.LimitsPolicy, jetstream.WorkQueuePolicy} {
		w := newWorld(t, retention)
		w.publish("old")
		w.once("deliver: new")
		w.publish("new")
		w.once("deliver: new")
		want(t, "files", w.written(), "export-000001.txt=new\n")
		want(t, "the event that is in no file", w.nats.Payloads(subject)[:1], "old")
	}
}

func TestFindingTheStream(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.WorkQueuePolicy)
	w.nats.Create(jetstream.StreamConfig{Name: "BILLS", Subjects: []string{"bills.new"}})
	for _, options := range []string{`subject: "*.new"`, "stream: BILLS"} {
		if err := w.drain(w.sink(options)); !errors.As(err, new(*broker.StreamConfigError)) {
			t.Errorf("%s: %v", options, err)
		}
	}
	wantError(t, w.drain(w.sink("stream: NONE")), "no stream")
	wantError(t, w.drain(w.sink("subject: later")), "no stream")
	w.shareStream()
	wantError(t, w.drain(w.sink(`subject: "orders.*"`)), "one consumer")

	w.publishOn("bills.new", "bill")
	w.once(`subject: "*.new", stream: BILLS`)
	w.start(w.sink("subject: later, rotateEvents: 1"))
	w.nats.Create(jetstream.StreamConfig{Name: "LATER", Subjects: []string{"later"}})
	w.publishOn("later", "late")
	eventually(t, "a file", func() bool { return w.sftp.Has("out/export-000002.txt") })
	want(t, "files", w.written(), "export-000001.txt=bill\n", "export-000002.txt=late\n")
}

func TestDeletedConsumerEndsTheRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.WorkQueuePolicy)
	w.publish("a")
	s := w.sink("")
	s.steps.before(func(at step) error {
		if at == stepCreate {
			return w.orders().DeleteConsumer(t.Context(), "sftpipe_export_"+w.checkpoint().Run)
		}
		return nil
	})
	wantError(t, w.run(t.Context(), s, nil), "onsumer")
	w.once("")
	want(t, "files", w.written(), "export-000001.txt=a\n")
}

func TestLateConsumerOfADeposedRunIsDeleted(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.InterestPolicy)
	w.start(w.sink("rotateEvents: 1"))
	w.publish("a")
	w.wantAcknowledged()
	_, err := w.orders().CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "sftpipe_export_LATE"})
	check(t, err)
	w.publish("b")
	eventually(t, "one consumer", func() bool { return w.orders().CachedInfo().State.Consumers == 1 })
	w.wantAcknowledged()
	want(t, "files", w.written(), "export-000001.txt=a\n", "export-000002.txt=b\n")
}

// Not parallel: under the race detector the server needs a core to hand over the largest event within broker.RequestTimeout.
func TestEventsOfEverySizeFlow(t *testing.T) {
	t.Parallel()
	w := &world{t: t, sftp: sftptest.Start(t, sftptest.Options{}), nats: natstest.Start(t, func(o *server.Options) {
		o.MaxPayload, o.JetStreamLimits.MaxRequestBatch = 16<<20, 100
	})}
	w.nats.Create(jetstream.StreamConfig{Name: "ORDERS", Subjects: []string{subject}, Storage: jetstream.MemoryStorage})
	w.broker = w.nats.Connect()
	var err error
	w.store, err = checkpoint.Open(t.Context(), w.broker, "sftpipe")
	check(t, err)
	events := []string{"", strings.Repeat("a", 3<<20), strings.Repeat("b", 9<<20)}
	for i := range 2000 {
		events = append(events, fmt.Sprint(i))
	}
	w.publish(events...)
	w.once("")
	if got := string(w.sftp.Read("out/export-000001.txt")); got != strings.Join(events, "\n")+"\n" {
		t.Errorf("the file of %d bytes differs from the events", len(got))
	}
}

func TestRejectKeepsAllOfAnEvent(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.WorkQueuePolicy)
	largest := strings.Repeat("x", int(w.broker.Conn().MaxPayload()))
	w.send(&nats.Msg{Subject: subject, Data: []byte("bad"), Header: nats.Header{
		wire.FilePath: {"a.csv"}, jetstream.ExpectedStreamHeader: {"ORDERS"},
	}})
	w.publish(largest)
	s := w.once("fileName: o.json")
	rejects := w.nats.Messages(wire.RejectSubject("export"))
	h := rejects[0].Header
	want(t, "headers", []string{h.Get(wire.FilePath), h.Get(wire.RejectedSubject), h.Get(wire.RejectedSequence), h.Get(wire.RejectReason)[:8]},
		"a.csv", subject, "1", "not JSON")
	if len(rejects) != 3 || string(rejects[1].Data)+string(rejects[2].Data) != largest || rejects[2].Header.Get(wire.RejectPart) != "2/2" {
		t.Errorf("%d messages, which do not hold the large event in two parts", len(rejects))
	}
	want(t, "count", []int64{s.Board.Report().Rejects}, 2)
	want(t, "files", w.written())
	w.wantAcknowledged()
}

func BenchmarkSink(b *testing.B) {
	w := newWorld(b, jetstream.LimitsPolicy)
	events := make([]string, 100_000)
	for i := range events {
		events[i] = fmt.Sprintf(`{"id":"%0160d"}`, i)
	}
	s := w.sink("", w.direct)
	b.SetBytes(int64(len(events) * len(events[0])))
	b.ReportAllocs()
	for b.Loop() {
		b.StopTimer()
		w.publish(events...)
		b.StartTimer()
		check(b, w.drain(s))
	}
}

func TestSinksOfRejectsAndNoticesDoNotFeedThemselves(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.LimitsPolicy)
	w.publish("1", "bad")
	w.once("fileName: o.ndjson")
	w.publishOn(wire.RejectSubject("source"), "3,4,5")
	sinks := []*testSink{
		w.namedSink("r1", `subject: "sftpipe.rejects.>", fileName: r1.ndjson`),
		w.namedSink("r2", `subject: "sftpipe.rejects.>", fileName: r2.xml`),
		w.namedSink("r3", `subject: "sftpipe.rejects.source", fileName: r3.txt`),
		w.namedSink("n1", `subject: "sftpipe.notices.>", fileName: n1.ndjson`),
		w.namedSink("n2", `subject: "sftpipe.notices.>", fileName: n2.ndjson`),
	}
	for range 3 {
		for _, s := range sinks {
			check(t, w.drain(s))
		}
		want(t, "files", w.sftp.Files("out"), "n1-000001.ndjson", "n2-000001.ndjson", "o-000001.ndjson", "r3-000001.txt")
		want(t, "rejects", w.nats.Payloads(wire.RejectSubjects), "bad", "3,4,5", "3,4,5", "3,4,5")
	}
}

func TestSubjectTransform(t *testing.T) {
	t.Parallel()
	for _, options := range list("subject: orders.new", "subject: eu.orders.new, stream: ORDERS") {
		t.Run(options, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, jetstream.LimitsPolicy)
			w.stream.SubjectTransform = &jetstream.SubjectTransformConfig{Source: "orders.>", Destination: "eu.orders.>"}
			w.nats.Create(w.stream)
			for _, event := range list("a", "b") {
				w.publish(event)
				w.publishOn("orders.other", "x")
				w.once(options)
			}
			want(t, "files", w.written(), "export-000001.txt=a\n", "export-000002.txt=b\n")
		})
	}
}

func TestConsumerOutlastsALowInactiveThreshold(t *testing.T) {
	eachRetention(t, func(t *testing.T, w *world) {
		const threshold = 500 * time.Millisecond
		w.stream.ConsumerLimits.InactiveThreshold = threshold
		check(t, w.nats.JS.DeleteStream(t.Context(), "ORDERS"))
		w.nats.Create(w.stream)
		s := w.sink("rotateEvents: 1")
		// While the sink waits for its server, a consumer that is made later than its own expires.
		outwait := sync.OnceFunc(func() {
			w.publish(slices.Repeat(list(strings.Repeat("x", large)), 20)...)
			for range 2 {
				_, err := w.orders().CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "idle", FilterSubject: "orders.other"})
				check(t, err)
				eventually(t, "an idle consumer to expire", func() bool { return w.orders().CachedInfo().State.Consumers < 2 })
			}
		})
		s.steps.before(func(at step) error {
			if at == stepRename {
				outwait()
			}
			return nil
		})
		w.start(s)
		eventually(t, "the sink's consumer", func() bool { return w.orders().CachedInfo().State.Consumers == 1 })
		w.publish("a")
		eventually(t, "all files", func() bool { return len(w.announced(wire.FileWritten)) == 21 })
	})
}

func TestEventsAreInAFileBeforeTheyExpire(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.LimitsPolicy)
	w.stream.MaxAge, w.stream.Duplicates = 3*time.Second, time.Second
	w.nats.Create(w.stream)
	const yearly = `rotateSchedule: "0 0 1 1 *"`
	err := w.drain(w.sink(yearly + ", numbered: false"))
	if wantError(t, err, "max_age"); !errors.As(err, new(*broker.StreamConfigError)) {
		t.Errorf("got a %T", err)
	}
	w.publish("a")
	w.start(w.sink(yearly, pollRarely))
	eventually(t, "the file", func() bool { return w.sftp.Has("out/export-000001.txt") })
}

func TestStopFinishesAWindowThatTheStreamNoLongerHas(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.LimitsPolicy)
	w.publish("a")
	s := w.sink(`rotateSchedule: "0 0 1 1 *", numbered: false`)
	stop := w.start(s)
	eventually(t, "an open file", func() bool { return len(s.Board.Report().Transfers) == 1 })
	check(t, w.orders().Purge(t.Context()))
	stop()
	want(t, "files", w.written(), "export.txt=a\n")
}

func TestLargeEventIsFetchedOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.LimitsPolicy)
	event := strings.Repeat("x", 900<<10)
	w.publish("a", event, "b", event)
	link := sftptest.StartLink(t, w.nats.Addr, 30*time.Millisecond)
	s := w.sink("", func(d *Deps) { d.Broker = natstest.Connect(t, "nats://"+link.Addr) })
	for range 2 {
		check(t, w.drain(s))
	}
	want(t, "size", []int{len(w.sftp.Read("out/export-000001.txt"))}, 2*len(event)+6)
	if link.Received() > int64(len(event))*5/2 {
		t.Errorf("two events of %d bytes took %d", len(event), link.Received())
	}
}
