//go:build linux

package speed

import (
	"fmt"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe/test/rig"
)

// BenchmarkBreadth reads a file of 40,000 rows from each of 50 folders, and then idles with the default polling.
func BenchmarkBreadth(b *testing.B) {
	const folders, rows = 50, 40_000
	options := []string{"subject: " + subject, csvOrders.option}
	for _, c := range []struct {
		name    string
		sources func(*world) string
	}{
		{"folders", func(w *world) string { return w.source("all", "in", append(options, "recursive: true")...) }},
		{"folders-abreast", func(w *world) string {
			return w.source("all", "in", append(options, "recursive: true", fmt.Sprint("concurrency: ", folders))...)
		}},
		{"workflows", func(w *world) (sources string) {
			for i := range folders {
				sources += w.source(fmt.Sprint("w", i), fmt.Sprint("in/", i), options...)
			}
			return sources
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			scenario(b, func() {
				w := newWorld(b, 0)
				defer w.close()
				for i := range folders {
					w.putOrders(fmt.Sprint("in/", i), csvOrders, 1, rows)
				}
				binary, began := rig.Binary(b), time.Now()
				p := rig.Start(b, binary, "run", "-c", rig.Config(b, w.config("sources:\n"+c.sources(w))))
				defer p.Kill()
				rig.Await(b, "all rows", func() bool { return w.stored() == folders*rows })
				b.ReportMetric(folders*rows/time.Since(began).Seconds(), "events/s")

				const settling, idling = 2 * time.Second, 20 * time.Second
				time.Sleep(settling)
				before := processorTime(b, p)
				time.Sleep(idling)
				b.ReportMetric(100*(processorTime(b, p)-before).Seconds()/idling.Seconds(), "idle-%cpu")
				b.ReportMetric(peakMiB(p), "peak-MiB")
			})
		})
	}
}
