package broker_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/test/natstest"
)

// TestStoredAsCoversWhatTheServerStores has the server's own transform as its oracle.
func TestStoredAsCoversWhatTheServerStores(t *testing.T) {
	for _, c := range []struct{ source, destination, pattern, want string }{
		{"orders.>", "eu.orders.>", "orders.*.new", "eu.orders.*.new"},
		{"", "eu.>", "orders.north", "eu.orders.north"},
		{"other.>", "eu.>", "orders.*", "orders.*"},
		{"orders.*.*", "o.$2.{{ Wildcard(1) }}", "orders.*.new", "o.new.*"},
		{"orders.*", "orders.{{partition(3,1)}}.$1", "orders.north", "orders.*.north"},
		{"orders.*", "o.{{split(1,-)}}.end", "orders.*", "o.>"},
		{"orders.*", "o.{{sliceFromLeft(1,2)}}", "orders.*", "o.>"},
		{"orders.*", "o.{{left(1,2)}}", "orders.*", "o.*"},
		{"orders.a-b", "special", "orders.*", ">"},
		{"orders.*", "all", "orders.*", "all"},
	} {
		stream := broker.Stream{Info: &jetstream.StreamInfo{Config: jetstream.StreamConfig{
			SubjectTransform: &jetstream.SubjectTransformConfig{Source: c.source, Destination: c.destination},
		}}}
		filter := stream.StoredAs(c.pattern)
		if filter != c.want {
			t.Errorf("%+v: got %s", c, filter)
		}
		transform, err := server.NewSubjectTransform(c.source, c.destination)
		must(t, err)
		for _, token := range []string{"a-b", "north"} {
			stored := strings.ReplaceAll(c.pattern, "*", token)
			if renamed, err := transform.Match(stored); err == nil {
				stored = renamed
			}
			if !broker.Covers(filter, stored) {
				t.Errorf("%+v: %s does not cover %s", c, filter, stored)
			}
		}
	}
}

func TestAnInterestStreamGetsOnlyWhatItKeeps(t *testing.T) {
	eachMethod(t, jetstream.StreamConfig{Retention: jetstream.InterestPolicy}, func(t *testing.T, l *fixture) {
		consume := func(subject string) {
			_, err := l.JS.CreateConsumer(t.Context(), "S", jetstream.ConsumerConfig{Durable: subject, FilterSubject: subject})
			must(t, err)
		}
		consume("ours")
		p, uncovered := l.publisher(l.Connect(), &lease{id: "L"}, nil), message("A2")
		uncovered.Subject = "theirs"
		must(t, publish(t.Context(), p, "A1"))
		if _, refused := errors.AsType[*broker.NoConsumerError](p.Publish(t.Context(), uncovered)); !refused {
			t.Fatal("an event was sent that no consumer takes")
		}
		if last, err := p.Commit(t.Context()); err != nil || last != 1 {
			t.Fatalf("the commit gives %d, %v", last, err)
		}
		consume("theirs")
		must(t, p.Publish(t.Context(), uncovered))
		must(t, store(t.Context(), p))
		if got := l.Payloads("*"); strings.Join(got, " ") != "A1 A2" {
			t.Errorf("the stream holds %q", got)
		}
	})
}

func TestAPartitionedInterestStreamNeedsEveryPartition(t *testing.T) {
	l := newFixture(t, natstest.Start(t), jetstream.StreamConfig{
		Retention:        jetstream.InterestPolicy,
		SubjectTransform: &jetstream.SubjectTransformConfig{Source: "*", Destination: "p.{{partition(2,1)}}.$1"},
	})
	p := l.publisher(l.Connect(), &lease{id: "L"}, nil)
	for _, partition := range []string{"0", "1"} {
		wantError(t, store(t.Context(), p, "A1"), "no consumer for p."+partition+".ours")
		_, err := l.JS.CreateConsumer(t.Context(), "S", jetstream.ConsumerConfig{Durable: "c" + partition, FilterSubject: "p." + partition + ".*"})
		must(t, err)
	}
	must(t, store(t.Context(), p, "A1"))
}
