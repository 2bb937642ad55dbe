//go:build linux

// Package speed holds the benchmarks of the whole program, on a real OpenSSH and a real nats-server.
// docs/performance.md has their commands, method and results.
package speed

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/porttest"
	"github.com/sftpipe/sftpipe/internal/sftptest"
	"github.com/sftpipe/sftpipe/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const subject = "orders.new"

// world is an empty SFTP server, and a broker with one empty stream.
type world struct {
	b      *testing.B
	sftp   *sftptest.Server
	addr   string // of the SFTP server, across the link if there is one
	nats   *rig.NATS
	stream jetstream.Stream
}

func newWorld(b *testing.B, rtt time.Duration) *world {
	w := &world{b: b, sftp: sftptest.Start(b, sftptest.Options{Kind: sftptest.OpenSSH}), nats: rig.StartNATS(b, rig.NATSOptions{})}
	if w.addr = w.sftp.Addr; rtt > 0 {
		w.addr = sftptest.StartLink(b, w.addr, rtt).Addr
	}
	var err error
	w.stream, err = w.nats.JS.CreateStream(b.Context(), jetstream.StreamConfig{Name: "ORDERS", Subjects: []string{"orders.>"}, AllowBatchPublish: true})
	check(b, err)
	return w
}

// close frees the processor and the memory that the broker holds, before the next measurement.
func (w *world) close() {
	w.nats.JS.Conn().Close()
	w.nats.Nodes[0].Kill()
}

// workflow is the entry of a source or a sink in a configuration.
func (w *world) workflow(name, dir string, options ...string) string {
	return fmt.Sprintf("  %s: {url: \"sftp://%s@%s/%s/\", privateKeyFile: %q, %s}\n",
		name, w.sftp.User, w.addr, dir, w.sftp.KeyFile, strings.Join(options, ", "))
}

// source leaves all at its default but the waits before a file is taken.
func (w *world) source(name, dir string, options ...string) string {
	return w.workflow(name, dir, append(options, "initialDelay: 0", "readLock: none")...)
}

func (w *world) config(workflows string) string {
	return fmt.Sprintf("nats: {url: %q}\nhttp: {listen: %q}\n%s", w.nats.URL(), porttest.Reserve(w.b), workflows)
}

// stored counts the events in the stream.
func (w *world) stored() int {
	info, err := w.stream.Info(w.b.Context())
	check(w.b, err)
	return int(info.State.Msgs)
}

// finishedBytes is the size of a folder's files that have their final names.
func (w *world) finishedBytes(dir string) (size int) {
	entries, err := os.ReadDir(w.sftp.Path(dir))
	check(w.b, err)
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), ".") {
			info, err := e.Info()
			check(w.b, err)
			size += int(info.Size())
		}
	}
	return size
}

// outcome is what one process did.
type outcome struct {
	done      int
	took, cpu time.Duration
	peakMiB   float64
}

func (o outcome) rate() float64 { return float64(o.done) / o.took.Seconds() }

// race times a process from its start until it is finished or patience runs out, and then kills it.
func (w *world) race(finished func() bool, patience time.Duration, program string, args ...string) (o outcome) {
	began := time.Now()
	p := rig.Start(w.b, program, args...)
	for !finished() && !p.Exited() && time.Since(began) < patience {
		time.Sleep(10 * time.Millisecond)
		o.peakMiB = max(o.peakMiB, peakMiB(p))
	}
	o.took = time.Since(began)
	p.Kill()
	o.cpu = p.Wait().UserTime() + p.Wait().SystemTime()
	return o
}

// run races sftpipe, which must reach the goal exactly. With --once, the time is that until it exits.
func (w *world) run(workflows string, goal int, done func() int, flags ...string) outcome {
	binary, config, once := rig.Binary(w.b), rig.Config(w.b, w.config(workflows)), slices.Contains(flags, "--once")
	o := w.race(func() bool { return !once && done() >= goal }, rig.Timeout, binary, append([]string{"run", "-c", config}, flags...)...)
	if o.done = done(); o.done != goal {
		w.b.Fatalf("%d done, want %d", o.done, goal)
	}
	return o
}

// peakMiB is the most memory that a process has had resident, or 0 once it has ended. Its rusage would include its parent's.
func peakMiB(p *rig.Process) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, _ = fmt.Sscan(rest, &kib)
	return kib / 1024
}

// processorTime is what a live process has used so far, in its own code and the kernel's.
func processorTime(b *testing.B, p *rig.Process) (total time.Duration) {
	const tick = 10 * time.Millisecond
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID()))
	check(b, err)
	_, rest, _ := strings.Cut(string(stat), ") ")
	for _, field := range strings.Fields(rest)[11:13] { // utime and stime
		ticks, err := strconv.Atoi(field)
		check(b, err)
		total += time.Duration(ticks) * tick
	}
	return total
}

// scenario is a benchmark that needs fresh servers for each measurement. Repeat it with -count.
func scenario(b *testing.B, measure func()) {
	if b.N > 1 {
		b.Fatal("run this with -benchtime 1x")
	}
	measure()
	b.ReportMetric(0, "ns/op") // which would be mostly preparation
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
