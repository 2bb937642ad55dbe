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

	"github.com/sftpipe/sftpipe/test/porttest"
	"github.com/sftpipe/sftpipe/test/rig"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

func TestMain(m *testing.M) { rig.Main(m) }

const subject = "orders.new"

// streamKind is the stream that a workload finds. The zero value is on one local server, and has fast ingest.
type streamKind struct {
	replicated bool // three nodes, and as many replicas
	// plain lacks allow_batched, as "nats stream add" makes it. old cannot have it, since its server is rig.OldNATS.
	plain, old bool
	shared     bool // others publish 500 messages a second to it
	syncAlways bool
	rtt        time.Duration // to the broker
	rate       int           // bytes a second to the broker, or 0
}

// world is an empty SFTP server, and a broker with one empty stream.
type world struct {
	b    *testing.B
	sftp *sftptest.Server
	nats *rig.NATS
	// addr and natsURL are the two servers as the program under test reaches them, across a link if there is one.
	addr, natsURL string
	stream        jetstream.Stream
}

func newWorld(b *testing.B, rtt time.Duration) *world { return newWorldWith(b, rtt, streamKind{}) }

func newWorldWith(b *testing.B, rtt time.Duration, kind streamKind) *world {
	options := rig.NATSOptions{Nodes: 1, Config: "max_payload: 32MB, max_pending: 128MB"}
	if kind.replicated {
		options.Nodes = 3
	}
	if kind.old {
		options.Program = rig.OldNATS(b)
	}
	if kind.syncAlways {
		options.JetStream = "sync_interval: always"
	}
	w := &world{b: b, sftp: sftptest.Start(b, sftptest.Options{Kind: sftptest.OpenSSH}), nats: rig.StartNATS(b, options)}
	w.addr = across(b, w.sftp.Addr, rtt, 0)
	w.natsURL = "nats://" + across(b, w.nats.Nodes[0].Addr, kind.rtt, kind.rate)
	var err error
	w.stream, err = w.nats.JS.CreateStream(b.Context(), jetstream.StreamConfig{
		Name: "ORDERS", Subjects: []string{"orders.>"}, Replicas: options.Nodes, AllowBatchPublish: !kind.plain && !kind.old,
	})
	check(b, err)
	if kind.shared {
		go func() {
			for w.nats.JS.Conn().Publish("orders.other", []byte("x")) == nil { // until close
				time.Sleep(2 * time.Millisecond)
			}
		}()
	}
	return w
}

// across returns an address that leads to addr with a round trip of rtt, and at so many bytes a second unless that is 0.
func across(b *testing.B, addr string, rtt time.Duration, rate int) string {
	if rtt == 0 {
		return addr
	}
	link := sftptest.StartLink(b, addr, rtt)
	if rate > 0 {
		link.Throttle(rate)
	}
	return link.Addr
}

// close frees the processor and the memory that the broker holds, before the next measurement.
func (w *world) close() {
	w.nats.JS.Conn().Close()
	for _, node := range w.nats.Nodes {
		node.Kill()
	}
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
	return fmt.Sprintf("nats: {url: %q}\nhttp: {listen: %q}\n%s", w.natsURL, porttest.Reserve(w.b), workflows)
}

// stored counts the events in the stream, less those of other publishers.
func (w *world) stored() int {
	info, err := w.stream.Info(w.b.Context(), jetstream.WithSubjectFilter("orders.other"))
	check(w.b, err)
	return int(info.State.Msgs - info.State.Subjects["orders.other"])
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
	brokerCPU time.Duration
	peakMiB   float64
}

func (o outcome) rate() float64 { return float64(o.done) / o.took.Seconds() }

// race times a process from its start until it is finished or timeout runs out, and then kills it.
func (w *world) race(finished func() bool, timeout time.Duration, program string, args ...string) (o outcome) {
	brokerBefore, began := w.brokerTime(), time.Now()
	p := rig.Start(w.b, program, args...)
	for !finished() && !p.Exited() && time.Since(began) < timeout {
		time.Sleep(10 * time.Millisecond)
		o.peakMiB = max(o.peakMiB, peakMiB(p))
	}
	o.took = time.Since(began)
	o.brokerCPU = w.brokerTime() - brokerBefore
	p.Kill()
	o.cpu = p.Wait().UserTime() + p.Wait().SystemTime()
	return o
}

// brokerTime is the processor time that the broker's live nodes have used so far.
func (w *world) brokerTime() (total time.Duration) {
	for _, node := range w.nats.Nodes {
		if !node.Exited() {
			total += processorTime(w.b, node.Process)
		}
	}
	return total
}

// run races sftpipe, which must reach the goal exactly. With --once, the time is that until it exits.
func (w *world) run(workflows string, goal int, done func() int, flags ...string) outcome {
	binary, config, once := rig.Binary(w.b), rig.Config(w.b, w.config(workflows)), slices.Contains(flags, "--once")
	o := w.race(func() bool { return !once && done() >= goal }, rig.Timeout, binary, append([]string{"run", "-c", config}, flags...)...)
	o.done = done()
	if o.done != goal {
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
