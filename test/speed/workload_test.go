//go:build linux

package speed

import (
	"fmt"
	"os"
	"testing"
	"time"
)

const far = 20 * time.Millisecond

// workload is files of orders to publish or, with no files, events to write.
type workload struct {
	name          string
	format        format
	files, events int
	rtt           time.Duration
}

func BenchmarkWorkload(b *testing.B) {
	for _, l := range []workload{
		{"csv", csvOrders, 1, 1_000_000, 0},
		{"json", jsonOrders, 1, 500_000, 0},
		{"xml", xmlOrders, 1, 500_000, 0},
		{"small", csvOrders, 5000, 25_000, 0},
		{"csv-far", csvOrders, 1, 300_000, far},
		{"small-far", csvOrders, 1000, 5000, far},
		{"sink", format{}, 0, 1_000_000, 0},
	} {
		b.Run(l.name, func(b *testing.B) {
			scenario(b, func() {
				w := newWorld(b, 0)
				plain := w.plainRate()
				w.close()
				own := l.measure(b)
				b.ReportMetric(own.rate(), "events/s")
				b.ReportMetric(own.rate()/plain, "x-plain")
				b.ReportMetric(float64(own.cpu.Microseconds())/float64(own.done), "cpu-µs/event")
				b.ReportMetric(own.peakMiB, "peak-MiB")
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
	for _, l := range []workload{{"rows", csvOrders, 1, 500_000, 0}, {"files", csvOrders, 5000, 25_000, 0}} {
		b.Run(l.name, func(b *testing.B) {
			scenario(b, func() {
				more := l
				if more.events *= 10; l.files > 1 {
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

// prepare lays out the input, and returns a count of the events that are done.
func (l workload) prepare(b *testing.B) (w *world, done func() int) {
	w = newWorld(b, l.rtt)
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
		return w.run("sinks:\n"+w.workflow("orders", "out", "subject: "+subject, fmt.Sprint("rotateEvents: ", l.events/10)), l.events, done, flags...)
	}
	return w.run("sources:\n"+w.source("orders", "in", "subject: "+subject, l.format.option), l.events, done, flags...)
}
