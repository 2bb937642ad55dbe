//go:build unix

package feed

import (
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/test/natstest"
	"github.com/sftpipe/sftpipe/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const benchEvents = 500_000

func must(b *testing.B, err error) {
	if err != nil {
		b.Helper()
		b.Fatal(err)
	}
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for wrong arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkPull compares the puller with the iterator of nats.go. Each yields every event with its sequence and time,
// and has up to 8 MiB in flight. The broker is a process of its own, so the processor time is the client's.
func BenchmarkPull(b *testing.B) {
	server := rig.StartNATS(b, rig.NATSOptions{})
	stream, err := server.JS.CreateStream(b.Context(), jetstream.StreamConfig{Name: "S", Subjects: []string{"orders.new"}})
	must(b, err)
	for range benchEvents {
		_, err := server.JS.PublishAsync("orders.new", make([]byte, 170), jetstream.WithStallWait(time.Minute))
		must(b, err)
	}
	<-server.JS.PublishAsyncComplete()
	client := natstest.Connect(b, server.URL())
	stream, err = client.JetStream().Stream(b.Context(), stream.CachedInfo().Config.Name)
	must(b, err)
	all := consumers{broker: client, stream: stream, prefix: "c", own: "c1", check: func() error { return nil }}

	for name, read := range map[string]func(*testing.B, *broker.Broker, jetstream.Consumer){"own": readOwn, "nats.go": readLibrary} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			before := processorTime()
			for b.Loop() {
				consumer, err := all.replace(b.Context(), "orders.new", 0)
				must(b, err)
				read(b, client, consumer)
				must(b, stream.DeleteConsumer(b.Context(), all.own))
			}
			events := float64(b.N * benchEvents)
			b.ReportMetric(events/b.Elapsed().Seconds(), "events/s")
			b.ReportMetric(float64(processorTime()-before)/events, "cpu-ns/event")
		})
	}
}

func readOwn(b *testing.B, client *broker.Broker, consumer jetstream.Consumer) {
	p, err := startPuller(b.Context(), client, consumer, 1)
	must(b, err)
	defer p.close()
	for e := (Event{}); e.Sequence < benchEvents; {
		e, err = p.take(<-p.messages)
		must(b, err)
	}
}

func readLibrary(b *testing.B, _ *broker.Broker, consumer jetstream.Consumer) {
	messages, err := consumer.Messages(jetstream.PullMaxBytes(allPullBytes))
	must(b, err)
	defer messages.Stop()
	for sequence := uint64(0); sequence < benchEvents; {
		m, err := messages.Next()
		must(b, err)
		metadata, err := m.Metadata()
		must(b, err)
		sequence = metadata.Sequence.Stream
	}
}
