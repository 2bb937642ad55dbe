//go:build linux

package speed

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe/test/rig"
)

const breadth = 50

// BenchmarkBreadth has one process do 50 jobs at once, and then idle with the default polling.
func BenchmarkBreadth(b *testing.B) {
	options := []string{"subject: " + subject, csvOrders.option}
	folders := func(w *world, files, rows int, sources string) (string, func() bool) {
		for i := range breadth {
			w.putOrders(fmt.Sprint("in/", i), csvOrders, files, rows)
		}
		return "sources:\n" + sources, func() bool { return w.stored() == breadth*files*rows }
	}
	each := func(workflow func(name, dir string, options ...string) string, dir string, options ...string) (all string) {
		for i := range breadth {
			all += workflow(fmt.Sprint("w", i), fmt.Sprint(dir, "/", i), options...)
		}
		return all
	}
	for _, c := range []struct {
		name    string
		prepare func(*world) (workflows string, done func() bool)
	}{
		{"folders", func(w *world) (string, func() bool) {
			return folders(w, 1, 40_000, w.source("all", "in", append(options, "recursive: true")...))
		}},
		{"folders-abreast", func(w *world) (string, func() bool) {
			return folders(w, 1, 40_000, w.source("all", "in", append(options, "recursive: true", fmt.Sprint("concurrency: ", breadth))...))
		}},
		{"sources", func(w *world) (string, func() bool) { return folders(w, 1, 40_000, each(w.source, "in", options...)) }},
		{"sources-small", func(w *world) (string, func() bool) { return folders(w, 400, 50, each(w.source, "in", options...)) }},
		{"sinks", func(w *world) (string, func() bool) {
			const events = 40_000
			size, finished := w.fill(events), 0
			for i := range breadth {
				check(b, os.MkdirAll(w.sftp.Path(fmt.Sprint("out/", i)), 0o777))
			}
			return "sinks:\n" + each(w.workflow, "out", "subject: "+subject, fmt.Sprint("rotateEvents: ", events)), func() bool {
				for finished < breadth && w.finishedBytes(fmt.Sprint("out/", finished)) == size {
					finished++
				}
				return finished == breadth
			}
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			scenario(b, func() {
				w := newWorld(b, 0)
				defer w.close()
				workflows, done := c.prepare(w)
				binary, began := rig.Binary(b), time.Now()
				p := rig.Start(b, binary, "run", "-c", rig.Config(b, w.config(workflows)))
				defer p.Kill()
				rig.Await(b, "all events", done)
				b.ReportMetric(time.Since(began).Seconds(), "s")

				const settling, idling = 5 * time.Second, 10 * time.Second
				time.Sleep(settling)
				before := processorTime(b, p)
				time.Sleep(idling)
				b.ReportMetric(100*(processorTime(b, p)-before).Seconds()/idling.Seconds(), "idle-%cpu")
				b.ReportMetric(peakMiB(p), "peak-MiB")
			})
		})
	}
}
