//go:build linux

package speed

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe/test/rig"
)

const (
	far = 20 * time.Millisecond
	// nextZone is the round trip to a broker in another availability zone.
	nextZone = 2 * time.Millisecond
)

// workload is files of orders to publish or, with no files, events to write.
type workload struct {
	name          string
	format        format
	files, events int
	perFile       int           // the events in each file of a sink
	rtt           time.Duration // to the SFTP server
	stream        streamKind
	// ofLimit has the rate compared with that of a bare publisher.
	ofLimit bool
}

var workloads = []workload{
	{name: "csv", format: csvOrders, files: 1, events: 1_000_000, ofLimit: true},
	{name: "json", format: jsonOrders, files: 1, events: 500_000, ofLimit: true},
	{name: "xml", format: xmlOrders, files: 1, events: 500_000, ofLimit: true},
	{name: "small", format: csvOrders, files: 5000, events: 25_000},
	{name: "csv-far", format: csvOrders, files: 1, events: 300_000, rtt: far, ofLimit: true},
	{name: "small-far", format: csvOrders, files: 1000, events: 5000, rtt: far},
	{name: "sink", events: 1_000_000, perFile: 100_000},
	{name: "sink-small-far", events: 2000, perFile: 5, rtt: far},
	{name: "replicated-fast", format: csvOrders, files: 1, events: 200_000, stream: streamKind{replicated: true, rtt: nextZone}},
	{name: "replicated", format: csvOrders, files: 1, events: 200_000, stream: streamKind{replicated: true, plain: true, rtt: nextZone}},
	{name: "shared", format: csvOrders, files: 1, events: 200_000, stream: streamKind{shared: true, plain: true, rtt: nextZone}},
	{name: "old", format: csvOrders, files: 1, events: 200_000, stream: streamKind{old: true, rtt: nextZone}},
	{name: "old-replicated", format: csvOrders, files: 1, events: 3000, stream: streamKind{replicated: true, old: true, rtt: nextZone}},
	{name: "sync-always", format: csvOrders, files: 1, events: 10_000, stream: streamKind{syncAlways: true}},
}

func BenchmarkWorkload(b *testing.B) {
	for _, l := range workloads {
		b.Run(l.name, func(b *testing.B) {
			scenario(b, func() {
				own := l.measure(b)
				b.ReportMetric(own.rate(), "events/s")
				b.ReportMetric(float64(own.cpu.Microseconds())/float64(own.done), "cpu-µs/event")
				b.ReportMetric(float64(own.brokerCPU.Microseconds())/float64(own.done), "broker-µs/event")
				b.ReportMetric(own.peakMiB, "peak-MiB")
				if l.ofLimit {
					w := newWorld(b, 0)
					b.ReportMetric(own.rate()/w.limitRate(l.events), "x-limit")
					w.close()
				}
				if *peerBinary != "" {
					peer := l.measurePeer(b)
					b.ReportMetric(own.rate()/peer.rate(), "x-peer")
					b.ReportMetric(peer.peakMiB, "peer-MiB")
				}
			})
		})
	}
}

// BenchmarkTenfold shows how much longer "run --once" takes for ten times the work.
func BenchmarkTenfold(b *testing.B) {
	for _, l := range []workload{
		{name: "rows", format: csvOrders, files: 1, events: 500_000},
		{name: "files", format: csvOrders, files: 5000, events: 25_000},
	} {
		b.Run(l.name, func(b *testing.B) {
			scenario(b, func() {
				more := l
				more.events *= 10
				if l.files > 1 {
					more.files *= 10
				}
				small, large := l.measure(b, "--once"), more.measure(b, "--once")
				b.ReportMetric(large.took.Seconds()/small.took.Seconds(), "x-time")
				b.ReportMetric(large.took.Seconds(), "s")
				b.ReportMetric(large.peakMiB, "peak-MiB")
			})
		})
	}
}

// BenchmarkLargeRecords shows the memory that three records of 30 MB take.
func BenchmarkLargeRecords(b *testing.B) {
	text := strings.Repeat("x", 30_000_000)
	for _, f := range []format{
		{ext: "csv", head: "id,text\n", item: "%d," + text + "\n", option: csvOrders.option},
		{ext: "json", head: jsonOrders.head, item: `{"id":%d,"text":"` + text + `"}`, between: ",", tail: jsonOrders.tail, option: jsonOrders.option},
		{ext: "xml", head: xmlOrders.head, item: `<order id="%d">` + text + "</order>", tail: xmlOrders.tail, option: xmlOrders.option},
	} {
		b.Run(f.ext, func(b *testing.B) {
			scenario(b, func() {
				l := workload{format: f, files: 1, events: 3}
				b.ReportMetric(l.measure(b).peakMiB, "peak-MiB")
				b.ReportMetric(l.measureEmbedded(b).peakMiB, "embedded-MiB")
			})
		})
	}
}

// BenchmarkSlowLink shows what share of a link to the broker carries a source's payloads.
func BenchmarkSlowLink(b *testing.B) {
	const size = 20_000_000
	link := streamKind{rtt: far, rate: 1_000_000}
	for name, events := range map[string]int{"one event": 1, "backlog": 2000} {
		b.Run(name, func(b *testing.B) {
			scenario(b, func() {
				f := format{ext: "csv", head: "id,text\n", item: "%d," + strings.Repeat("x", size/events) + "\n", option: csvOrders.option}
				took := workload{format: f, files: 1, events: events, stream: link}.measure(b).took
				b.ReportMetric(size/took.Seconds()/float64(link.rate), "x-link")
			})
		})
	}
}

// prepare lays out the input, and returns a count of the events that are done.
func (l workload) prepare(b *testing.B) (w *world, done func() int) {
	w = newWorldWith(b, l.rtt, l.stream)
	if l.files > 0 {
		w.putOrders("in", l.format, l.files, l.events/l.files)
		return w, w.stored
	}
	check(b, os.Mkdir(w.sftp.Path("out"), 0o777))
	size := w.fill(l.events)
	return w, func() int { return w.finishedBytes("out") * l.events / size }
}

func (l workload) measure(b *testing.B, flags ...string) outcome {
	w, done := l.prepare(b)
	defer w.close()
	if l.files == 0 {
		return w.run("sinks:\n"+w.workflow("orders", "out", "subject: "+subject, fmt.Sprint("rotateEvents: ", l.perFile)), l.events, done, flags...)
	}
	return w.run("sources:\n"+w.source("orders", "in", "subject: "+subject, l.format.option), l.events, done, flags...)
}

// measureEmbedded runs a source once, with the broker inside the process.
func (l workload) measureEmbedded(b *testing.B) outcome {
	w, _ := l.prepare(b)
	w.close()
	config := fmt.Sprintf("nats: {dataDir: %q, listen: \"127.0.0.1:0\"}\nhttp: {listen: \"off\"}\nsources:\n%s",
		b.TempDir(), w.source("orders", "in", l.format.option, "move: done"))
	o := w.race(func() bool { return false }, rig.Timeout, rig.Binary(b), "run", "--once", "-c", rig.Config(b, config))
	if moved := len(w.sftp.Files("in/done")); moved != l.files {
		b.Fatalf("%d of %d files were delivered", moved, l.files)
	}
	return o
}
